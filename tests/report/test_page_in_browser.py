"""A whole report, opened from a file as a reader would open it."""

import shutil

import numpy as np
import pytest
from filament_tracer import flows
from filament_tracer.storage.store import open_store
from report_support import filament_corpus, hover, settle

pytestmark = pytest.mark.browser

ODD_NAME = '<img src=x onerror="alert(1)"> $a$ &amp; {{ 7 }}'
NO_WEBGL = """const { getContext } = HTMLCanvasElement.prototype;
HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
  return kind.includes("webgl") ? null : getContext.call(this, kind, ...rest);
};"""


@pytest.fixture(scope="module")
def report(analysed, tmp_path_factory, workers, blank_figures):
    return flows.report(analysed, tmp_path_factory.mktemp("report"), cluster=workers)


def drawn(card):
    """What a card shows: its traces' numbers, its pictures and its table."""
    return settle(card).evaluate(
        """(card) => JSON.stringify([
          [...card.querySelectorAll(".js-plotly-plot")].map(({ data, layout }) => [data, layout.images]),
          card.querySelector(".view:not([hidden])").innerText,
        ])"""
    )


def pick(card, key, choice):
    if card.locator(f"select[data-key={key}]").count():
        card.locator(f"select[data-key={key}]").select_option(choice)
    else:
        card.get_by_label(choice, exact=True).check()


@pytest.mark.parametrize("tab", ["Connection", "Prediction"])
def test_every_card_draws_and_its_controls_change_it(visit, report, tab):
    page = visit(report, width=1000, height=500)
    page.get_by_role("tab", name=tab).click()
    cards = page.get_by_role("tabpanel").locator(".card").all()
    assert len(cards) > 10
    for card in cards:
        before = drawn(card)
        assert card.locator(".how").inner_text()
        assert card.locator(".js-plotly-plot, td").count() and not card.locator(".plot:empty").count()
        for picker in card.locator(".picker:has(label ~ label), select").all():
            picker.locator("input:checked").or_(picker.filter(has=page.locator("option"))).press("ArrowDown")
            before, earlier = drawn(card), before
            assert before != earlier, card.locator("h3").inner_text()
        if card.get_by_role("slider").count():
            card.get_by_role("slider").press("End")
            assert drawn(card) != before


def test_movies_play_and_legends_hide_their_series(visit, report):
    page = visit(report, "#run1-prediction-prediction_movie")
    card = settle(page.locator("#run1-prediction-prediction_movie"))
    first = card.locator("output").inner_text()
    card.get_by_role("button", name="Play").press("Enter")
    card.locator("output", has_not_text=first).wait_for()
    card.get_by_role("button", name="Pause").press("Space")
    assert card.get_by_role("button", name="Play").is_visible()
    assert "mode_ridge: " in drawn(card)
    card.get_by_role("button", name="mode_ridge").click()
    assert "mode_ridge: " not in drawn(card)


def test_displayed_numbers_equal_the_stores(visit, report, analysed):
    connection, prediction = (open_store(analysed / f"{kind}.zarr") for kind in ("connection", "prediction"))
    page = visit(report)
    inner = connection.correlation.sel(field="Te", y=0, lag=0).item()
    assert f"{inner:.2f}" in page.locator(".findings li").first.inner_text()

    card = settle(page.locator("#run1-connection-distance_lag"))
    pick(card, "field", "Ne")
    plot = settle(card).locator(".plot").first
    for y, lag in [(1, 3), (6, -5)]:
        stored = connection.sel(field="Ne", y=y, lag=lag)
        lines = hover(plot, stored.s.item(), stored.lag_time.item() * 1e6)
        shown = [float(line.split(": ")[1]) for line in lines]
        assert shown[0] == round(stored.correlation.item(), 3)
        np.testing.assert_allclose(shown[1:], [stored.s.item(), stored.lag_time.item() * 1e6], rtol=1e-5)

    page.get_by_role("tab", name="Prediction").click()
    card = settle(page.locator("#run1-prediction-prediction_atlas"))
    for key, choice in [("model", "mode_ridge"), ("score", "correlation, all modes")]:
        pick(card, key, choice)
    rows = [row.split("\t") for row in settle(card).locator("tbody tr:visible").all_inner_texts()]
    stored = prediction.correlation.sel(model="mode_ridge")
    assert {target: scores for target, *scores in rows} == {
        target.replace("_", " "): [f"{score:z.3f}" for score in stored.sel(target=target).values]
        for target in stored.target.values
    }


def test_the_torus_answers_every_control(visit, report):
    page = visit(report, width=800, height=600)
    page.get_by_role("tab", name="Connection").press("ArrowRight")
    card = page.locator("[data-torus]")
    stage = card.locator(".stage")

    def tubes():
        """How many points the first surface has, and the sum of their heights."""
        settle(card)
        return stage.evaluate("({ data: [{ z }] }) => [z.length, z.reduce((a, b) => a + b)]")

    cut_open = tubes()
    card.get_by_label("full torus").check()
    full = tubes()
    card.get_by_label("one wedge").check()
    seen = [tubes()]
    assert (cut_open[0], full[0]) == (4 * seen[0][0], 5 * seen[0][0]) and seen[0][0] > 100
    for control, key in [("threshold", "ArrowRight"), ("Frame", "ArrowRight"), ("δTe", "ArrowRight")]:
        card.get_by_label(control).press(key)
        assert tubes() not in seen
        seen.append(tubes())
    assert card.locator(".threshold output").inner_text() == "1.9σ"

    eye = "({ layout: { scene: { camera: { eye, center } } } }) => [...'xyz'].map((k) => eye[k] - center[k])"
    start = stage.evaluate(eye)
    stage.press("ArrowLeft")
    stage.press("+")
    card.get_by_label("surfaces").uncheck()
    settle(card)
    moved = stage.evaluate(eye)
    assert np.linalg.norm(moved) < 0.9 * np.linalg.norm(start)
    assert np.arctan2(moved[1], moved[0]) == pytest.approx(np.arctan2(start[1], start[0]) - 0.2, abs=1e-3)
    assert set(stage.evaluate("({ data }) => data.map(({ name }) => name)")) == {"bands", "lines", "cut"}

    page.wait_for_timeout(600)  # Plotly holds the camera for half a second after drawing
    stage.hover()
    box = stage.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 - 50, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()
    card.get_by_label("surfaces").check()
    settle(card)
    assert stage.evaluate(eye) != pytest.approx(moved, abs=0.05), "the drag outlasts a redraw"

    for state in (False, True):
        for part in card.locator("[data-part]").all():
            part.set_checked(state)
        settle(card)
    assert tubes() == seen[-1]


def test_the_pointer_may_cross_the_torus_while_its_surfaces_shrink(visit, report):
    page = visit(report, width=800, height=600)
    page.get_by_role("tab", name="Torus").click()
    card = settle(page.locator("[data-torus]"))
    triangles = card.evaluate(
        """async (card) => {
          const count = () => card.querySelector(".stage").data[0].i.length;
          const before = count();
          await new Promise(requestAnimationFrame);
          const slider = card.querySelector(".threshold input");
          slider.stepUp(10);
          slider.dispatchEvent(new Event("input", { bubbles: true }));
          await new Promise((drawn) => new MutationObserver(drawn).observe(card, { attributes: true }));
          const canvas = card.querySelector("canvas");
          const { left, top, right, bottom } = canvas.getBoundingClientRect();
          for (let clientX = left; clientX < right; clientX += 20)
            for (let clientY = top; clientY < bottom; clientY += 20)
              canvas.dispatchEvent(new MouseEvent("mousemove", { clientX, clientY }));
          return [before, count()];
        }"""
    )
    assert triangles[0] > triangles[1] > 0


def test_a_phone_without_webgl_gets_every_tab(visit, report):
    page = visit(report, width=360, height=700, script=NO_WEBGL)
    for tab in ("Prediction", "Connection", "Torus"):
        page.get_by_role("tab", name=tab).click()
        for card in page.get_by_role("tabpanel").locator(".card").all()[:2]:
            settle(card)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.get_by_text("no WebGL").is_visible() and not page.get_by_label("threshold").is_visible()
    assert page.locator(".stage img").evaluate("(still) => still.naturalWidth") > 500


def test_the_run_selector_switches_runs_and_names_stay_text(
    visit, analysed, tmp_path, workers, blank_figures
):
    odd = tmp_path / "a <b>folder's name"
    flows.correlate(filament_corpus(tmp_path / "odd.zarr", name=ODD_NAME).path, odd, cluster=workers)
    shutil.rmtree(tmp_path / "odd.zarr")
    page = visit(flows.report([analysed, odd], tmp_path / "both", cluster=workers))
    together = settle(page.locator("[id^=all-connection]:has([data-scene])").first)
    pick(together, "field", "Ne")
    assert ODD_NAME in settle(together).text_content()
    page.locator("#run").select_option(label=f"{ODD_NAME} (synthetic)")
    assert page.locator("#run2-connection-shift_map").is_visible()
    assert not page.locator("#run1-connection-shift_map").is_visible()
    page.get_by_role("tab", name="Prediction").click()
    assert "a <b>folder" in page.locator("#prediction .notice:visible").first.inner_text()
    assert not page.locator("img[src=x], b").count()
