"""Every figure and table of a connection study, most important first."""

from collections.abc import Iterator

import xarray as xr

from ...charts import Figure, Table
from . import checks, legs, planes, plates, tables
from .common import by_field

FIELDS_PLAYING = 3
FIELDS_PLAYING_ALONG_LEG = 2
LEG_MOVIE_FRAMES = 12


def describe(store: xr.Dataset) -> Iterator[Figure | Table]:
    fields = by_field(store)
    for results in fields[:FIELDS_PLAYING]:
        yield from planes.three_planes(results)
    for item in (
        plates.shift_map,
        plates.lag_curves,
        legs.distance_lag,
        legs.best_lag,
        tables.verdict_table,
        plates.rows_and_modes,
        plates.bands,
        tables.band_table,
        legs.band_surfaces,
        planes.coherence_map,
        planes.coherence_unrolled,
    ):
        yield from map(item, fields)
    for results in fields:
        yield from legs.radius_lag(results)
    for index, results in enumerate(fields):
        yield planes.bands_along_leg(results, LEG_MOVIE_FRAMES if index < FIELDS_PLAYING_ALONG_LEG else 1)
    yield checks.field_line_map(fields[0])
    for item in (checks.shift_check, checks.robustness, tables.control_table, checks.convergence):
        yield from map(item, fields)
