"""Scores against model, lag, mode, row and time."""

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from ...charts import Figure, Line, Panel, Rule, Span
from .common import LOWEST_SKILL, PARTS, ROW, SCORES, by_plate, look, score_range, scored, targets, title

if TYPE_CHECKING:
    import xarray as xr

CUT = f"Skill below {LOWEST_SKILL} is off the scale."


def by_model(store: "xr.Dataset") -> Iterator[Figure]:
    now, names = store.sel(lag=0), [title(name) for name in targets(store)]
    if not (models := scored(now.skill)):
        return
    for score in SCORES:
        rows = []
        for part in ("pattern", "all"):
            values = now[f"part_{score}"].sel(part=part)
            bands = now.score_interval.sel(part=part, score=score, level=0.95)
            bars = [
                Line(
                    names,
                    values.sel(model=model).values,
                    **look(store, model, "bars"),
                    low=low,
                    high=high,
                )
                for model in models
                for low, high in [bands.sel(model=model).values.T]
            ]
            limits = score_range(values, score)
            rows.append(
                [Panel([*bars, Rule(y=0)], "Target", f"Held-out {score}", PARTS[part], y_range=limits)]
            )
        yield Figure(
            "prediction_scores",
            "How well the midplane predicts the plates",
            "Scores on frames that no model has seen, at the same instant; whiskers are 95 % bands, where "
            f"the record allows them. Skill is 1 for a perfect prediction and 0 for the training mean. {CUT}",
            rows,
            {"score": score},
        )


def _curves(
    store: "xr.Dataset",
    values: "xr.DataArray",
    x: np.ndarray,
    x_label: str,
    score: str,
    bands: "xr.DataArray | None" = None,
) -> list[list[Panel]]:
    """A panel for each target, with a line for each model, from values (model, target, along x)."""
    panels, models, limits = [], scored(values), score_range(values, score)
    for target in targets(store):
        layers: list[Line | Rule | Span] = [Rule(y=0)]
        for model in models:
            y = values.sel(model=model, target=target).values
            low, high = (None, None) if bands is None else bands.sel(model=model, target=target).values.T
            style = "points" if np.isfinite(y).sum() == 1 else None
            layers.append(Line(x, y, low=low, high=high, **look(store, model, style)))
        if x_label == ROW and len(outside := x[store.inside_wall.sel(target=target).values == 0]):
            layers.append(Span([(row - 0.5, row + 0.5) for row in outside], "outside the wall"))
        panels.append(Panel(layers, x_label, score.capitalize(), title(target), y_range=limits))
    return by_plate(store, panels)


def by_lag(store: "xr.Dataset") -> Iterator[Figure]:
    for score, part in product(SCORES, PARTS):
        bands = store.score_interval.sel(part=part, score=score, level=0.68)
        yield Figure(
            "prediction_lag",
            "Predicting ahead",
            "Each model's score for the plate this long after its inputs, with 16–84 % bands. Dashed models "
            f"use the plate's own past: the midplane adds skill where a solid line lies above them. {CUT}",
            _curves(
                store,
                store[f"part_{score}"].sel(part=part),
                store.lag_time.values * 1e6,
                "Lag (µs)",
                score,
                bands,
            ),
            {"score": score, "modes": PARTS[part]},
        )


def by_mode(store: "xr.Dataset") -> Iterator[Figure]:
    for score in SCORES:
        yield Figure(
            "prediction_modes",
            "Which toroidal scales are predictable",
            f"The score of each toroidal mode at lag 0. Negative skill means invented structure. {CUT}",
            _curves(
                store, store[f"mode_{score}"].sel(lag=0), store.n.values, "Toroidal mode number n", score
            ),
            {"score": score},
        )


def by_row(store: "xr.Dataset") -> Iterator[Figure]:
    for score, part in product(SCORES, PARTS):
        yield Figure(
            "prediction_rows",
            "Which radii are predictable",
            f"The score of each row at lag 0, from the separatrix (left) to the wall. {CUT}",
            _curves(store, store[f"row_{score}"].sel(lag=0, part=part), store.x.values, ROW, score),
            {"score": score, "modes": PARTS[part]},
        )


def by_frame(store: "xr.Dataset") -> Iterator[Figure]:
    for score in reversed(SCORES):
        yield Figure(
            "prediction_frames",
            "Scores through the held-out block",
            "Each frame's all-mode score at lag 0. A steady fall means that the run is drifting away from "
            f"its training block. {CUT}",
            _curves(store, store[f"frame_{score}"].sel(lag=0), store.time.values * 1e6, "Time (µs)", score),
            {"score": score},
        )


def row_gains(store: "xr.Dataset") -> Iterator[Figure]:
    for model in scored(store.row_gain):
        gains = zip(targets(store), store.row_gain.sel(model=model).values, strict=True)
        panels = [
            Panel([Rule(y=1), Line(store.x.values, gain)], ROW, "Best gain", title(name), y_range=(-0.5, 2.5))
            for name, gain in gains
        ]
        yield Figure(
            "prediction_gain",
            "Is the predicted amplitude right?",
            "The factor on each row's prediction that fits the held-out truth best. At 1 the amplitude is "
            "right; under 1 the model overshoots. Models of the plate's own past are at their shortest lag.",
            by_plate(store, panels),
            {"model": model},
        )
