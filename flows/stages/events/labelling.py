"""`events label`: run the rules over shots, and put their labels in the catalog."""

import os
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ....storage.catalog import Catalog
from ....storage.errors import InputError
from ....storage.files import Location, exclusive, results_folder
from ....storage.labels import PEAK_RULE, RULE
from ....storage.shots.ledger import CHANNELS_FILE, Ledger, keep_profile, stamp
from ....storage.shots.profile import Profile, load_profile
from ....storage.shots.shot import find_shots, number_in_name, open_shot
from ....tasks.events.rules.outcome import Outcome, label_shot
from ....tasks.events.settings import LabelSettings
from ...clusters.connection import ClusterChoice, connect
from ...console import note, warn

if TYPE_CHECKING:
    import pandas as pd


_SAVE_EVERY_S = 30
_SHOTS_FOR_PROCESSES = 24
"""The rules hold Python's lock for much of their time; with fewer shots, processes take longer to start."""


def label(
    shots: Location | Iterable[Location],
    out: Location,
    *,
    machine: Location | Profile,
    cluster: ClusterChoice = None,
    **options: Any,
) -> "pd.DataFrame":
    """Label shot files, or folders of them, by the rules of a machine's profile.

    Returns the rules' rows of the catalog for these shots. Its `attrs` hold `failed` (the reason for each
    file that could not be labelled) and `excluded` (the selection rule that each left-out shot fails).
    """
    events = LabelSettings.parse(**options).phenomena
    profile = load_profile(machine)
    paths, failed = _by_number(
        find_shots([shots] if isinstance(shots, str | os.PathLike) else shots), profile
    )
    if not paths:
        raise InputError(
            next(iter(failed.values()), "No shots were given. Name their files or their folder.")
        )
    folder = results_folder(out)
    catalog = Catalog(folder)
    with exclusive(folder / "rule-labels"):
        ledger, place = Ledger(folder, profile.name), keep_profile(folder, profile)
        settings = [profile.model_dump(), place, events]
        stamps = {number: stamp(path, settings) for number, path in paths.items()}
        kept = _kept_shots(catalog, profile.name)
        todo = [
            number for number in paths if not (number in kept and ledger.is_current(number, stamps[number]))
        ]
        if len(todo) < len(paths):
            note(f"{len(paths) - len(todo)} of {len(paths)} shots are unchanged, and keep their labels.")
        if todo:
            ledger.forget(todo)
            job = partial(label_shot, profile=profile, profile_place=place, events=events)
            save = partial(_save, catalog, ledger, stamps)
            failed |= _run(job, [paths[number] for number in todo], cluster, save)
    done = [number for number, path in paths.items() if str(path) not in failed]
    return _report(catalog, ledger, profile.name, done, events, dict(sorted(failed.items())))


def _by_number(paths: list[Path], profile: Profile) -> tuple[dict[int, Path], dict[str, str]]:
    """One file for each shot, and why any other has no number."""
    numbered, failed = {}, {}
    for path in paths:
        try:
            number = number_in_name(path) or open_shot(path, profile).number
        except InputError as error:
            failed[str(path)] = str(error)
            continue
        if numbered.setdefault(number, path) != path:
            warn(f"{path} is skipped: shot {number} is taken from {numbered[number]}, which was given first.")
    return numbered, failed


def _kept_shots(catalog: Catalog, machine: str) -> set[int]:
    """The shots whose rule labels, or whose exclusion, the catalog still holds."""
    labelled = set(catalog.read(["shot"], machine=machine, method=RULE)["shot"].unique().to_pylist())
    records = (record for record in catalog.shots().values() if record.machine == machine)
    return {record.shot for record in records if record.excluded or record.shot in labelled}


def _run(
    job: Callable[[Path], Outcome],
    paths: list[Path],
    cluster: ClusterChoice,
    save: Callable[[list[Outcome]], None],
) -> dict[str, str]:
    """Label the shots, saving as they finish. Returns the reason for each that failed."""
    failed, finished, saved_at = {}, [], time.monotonic()
    try:
        with connect(cluster, processes=len(paths) >= _SHOTS_FOR_PROCESSES) as workers:
            for path, outcome in workers.map(job, paths, "Labelling shots", keep_going=True):
                if isinstance(outcome, Exception):
                    expected = isinstance(outcome, InputError)
                    failed[str(path)] = (
                        str(outcome) if expected else f"{path} could not be labelled: {outcome!r}"
                    )
                else:
                    finished.append(outcome)
                if finished and time.monotonic() - saved_at > _SAVE_EVERY_S:
                    save(finished)
                    finished, saved_at = [], time.monotonic()
    finally:
        if finished:
            save(finished)
    return failed


def _save(catalog: Catalog, ledger: Ledger, stamps: dict[int, str], outcomes: list[Outcome]) -> None:
    # Registering fixes a shot's split, before any of its labels is written.
    catalog.register(outcome.record for outcome in outcomes)
    catalog.replace(RULE, "rule", [labelling for outcome in outcomes for labelling in outcome.rules])
    if baselines := [labelling for outcome in outcomes for labelling in outcome.baseline]:
        catalog.replace(PEAK_RULE, "rule", baselines)
    ledger.record((o.record.shot, stamps[o.record.shot], o.faults) for o in outcomes)


def _report(
    catalog: Catalog, ledger: Ledger, machine: str, done: list[int], events: list[str], failed: dict[str, str]
) -> "pd.DataFrame":
    if not done:
        others = f" The other {len(failed) - 1} could not be labelled either." if len(failed) > 1 else ""
        raise InputError(next(iter(failed.values())) + others)
    records = catalog.shots()
    excluded = {shot: reason for shot in done if (reason := records[machine, shot].excluded)}
    for shot, reason in excluded.items():
        warn(f"Shot {shot} is left out: {reason}.")
    for reason in failed.values():
        warn(reason)
    if faulty := sum(len(ledger.faults(shot)) for shot in done):
        note(f"Faulty channels were screened out ({faulty}); see {catalog.folder / CHANNELS_FILE}.")
    rows = catalog.read(machine=machine, shot=done, event=events, method=RULE).to_pandas()
    rows.attrs = {"failed": failed, "excluded": excluded}
    return rows
