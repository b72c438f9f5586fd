"""The `correlate` stage: every plane against the midplane, into connection.zarr."""

import operator
import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...storage.corpus.reader import Corpus, open_corpus
from ...storage.errors import InputError
from ...storage.files import Location, results_folder
from ...storage.store import Provenance, fingerprint, open_store, store_writer
from ...tasks.connection.checks import self_checks
from ...tasks.connection.nulls import STUDY_SHIFT
from ...tasks.connection.plan import Plan, make_plan
from ...tasks.connection.planes import Results, measure, measure_curves
from ...tasks.connection.records import Record
from ...tasks.connection.settings import CorrelateSettings
from ...tasks.connection.study import Study
from ...tasks.connection.survey import profile, sound_speed, survey
from ..clusters.connection import ClusterChoice, connect
from ..clusters.workers import Workers
from ..console import note

if TYPE_CHECKING:
    import xarray as xr

KIND = "connection"


def correlate(
    corpus: Location,
    out: Location,
    *,
    cluster: ClusterChoice = None,
    **options: Any,
) -> "xr.Dataset":
    """Correlate every poloidal plane of `corpus` with the midplane, and return `out`/connection.zarr.

    `options` are those of `CorrelateSettings`. A store made from the same input and options is reused.
    """
    settings = CorrelateSettings.parse(**options)
    whole = open_corpus(corpus)
    selected = whole.select(settings.frames, settings.time_range)
    plan = make_plan(selected, settings)
    other = settings.null_run and _open_null_run(settings.null_run, whole, plan)
    path = results_folder(out) / f"{KIND}.zarr"
    provenance = Provenance(
        KIND,
        settings.model_dump(mode="json"),
        fingerprint([selected.fingerprint, other and other.fingerprint]),
    )
    with store_writer(path, provenance) as writer:
        if writer.is_current():
            note(f"Reusing {path}: its corpus and settings are unchanged.")
        else:
            with connect(cluster, gpu=True) as workers:
                study = _survey(workers, selected, plan, settings)
                results = _measure(workers, study, other, settings)
            writer.write(_dataset(study, results, whole, settings, path))
            writer.commit()
    from ...tasks.report import accessor  # noqa: F401

    return open_store(path, KIND)


def _open_null_run(path: Path, corpus: Corpus, plan: Plan) -> Corpus:
    inside = path.expanduser() / "corpus.zarr"
    try:
        other = open_corpus(inside if inside.exists() else path)
    except InputError as error:
        raise InputError(f"--null-run takes a corpus, so ingest that run first. {error}") from None
    shape, wanted = ((g.nx, g.ny, g.nz) for g in (other.geometry, corpus.geometry))
    if shape != wanted:
        raise InputError(f"The null run {other.path} has the grid {shape}, not {wanted}. Choose another run.")
    if missing := [field for field in plan.fields if field not in other.fields]:
        raise InputError(f"The null run {other.path} has no {missing[0]}. Leave it out with --fields.")
    if len(other.time) < 2:
        raise InputError(f"The null run {other.path} has only one frame. Choose a longer run.")
    # The same simulation, ingested again or in part, would pair frames with themselves.
    _, own, others = np.intersect1d(corpus.time, other.time, return_indices=True)
    first, second = (
        run.read(plan.fields[0], plan.reference, at[-1:]) for run, at in ((corpus, own), (other, others))
    )
    if len(own) > 1 and np.array_equal(first, second):
        raise InputError(
            f"The null run {other.path} shares frames with {corpus.path}. Choose an unrelated run."
        )
    return other


def _temperatures(corpus: Corpus, settings: CorrelateSettings) -> list[str]:
    wanted = ["Te"] if settings.preset == "study" else ["Te", "Ti"]
    return [field for field in wanted if field in corpus.fields and "Te" in corpus.fields]


def _survey(workers: Workers, corpus: Corpus, plan: Plan, settings: CorrelateSettings) -> Study:
    geometry = corpus.geometry
    surveys = {field: partial(survey, Record(corpus, field, plan.reference), plan) for field in plan.fields}
    profiles = [
        partial(profile, Record(corpus, name, geometry.y_midplane))
        for name in _temperatures(corpus, settings)
    ]
    done: dict[Any, Any] = dict(workers.map(operator.call, [*surveys.values(), *profiles], "Surveying"))
    temperature = sum((done[call] for call in profiles), np.zeros(geometry.nx))
    found = {field: done[call] for field, call in surveys.items()}
    return Study(corpus, plan, found, sound_speed(temperature, geometry.ion_mass), settings.lag_window)


def _measure(
    workers: Workers, study: Study, other: Corpus | None, settings: CorrelateSettings
) -> dict[tuple[str, int], Results]:
    results = {
        (job.reference.field, y): plane
        for job, planes in workers.map(measure, study.jobs(workers.count, workers.device), "Correlating")
        for y, plane in planes.items()
    }
    nulls = {"null_run_correlation": (other, 0)} if other else {}
    if settings.preset == "study" and len(study.corpus.time) > STUDY_SHIFT:
        nulls["study_null_correlation"] = (study.corpus, STUDY_SHIFT)
    for name, (source, roll) in nulls.items():
        for job, curves in workers.map(measure_curves, study.null_jobs(source, roll, workers.device), "Null"):
            for y, curve in curves.items():
                results[job.reference.field, y][name] = curve
    return results


def _dataset(
    study: Study,
    results: dict[tuple[str, int], Results],
    whole: Corpus,
    settings: CorrelateSettings,
    path: Path,
) -> "xr.Dataset":
    from ...tasks.connection.dataset import assemble

    corpus, plan, geometry = study.corpus, study.plan, study.plan.geometry
    store = assemble(study, results).assign_attrs(
        run_name=corpus.name,
        synthetic=corpus.synthetic,
        corpus_path=os.path.relpath(corpus.path, path),
        corpus_fingerprint=whole.fingerprint,
        first_frame=int(np.searchsorted(whole.time, corpus.time[0])),
        cadence=corpus.cadence,
        reference_plane=plan.reference,
        middle_row=plan.middle_row,
        x_separatrix=geometry.x_separatrix,
        y_midplane=geometry.y_midplane,
        x_points=list(geometry.x_points),
        cell_angle=geometry.dz,
        preset=settings.preset,
        whole_cells=plan.whole_cells,
        sound_speed_from=" + ".join(_temperatures(corpus, settings)),
    )
    checks = self_checks(store)
    return store.assign_attrs(failed_checks=list(checks), warnings=list(checks.values()))
