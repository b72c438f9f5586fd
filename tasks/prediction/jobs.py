"""Cutting a plan into blocks of work."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..arrays import Device
from .atlas import Atlas, Job
from .models.registry import MODELS
from .plan import Plan
from .record import Record
from .saved import AppliedModel, Origin, scales_of


def make_atlas(
    plan: Plan, inputs: Record, targets: Record, decorrelation: np.ndarray, device: Device
) -> Atlas:
    geometry, plates = plan.corpus.geometry, [channel.y for channel in plan.targets]
    mask = np.zeros_like(geometry.area) if geometry.penalty_mask is None else geometry.penalty_mask
    return Atlas(
        inputs,
        targets,
        replace(plan.context, device=device),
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


def make_jobs(plan: Plan, atlas: Atlas, folder: Path) -> list[Job]:
    """The dearest first, so that the workers finish together. Saved models go into `folder`."""
    files, jobs = model_files(plan), []
    for model in plan.models:
        groups = plan.lag_groups[1:] if model.source == "plate" else plan.lag_groups
        for lags in groups:
            saved = [lag for lag in lags if (model.name, lag) in files]
            save = {
                lag: (folder / files[model.name, lag], _origin(plan, atlas, model.name, lag)) for lag in saved
            }
            jobs.append(Job(atlas, model, lags, lags == groups[0], save))
    for name, saved in plan.applied.items():
        model = AppliedModel(saved, atlas.inputs.scaling, atlas.targets.scaling, name)
        jobs.append(Job(atlas, model, (saved.origin.lag,), True, {}))
    order = {name: place for place, name in enumerate(MODELS)}
    return sorted(jobs, key=lambda job: order.get(job.model.name, -1))


def _origin(plan: Plan, atlas: Atlas, model: str, lag: int) -> Origin:
    corpus, geometry = plan.corpus, plan.corpus.geometry
    return Origin(
        model,
        lag,
        corpus.name,
        rows=atlas.area.shape[1],
        nz=geometry.nz,
        zperiod=geometry.zperiod,
        cadence=corpus.cadence,
        whole_cells=plan.settings.whole_cells,
        inputs=scales_of(atlas.inputs.scaling),
        targets=scales_of(atlas.targets.scaling),
        q_is_proxy=corpus.q_is_proxy,
    )
