"""The summary, figures and tables show the store's numbers."""

import json
from pathlib import Path

import numpy as np
import pytest
from connection_support import analyse, coherent, native
from corpus_support import simple_geometry
from filament_tracer.tasks.report.charts import Figure, Image, Line
from filament_tracer.tasks.report.sections.connection import compare, describe, summarise
from filament_tracer.tasks.report.sections.connection.common import rounded_down
from filament_tracer.tasks.report.sections.connection.selection import Selection

MASK = np.zeros((8, 7))
MASK[-1, 0] = 1
GEOMETRY = simple_geometry(8, 7, 21, penalty_mask=MASK)
VALUES = 50 + native(coherent(0, 150, GEOMETRY, 0.9, memory=0.5, drift=1), GEOMETRY)


@pytest.fixture(scope="module")
def store():
    return analyse({"Ne": VALUES[::-1], "Te": VALUES}, GEOMETRY)


CORNERS = {
    "two frames": lambda: analyse(VALUES[:2], GEOMETRY),
    "one row, one leg": lambda: analyse(VALUES, GEOMETRY, rows="7:", reference_plane=0, bands="5"),
    "constant": lambda: analyse(VALUES * 0, GEOMETRY),
    "two toroidal cells": lambda: analyse(VALUES[..., :2], simple_geometry(8, 7, 2), lag_window=0),
}


def test_the_summary_gives_the_headline_with_and_without_cells_outside_the_wall(store):
    summary = summarise(store)
    inner = summary.numbers["fields"]["Te"]["inner"]
    at = store.sel(field="Te", y=0, plate="inner", band="n>0", control="inside_wall")
    assert inner["correlation"] == pytest.approx(at.zero_lag.item(), 1e-5)
    assert inner["correlation_95"] == pytest.approx(at.zero_lag_interval.sel(level=0.95).values, 1e-5)
    assert inner["inside_wall"]["correlation"] == pytest.approx(at.control_zero_lag.item(), 1e-5)
    assert "inside_wall" not in summary.numbers["fields"]["Te"]["outer"]
    rows = {row[0]: row for row in summary.table.rows}
    assert float(rows["Te inner, inside the wall"][1].split()[0]) == pytest.approx(
        at.control_zero_lag.item(), abs=0.006
    )
    assert "Te outer, inside the wall" not in rows
    assert summary.findings[2].endswith("Simultaneous: Ne, Te.")


def test_the_planes_match_once_aligned_and_not_before(store):
    def match(view):
        figure = next(item for item in describe(store) if item.variant == {"field": "Te", "view": view})
        plate, midplane = (panel.layers[0].values.ravel() for panel in figure.rows[0][1:3])
        return np.corrcoef(plate, midplane)[0, 1]

    assert match("aligned") > 0.85
    assert abs(match("raw")) < 0.15


@pytest.mark.parametrize("case", ["usual", *CORNERS])
def test_every_figure_is_well_formed(store, case):
    own = CORNERS[case]() if case in CORNERS else store
    json.dumps(summarise(own).numbers, allow_nan=False)
    items = [*describe(own), *compare({"first": own, "second": store})]
    assert len({(item.name, *item.variant.values()) for item in items}) == len(items)
    for item in items:
        if not isinstance(item, Figure):
            assert all(len(row) == len(item.columns) for row in item.rows)
            continue
        for layer in (layer for row in item.rows for panel in row for layer in panel.layers):
            if isinstance(layer, Line):
                assert np.shape(layer.x) == np.shape(layer.y), item.name
            elif isinstance(layer, Image):
                grid = np.shape(layer.x)[:2] if np.ndim(layer.x) > 1 else (len(layer.y), len(layer.x))
                assert np.shape(layer.values)[-2:] == grid, item.name


def test_runs_are_compared_in_physical_time(store):
    slower = store.assign_coords(lag_time=2 * store.lag_time).assign_attrs(cadence=2 * store.cadence)
    first, second = next(compare({"a": store, "b": slower})).rows[0][0].layers
    assert (first.label, second.label) == ("a", "b")
    np.testing.assert_allclose(second.x, 2 * first.x)


def test_a_selection_agrees_with_xarray(store):
    labels = {"field": "Te", "y": [6, 0], "band": "n=0", "lag": [-1, 4]}
    found = Selection(store).sel(y=3, band="n>0").sel(**labels)
    np.testing.assert_array_equal(found.band_correlation, store.band_correlation.sel(labels))


def test_a_lower_bound_is_never_rounded_up():
    assert [rounded_down(bound) for bound in (0.469, 9.99, 3.09e6)] == ["0.46", "9.9", "3000000"]


def test_the_manual_names_every_variable_and_figure(store):
    manual = (Path(__file__).parents[2] / "docs" / "connection.md").read_text()
    figures = {item.name for item in describe(store) if isinstance(item, Figure)}
    names = {*store.data_vars, *figures}
    assert [
        n for n in names if f"`{n}`" not in manual and f"`{n.removesuffix('_interval')}`†" not in manual
    ] == []
