"""The atlas, the differences between models, and the controls."""

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from ...charts import Table
from .common import PARTS, RIDGE, SCORES, band_text, cells, scored, targets, title

if TYPE_CHECKING:
    import xarray as xr


def _lag_names(store: "xr.Dataset") -> list[str]:
    return [f"{time * 1e6:.4g} µs" for time in store.lag_time.values]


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
    lags = _lag_names(store)
    models = list(store.model.values)
    for model, (name, values) in product(scored(store.skill), choices.items()):
        rows = zip(targets(store), values.values[models.index(model)], strict=True)
        yield Table(
            "prediction_atlas",
            "The prediction atlas",
            "One model's held-out score for every target and lag. A dash marks a score that does not exist, "
            "such as the correlation of a constant prediction.",
            ["target", *lags],
            [[title(target), *cells(row)] for target, row in rows],
            {"model": model, "score": name},
            shade=(-1, 1),
        )
    for (name, values), (place, lag) in product(choices.items(), enumerate(lags)):
        rows = zip(models, map(cells, values.values[:, :, place]), strict=True)
        yield Table(
            "prediction_models",
            "The models side by side",
            "Every model's held-out score at one lag.",
            ["model", *map(title, targets(store))],
            [[model, *row] for model, row in rows if any(cell is not None for cell in row)],
            {"score": name, "lag": lag},
            shade=(-1, 1),
        )


def differences(store: "xr.Dataset") -> Iterator[Table]:
    reference = RIDGE if RIDGE in store.model else str(store.model.values[0])
    against = store[["difference", "difference_interval"]].sel(reference=reference)
    models = [model for model in scored(against.difference) if model != reference]
    lags = _lag_names(store)
    for score, part in product(SCORES, ("pattern", "all")):
        one = against.sel(score=score, part=part, model=models)
        for model, values, bands in zip(
            models, one.difference.values, one.difference_interval.values, strict=True
        ):
            for place in np.flatnonzero(np.isfinite(values).any(axis=0)):
                rows = zip(targets(store), cells(values[:, place]), bands[:, place], strict=True)
                yield Table(
                    "prediction_differences",
                    f"Each model against {reference}",
                    "A model is ahead where its band lies above zero. The bands resample the same time "
                    "blocks for both models, and are missing where the held-out block holds under five.",
                    ["target", "difference", "16–84 %", "95 %"],
                    [[title(target), value, *map(band_text, band)] for target, value, band in rows],
                    {"model": model, "score": score, "modes": PARTS[part], "lag": lags[place]},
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
            "The null shifts the inputs in time, and needs a held-out block of six decorrelation times. The "
            "last column rescales each row by its best gain on the early half, and scores the late half.",
            ["target", *columns],
            [[title(name), *row] for name, *row in zip(targets(store), *values, strict=True)],
            {"model": model},
        )
