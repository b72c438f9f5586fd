"""Several runs' predictions on shared axes."""

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from ...charts import Figure, Line, Panel, Rule, Table
from .common import PARTS, SCORES, cells, score_range, scored, targets, title

if TYPE_CHECKING:
    import xarray as xr


def compare(stores: "dict[str, xr.Dataset]") -> Iterator[Figure | Table]:
    names = list(dict.fromkeys(target for store in stores.values() for target in targets(store)))
    models = list(dict.fromkeys(model for store in stores.values() for model in scored(store.skill)))
    kept = ["part_skill", "part_correlation", "score_interval"]
    runs = {
        run: store[kept].drop_vars("target_units").load().reindex(target=names, model=models)
        for run, store in stores.items()
    }
    choices = list(product(SCORES, ("pattern", "all")))
    for model, (score, part) in product(models, choices):
        chosen = {
            run: store.sel(model=model, part=part, score=score, level=0.68) for run, store in runs.items()
        }
        limits = score_range(
            np.concatenate([one[f"part_{score}"].values.ravel() for one in chosen.values()]), score
        )
        panels = [
            Panel(
                [Rule(y=0), *(_curve(one.sel(target=name), score, run) for run, one in chosen.items())],
                "Lag (µs)",
                score.capitalize(),
                title(name),
                y_range=limits,
            )
            for name in names
        ]
        yield Figure(
            "prediction_runs",
            "Prediction across runs",
            "Each run's held-out score against the lag in physical time, with 16–84 % bands.",
            [panels[start : start + 3] for start in range(0, len(panels), 3)],
            {"model": model, "score": score, "modes": PARTS[part]},
        )
    for score, part in choices:
        now = {run: store[f"part_{score}"].sel(lag=0, part=part) for run, store in runs.items()}
        yield Table(
            "prediction_runs_scores",
            "Held-out scores of each run, at lag 0",
            "A saved_ model was fitted on another shot.",
            ["run", "model", *map(title, names)],
            [
                [run, model, *cells(values.sel(model=model))]
                for run, values in now.items()
                for model in scored(values)
            ],
            {"score": score, "modes": PARTS[part]},
            shade=(-1, 1),
        )


def _curve(one: "xr.Dataset", score: str, run: str) -> Line:
    values, (low, high) = one[f"part_{score}"].values, one.score_interval.values.T
    style = "points" if np.isfinite(values).sum() == 1 else "solid"
    return Line(one.lag_time.values * 1e6, values, run, low, high, style)
