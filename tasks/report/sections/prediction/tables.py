"""The atlas, the differences between models, and the controls."""

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING

from ...charts import Table
from .common import PARTS, RIDGE, SCORES, band_text, cells, scored, targets, title

if TYPE_CHECKING:
    import xarray as xr


def atlas(store: "xr.Dataset") -> Iterator[Table]:
    choices = {
        f"{score}, {PARTS[part]}": store[f"part_{score}"].sel(part=part)
        for score, part in product(SCORES, PARTS)
    }
    choices["total-load correlation"] = store.load_correlation
    choices["shift-aligned frame correlation"] = store.shift_aligned_correlation
    for score, part in product(SCORES, ("pattern", "all")):
        for half in store.half.values:
            choices[f"{score}, {PARTS[part]}, {half} half"] = store[f"half_{score}"].sel(part=part, half=half)
        if not store.inside_wall.all():
            choices[f"{score}, {PARTS[part]}, inside the wall"] = store[f"wall_{score}"].sel(part=part)
    for name, values in choices.items():
        rows = [
            [f"{time * 1e6:.3g}", model, *cells(values.sel(model=model, lag=lag))]
            for lag, time in zip(store.lag.values, store.lag_time.values, strict=True)
            for model in scored(store.skill.sel(lag=lag))
        ]
        yield Table(
            "prediction_atlas",
            "The prediction atlas",
            "Every model, target and lag, on the held-out block. A dash marks a score that does not exist, such "
            "as the correlation of a constant prediction.",
            ["lag (µs)", "model", *map(title, targets(store))],
            rows,
            {"score": name},
            shade=(-1, 1),
        )


def differences(store: "xr.Dataset") -> Iterator[Table]:
    reference = RIDGE if RIDGE in store.model else str(store.model.values[0])
    against = store[["difference", "difference_interval"]].sel(reference=reference)
    for score, part, lag in product(SCORES, ("pattern", "all"), store.lag.values):
        one = against.sel(score=score, part=part, lag=lag)
        values, bands = one.difference.values, one.difference_interval.values
        rows = [
            [model, title(target), *cells(values[m, t]), *map(band_text, bands[m, t])]
            for (m, model), (t, target) in product(enumerate(store.model.values), enumerate(targets(store)))
            if model != reference and cells(values[m, t]) != [None]
        ]
        if rows:
            yield Table(
                "prediction_differences",
                f"Each model against {reference}",
                "A model is ahead where its band lies above zero. The bands resample the same time blocks for "
                "both models, and are missing where the held-out block holds under five.",
                ["model", "target", "difference", "16–84 %", "95 %"],
                rows,
                {"score": score, "modes": PARTS[part], "lag": f"{lag} frames"},
            )


def controls(store: "xr.Dataset") -> Iterator[Table]:
    for model in scored(store.detail_lag):
        one = store.sel(model=model, lag=int(store.detail_lag.sel(model=model)))
        columns = {
            "correlation": one.correlation,
            "null": one.null_correlation.sel(part="all"),
            "n ≠ 0 correlation": one.part_correlation.sel(part="pattern"),
            "n ≠ 0 null": one.null_correlation.sel(part="pattern"),
            "highest n ≠ 0 null": one.null_highest.sel(part="pattern"),
            "equivariance error": one.equivariance_error,
            "inputs out of range": one.outside_range.max("measure"),
            "late skill": one.half_skill.sel(part="all", half="late"),
            "with row gains": one.calibrated_skill,
        }
        values = [cells(column) for column in columns.values()]
        yield Table(
            "prediction_controls",
            "Controls",
            "The null shifts the inputs in time, and needs a held-out block of six decorrelation times. The last "
            "column rescales each row by its best gain on the early half, and scores the late half.",
            ["target", *columns],
            [[title(name), *row] for name, *row in zip(targets(store), *values, strict=True)],
            {"model": model},
        )
