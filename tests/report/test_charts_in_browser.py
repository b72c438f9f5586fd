"""The page's scripts, on planted numbers."""

from collections import Counter

import numpy as np
import PIL.Image
import pytest
from filament_tracer.tasks.report.charts import Figure, Image, Line, Panel, Table
from filament_tracer.tasks.report.packing import Blobs
from filament_tracer.tasks.report.page import render, write_page
from filament_tracer.tasks.report.torus.view import make_view
from filament_tracer.tasks.report.torus.volume import read_volume
from report_support import WEDGE, filament, filament_corpus, hover, read_csv, settle

pytestmark = pytest.mark.browser

UNPACK = "const { unpack } = await import('blobs');"


def blank_page(folder, blobs):
    (folder / "page.html").write_text(render("page.html.j2", blobs, title="", cards=[]), "utf-8")
    return folder / "page.html"


def test_packed_arrays_come_back_rounded_in_decimal(visit, tmp_path):
    random, blobs = np.random.default_rng(0), Blobs()
    cases = [(1, 0.002, -3), (1e19, 5e16, 16), (1e-9, 1e-13, -13), (0, 0.01, -2), (1e4, 1e-3, -3)]
    arrays = [np.append(scale * random.normal(size=99), [np.nan, np.inf]) for scale, _, _ in cases]
    name = blobs.add_json(
        [blobs.add_array(array, case[1]) for array, case in zip(arrays, cases, strict=True)]
    )
    page = visit(blank_page(tmp_path, blobs.texts))
    found = page.evaluate(
        f"async (name) => {{ {UNPACK} return (await unpack(name)).map((a) => [...a.data]); }}", name
    )
    for array, back, (_, _, exponent) in zip(arrays, np.array(found, float), cases, strict=True):
        np.testing.assert_allclose(
            back[:-2], [round(value, -exponent) for value in array[:-2].tolist()], rtol=1e-12
        )
        assert np.isnan(back[-2:]).all()


def test_hover_shows_true_values_and_text_stays_text(visit, tmp_path):
    name = "<i>run</i> %{x} &amp; </script>"
    corners = np.array([[[0, 1, 1, 0], [1, 2, 2, 1]]]), np.array([[[0, 0, 1, 1]] * 2])
    movie = np.array([[[0.1, 0.2, 0.3]], [[0.4, -0.5649, 7.0]]])
    panels = [
        Panel([Image([-3, 1, 10], [5], movie, "C", limits=(-1, 1))], "s", "lag"),
        Panel([Image(*corners, [[1.23449e19, 3e19]], "Ne", "sequential")], "R", "Z", equal_aspect=True),
        Panel([Line([name, "b"], [0.123449, 2], name, [0.1, 1], [0.2, 3], "points")], "run", name, name),
    ]
    items = [
        Figure("planes", name, name, [panels], {name: name}, ["first", name]),
        Table("table", name, name, [name], [[name]], {name: name}),
    ]
    write_page(tmp_path / "page.html", name, items)
    page = visit(tmp_path / "page.html")
    card = settle(page.locator(".card").first)
    image, mesh, points = card.locator(".plot").all()
    assert hover(image, 1, 5) == ["C: 0.20", "s: 1", "lag: 5"]
    card.get_by_role("slider").press("ArrowRight")
    assert settle(card).locator("output").inner_text() == name
    assert hover(image, 1, 5)[0] == "C: -0.56"
    assert hover(image, 10, 5)[0] == "C: 7.00"
    assert hover(mesh, 0.5, 0.5) == ["Ne: 1.234e+19", "R: 0.5", "Z: 0.5"]
    assert hover(points, 0, 0.123) == [f"{name}: 0.1234 (0.1 to 0.2)", f"run: {name}"]
    for selector in ("h1", "h3", ".how", "th", "td", "legend", ".ytitle"):
        assert page.locator(selector).last.text_content() == name


def test_pickers_go_to_the_nearest_variant_that_exists(visit, tmp_path):
    variants = [
        {"field": "Ne", "view": "raw"},
        {"field": "Ne", "view": "aligned"},
        {"field": "Te", "view": "raw"},
    ]
    write_page(
        tmp_path / "page.html", "", [Table("t", "", "", ["n"], [[n]], v) for n, v in enumerate(variants)]
    )
    card = settle(visit(tmp_path / "page.html").locator(".card"))
    for choice, shown in [("aligned", "1"), ("Te", "2")]:
        card.get_by_label(choice, exact=True).check()
        assert settle(card).locator("td:visible").inner_text() == shown
    assert card.get_by_label("raw").is_checked()


def test_a_choice_is_followed_by_the_cards_that_offer_it(visit, tmp_path):
    offers = {"first": ["Te", "Ne"], "other": ["Te", "Vi"], "far below": ["Vi", "Te", "Ne"]}
    items = [
        Table(name, "", "", ["n"], [[field]] * 30, {"field": field})
        for name, fields in offers.items()
        for field in fields
    ]
    write_page(tmp_path / "page.html", "", items)
    cards = visit(tmp_path / "page.html").locator(".card").all()
    settle(cards[0]).get_by_label("Ne", exact=True).check()
    for card, field in zip(cards, ["Ne", "Te", "Ne"], strict=True):
        assert settle(card).locator("td:visible").first.inner_text() == field
        assert card.locator("input:checked").input_value() == field


def test_a_card_saves_what_it_shows(visit, tmp_path):
    movie = Image([5, 6], [7, 9], [np.zeros((2, 2)), [[-0.25, np.nan], [0.5, 1]]], "C", limits=(-1, 1))
    line = Line(["p", 'q, "r"'], [0.12345678, -2], "=1+1", low=[0, -3], high=[1, -1])
    panels = [Panel([movie], "s", "lag", "Plane"), Panel([line], "run", "skill")]
    items = [
        Figure("planes", "Planes", "", [panels], {"part": "n ≠ 0"}, ["t0", "t1"]),
        Table("table", "Scores", "", ["@model", "skill"], [["-a", -0.5], ["b", None]]),
    ]
    write_page(tmp_path / "page.html", "", items)
    page = visit(tmp_path / "page.html")
    figure, table = page.locator(".card").all()

    def saved(card, button):
        with page.expect_download() as download:
            settle(card).get_by_role("button", name=button).first.press("Enter")
        download.value.save_as(path := tmp_path / download.value.suggested_filename)
        return path

    settle(figure).get_by_role("slider").press("End")
    assert saved(figure, "Save as CSV").name == "Planes_n_not_0.csv"
    assert [",".join(row) for row in read_csv(tmp_path / "Planes_n_not_0.csv")] == [
        "panel,title,series,x_label,y_label,x,y,low,high,frame,value",
        "1,Plane,C,s,lag,5,7,,,t1,-0.25",
        "1,Plane,C,s,lag,6,7,,,t1,",
        "1,Plane,C,s,lag,5,9,,,t1,0.5",
        "1,Plane,C,s,lag,6,9,,,t1,1",
        "2,,'=1+1,run,skill,p,0.12345678,0,1,,",
        """2,,'=1+1,run,skill,q, "r",-2,-3,-1,,""",
    ]
    assert read_csv(saved(table, "Save as CSV")) == [["'@model", "skill"], ["'-a", "-0.5"], ["b", ""]]
    with PIL.Image.open(saved(figure, "Save as PNG")) as picture:
        assert len(picture.getcolors(2**24)) > 200  # four cells, and their colour bar


@pytest.mark.parametrize("sign", [1, -1])
def test_tubes_follow_the_field_and_are_closed_across_seams(visit, tmp_path, sign):
    volume = read_volume(filament_corpus(tmp_path / "corpus.zarr", sign=sign))
    _, planes, rows = volume.nodes.shape
    volume.nodes[:2] = np.meshgrid(
        np.arange(rows), np.arange(planes)
    )  # so that R and Z tell the row and plane
    view = make_view(volume, b"")
    mesh = visit(blank_page(tmp_path, view.blobs)).evaluate(
        f"""async (name) => {{
          {UNPACK} const {{ isosurface }} = await import('isosurface');
          const scene = await unpack(name);
          return isosurface(scene.values['δNe'], 0, 1, 1, scene.nodes, scene.wedge);
        }}""",
        view.scene,
    )
    row, plane, angle = np.array(mesh["points"]).T
    assert angle.min() == pytest.approx(0, abs=1e-9) and angle.max() == pytest.approx(WEDGE)

    twist = sign * 1.1 * (plane - 4) * (1 + 0.04 * (row + 2))
    value = np.sqrt(2) * filament(angle - twist, volume.time[0] * 1e6)
    inside = (row > 0) & (row < rows - 1) & (plane > 0) & (plane < planes - 1)
    assert (inside & (plane % 0.5 > 0.01)).sum() > 100
    np.testing.assert_allclose(value[inside], 1, atol=0.12)  # 1.4° of toroidal angle

    triangles = np.array(mesh["triangles"])
    assert np.degrees(np.ptp(angle[triangles], axis=1).max()) < 9.01
    edges = Counter(
        tuple(sorted((a, b)))
        for corners in triangles.tolist()
        for a, b in zip(corners, corners[1:] + corners[:1], strict=True)
    )
    loose = np.unique([edge for edge, count in edges.items() if count == 1])
    leaving, entering = (loose[np.isclose(angle[loose], seam, atol=1e-9)] for seam in (WEDGE, 0))
    assert len(leaving) + len(entering) == len(loose) > 0
    ends = (sorted(np.round([row[end], plane[end]], 6).T.tolist()) for end in (leaving, entering))
    np.testing.assert_allclose(*ends, atol=1e-5)
