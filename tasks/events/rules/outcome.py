"""One shot's whole job, from its path to everything that the catalog keeps of it."""

from dataclasses import dataclass
from pathlib import Path

from ....storage.labels import Labelling, ShotRecord
from ....storage.shots.profile import Profile
from ....storage.shots.shot import open_shot
from .registry import Rules
from .selection import exclusion


@dataclass(frozen=True)
class Outcome:
    record: ShotRecord
    rules: list[Labelling]
    baseline: list[Labelling]
    """The published peak rule's ELMs."""
    faults: dict[str, str]


def label_shot(path: Path, profile: Profile, profile_place: str, events: list[str]) -> Outcome:
    shot = open_shot(path, profile)
    start, end = (round(1e3 * edge, 3) for edge in shot.window)
    excluded = exclusion(shot)
    record = ShotRecord(
        shot.machine, shot.number, str(path), profile_place, start, end, excluded, shot.synthetic
    )
    if excluded:  # empty labellings withdraw what a laxer profile wrote
        nothing = [Labelling(shot.machine, shot.number, event, []) for event in events]
        return Outcome(record, nothing, [empty for empty in nothing if empty.event == "elm"], shot.faults)
    rules = Rules(shot)
    labellings = [rules.label(event) for event in events]
    return Outcome(record, labellings, [rules.peak_baseline()] if "elm" in events else [], shot.faults)
