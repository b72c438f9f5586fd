import base64
import json
from http.client import HTTPConnection
from urllib.parse import urlencode

import numpy as np
import pytest
from catalog_support import ABSENT, PRESENT, intervals, labelling, single, synthetic_catalog
from filament_tracer.flows import InputError, events
from filament_tracer.storage.shots.shot import open_shot

PLACE = {"machine": "synthetic", "shot": 1, "event": "elm"}
MARKUP = "<img src=x onerror=document.title='run'>"


@pytest.fixture
def catalog(tmp_path):
    catalog, _ = synthetic_catalog(tmp_path, [1, 2], ["elm"])
    rows = [
        (ABSENT, 100, 500),
        (PRESENT, 500, 900, MARKUP, True, None, {"count": 2}),
        single(600),
        single(850),
        (ABSENT, 900, 1800),
    ]
    catalog.replace("rule", "rule", [labelling(1, "elm", *rows, machine="synthetic")])
    return catalog


@pytest.fixture
def server(catalog):
    with events.review_server(catalog.folder, reviewer="me") as server:
        yield server


def ask(server, path, query=None, body=None, token=None):
    connection = HTTPConnection(*server.server_address)
    headers = {"Authorization": f"Bearer {server.token if token is None else token}"}
    connection.request(
        "POST" if body else "GET",
        f"{path}?{urlencode(query)}" if query else path,
        body and json.dumps(body),
        headers,
    )
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def review(server, *rows, **changes):
    seen = ask(server, "/api/labels", PLACE)[1]["revision"]
    return PLACE | {"revision": seen, "intervals": list(rows)} | changes


def unpacked(array):
    values = np.frombuffer(base64.b64decode(array["bdata"]), array["dtype"])
    return values.reshape([int(size) for size in array["shape"].split(",")])


def test_loopback_and_nothing_without_the_token(server, catalog):
    assert server.server_address[0] == "127.0.0.1"
    for token in ("", server.token[:-1], "é"):
        assert ask(server, "/api/shots", token=token)[0] == 403
        assert ask(server, "/api/review", body=review(server), token=token)[0] == 403
    assert ask(server, "/../events.parquet")[0] == 404
    assert not (catalog.folder / "reviews").exists()
    with events.review_server(catalog.folder) as second:
        assert second.token != server.token
    with (
        pytest.raises(InputError, match="another --port"),
        events.review_server(catalog.folder, port=server.server_port),
    ):
        pass


def test_saving_bad_labels_and_stale_pages(server, catalog):
    good = {"start": 1, "end": 2, "state": 1}
    for bad in ({"end": 0}, {"state": 7}, {"start": None}):
        assert ask(server, "/api/review", body=review(server, good | bad))[0] == 400
    assert ask(server, "/api/review", body=review(server, good, event="confinement"))[0] == 400
    request = review(server, good)
    assert [ask(server, "/api/review", body=request)[0] for _ in range(2)] == [200, 409]
    assert intervals(catalog, "t_end_ms", "reviewer", tier="reviewed") == [(2, "me")]


def test_a_rules_measurements_are_shown_but_not_saved_as_reviewed(server, catalog):
    rows = ask(server, "/api/labels", PLACE)[1]["sources"][0]["intervals"]
    assert rows[1]["remark"] == "count: 2"
    assert ask(server, "/api/review", body=review(server, *rows))[0] == 200
    assert set(intervals(catalog, "attrs", tier="reviewed")) == {('{"draft": "rule"}',)}


def test_thinned_traces_keep_their_spikes(server, catalog):
    line = ask(server, "/api/panels", PLACE | {"start": -1e3, "end": 3e3})[1]["panels"][0]["lines"][0]
    dalpha = open_shot(catalog.shots()["synthetic", 1].path, "synthetic").signal("dalpha")
    x, y = unpacked(line["x"]), unpacked(line["y"])
    assert len(y) < 2000 < len(dalpha.time) and y.max() == np.nanmax(dalpha.trace)
    assert x[y.argmax()] == pytest.approx(1e3 * dalpha.time[np.nanargmax(dalpha.trace)])


def test_the_real_mode_shows_at_7_khz(real_data):
    from filament_tracer.tasks.events.review.panels import VIEWS, panels

    shot = open_shot(real_data / "mast" / "zarr" / "30430.zarr", "mast")
    image = panels(shot, "tearing", 295, 315)["panels"][0]["image"]
    frequency, level = unpacked(image["y"]), unpacked(image["z"]).mean(axis=1)
    assert frequency[level[frequency < 12].argmax()] == pytest.approx(7, abs=0.5)
    assert all(panels(shot, event, 5000, 6000)["panels"] for event in VIEWS if event != "detachment")


@pytest.fixture
def page(browser, server):
    page, faults = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.set_default_timeout(120_000)
    page.on(
        "request",
        lambda request: (
            request.url.startswith((server.url.split("#")[0], "data:")) or faults.append(request.url)
        ),
    )
    page.on("pageerror", lambda error: "Not saved" in str(error) or faults.append(error))
    page.goto(server.url)
    page.wait_for_selector("#plot[aria-busy=false]")
    yield page
    assert not faults and page.title() != "run"
    page.close()


def point(page, time):
    box = page.locator(".nsewdrag[data-subplot=xy2]").bounding_box()
    start, end = page.evaluate("document.getElementById('plot').layout.xaxis.range")
    return box["x"] + box["width"] * (time - start) / (end - start), box["y"] + box["height"] / 2


def drag(page, tool, start, end):
    page.get_by_label(tool, exact=True).check()
    page.mouse.move(*point(page, start))
    page.mouse.down()
    page.mouse.move(*point(page, end), steps=3)
    page.mouse.up()


def save(page, outcome="Saved"):
    page.get_by_role("button", name="Save as reviewed").click()
    page.locator("#status", has_text=outcome).and_(page.locator(":not(:has-text('Unsaved'))")).wait_for()


def retype(page, row, name, value):
    field = page.locator("#rows tr").nth(row).locator(f"[name={name}]")
    field.fill(value)
    stale = field.element_handle()
    field.press("Tab")
    stale.wait_for_element_state("hidden")
    assert page.evaluate("document.activeElement.name") == "end"


@pytest.mark.browser
def test_correcting_a_rule_and_saving(page, catalog):
    assert page.locator("#rows [name=category]").nth(1).input_value() == MARKUP
    retype(page, 1, "start", "450")
    drag(page, "absent", 800, 900)
    page.locator("#rows tr").nth(5).wait_for(state="detached")
    drag(page, "uncertain", 1200, 1400)
    page.locator("#rows tr").nth(6).wait_for()
    page.get_by_role("button", name="Undo").click()
    drag(page, "zoom", 650, 750)
    page.locator("#rows tr").nth(1).wait_for(state="detached")
    page.wait_for_selector("#plot[aria-busy=false]")
    page.get_by_label("one event").check()
    page.mouse.click(*point(page, 700))
    save(page)
    saved = [row for row in intervals(catalog, method="reviewed") if not 895 < row[1] <= row[2] < 905]
    expected = [(0, 100, 450), (1, 450, 800), (1, 600, 600), (1, 700, 700), (0, 800, 900), (0, 900, 1800)]
    np.testing.assert_allclose(saved, expected, atol=4)
    assert saved[1][1] == 450 and saved[3][1] == pytest.approx(700, abs=0.3)
    page.reload()
    page.locator("#status", has_text="Reviewed by me").wait_for()
    assert "unchanged from 'rule'" in " ".join(events.score(catalog.folder).attrs["warnings"])


@pytest.mark.browser
def test_neither_reviewer_loses_work(page, catalog):
    retype(page, 0, "start", "150")
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_label("Next shot").click()
    catalog.save_reviews([labelling(1, "elm", (PRESENT, 1, 2), machine="synthetic")], MARKUP)
    save(page, f"{MARKUP} has just saved")
    assert intervals(catalog, method="reviewed") == [(1, 1, 2)]
    page.get_by_role("button", name="Rest is absent").click()
    save(page, "Saved 7 labels")
    assert (0, 150, 500) in intervals(catalog, method="reviewed", shot=1)
    assert len(list((catalog.folder / "reviews").glob("*.json"))) == 2
