"""What the pilot's store shows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...charts import Figure, Table
from . import figures, tables
from .summary import summarise, verdict_text

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["compare", "describe", "summarise", "verdict_text"]


def describe(store: "xr.Dataset") -> Iterator[Figure | Table]:
    runs = tables.runs_of(store)
    verdict, *details = tables.all_tables(store)
    yield verdict
    yield from map(figures.differences, runs)
    yield from details
    for figure in (figures.curves, figures.losses):
        yield from map(figure, runs)
    yield from figures.residuals(runs)


def compare(stores: "dict[str, xr.Dataset]") -> Iterator[Figure | Table]:
    runs = [
        run.assign_coords(run=name if store.sizes["run"] == 1 else f"{name}: {run.run.item()}")
        for name, store in stores.items()
        for run in tables.runs_of(store)
    ]
    yield figures.across_runs(runs)
    yield tables.outcomes(runs)
