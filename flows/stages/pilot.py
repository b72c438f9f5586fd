"""The pre-registered pilot: neural challengers against the per-mode ridge, inside a time budget."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...storage.corpus.reader import open_corpus
from ...storage.errors import InputError
from ...storage.files import Location, exclusive, results_folder, write_atomically
from ...storage.store import Provenance, open_store, store_writer
from ...tasks.bootstrap import MIN_UNITS
from ...tasks.neural.ledger import own_entries, record_scoring, uses_of
from ...tasks.neural.options import RIDGE
from ...tasks.neural.pilot.budget import AbandonedError
from ...tasks.neural.pilot.jobs import Job, Scoring, score_job, train_job
from ...tasks.neural.pilot.pinned import PilotData, PinnedRun, pin, reopen
from ...tasks.neural.pilot.protocol import (
    PROTOCOL,
    STORE,
    VERDICT,
    Registration,
    read_protocol,
    write_protocol,
)
from ...tasks.neural.pilot.settings import PilotSettings
from ...tasks.neural.requirement import TrainingError, require_torch
from ..clusters.connection import ClusterChoice, connect
from ..clusters.workers import Workers
from ..console import note, warn
from .pilot_timekeeper import Timekeeper, clock_text

if TYPE_CHECKING:
    import xarray as xr


def register(corpus: Location | Sequence[Location], out: Location, **options: Any) -> Path:
    """Fix a pilot's data, models, budget and rule on one corpus or several; return the protocol's path.

    The options are those of `PilotSettings`.
    """
    settings, folder = PilotSettings.parse(**options), Path(out).expanduser().resolve()
    paths = [corpus] if isinstance(corpus, str | os.PathLike) else corpus
    corpora = list({each.path: each for each in map(open_corpus, paths)}.values())
    if not corpora:
        raise InputError("Name at least one corpus to register.")
    if any(folder.is_relative_to(each.path) for each in corpora):
        raise InputError(f"{folder} is a corpus, or lies inside one. Give --out a folder of its own.")
    names = [each.name for each in corpora]
    names = [name if names.count(name) == 1 else f"{name} ({place})" for place, name in enumerate(names, 1)]
    runs = [pin(each, name, settings, folder) for each, name in zip(corpora, names, strict=True)]
    with exclusive(results_folder(folder) / STORE):
        registration = write_protocol(folder, settings, runs)
        if not registration.is_in_ledger:
            for each, pinned in zip(corpora, runs, strict=True):
                record_scoring(
                    each, folder, pinned.held_out_time_range, registration.ledger_text("registered")
                )
    for pinned in runs:
        if min(pinned.blocks_per_half) < MIN_UNITS:
            warn(
                f"The verdict on {pinned.name} will be inconclusive: a half of its {pinned.held_out_frames} "
                f"held-out frames holds {min(pinned.blocks_per_half)} independent block(s), and {MIN_UNITS} "
                "are needed. Use a longer record."
            )
    return folder / PROTOCOL


def check(out: Location) -> tuple[Registration, list[PinnedRun]]:
    """Refuse a pilot that cannot run: torch is missing, or its protocol or its data have changed."""
    registration = read_protocol(Path(out).expanduser().resolve())
    require_torch("The pilot")
    protocol = registration.protocol
    return registration, [reopen(pinned, protocol.settings, registration.out)[0] for pinned in protocol.runs]


def run(out: Location, *, cluster: ClusterChoice = None) -> "xr.Dataset":
    """Train and score the pilot registered in `out`, going on from where any earlier attempt stopped."""
    started = time.monotonic()
    registration, runs = check(out)
    folder, settings = registration.out, registration.protocol.settings
    provenance = Provenance("pilot", settings.model_dump(mode="json"), registration.hash)
    with store_writer(folder / STORE, provenance) as writer:
        if writer.is_current():
            note(f"{folder / STORE} already holds this protocol's verdict.")
        else:
            writer.write(_carry_out(registration, runs, cluster, started))
            writer.commit()

    from ...tasks.report import accessor  # noqa: F401
    from ...tasks.report.sections.pilot import verdict_text

    store = open_store(folder / STORE)
    write_atomically(folder / VERDICT, verdict_text(store))
    return store


def _carry_out(
    registration: Registration, runs: list[PinnedRun], cluster: ClusterChoice, started: float
) -> "xr.Dataset":
    from ...tasks.neural.pilot.verdict import combine, judge

    settings, out = registration.protocol.settings, registration.out
    registration.work.mkdir(parents=True, exist_ok=True)
    with (
        Timekeeper(registration.work, settings.seconds, started) as keeper,
        connect(cluster, gpu=True, processes=True) as workers,
    ):
        if keeper.clock.attempt > 1:
            note(f"Resuming, with {clock_text(keeper.clock.spent)} of {settings.budget} spent.")
        jobs = _jobs(registration, runs, keeper.clock.attempt, workers)
        keeper.jobs, keeper.workers = jobs, workers
        failures = _train(keeper, workers)

        found = [reopen(pinned, settings, out) for pinned in runs]
        earlier = [use for pinned, data in found for use in _record_scoring(registration, pinned, data)]
        scored = workers.map(score_job, [job for job in jobs if job.label not in failures], "Scoring")
        scorings: dict[str, Scoring] = {job.label: scoring for job, scoring in scored}
        verdicts = {
            pinned.name: judge([job for job in jobs if job.run.name == pinned.name], scorings, data)
            for pinned, data in found
        }
    return combine(verdicts).assign_attrs(
        run_name=", ".join(verdicts),
        synthetic=any(pinned.synthetic for pinned in runs),
        corpus_path=os.path.relpath(found[0][1].corpus.path, out / STORE),
        protocol=registration.protocol.model_dump(mode="json"),
        protocol_hash=registration.hash,
        budget_seconds=settings.seconds,
        spent_seconds=keeper.clock.spent,
        attempts=keeper.clock.attempt,
        devices=sorted({job.status.device for job in jobs if job.status.steps}),
        earlier_uses=earlier,
        warnings=[f"{job.label} failed. {failures[job.label]}" for job in jobs if job.label in failures],
    )


def _jobs(registration: Registration, runs: list[PinnedRun], attempt: int, workers: Workers) -> list[Job]:
    """Cheap models come first, so that time they leave unused goes to the dear ones."""
    settings, jobs = registration.protocol.settings, []
    entrants = [(model, seed) for model in settings.models for seed in settings.seed_list]
    for model, seed in [(RIDGE, settings.seed), *entrants]:
        for place, pinned in enumerate(runs, 1):
            folder = registration.work / f"run{place}-{model}-seed{seed}"
            jobs.append(Job(pinned, model, seed, settings, registration.out, folder, attempt, workers.device))
    return jobs


def _train(keeper: Timekeeper, workers: Workers) -> dict[str, str]:
    """Train every challenger that is not trained yet. Returns why each failed job did, by its label."""
    from distributed import KilledWorker

    challengers, failures = [job for job in keeper.jobs if job.is_challenger], {}
    for job in challengers:
        job.folder.mkdir(exist_ok=True)
    keeper.pending = [job for job in challengers if not job.weights.exists()]
    keeper.tick()
    while keeper.pending:
        steps = {job.label: job.status.steps for job in keeper.pending}
        for job, error in workers.map(train_job, keeper.pending, "Training", keep_going=True):
            if isinstance(error, KilledWorker) and job.status.steps > steps[job.label]:
                continue  # a long job outlives many workers
            if isinstance(error, KilledWorker | MemoryError):
                error = TrainingError("Memory ran out, or its workers kept dying. Give them more memory.")
            if isinstance(error, TrainingError):
                failures[job.label] = str(error)
            elif isinstance(error, AbandonedError):
                raise InputError(f"The clock in {keeper.work} stood still for minutes. Rerun to continue.")
            elif error:
                raise error
            keeper.pending.remove(job)
    if len(failures) == len(challengers):
        causes = " ".join(f"{job.label}: {failures[job.label]}" for job in challengers[:3])
        raise InputError(f"No challenger finished training, so nothing was scored. {causes}")
    return failures


def _record_scoring(registration: Registration, pinned: PinnedRun, data: PilotData) -> list[dict[str, str]]:
    """Enter this scoring in the ledger, and return every other use of its held-out frames."""
    out, corpus = registration.out, data.corpus
    entry = record_scoring(corpus, out, pinned.held_out_time_range, registration.ledger_text("scored"))
    own = {each.name for each in own_entries(out) if registration.hash[:12] in each.what}
    return [
        {"run": pinned.name, "when": use.when, "what": use.what, "folder": use.folder}
        for use in uses_of(entry.marks, [out, corpus.path.parent])
        if use.name not in own
    ]
