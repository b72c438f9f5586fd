"""The `predict` stage: every model, target and lag, into prediction.zarr."""

import json
import operator
import os
import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...storage.corpus.reader import Corpus, open_corpus
from ...storage.errors import DamagedStoreError, InputError
from ...storage.files import Location, results_folder
from ...storage.reservation import refuse_to_fit_if_reserved
from ...storage.store import Manifest, Provenance, digest, fingerprint, open_store, store_writer
from ...tasks.neural.ledger import record_scoring
from ...tasks.prediction.atlas import Results, decorrelation_times, describe_truth, run_job
from ...tasks.prediction.camera.study import CameraStudy, best
from ...tasks.prediction.camera.windows import Footage, Window, around, candidates, visible_planes
from ...tasks.prediction.jobs import make_atlas, make_jobs, model_files
from ...tasks.prediction.plan import Plan, make_plan, own_models
from ...tasks.prediction.record import prepare
from ...tasks.prediction.saved import MODELS_FOLDER
from ...tasks.prediction.settings import PredictSettings
from ..clusters.connection import ClusterChoice, connect
from ..clusters.workers import Workers
from ..console import note

if TYPE_CHECKING:
    import xarray as xr

KIND = "prediction"
WINDOWS_PER_BLOCK = 21


def predict(
    corpus: Location,
    out: Location,
    *,
    cluster: ClusterChoice = None,
    **options: Any,
) -> "xr.Dataset":
    """Predict the plates of `corpus` from its midplane, and return the scores in `out`/prediction.zarr.

    `options` are those of `PredictSettings`; `models` may also hold your own subclasses of `Model`.
    A store made from the same input and options is reused, unless such a model is among them.
    """
    own = []
    if options.get("models") is not None:
        options["models"], own = own_models(options["models"])
    settings = PredictSettings.parse(**options)
    whole = open_corpus(corpus)
    plan = make_plan(whole.select(settings.frames, settings.time_range), settings, own)
    if plan.models or plan.camera:
        refuse_to_fit_if_reserved(whole.path)
    models = Path(out).expanduser().resolve() / MODELS_FOLDER
    files = [models / name for name in model_files(plan).values()]
    if clashes := {saved.path for saved in plan.applied.values()} & set(files):
        raise InputError(f"This would overwrite {min(clashes)}, which --apply reads. Choose another --out.")
    path = results_folder(out) / f"{KIND}.zarr"
    applied = [digest(saved.path.read_bytes()) for saved in plan.applied.values()]
    # Nothing can tell whether a user's own code has changed.
    sources = [plan.corpus.fingerprint, whole.fingerprint, applied, uuid.uuid4().hex if own else None]
    provenance = Provenance(KIND, settings.model_dump(mode="json"), fingerprint(sources))
    with store_writer(path, provenance) as writer:
        if writer.is_current() and open_store(path).attrs["saved_models"] == _digests(files):
            note(f"Reusing {path}: its corpus and settings are unchanged.")
        else:
            with connect(cluster, gpu=True) as workers:
                store = _compute(workers, plan, writer.scratch)
            times = store.time.values
            record_scoring(plan.corpus, path.parent, (times[0], times[-1]), f"atlas: {', '.join(plan.names)}")
            earlier = _earlier_models(writer.existing, models) if writer.existing else {}
            if files:
                earlier = _remove_outdated(earlier, models, {saved.path for saved in plan.applied.values()})
            for file in files:
                models.mkdir(exist_ok=True)
                (writer.scratch / file.name).replace(file)
            listed = {"saved_models": _digests(files), "earlier_models": earlier}
            writer.write(store.assign_attrs(_attributes(plan, whole, path) | listed))
            writer.commit()
    from ...tasks.report import accessor  # noqa: F401

    return open_store(path, KIND)


def _digests(files: list[Path]) -> dict[str, str]:
    return {file.name: digest(file.read_bytes()) for file in files if file.is_file()}


def _earlier_models(previous: Manifest, models: Path) -> dict[str, str]:
    """The digests of the files that earlier runs saved here, and that nobody has changed."""
    try:
        attributes = json.loads(previous.read(".zattrs"))
    except DamagedStoreError:
        return {}
    saved = attributes["earlier_models"] | attributes["saved_models"]
    found = _digests([models / name for name in saved])
    return {name: content for name, content in found.items() if content == saved[name]}


def _remove_outdated(earlier: dict[str, str], models: Path, keep: set[Path]) -> dict[str, str]:
    """Delete earlier fits, so that `--apply` never takes a mixture of old and new. Returns those kept."""
    kept = {name: content for name, content in earlier.items() if models / name in keep}
    for name in earlier.keys() - kept.keys():
        (models / name).unlink()
    return kept


def _attributes(plan: Plan, whole: Corpus, path: Path) -> dict[str, Any]:
    corpus = plan.corpus
    return {
        "run_name": corpus.name,
        "synthetic": corpus.synthetic,
        "corpus_path": os.path.relpath(corpus.path, path),
        "corpus_fingerprint": whole.fingerprint,
        "cadence": corpus.cadence,
        "inputs": [channel.name for channel in plan.inputs],
        "training_frames": plan.split.training.stop,
        "q_is_proxy": corpus.q_is_proxy,
        "applied": {name: saved.origin.run_name for name, saved in plan.applied.items()},
    }


def _call_all(workers: Workers, calls: Mapping[Any, Callable[[], Any]], label: str) -> dict[Any, Any]:
    """Each call's result under its key."""
    done = dict(workers.map(operator.call, calls.values(), label))
    return {key: done[call] for key, call in calls.items()}


def _compute(workers: Workers, plan: Plan, scratch: Path) -> "xr.Dataset":
    from ...tasks.prediction.checks import self_checks
    from ...tasks.prediction.dataset import assemble

    corpus, settings, warnings = plan.corpus, plan.settings, list(plan.warnings)
    reading: dict[Any, Callable[[], Any]] = {
        name: partial(prepare, corpus, channels, plan.split, settings.whole_cells, scratch / name)
        for name, channels in (("plates", plan.targets), ("midplane", plan.inputs))
    }
    planes = visible_planes(corpus) if plan.camera else range(0)
    fields = [channel.field for channel in plan.inputs]
    footage = Footage(corpus, fields, plan.split, settings.camera_noise, settings.seed, scratch)
    records = _call_all(workers, reading | {y: partial(footage.film, y) for y in planes}, "Reading planes")
    jobs = make_jobs(plan, records["midplane"], records["plates"], workers.device, workers.count, scratch)
    calls = {
        (job.fit.stem, modes): partial(job.fit.fit_part, modes) for job in jobs for modes in job.fit.parts
    }
    times = partial(decorrelation_times, records["plates"], records["midplane"])
    done = _call_all(workers, {"times": times} | calls, "Fitting modes")
    atlas = make_atlas(plan, records["plates"], done["times"])

    calls = {index: partial(run_job, job, atlas) for index, job in enumerate(jobs)}
    done = _call_all(workers, calls | {"truth": partial(describe_truth, atlas)}, "Predicting")
    results = {
        (job.fit.model.name, lag): found
        for index, job in enumerate(jobs)
        for lag, found in done[index].items()
    }
    shared, attributes = done["truth"], {}
    if planes:
        variables, attributes = _camera(workers, plan, CameraStudy(atlas, footage), planes)
        shared |= variables
    elif plan.camera:
        warnings.append("The camera window is skipped: it needs the planes between the plates in the corpus.")
    store = assemble(plan, atlas, results, shared)
    return store.assign_attrs(attributes, warnings=[*self_checks(store), *warnings])


def _camera(
    workers: Workers, plan: Plan, study: CameraStudy, planes: range
) -> tuple[Results, dict[str, Any]]:
    """Sweep the history and rank the windows, then score what validated best."""
    from ...tasks.prediction.dataset import window_variables

    settings, geometry = plan.settings, plan.corpus.geometry
    rows = geometry.sol.stop - geometry.sol.start
    midplane = Window(around(geometry.y_midplane, settings.camera_planes, planes), range(rows))
    sweep = [replace(midplane, history=history) for history in settings.camera_history]
    windows = candidates(planes, rows, geometry.y_midplane, settings.camera_planes)
    starts = range(0, len(windows), WINDOWS_PER_BLOCK)
    calls = {start: partial(study.validate, windows[start : start + WINDOWS_PER_BLOCK]) for start in starts}
    done = _call_all(
        workers, calls | {window: partial(study.score, window) for window in sweep}, "Ranking windows"
    )
    variables = {
        f"camera_{name}": np.stack([done[window][name] for window in sweep]) for name in done[sweep[0]]
    }
    variables["window_validation"] = np.concatenate([done[start] for start in starts])

    chosen, winner = sweep[best(variables["camera_validation"])], best(variables["window_validation"])
    calls = {
        "camera_": partial(study.score, chosen, distribution=True),
        "camera_pair_": partial(study.score, replace(chosen, angles=2)),
        "winner_": partial(study.score, replace(windows[winner], history=chosen.history)),
    }
    final = _call_all(workers, calls, "Scoring windows")
    scored = {prefix + name: values for prefix, found in final.items() for name, values in found.items()}
    attributes = {
        "camera_planes": [midplane.planes[0], midplane.planes[-1]],
        "camera_history": chosen.history,
        "camera_pair_angle": float(np.degrees(geometry.dz) * (geometry.nz // 3)),
        "winner": winner,
    }
    truth = {"true_peak": final["camera_"]["true_peak"]}
    return scored | variables | truth | window_variables(plan, windows), attributes
