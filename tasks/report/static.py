"""Draws a figure with Matplotlib, as a PNG, a PDF or a GIF movie."""

import gc
import io
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.figure
import matplotlib.style
import numpy as np
import PIL.Image
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogFormatter, MaxNLocator, NullLocator

from .charts import Figure
from .colours import NAMED, colour_map
from .layout import BAR_GAP, BAR_ROOM, BAR_WIDTH, LETTER, LINE, Place, arrange, text_height, wrap
from .scene import Axis, ColourBar, Curve, Grid, Key, Mark, compose, edges

DPI, SCREEN_DPI, FRAME_MILLISECONDS = 200, 100, 140
_DASHES = {"solid": "-", "dashed": (0, (4, 2)), "dotted": (0, (1, 1.6))}
_LOCK = threading.RLock()
_STYLE = {
    "font.size": 8.5,
    "axes.titlesize": 8.5,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.linewidth": 0.6,
    "axes.edgecolor": "#444a52",
    "axes.formatter.limits": (-3, 4),
    "axes.formatter.useoffset": False,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.pad": 2.5,
    "ytick.major.pad": 2,
    "lines.linewidth": 1.3,
    "text.hinting": "no_hinting",
    "text.parse_math": False,  # a run's name may hold a dollar sign
}


def draw(figure: Figure, *paths: Path, source: str = "", truetype: bool = True) -> None:
    """Write `figure` to each path, in the format of its suffix. A still of a movie shows its first frame.

    `source` names the data in a corner. `truetype` embeds a PDF's fonts as some journals require; the other
    way, Type 3, looks the same and takes half the time.
    """
    with house_style(truetype):
        drawing = Drawing(figure, source)
        for path in sorted(map(Path, paths), key=lambda path: path.suffix == ".gif"):
            drawing.write_movie(path) if path.suffix == ".gif" else _save(drawing.sheet, path)


@contextmanager
def house_style(truetype: bool = False) -> Iterator[None]:
    """Matplotlib's settings are global, so one figure is drawn at a time in each process."""
    style = ["default", _STYLE, {"pdf.fonttype": 42 if truetype else 3}]
    with _LOCK, matplotlib.style.context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        collecting = gc.isenabled()
        gc.disable()  # Matplotlib's many small objects set it off, for a sixth of the time
        try:
            yield
        finally:
            if collecting:
                gc.enable()


def _save(sheet: matplotlib.figure.Figure, path: Path) -> None:
    """Equal figures give equal PNG and PDF files."""
    if path.suffix == ".png":
        rendered(sheet).save(path, compress_level=2, dpi=(DPI, DPI))
    else:
        sheet.savefig(path, dpi=DPI, metadata={"CreationDate": None} if path.suffix == ".pdf" else None)


def rendered(sheet: matplotlib.figure.Figure) -> PIL.Image.Image:
    """Without the alpha channel, which would add a third to the time of saving."""
    pixels = io.BytesIO()
    sheet.savefig(pixels, format="rgba", dpi=DPI)
    width, height = (round(inches * DPI) for inches in sheet.get_size_inches())
    return PIL.Image.frombytes("RGB", (width, height), pixels.getvalue(), "raw", "RGBX")


class Sheet(matplotlib.figure.Figure):
    """A Matplotlib figure that a notebook shows, though pyplot never made it."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        with house_style():
            self.savefig(picture, format="png", dpi=SCREEN_DPI)
        return picture.getvalue()


class Drawing:
    """A figure on a Matplotlib `sheet`."""

    def __init__(self, figure: Figure, source: str = "") -> None:
        self.scene = compose(figure)
        self.axes: list[Axes] = []
        self._updates: list[Callable[[int], Any]] = []
        places, width, height = arrange(self.scene.rows)
        width = max(width, 4.5)
        heading = " · ".join([figure.title, *figure.variant.values()])
        legend_top = 0.12 + 1.2 * text_height(heading, (width - 0.3) / 1.3)
        keys = self.scene.legend
        longest = max((len(key.label) for key in keys), default=0)
        in_one_line = sum(LETTER * len(key.label) + 0.5 for key in keys) < width
        across = len(keys) if in_one_line else int(width / (LETTER * longest + 0.5))
        self._top = legend_top + 0.17 * -(-len(keys) // max(1, across)) + 0.03
        height += self._top + (LINE if source or self.scene.frame_labels else 0)
        self._size = (round(4 * width + 0.5) / 4, round(8 * height + 0.5) / 8)
        self.sheet = Sheet(figsize=self._size, dpi=SCREEN_DPI)
        self.canvas = FigureCanvasAgg(self.sheet)

        self._text(0.12, 0.1, wrap(heading, (width - 0.3) / 1.3), va="top", size=10, weight="bold")
        self._text(width - 0.1, self._size[1] - 0.08, source, ha="right", size=7, color=NAMED["grey"])
        if keys:
            corner = (0.06 / width, 1 - (legend_top - 0.06) / self._size[1])
            options = {"ncols": max(1, across), "columnspacing": 1.4, "labelspacing": 0.35, "borderpad": 0.1}
            self.sheet.legend(*_legend(keys), loc="upper left", bbox_to_anchor=corner, **options)
        self._clock = self._text(0.12, self._size[1] - 0.08, "".join(self.scene.frame_labels[:1]), size=8)
        for place in places:
            self._panel(place)

    def write_movie(self, path: Path) -> None:
        """The axes and text are drawn once, and each frame over them."""
        moving: list[Artist] = [self._clock]
        for axes in self.axes:
            inside = [*axes.images, *axes.collections, *axes.patches, *axes.lines, *axes.spines.values()]
            moving += sorted(inside, key=Artist.get_zorder)
        for artist in moving:
            artist.set_animated(True)
        self.canvas.draw()
        background = self.canvas.copy_from_bbox(self.sheet.bbox)
        frames = []
        for frame, label in enumerate(self.scene.frame_labels or [""]):
            self._clock.set_text(label)
            for update in self._updates:
                update(frame)
            self.canvas.restore_region(background)
            for artist in moving:
                self.sheet.draw_artist(artist)
            picture = PIL.Image.fromarray(np.asarray(self.canvas.buffer_rgba())).convert("RGB")
            frames.append(
                picture.quantize(palette=frames[0] if frames else None, dither=PIL.Image.Dither.NONE)
            )
        options = {"duration": FRAME_MILLISECONDS, "loop": 0, "optimize": False}
        frames[0].save(path, save_all=True, append_images=frames[1:], **options)

    def _text(self, left: float, top: float, text: str, **options: Any) -> Any:
        return self.sheet.text(left / self._size[0], 1 - top / self._size[1], text, **options)

    def _add_axes(self, left: float, place: Place, width: float) -> Axes:
        wide, high = self._size
        bottom = high - self._top - place.top - place.height
        return self.sheet.add_axes((left / wide, bottom / high, width / wide, place.height / high))

    def _panel(self, place: Place) -> None:
        plot = place.plot
        axes = self._add_axes(place.left, place, place.width)
        self.axes.append(axes)
        axes.set_autoscale_on(False)
        for grid in plot.grids:
            self._grid(axes, grid, place)
        for mark in plot.marks:
            _mark(axes, mark)
        for curve in plot.curves:
            _curve(axes, curve)
            if plot.follows_frames and len(curve.x) == len(self.scene.frame_labels):
                (dot,) = axes.plot(curve.x[:1], curve.y[:1], "o", color=curve.key.colour, mec="white", ms=6)
                self._updates.append(lambda at, dot=dot, c=curve: dot.set_data([c.x[at]], [c.y[at]]))
        _frame(axes, place)
        if plot.keys and not self.scene.legend:
            axes.legend(*_legend(plot.keys), fontsize=7, frameon=True, edgecolor="none", labelspacing=0.25)
        for index, bar in enumerate(place.bars):
            left = place.left + place.width + BAR_GAP + index * BAR_ROOM
            _colour_bar(self._add_axes(left, place, BAR_WIDTH), bar, place.height)

    def _grid(self, axes: Axes, grid: Grid, place: Place) -> None:
        colours = colour_map(grid.bar.scale)
        norm = Normalize(*grid.bar.limits)

        def painted(frame: int) -> np.ndarray:
            return colours(norm(grid.values[min(frame, len(grid.values) - 1)]), bytes=True)

        if grid.curved:
            cells = PolyCollection(list(np.stack([grid.x, grid.y], -1).reshape(-1, 4, 2)), linewidths=0.25)
            cells.set_rasterized(True)
            axes.add_collection(cells, autolim=False)

            def update(frame: int) -> None:
                cells.set(color=painted(frame).reshape(-1, 4) / 255)

            update(0)
        else:
            columns, across = _pixels(grid.x, place.plot.x, place.width)
            rows, up = _pixels(grid.y, place.plot.y, place.height)
            options = {
                "origin": "lower",
                "aspect": "auto",
                "interpolation": "none",
                "transform": axes.transAxes,
            }
            image = axes.imshow(painted(0)[rows][:, columns], extent=(*across, *up), **options)

            def update(frame: int) -> None:
                image.set_data(painted(frame)[rows][:, columns])

        if len(grid.values) > 1:
            self._updates.append(update)


def _pixels(centres: np.ndarray, axis: Axis, inches: float) -> tuple[np.ndarray, tuple[float, float]]:
    """The cell that each pixel along an axis shows, and the stretch of the axis, 0 to 1, that they cover.

    Even cells are one pixel each. Sampling uneven ones here is much quicker than drawing them as a mesh.
    """
    scale = (lambda values: np.log(np.maximum(values, 1e-300))) if axis.log else np.asarray
    low, high = scale(np.array(axis.range))
    bounds = (scale(edges(centres)) - low) / (high - low)
    if np.allclose(np.diff(bounds), bounds[1] - bounds[0], rtol=1e-3, atol=0):
        return np.arange(len(centres)), (bounds[0], bounds[-1])
    start, end = np.clip(bounds[[0, -1]], 0, 1)
    count = round(inches * DPI)
    middles = start + (np.arange(count) + 0.5) / count * (end - start)
    return np.clip(np.digitize(middles, bounds) - 1, 0, len(centres) - 1), (start, end)


def _legend(keys: list[Key]) -> tuple[list[Artist], list[str]]:
    def handle(key: Key) -> Artist:
        if key.style in ("bars", "span"):
            return Patch(color=key.colour, alpha=0.25 if key.style == "span" else 1, linewidth=0)
        return Line2D([], [], **_stroke(key))

    return [handle(key) for key in keys], [key.label for key in keys]


def _stroke(key: Key) -> dict[str, Any]:
    if key.style == "points":
        return {
            "color": key.colour,
            "linestyle": "none",
            "marker": "o",
            "markersize": 3.4,
            "mew": 0.3,
            "mec": "white",
        }
    return {"color": key.colour, "linestyle": _DASHES[key.style]}


def _mark(axes: Axes, mark: Mark) -> None:
    if mark.key.style == "span":
        axes.axvspan(mark.start, mark.end, color=mark.key.colour, alpha=0.25, linewidth=0)
    else:
        (axes.axvline if mark.axis == "x" else axes.axhline)(mark.start, linewidth=0.9, **_stroke(mark.key))


def _curve(axes: Axes, curve: Curve) -> None:
    key, x = curve.key, curve.x + curve.offset
    if key.style == "bars":
        known = np.isfinite(curve.y)
        axes.bar(x[known], curve.y[known], curve.width * 0.92, color=key.colour, linewidth=0)
    else:
        known = np.pad(np.isfinite(curve.y), 1)
        alone = known[1:-1] & ~known[:-2] & ~known[2:]  # a line would not show these
        dots = {"marker": "o", "markersize": 2.5, "markevery": alone} if alone.any() else {}
        stroke = _stroke(key) if key.style == "points" else _stroke(key) | dots
        axes.plot(
            x, curve.y, **stroke, **({"linewidth": 3.2, "solid_capstyle": "butt"} if curve.bold else {})
        )
    if curve.low is None or curve.high is None:
        return
    if key.style in ("bars", "points"):
        axes.vlines(x, curve.low, curve.high, NAMED["black"] if curve.width else key.colour, linewidth=0.8)
    else:
        axes.fill_between(x, curve.low, curve.high, color=key.colour, alpha=0.2, linewidth=0)


def _ticks(drawn: Any, axis: Axis, inches: float, per_inch: float) -> None:
    if axis.names:
        drawn.set_ticks(range(len(axis.names)), axis.names)
    elif axis.log:
        drawn.set_major_formatter(_LogLabels())
        drawn.set_minor_locator(NullLocator())
        if max(axis.range) < 30 * min(axis.range):
            drawn.get_major_locator().set_params(subs=(1, 2, 5))
    else:
        drawn.set_major_locator(
            MaxNLocator(max(3, round(inches * per_inch)), steps=[1, 2, 5, 10], min_n_ticks=3)
        )


class _LogLabels(LogFormatter):
    """Plain text, as the usual labels of a logarithmic axis are markup."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}"


def _frame(axes: Axes, place: Place) -> None:
    """Ticks, labels and title. Giving their positions spares Matplotlib from measuring the ticks."""
    plot, width, height = place.plot, place.width, place.height
    if plot.x.log:
        axes.set_xscale("log")
    if plot.y.log:
        axes.set_yscale("log")
    _ticks(axes.xaxis, plot.x, width, 1.8)
    _ticks(axes.yaxis, plot.y, height, 2.6)
    if place.slanted:
        axes.set_xticklabels(plot.x.names, rotation=35, ha="right", rotation_mode="anchor")
    elif plot.x.names:
        axes.set_xticklabels([wrap(name, width / len(plot.x.names)) for name in plot.x.names])
    axes.set(xlim=plot.x.range, ylim=plot.y.range)
    axes.set_title(wrap(plot.title, width + 0.15), y=1, pad=4)
    axes.set_xlabel(wrap(plot.x.label, width + 0.15) if place.x_room else "")
    axes.xaxis.set_label_coords(0.5, -place.x_room / height)
    label = wrap(plot.y.label, height + 0.3) if place.y_room else ""
    axes.set_ylabel(label)
    axes.yaxis.set_label_coords(-(place.y_room - 0.2 - LINE * len(label.splitlines())) / width, 0.5)
    axes.tick_params(labelleft=bool(place.y_room), labelbottom=bool(place.x_room))
    if not plot.grids or plot.equal_aspect:
        axes.spines[["top", "right"]].set_visible(False)


def _colour_bar(axes: Axes, bar: ColourBar, height: float) -> None:
    ramp = colour_map(bar.scale)(np.linspace(0, 1, 256)[:, None], bytes=True)
    axes.imshow(ramp, extent=(0, 1, *bar.limits), origin="lower", aspect="auto", interpolation="none")
    axes.xaxis.set_visible(False)
    axes.yaxis.tick_right()
    axes.yaxis.set_label_position("right")
    axes.yaxis.set_offset_position("left")
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.set_title("", y=1)
    axes.set_ylabel(wrap(bar.label, height + 0.4), size=8)
    axes.yaxis.set_label_coords(1 + 0.42 / BAR_WIDTH, 0.5)
