"""What prediction.zarr shows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...charts import Figure, Table
from . import camera, curves, planes, spread, tables
from .runs import compare
from .summary import summarise

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["compare", "describe", "summarise"]


def describe(store: "xr.Dataset") -> Iterator[Figure | Table]:
    parts = (
        *(curves.by_model, planes.movies, tables.atlas, curves.by_lag, tables.differences),
        *(curves.by_mode, curves.by_row, curves.by_frame, planes.residual_frames, planes.unexplained),
        *(planes.residual_spectra, curves.row_gains, tables.controls),
        *(spread.peaks, spread.calibration, spread.scores),
        *(camera.history, camera.ranking, camera.windows, camera.scores),
    )
    store = store.load()
    for part in parts:
        yield from part(store)
