"""The headline of prediction.zarr."""

from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from ...charts import Summary, Table
from .camera import winner_text
from .common import RIDGE, band_text, cells, main_first, scored, targets, title
from .spread import distributions

if TYPE_CHECKING:
    import xarray as xr


_BASELINES = ("tracer_one_frame", "pca_ridge", "identity", "n0_only", "persistence", "self_ridge")
"""Left out of the short table, unless there is nothing else."""


def summarise(store: "xr.Dataset") -> Summary:
    first = {
        model: store.sel(model=model, lag=int(store.detail_lag.sel(model=model)))
        for model in scored(store.detail_lag)
    }
    numbers: dict[str, Any] = {
        "training_frames": store.attrs["training_frames"],
        "held_out_frames": store.sizes["time"],
        "models": {model: _numbers(store, one) for model, one in first.items()},
    }
    findings = _model_findings(store)
    for name, sampled in list(distributions(store).items())[:1]:
        covered = 100 * sampled.coverage.sel(interval=0.9)
        findings.append(
            f"The 90 % intervals of {name} cover {covered.min().item():.0f} to {covered.max().item():.0f} % "
            "of held-out cells, depending on the target."
        )
    if "winner_skill" in store and (winner := store.winner_skill.sel(band="all")).notnull().any():
        window = store.camera_skill.sel(history=store.attrs["camera_history"], band="all")
        numbers["camera"] = {
            "history": store.attrs["camera_history"],
            "midplane_window_skill": dict(zip(targets(store), cells(window), strict=True)),
            "best_window": winner_text(store),
            "best_window_skill": dict(zip(targets(store), cells(winner), strict=True)),
        }
        findings.append(
            f"The camera window that validates best is {winner_text(store)}. Its held-out skill averages "
            f"{winner.mean().item():.2f} over the targets, "
            f"against {window.mean().item():.2f} at the midplane."
        )
    table = _table(store, numbers["models"]).marked(store.attrs["synthetic"])
    return Summary(numbers, findings, store.attrs["warnings"], table)


def _numbers(store: "xr.Dataset", one: "xr.Dataset") -> dict[str, Any]:
    values = {
        "correlation": one.correlation,
        "skill": one.skill,
        "pattern_correlation": one.part_correlation.sel(part="pattern"),
        "pattern_skill": one.part_skill.sel(part="pattern"),
        "outside_range": one.outside_range.max("measure"),
    }
    if not store.inside_wall.all():
        for prefix, part in (("", "all"), ("pattern_", "pattern")):
            values[f"{prefix}correlation_inside_wall"] = one.wall_correlation.sel(part=part)
            values[f"{prefix}skill_inside_wall"] = one.wall_skill.sel(part=part)
    if "crps" in one and one.crps.notnull().any():
        values |= {"crps": one.crps, "coverage_90": one.coverage.sel(interval=0.9)}
    columns = {name: cells(column) for name, column in values.items()}
    bands = one.score_interval.sel(score="skill", level=0.95)
    for name, part in (("skill_95", "all"), ("pattern_skill_95", "pattern")):
        columns[name] = [cells(band) for band in bands.sel(part=part).values]  # pyright: ignore[reportArgumentType]
    by_target = {
        target: {name: column[i] for name, column in columns.items()}
        for i, target in enumerate(targets(store))
    }
    return {"lag": int(one.lag), "targets": by_target}


def _model_findings(store: "xr.Dataset") -> list[str]:
    now = store.sel(lag=0, part="pattern", score="skill", level=0.95)
    if not (models := scored(now.part_skill)):
        return []
    model, findings = models[0], []
    for target in main_first(store)[:2]:
        one = now.sel(model=model, target=target)
        if not np.isfinite(skill := one.part_skill.item()):
            continue
        text = f"{model} predicts the n ≠ 0 pattern of {title(target)} with a held-out skill of {skill:.2f}"
        if band := band_text(one.score_interval):
            text += f" (95 %: {band})"
        if model != RIDGE and RIDGE in models:
            band = band_text(one.difference_interval.sel(reference=RIDGE))
            doubt = (
                f"the difference, at 95 %: {band}"
                if band
                else "the record is too short to test the difference"
            )
            text += (
                f", against {now.part_skill.sel(model=RIDGE, target=target).item():.2f} for {RIDGE} ({doubt})"
            )
        if not one.inside_wall.all() and np.isfinite(inside := one.wall_skill.item()):
            text += f". On the rows inside the wall, its skill is {inside:.2f}"
        findings.append(f"{text}.")
    return findings


def _table(store: "xr.Dataset", numbers: dict[str, Any]) -> Table:
    shown = [model for model in numbers if model not in _BASELINES] or list(numbers)
    columns = {"correlation": "correlation", "skill": "skill", "n ≠ 0 skill": "pattern_skill"}
    if not store.inside_wall.all():
        columns["skill inside wall"] = "skill_inside_wall"
        columns["n ≠ 0 inside wall"] = "pattern_skill_inside_wall"
    rows = []
    for target, model in product(targets(store), shown):
        lag, scores = numbers[model]["lag"], numbers[model]["targets"][target]
        name = f"{model}, lag {lag}" if lag else model
        rows.append([title(target), name, *(scores[key] for key in columns.values())])
    return Table(
        "prediction_summary",
        "Prediction of the plates, on held-out frames",
        "Skill is 1 for a perfect prediction, 0 for the training mean, and negative for worse.",
        ["target", "model", *columns],
        rows,
        shade=(-1, 1),
    )
