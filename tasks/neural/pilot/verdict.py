"""From the jobs' scorings to the verdict, as one dataset."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ...prediction.scores import correlation, skill
from ..options import RIDGE
from .decision import FAILED, RULES, difference_bands, has_converged, late_improvement, levels, outcome
from .jobs import Job, Scoring, movie_frames
from .pinned import HALVES, PilotData, halves

SEGMENTS = (*HALVES, "whole")
LAYOUT = {
    "seed_correlation": ("model", "seed", "segment", "target"),
    "correlation": ("model", "segment", "target"),
    "pattern_correlation": ("model", "segment", "target"),
    "skill": ("model", "segment", "target"),
    "mode_correlation": ("model", "target", "k"),
    "mode_skill": ("model", "target", "k"),
    "row_correlation": ("model", "target", "row"),
    "row_skill": ("model", "target", "row"),
    "null_correlation": ("model", "target"),
    "null_highest": ("model", "target"),
    "equivariance_error": ("model", "target"),
    "prediction": ("model", "frame", "target", "row", "z"),
    "band": ("model", "segment", "rule", "edge", "target"),
    "steps": ("model", "seed"),
    "epochs": ("model", "seed"),
    "late_improvement": ("model", "seed"),
    "check_progress": ("model", "seed", "check"),
    "training_loss": ("model", "seed", "check"),
    "validation_loss": ("model", "seed", "check"),
}


def judge(jobs: Sequence[Job], scorings: Mapping[str, Scoring], data: PilotData) -> xr.Dataset:
    """One run's verdict. `scorings` goes by the jobs' labels, and lacks those that failed."""
    run, settings, geometry = jobs[0].run, jobs[0].settings, data.corpus.geometry
    scored = [(job, scorings[job.label]) for job in jobs if job.label in scorings]
    ridge = next(result for job, result in scored if job.model == RIDGE)
    time = data.corpus.time[data.split.held_out][movie_frames(run.held_out_frames)]
    coordinates = {
        "model": [RIDGE, *settings.models],
        "seed": settings.seed_list,
        "segment": list(SEGMENTS),
        "target": run.targets,
        "rule": list(RULES),
        "edge": ["low", "high"],
        "k": np.arange(geometry.nz // 2 + 1),
        "row": np.arange(geometry.nx)[geometry.sol],
        "z": np.arange(geometry.nz),
        "frame": np.arange(len(time)),
        "check": np.arange(max(len(job.status.validation_loss) for job in jobs)),
    }
    store = xr.Dataset(coords=coordinates)
    for name, dims in LAYOUT.items():
        store[name] = dims, np.full([store.sizes[dim] for dim in dims], np.nan, "f4" if "z" in dims else "f8")
    store["converged"] = xr.zeros_like(store["steps"], int)
    for name in ("outcome", "reason"):
        store[name] = (
            ("model", "rule", "target"),
            np.full((len(store.model), 2, len(run.targets)), "", object),
        )

    for model in coordinates["model"]:
        seeds = [(job, result) for job, result in scored if job.model == model]
        view = store.sel(model=model)  # shares the store's arrays
        if seeds:
            _fill_scores(view, seeds)
        if model != RIDGE:
            _fill_decision(view, seeds, ridge)
    return store.assign(
        difference=store["correlation"] - store["correlation"].sel(model=RIDGE, drop=True),
        truth=(("frame", "target", "row", "z"), ridge.truth),
        time=("frame", time),
        n=("k", coordinates["k"] * float(geometry.zperiod)),
        level=("rule", list(levels(len(run.targets)))),
        blocks=("segment", [*run.blocks_per_half, np.nan]),
    )


def _segments(frames: int) -> tuple[slice, ...]:
    return (*halves(frames), slice(None))


def _fill_scores(view: xr.Dataset, seeds: Sequence[tuple[Job, Scoring]]) -> None:
    """Scores are means over the seeds; the frames shown are the first seed's."""
    each: list[dict[str, Any]] = []
    for job, scoring in seeds:
        pooled = np.stack([scoring.by_frame[part].sum(axis=0) for part in _segments(len(scoring.by_frame))])
        null = scoring.null if len(scoring.null) else np.nan * scoring.equivariance[None]
        each.append(
            {
                "correlation": correlation(pooled[:, 0]),
                "pattern_correlation": correlation(pooled[:, 1]),
                "skill": skill(pooled[:, 0]),
                "mode_correlation": correlation(scoring.by_mode),
                "mode_skill": skill(scoring.by_mode),
                "row_correlation": correlation(scoring.by_row),
                "row_skill": skill(scoring.by_row),
                "null_correlation": null.mean(axis=0),
                "null_highest": null.max(axis=0),
                "equivariance_error": scoring.equivariance,
            }
        )
        view["seed_correlation"].loc[job.seed] = each[-1]["correlation"]
        if scoring.frames.size:
            view["prediction"][...] = scoring.frames
    for name in each[0]:
        view[name][...] = np.mean([scores[name] for scores in each], axis=0)


def _fill_decision(view: xr.Dataset, seeds: Sequence[tuple[Job, Scoring]], ridge: Scoring) -> None:
    if not seeds:
        view["outcome"][...], view["reason"][...] = FAILED, "no seed finished training"
        return
    for job, _ in seeds:
        status, of_seed = job.status, view.sel(seed=job.seed)
        gain = late_improvement(np.array(status.check_progress), np.array(status.validation_loss))
        converged = has_converged(status.steps, status.progress, gain, job.settings)
        values = {
            "steps": status.steps,
            "epochs": status.epochs,
            "late_improvement": gain,
            "converged": converged,
        }
        for name, value in values.items():
            view[name].loc[job.seed] = value
        for name in ("check_progress", "training_loss", "validation_loss"):
            of_seed[name][: len(status.check_progress)] = getattr(status, name)

    run, settings = seeds[0][0].run, seeds[0][0].settings
    moments = np.stack([scoring.by_frame[:, 0] for _, scoring in seeds])
    for index, part in enumerate(_segments(run.held_out_frames)):
        view["band"][index] = difference_bands(
            moments[:, part], ridge.by_frame[part, 0], run.decorrelation_frames, settings
        )
    lower_edges = view["band"].sel(edge="low", segment=list(HALVES)).values
    for rule, target in np.ndindex(view["outcome"].shape):
        view["outcome"][rule, target], view["reason"][rule, target] = outcome(
            lower_edges[:, rule, target], run.blocks_per_half, bool(view["converged"].all())
        )


def combine(verdicts: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """All runs along `run`. What one run's grid lacks is NaN, or empty text."""
    targets = list(dict.fromkeys(name for verdict in verdicts.values() for name in verdict.target.values))
    parts = [verdict.expand_dims(run=[name]) for name, verdict in verdicts.items()]
    store = xr.concat(parts, "run", join="outer", fill_value={"outcome": "", "reason": ""}).sel(
        target=targets
    )
    for name, variable in list(store.variables.items()):
        if variable.dtype.kind in "OUT":
            store[name] = variable.astype(object)
        else:
            store[name].attrs["units"] = "s" if name == "time" else "1"
    return store
