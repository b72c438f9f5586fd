"""The numbers behind a figure or table, as CSV files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...storage.tables import write_csv
from .charts import Figure, Table
from .packing import listed
from .scene import Axis, Grid, Plot, compose

_CURVE_COLUMNS = ("panel", "title", "series", "x_label", "y_label", "x", "y", "low", "high")


def write_numbers(item: Figure | Table, folder: Path, stem: str) -> None:
    """STEM.csv holds a table, or every curve of a figure; STEM_panelN.csv holds its Nth panel's image."""
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(item, Table):
        write_csv(folder / f"{stem}.csv", item.columns, item.rows)
        return
    scene = compose(item)
    plots = dict(enumerate((plot for row in scene.rows for plot in row), start=1))
    if points := [(number, *point) for number, plot in plots.items() for point in _points(plot)]:
        write_csv(folder / f"{stem}.csv", _CURVE_COLUMNS, points)
    for number, plot in plots.items():
        for layer, grid in enumerate(plot.grids):
            frames = scene.frame_labels if len(grid.values) > 1 else [""]
            name = f"{stem}_panel{number}{f'_{layer + 1}' if layer else ''}.csv"
            write_csv(folder / name, *(_cells if grid.curved else _matrix)(plot, grid, frames))


def _along(axis: Axis, positions: np.ndarray) -> list[Any]:
    places = listed(positions, 10)
    return [dict(enumerate(axis.names)).get(place, place) for place in places] if axis.names else places  # pyright: ignore


def _points(plot: Plot) -> Iterator[tuple]:
    for curve in plot.curves:
        gaps = np.full(len(curve.x), np.nan)
        values = (listed(gaps if part is None else part) for part in (curve.y, curve.low, curve.high))
        for point in zip(_along(plot.x, curve.x), *values, strict=True):
            yield plot.title, curve.key.label, plot.x.label, plot.y.label, *point


def _matrix(plot: Plot, grid: Grid, frames: list[str]) -> tuple[list[Any], Iterator[list[Any]]]:
    """A row for each frame and y, and a column for each x."""
    columns = ["title", "quantity", "frame", f"{plot.y.label} \\ {plot.x.label}", *_along(plot.x, grid.x)]
    heights = _along(plot.y, grid.y)
    return columns, (
        [plot.title, grid.bar.label, frame, y, *listed(row)]
        for frame, values in zip(frames, grid.values, strict=True)
        for y, row in zip(heights, values, strict=True)
    )


def _cells(plot: Plot, grid: Grid, frames: list[str]) -> tuple[list[Any], Iterator[list[Any]]]:
    """A row for each frame and cell of a curved mesh, at the mean of its corners."""
    x, y = (listed(corners.mean(axis=-1).ravel()) for corners in (grid.x, grid.y))
    return ["title", "frame", plot.x.label, plot.y.label, grid.bar.label], (
        [plot.title, frame, *cell]
        for frame, values in zip(frames, grid.values, strict=True)
        for cell in zip(x, y, listed(values.ravel()), strict=True)
    )
