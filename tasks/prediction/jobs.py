"""Cutting a plan into blocks of work."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import Device
from .atlas import Atlas, Job
from .fitting import Fit
from .models.base import Model
from .models.registry import MODELS
from .plan import Plan
from .record import Record
from .saved import AppliedModel, Origin, scales_of


def make_atlas(plan: Plan, targets: Record, decorrelation: np.ndarray) -> Atlas:
    geometry, plates = plan.corpus.geometry, [channel.y for channel in plan.targets]
    mask = np.zeros_like(geometry.area) if geometry.penalty_mask is None else geometry.penalty_mask
    return Atlas(
        targets,
        plan.context,
        n=np.arange(geometry.nz // 2 + 1) * geometry.zperiod,
        area=geometry.area[geometry.sol, plates].T,
        inside_wall=~(mask[geometry.sol, plates].T + mask[geometry.sol, geometry.y_midplane] > 0),
        decorrelation=decorrelation,
        study_null=plan.settings.preset == "study",
    )


def model_files(plan: Plan) -> dict[tuple[str, int], str]:
    """The name of each file to save, by model and lag."""
    lags = [lag for group in plan.lag_groups for lag in group] if plan.settings.save_lags else [0]
    return {
        (name, lag): f"{name}_lag{lag}.npz" if lag else f"{name}.npz"
        for name in plan.saved_names
        for lag in lags
    }


def make_jobs(
    plan: Plan, inputs: Record, targets: Record, device: Device, workers: int, folder: Path
) -> list[Job]:
    """The dearest first, so that the workers finish together. Fits and saved models go into `folder`."""
    files, context, jobs = model_files(plan), replace(plan.context, device=device), []

    def add(model: Model, lags: tuple[int, ...], detailed: bool) -> None:
        source = inputs if model.source == "midplane" else targets
        fit = Fit(model, lags, source, targets, context, folder / f"fit-{len(jobs)}", workers)
        save = {
            lag: (folder / files[model.name, lag], _origin(plan, fit, lag))
            for lag in lags
            if (model.name, lag) in files
        }
        jobs.append(Job(fit, detailed, save))

    for model in plan.models:
        groups = plan.lag_groups[1:] if model.source == "plate" else plan.lag_groups
        for lags in groups:
            add(model, lags, lags == groups[0])
    for name, saved in plan.applied.items():
        add(AppliedModel(saved, inputs.scaling, targets.scaling, name), (saved.origin.lag,), True)
    order = {name: place for place, name in enumerate(MODELS)}
    return sorted(jobs, key=lambda job: order.get(job.fit.model.name, -1))


def _origin(plan: Plan, fit: Fit, lag: int) -> Origin:
    corpus, geometry = plan.corpus, plan.corpus.geometry
    times = corpus.time[plan.split.training]
    return Origin(
        fit.model.name,
        lag,
        corpus.name,
        training_times=[float(times[0]), float(times[-1])],
        rows=fit.targets.scaling.mean.shape[1],
        nz=geometry.nz,
        zperiod=geometry.zperiod,
        cadence=corpus.cadence,
        whole_cells=plan.settings.whole_cells,
        inputs=scales_of(fit.source.scaling),
        targets=scales_of(fit.targets.scaling),
        q_is_proxy=corpus.q_is_proxy,
    )
