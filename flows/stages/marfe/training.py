"""`marfe train`: the forecaster, its ablations and baselines, and their alarm thresholds."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ....storage.errors import InputError
from ....storage.files import Location
from ....storage.store import Provenance, open_store, store_writer
from ....tasks.events.scoring import auroc, ranked_counts
from ....tasks.marfe.baselines import FORECAST, NETWORKS, fit_logistic
from ....tasks.marfe.examples import Examples
from ....tasks.marfe.inputs import Cleaner, alarm_threshold
from ....tasks.marfe.labelled import Shots, from_dataset
from ....tasks.marfe.settings import TrainSettings
from ....tasks.neural.requirement import require_torch
from ...clusters.connection import ClusterChoice, connect
from ...console import note, warn
from .stores import FIT_FILE, LABELS, MODEL, PROFILE_FILE, STEP_FILE, Fitted, store_path

if TYPE_CHECKING:
    import xarray as xr

FEW_SHOTS = 5


@dataclass(frozen=True)
class _Job:
    network: str
    folder: Path
    weights: Path
    settings: TrainSettings


def train(results: Location, *, cluster: ClusterChoice = None, **options: Any) -> "xr.Dataset":
    """Fit on the training shots of `results`, and write `results`/marfe-model.zarr."""
    settings = TrainSettings.parse(**options)
    require_torch("Training the MARFE forecaster")
    labels = Fitted.open(results, LABELS)
    labels.require_refinement()
    cleaner, folder = labels.cleaner, labels.manifest.root.parent
    splits = _splits(folder)
    examples = {name: _examples(shots, cleaner, settings) for name, shots in splits.items()}
    for name, shots in examples.items():
        worsening = sum((shot.target == 1).any() for shot in shots)
        if not worsening or not any(shot.quiet.any() for shot in shots):
            raise InputError(
                f"The {len(shots)} {name} shots in {folder} need both worsening and quiet cycles. Label more "
                "shots together: by its number, about one shot in ten validates and eight train."
            )
        if worsening < FEW_SHOTS:
            warn(f"Only {worsening} of the {name} shots worsen, so the model and its threshold are rough.")
    provenance = Provenance(MODEL, settings.model_dump(mode="json"), labels.manifest.fingerprint)
    with store_writer(store_path(folder, MODEL), provenance) as writer:
        if writer.is_current():
            note(f"{writer.path} is up to date.")
            return open_store(writer.path)
        networks = list(NETWORKS) if settings.ablations else [FORECAST]
        jobs = [_Job(name, folder, writer.scratch / f"{name}.safetensors", settings) for name in networks]
        with connect(cluster, processes=True) as workers:
            list(
                workers.map(
                    _train_network, [job for job in jobs if not job.weights.exists()], "Training networks"
                )
            )

        from ....tasks.marfe.models import Models
        from ....tasks.marfe.network import export_step

        logistic = fit_logistic(examples["training"])
        models = Models.load(writer.scratch, networks, cleaner, logistic)
        dataset = _validate(models.scores(splits["validation"]), examples["validation"], settings)
        writer.write(dataset.assign_attrs(machine=labels.profile.name, synthetic=cleaner.camera.synthetic))
        fit = labels.fit | {
            "seen": sorted({*labels.fit["seen"], *splits["training"], *splits["validation"]}),
            "networks": networks,
            "logistic": logistic,
            "thresholds": dataset["threshold"].to_series().to_dict(),
        }
        for job in jobs:
            shutil.copy(job.weights, writer.staging)
        (writer.staging / FIT_FILE).write_text(json.dumps(fit))
        (writer.staging / PROFILE_FILE).write_bytes(labels.manifest.read(PROFILE_FILE))
        (writer.staging / STEP_FILE).write_bytes(export_step(models.networks[FORECAST]))
        writer.commit()
    return open_store(writer.path)


def _splits(folder: Path) -> dict[str, Shots]:
    dataset = open_store(store_path(folder, LABELS))
    shots = list(zip(from_dataset(dataset).items(), dataset["split"].values, strict=True))
    names = {"training": "train", "validation": "val"}
    return {name: dict(shot for shot, split in shots if split == wanted) for name, wanted in names.items()}


def _examples(shots: Shots, cleaner: Cleaner, settings: TrainSettings) -> list[Examples]:
    return [Examples.of(part, cleaner, settings.horizon_ms, settings.rise) for part in shots.values()]


def _train_network(job: _Job) -> None:
    from ....tasks.marfe.training import fit_forecaster
    from ....tasks.neural.weights import save_tensors

    variant, settings, cleaner = NETWORKS[job.network], job.settings, Fitted.open(job.folder, LABELS).cleaner
    assert cleaner.refinement
    training, validation = (
        _examples(shots, variant.cleaner(cleaner), settings) for shots in _splits(job.folder).values()
    )
    network, history = fit_forecaster(
        training,
        validation,
        cleaner.refinement,
        settings.steps,
        settings.seed,
        ode=variant.ode,
        gated=variant.gated,
    )
    save_tensors(job.weights, network.state_dict(), asdict(history))


def _validate(
    scores: dict[str, dict[int, np.ndarray]], examples: list[Examples], settings: TrainSettings
) -> "xr.Dataset":
    import xarray as xr

    target = np.concatenate([shot.target for shot in examples])
    pooled = [np.concatenate(list(per_shot.values())) for per_shot in scores.values()]
    known, quiet = np.isfinite(target), np.concatenate([shot.quiet for shot in examples])
    columns = {
        "threshold": [alarm_threshold(score[quiet], settings.false_alarm_rate) for score in pooled],
        "validation_auroc": [auroc(ranked_counts(target[known], score[known])) for score in pooled],
    }
    units = {"threshold": "that of the model's score", "validation_auroc": "1"}
    return xr.Dataset(
        {name: ("model", columns[name], {"units": units[name]}) for name in columns}, {"model": list(scores)}
    )
