"""The sampled distributions: peak loads and calibration."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...charts import Figure, Line, Panel, Rule, Table
from .common import ROW, by_plate, cells, scored, targets, title

if TYPE_CHECKING:
    import xarray as xr

_NAMES = ("crps", "coverage", "row_coverage", "peak_quantiles", "peak_of_mean", "peak_coverage")


def distributions(store: "xr.Dataset") -> "dict[str, xr.Dataset]":
    """Those of the models that have one and of the camera window, under the same variable names."""
    found = {
        model: store[list(_NAMES)].sel(model=model)
        for model in (scored(store.crps) if "crps" in store else ())
    }
    if "camera_crps" in store and store.camera_crps.notnull().any():
        renaming = {f"camera_{name}": name for name in _NAMES}
        found["camera window"] = store[list(renaming)].rename(renaming)
    return found


def peaks(store: "xr.Dataset") -> Iterator[Figure]:
    time = store.peak_time.values * 1e6
    for name, sampled in distributions(store).items():
        panels = []
        for target in targets(store):
            one, plate = sampled.sel(target=target), store.sel(target=target)
            low, median, high = one.peak_quantiles.values.T
            lines = [
                Line(time, median, "sampled: median, 5–95 %", low, high, colour=0),
                Line(time, one.peak_of_mean.values, "smooth prediction", style="dashed", colour=1),
                Line(time, plate.true_peak.values, "truth", colour="black"),
            ]
            panels.append(Panel(lines, "Time (µs)", f"Peak ({plate.target_units.item()})", title(target)))
        yield Figure(
            "prediction_peaks",
            "The peak on the plate, and its spread",
            "The largest value on each plate's rows inside the wall, time mean included. A smooth prediction "
            "lacks the unpredictable part, so its peak tends to be low; sampled planes restore that part.",
            by_plate(store, panels),
            {"model": name},
        )


def calibration(store: "xr.Dataset") -> Iterator[Figure]:
    for name, sampled in distributions(store).items():
        claimed, names = 100 * store.interval.values, targets(store)
        overall = [Line(claimed, 100 * sampled.coverage.sel(target=t).values, title(t)) for t in names]
        by_row = [
            Line(store.x.values, 100 * sampled.row_coverage.sel(target=t).values, title(t)) for t in names
        ]
        ideal = Line(claimed, claimed, "as claimed", style="dotted", colour="grey")
        panels = [
            Panel(
                [*overall, ideal],
                "Central interval (%)",
                "Held-out cells inside (%)",
                "All rows",
                y_range=(0, 102),
            ),
            Panel(
                [*by_row, Rule(y=90)], ROW, "Held-out cells inside (%)", "The 90 % interval", y_range=(0, 102)
            ),
        ]
        yield Figure(
            "prediction_coverage",
            "Do the intervals cover what they claim?",
            "Under the dotted line, intervals are too narrow: the held-out errors exceed those of the "
            "training block, as they do when a run drifts.",
            [panels],
            {"model": name},
        )


def scores(store: "xr.Dataset") -> Iterator[Table]:
    rows = []
    for name, sampled in distributions(store).items():
        columns = (
            sampled.crps,
            store.climate_crps,
            sampled.coverage.sel(interval=0.9),
            sampled.peak_coverage,
        )
        rows += [
            [name, title(t), *cells(row)]
            for t, row in zip(targets(store), np.transpose(columns), strict=True)
        ]
    if rows:
        yield Table(
            "prediction_distribution",
            "Scores of the distributions",
            "CRPS is in units of the training rms, and lower is better; the baseline is the training block's "
            "own distribution. Both coverages should be near 0.9.",
            ["model", "target", "CRPS", "baseline CRPS", "cells in 90 % interval", "peaks in 90 % interval"],
            rows,
        )
