import matplotlib as mpl
import numpy as np
import PIL.Image
import pytest
from filament_tracer.tasks.report.cards import fit, make_card
from filament_tracer.tasks.report.charts import Figure, Image, Line, Panel, Rule, Span, Table, cell_text
from filament_tracer.tasks.report.colours import MISSING, PALETTE
from filament_tracer.tasks.report.jobs import CardJob, file_names
from filament_tracer.tasks.report.scene import compose
from filament_tracer.tasks.report.spreadsheets import write_numbers
from filament_tracer.tasks.report.static import Drawing, draw, house_style
from report_support import read_csv


def figure(*layers, frames=(), **panel):
    return Figure("name", "Title", "How.", [[Panel(layers, "x", "y", **panel)]], frame_labels=frames)


def colour_at(picture, drawing, x, y):
    across, up = drawing.axes[0].transData.transform((x, y)) / drawing.sheet.bbox.size
    return picture.convert("RGB").getpixel((int(across * picture.width), int((1 - up) * picture.height)))


def colour_of(value):
    return mpl.colormaps["RdBu_r"]((value + 1) / 2, bytes=True)[:3]


@pytest.mark.parametrize(
    ("x", "panel"),
    [([1, 2, 3], {}), ([9, 2, 1], {}), ([1, 2, 9], {"x_range": (10, 0.5)}), ([2, 4, 8], {"log_x": True})],
)
def test_each_value_is_painted_at_its_own_coordinates(tmp_path, x, panel):
    values = np.array([[-1, -0.5, 0.2], [0.6, np.nan, 1]])
    described = figure(Image(x, [10, 20], values, "C", limits=(-1, 1)), **panel)
    draw(described, tmp_path / "a.png")
    with house_style(), PIL.Image.open(tmp_path / "a.png") as picture:
        drawing = Drawing(described)
        for (row, column), value in np.ndenumerate(values):
            expected = PIL.ImageColor.getrgb(MISSING) if np.isnan(value) else colour_of(value)
            assert np.allclose(colour_at(picture, drawing, x[column], (10, 20)[row]), expected, atol=2)


def test_a_movie_of_a_curved_mesh_plays_its_frames(tmp_path):
    x, y = np.array([[[0, 1, 1.5, 0.5], [1, 2, 2.5, 1.5]]]), np.array([[[0, 0, 1, 1]] * 2])
    values = np.array([[[-1, 1]], [[0.5, -0.5]], [[1, 0]]])
    described = figure(Image(x, y, values, "C", limits=(-1, 1)), frames=["a", "b", "c"], equal_aspect=True)
    draw(described, tmp_path / "a.gif", tmp_path / "a.pdf")
    with house_style(), PIL.Image.open(tmp_path / "a.gif") as movie:
        drawing = Drawing(described)
        assert movie.n_frames == 3
        for (frame, _, cell), value in np.ndenumerate(values):
            movie.seek(frame)
            assert np.allclose(colour_at(movie, drawing, 0.75 + cell, 0.5), colour_of(value), atol=24)
    assert b"/FontFile2" in (tmp_path / "a.pdf").read_bytes()


def test_awkward_content_is_drawn_as_it_is(tmp_path):
    panels = [
        Panel([Line([], [])], "x", "y", r"$\notacommand$"),
        Panel([Line([0, 1], [np.nan, np.inf], "_hidden"), Rule(x=np.nan)], "x", "y", log_y=True),
        Panel([Image([0], [0], [[np.nan]], "C"), Span([(0, 1)], "span")], "x", "y"),
        Panel([Line(["a", "b"], [1, None], style="bars", high=[2, 2])], "x", "y", y_range=(1, 1)),
    ]
    described = Figure("name", "日本 $x^$", "", [panels])
    draw(described, tmp_path / "a.png", source="$")
    assert make_card([described]).views[0].scene
    with house_style():
        legend = Drawing(described).sheet.legends[0]
    assert [text.get_text() for text in legend.get_texts()] == ["_hidden", "span"]


def test_a_transposed_image_is_refused():
    with pytest.raises(ValueError, match=r"\(y, x\)"):
        compose(figure(Image([0, 1, 2], [0, 1], np.zeros((3, 2)), "C")))


def test_panels_share_colours_and_limits():
    first = Panel([Line([0], [0], "a"), Line([0], [0], "b"), Image([0], [0], [[-3]], "C")], "x", "y")
    second = Panel(
        [Line([0], [0], "b"), Line([0], [0], "c", colour=0), Image([0], [0], [[1]], "C")], "x", "y"
    )
    scene = compose(Figure("name", "", "", [[first, second]]))
    assert {key.label: key.colour for key in scene.legend} == dict(zip("cab", PALETTE, strict=False))
    assert [plot.grids[0].bar.limits for plot in scene.rows[0]] == [(-3, 3), (-3, 3)]


def test_a_colour_with_two_meanings_gets_a_legend_in_each_panel():
    panels = [Panel([Line([0], [0], label, colour=0)], "x", "y") for label in "ab"]
    assert compose(Figure("name", "", "", [panels])).legend == []


def test_bars_stand_side_by_side_under_their_names():
    bars = Line(["p", "q"], [1, 2], "a", style="bars"), Line(["q", "r"], [3, 4], "b", style="bars")
    plot = compose(figure(*bars)).rows[0][0]
    assert plot.x.names == ["p", "q", "r"]
    np.testing.assert_allclose([curve.x + curve.offset for curve in plot.curves], [[-0.2, 0.8], [1.2, 2.2]])
    assert plot.y.range[0] <= 0


def test_csv_holds_the_numbers_and_no_formula(tmp_path):
    image = Image([5, 6], [7], [[[1e19, np.nan]], [[-0.25, 4]]], "Ne")
    line = Line([5, 6], [0.12345678, -2], "=1+1", low=[0, -3], high=[1, -1])
    write_numbers(figure(image, line, frames=["t0", "t1"], title="@run"), tmp_path, "a")
    assert read_csv(tmp_path / "a.csv")[1:] == [
        ["1", "'@run", "'=1+1", "x", "y", "5.0", "0.12345678", "0.0", "1.0"],
        ["1", "'@run", "'=1+1", "x", "y", "6.0", "-2.0", "-3.0", "-1.0"],
    ]
    assert [row[2:] for row in read_csv(tmp_path / "a_panel1.csv")] == [
        ["frame", "y \\ x", "5.0", "6.0"],
        ["t0", "7.0", "1e+19", ""],
        ["t1", "7.0", "-0.25", "4.0"],
    ]


def test_an_export_adds_variants_movies_and_numbers(tmp_path):
    rows = [[Panel([Image([0], [0], [[[0]], [[1]]], "C")], "x", "y")]]
    movies = [Figure("planes", "", "", rows, {"part": part}, ["a", "b"]) for part in ("n ≠ 0", "n = 0")]
    for export in (False, True):
        CardJob("connection", movies, "run", tmp_path / str(export), export)()
    CardJob("pilot", [Table("verdict", "", "", ["a"], [[1]])], "run", tmp_path / "True", True)()
    stems = ["connection_planes_n_not_0", "connection_planes_n_0"]
    assert {path.name for path in (tmp_path / "False").iterdir()} == {f"{stems[0]}.png", f"{stems[0]}.pdf"}
    assert {path.name for path in (tmp_path / "True").rglob("*.*")} == {"pilot_verdict.csv"} | {
        stem + ending for stem in stems for ending in (".png", ".pdf", ".gif", "_panel1.csv")
    }


def test_file_names_are_safe_and_distinct():
    assert file_names(["../a b", "A/B", "…"]) == ["a_b", "A_B_2", "_2"]


def test_a_full_page_keeps_first_variants_and_small_ones():
    random = np.random.default_rng(0)

    def variant(name, size):
        image = Image(range(size), range(size), random.normal(size=(size, size)), "C")
        return Figure("name", "", "", [[Panel([image], "x", "y")]], {"size": name})

    card = make_card([variant("first", 100), variant("large", 90), variant("small", 10)])
    whole = sum(view.size() for view in card.views)
    assert fit([card], whole) == [card]
    (fitted,) = fit([card], whole - 1)
    assert (fitted.pickers, fitted.left_out) == ({"size": ["first", "small"]}, 1)
    other = make_card([variant("other", 20)])
    assert [len(fitted.views) for fitted in fit([card, other], whole, favoured=1)] == [3, 0]


def test_cells_show_three_digits():
    values = [np.float32(0.48572), 1936.4, 2.5e19, np.int64(12345), None, np.nan, "text"]
    assert list(map(cell_text, values)) == ["0.486", "1936", "2.5e+19", "12345", "–", "–", "text"]
