"""Settles what a description leaves open (colours, limits, ranges, legends), alike for every renderer."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

import numpy as np
from numpy.typing import ArrayLike

from .charts import Figure, Image, Line, Panel, Rule, Span
from .colours import colour_of

Range = tuple[float, float]


@dataclass(frozen=True)
class Key:
    """How a curve or a shaded stretch looks, and its name in the legend."""

    label: str
    colour: str
    style: str


@dataclass(frozen=True)
class Curve:
    key: Key
    x: np.ndarray
    y: np.ndarray
    low: np.ndarray | None
    high: np.ndarray | None
    offset: float
    """How far bars are moved along x, so that they stand side by side."""
    width: float
    bold: bool


@dataclass(frozen=True)
class Mark:
    """A stretch of one axis, drawn across the panel; a line where its ends are equal."""

    key: Key
    axis: str
    start: float
    end: float


@dataclass(frozen=True)
class ColourBar:
    label: str
    scale: str
    limits: Range


@dataclass(frozen=True)
class Grid:
    """`values` is (frame, y, x). `x` and `y` are rising centres or, if `curved`, corners as (y, x, 4)."""

    bar: ColourBar
    x: np.ndarray
    y: np.ndarray
    values: np.ndarray
    curved: bool


@dataclass(frozen=True)
class Axis:
    label: str
    range: Range
    log: bool
    names: list[str]
    """What stands at 0, 1, 2, ... on an axis of names."""


@dataclass(frozen=True)
class Plot:
    title: str
    x: Axis
    y: Axis
    grids: list[Grid]
    curves: list[Curve]
    marks: list[Mark]
    equal_aspect: bool
    follows_frames: bool

    @property
    def keys(self) -> list[Key]:
        return _unique(layer.key for layer in (*self.curves, *self.marks) if layer.key.label)


@dataclass(frozen=True)
class Scene:
    rows: list[list[Plot]]
    legend: list[Key]
    """Empty where one look means different things in different panels; then each has its own."""
    frame_labels: list[str]


def compose(figure: Figure) -> Scene:
    layers = [layer for row in figure.rows for panel in row for layer in panel.layers]
    bars = _colour_bars([layer for layer in layers if isinstance(layer, Image)])
    colours = _label_colours([layer for layer in layers if isinstance(layer, Line)])
    rows = [[_plot(panel, bars, colours) for panel in row] for row in figure.rows if row]
    plots = list(chain(*rows))
    keys = _unique(key for plot in plots for key in plot.keys)
    ambiguous = len(plots) > 1 and len({(key.colour, key.style) for key in keys}) < len(keys)
    ambiguous &= any(plot.keys not in ([], keys) for plot in plots)
    frames = max((len(grid.values) for plot in plots for grid in plot.grids), default=1)
    labels = list(figure.frame_labels) or [f"frame {frame}" for frame in range(frames) if frames > 1]
    # A name's bars and its curves in one colour need one entry.
    keys = [key for key in keys if key.style != "solid" or replace(key, style="bars") not in keys]
    return Scene(rows, [] if ambiguous else keys, labels)


def edges(centres: np.ndarray) -> np.ndarray:
    """The boundaries of cells, halfway between their centres."""
    if len(centres) < 2:
        return centres.sum() + np.array([-0.5, 0.5])
    inner = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([[2 * centres[0] - inner[0]], inner, [2 * centres[-1] - inner[-1]]])


def _typeset(label: str) -> str:
    """Units as stores write them, such as m^-3, with raised exponents."""
    raised = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
    return re.sub(r"(?<=[a-zA-Z])\^(-?\d+)", lambda power: power[1].translate(raised), label)


def _unique(items: Iterable) -> list:
    return list(dict.fromkeys(items))


def _numbers(values: ArrayLike, dtype: type = float) -> np.ndarray:
    array = np.atleast_1d(np.asarray(values, dtype))
    return np.where(np.isfinite(array), array, np.nan)


def _names(coordinates: Iterable[ArrayLike]) -> list[str]:
    return _unique(name for x in coordinates for name in np.ravel(x).tolist() if isinstance(name, str))


def _positions(coordinate: ArrayLike, names: list[str]) -> np.ndarray:
    named = names and _names([coordinate])
    return _numbers([names.index(name) for name in np.ravel(coordinate)] if named else coordinate)


def _bar_identity(image: Image) -> tuple:
    return image.label, image.scale, None if image.limits is None else tuple(map(float, image.limits))


def _colour_bars(images: Sequence[Image]) -> dict[tuple, ColourBar]:
    bars = {}
    for identity in _unique(map(_bar_identity, images)):
        label, scale, limits = identity
        if limits is None or not np.isfinite(limits).all() or limits[0] == limits[1]:
            sharing = [
                np.asarray(image.values, float) for image in images if _bar_identity(image) == identity
            ]
            low, high = _extent(sharing)
            limits = (-max(-low, high), max(-low, high)) if scale == "diverging" else (low, high)
        bars[identity] = ColourBar(_typeset(label), scale, _widened(*limits))
    return bars


def _label_colours(lines: Sequence[Line]) -> dict[str, int | str]:
    colours = {line.label: line.colour for line in lines if line.label and line.colour is not None}
    taken = {line.colour for line in lines}
    free = (index for index in count() if index not in taken)
    automatic = _unique(line.label for line in lines if line.label and line.label not in colours)
    return {**colours, **dict(zip(automatic, free, strict=False))}


def _extent(arrays: Iterable[np.ndarray], positive: bool = False) -> Range:
    kept = [array[np.isfinite(array) & (array > 0 if positive else True)] for array in arrays]
    kept = [array for array in kept if array.size] or [np.array([float(positive)])]
    return float(min(array.min() for array in kept)), float(max(array.max() for array in kept))


def _widened(low: float, high: float) -> Range:
    if abs(high - low) > 1e-12 * abs(high):
        return float(low), float(high)
    half = abs(high) / 10 or 1.0
    return float(low - half), float(high + half)


def _range(given: Range | None, cells: list, points: list, log: bool, margin: float) -> Range:
    """Images fill their panel, and curves get a margin."""
    if given is not None and np.isfinite(given).all() and not (log and min(given) <= 0):
        return _widened(*given)
    if cells:
        return _widened(*_extent(cells, log))
    low, high = _extent(points, log)
    low, high = _widened(*np.log10([low, high])) if log else _widened(low, high)
    low, high = low - margin * (high - low), high + margin * (high - low)
    return (10**low, 10**high) if log else (low, high)


def _grid(image: Image, bar: ColourBar, x_names: list[str], y_names: list[str]) -> Grid:
    values = _numbers(image.values)
    values = values.reshape(-1, *values.shape[-2:]) if values.ndim > 2 else values[None]
    x, y = _positions(image.x, x_names), _positions(image.y, y_names)
    if x.ndim > 1:
        x, y = (corners.reshape(-1, *values.shape[1:], 4)[0] for corners in (x, y))
        return Grid(bar, x, y, values, curved=True)
    if values.shape[1:] != (len(y), len(x)):
        raise ValueError(f"image '{image.label}' is {values.shape[1:]}, but (y, x) is {len(y), len(x)}")
    columns, rows = (np.argsort(centres)[: np.isfinite(centres).sum()] for centres in (x, y))
    return Grid(bar, x[columns], y[rows], values[:, rows][:, :, columns], curved=False)


def _curves(lines: list[Line], names: list[str], colours: dict[str, int | str]) -> list[Curve]:
    places = [_positions(line.x, names) for line in lines]
    bars = [index for index, line in enumerate(lines) if line.style == "bars"]
    stands = np.concatenate([places[index] for index in bars] or [[]])
    steps = np.diff(np.unique(stands[np.isfinite(stands)]))
    abreast = len(bars) if len(steps) + 1 < len(stands) else 1
    width = 0.8 * float(steps.min() if steps.size else 1) / abreast
    unnamed, curves = count(), []
    for index, (line, x) in enumerate(zip(lines, places, strict=True)):
        choice = line.colour if line.colour is not None else colours.get(line.label)
        key = Key(line.label, colour_of(next(unnamed) if choice is None else choice), line.style)
        y, low, high = (
            None if values is None else np.broadcast_to(_numbers(values), x.shape)
            for values in (line.y, line.low, line.high)
        )
        assert y is not None
        if (low is None) != (high is None):
            low, high = (y if bound is None else bound for bound in (low, high))
        offset = (bars.index(index) - (abreast - 1) / 2) * width if index in bars and abreast > 1 else 0.0
        curves.append(Curve(key, x, y, low, high, offset, width if index in bars else 0.0, line.bold))
    return curves


def _marks(panel: Panel) -> Iterable[Mark]:
    for layer in panel.layers:
        if isinstance(layer, Span):
            key = Key(layer.label, colour_of(layer.colour), "span")
            yield from (Mark(key, "x", float(start), float(end)) for start, end in layer.intervals)
        elif isinstance(layer, Rule):
            key = Key(layer.label, colour_of(layer.colour), layer.style)
            places = (("x", layer.x), ("y", layer.y))
            yield from (Mark(key, axis, float(at), float(at)) for axis, at in places if at is not None)


def _plot(panel: Panel, bars: dict[tuple, ColourBar], colours: dict[str, int | str]) -> Plot:
    images = [layer for layer in panel.layers if isinstance(layer, Image) and np.size(layer.values)]
    lines = [layer for layer in panel.layers if isinstance(layer, Line)]
    x_names, y_names = _names(layer.x for layer in (*images, *lines)), _names(image.y for image in images)
    grids = [_grid(image, bars[_bar_identity(image)], x_names, y_names) for image in images]
    curves = _curves(lines, x_names, colours)
    marks = [mark for mark in _marks(panel) if np.isfinite([mark.start, mark.end]).all()]

    x_cells = [grid.x for grid in grids if grid.curved] + [edges(g.x) for g in grids if not g.curved]
    y_cells = [grid.y for grid in grids if grid.curved] + [edges(g.y) for g in grids if not g.curved]
    x_points = [curve.x + curve.offset + side * curve.width / 2 for curve in curves for side in (-1, 1)]
    x_points += [np.array([mark.start, mark.end]) for mark in marks if mark.key.style == "span"]
    x_points += [np.array([-0.4, len(x_names) - 0.6])] if x_names else []
    if any(grid.curved for grid in grids):  # leave room round a mesh for the lines along its boundary
        x_points, y_points, x_cells, y_cells = x_cells, y_cells, [], []
    else:
        left, right = sorted(panel.x_range or (-np.inf, np.inf))
        y_points = [np.zeros(1) for curve in curves if curve.width]
        for curve in curves:
            seen = (curve.x >= left) & (curve.x <= right)
            bounds = (bound for bound in (curve.y, curve.low, curve.high) if bound is not None)
            y_points += [bound[seen] if seen.any() else bound for bound in bounds]
    x_range = _range(panel.x_range, x_cells, x_points, panel.log_x, 0.03)
    y_range = _range(panel.y_range, y_cells, y_points, panel.log_y, 0.02 if grids else 0.06)
    x, y = (
        Axis(_typeset(panel.x_label), x_range, panel.log_x, x_names),
        Axis(_typeset(panel.y_label), y_range, panel.log_y, y_names),
    )
    return Plot(panel.title, x, y, grids, curves, marks, panel.equal_aspect, panel.follows_frames)
