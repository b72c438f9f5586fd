"""Deciding where each frame of a new corpus comes from, so that nothing stale is kept and nothing is lost."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..bout.frames import FrameReader, Series
from ..bout.run import Run
from ..bout.segment import Segment
from ..bout.tiling import listed
from ..bout.timeline import microseconds
from ..errors import InputError
from .chunks import HEAT_FLUX, UNITS, Layout
from .existing import Existing
from .history import History, Record
from .metadata import Metadata, layout_of
from .settings import CHUNK_FRAMES, IngestSettings

BLOCK_BYTES = 2**27
"""A very large grid gets shorter chunks, so that one field's block of frames stays under this."""
RECOMPUTED = ("phi", HEAT_FLUX)
"""A restart computes these anew for the frame that it repeats, perhaps under other settings."""


@dataclass(frozen=True, eq=False)
class Plan:
    """Arrays have one entry for each frame of the new corpus; −1 stands for nowhere."""

    layout: Layout
    time: np.ndarray
    positions: np.ndarray
    segments: list[Segment]
    dumped: np.ndarray
    """(segment, frame): the frame's number in each segment's files."""
    existing: Existing | None
    old: Metadata | None
    stored: np.ndarray
    """Its number in the existing corpus."""
    stale: np.ndarray
    """Whether it must be read again although it is stored."""
    notes: list[str] = field(default_factory=list)
    """For the terminal only: they concern this command, not the corpus."""
    replaces: bool = False
    """Whether it supersedes a corpus of an earlier version of the same run."""

    def reusable(self, series: Series, span: slice = slice(None)) -> np.ndarray:
        if self.existing is None:
            return np.zeros(len(self.time[span]), bool)
        return self.existing.holds(series, self.stored[span]) & ~self.stale[span]

    def only(self, kept: np.ndarray) -> Plan:
        arrays = {
            name: getattr(self, name)[..., kept]
            for name in ("time", "positions", "dumped", "stored", "stale")
        }
        return replace(self, **arrays)


def differ(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each frame of two (time, x, z) arrays, whether finite values differ beyond float32 rounding."""
    both = np.isfinite(one) & np.isfinite(other)
    one, other = np.where(both, one, 0), np.where(both, other, 0)
    return np.abs(one - other).max(axis=(1, 2)) > 1e-5 * np.abs(one).max(axis=(1, 2))


def widened(settings: IngestSettings, old: Metadata | None) -> IngestSettings:
    """The settings, asking also for all that the corpus already has."""
    if old is None:
        return settings
    changes = {
        "fields": settings.fields and [*settings.fields, *old.layout.fields],
        "planes": "all" if len(old.layout.planes) == old.geometry.ny else settings.planes,
        "chunk_frames": settings.chunk_frames or old.layout.chunk_frames,
        "name": settings.name or old.about.name,
    }
    return settings.model_copy(update=changes)


def make_plan(run: Run, settings: IngestSettings, existing: Existing | None, old: Metadata | None) -> Plan:
    geometry = run.geometry
    fitting = max(1, BLOCK_BYTES // (4 * geometry.nx * geometry.ny * geometry.nz))
    chunk_frames = settings.chunk_frames or min(CHUNK_FRAMES, max(fitting, 32))
    layout = layout_of(geometry, run.fields, run.segments[0].planes, chunk_frames)
    if existing is None or old is None:
        return _merged(run, layout)
    root = existing.chunks.root
    if lacking := [name for name in old.layout.fields if name not in run.fields]:
        raise _refusal(root, f"it holds {listed(lacking)}, which {_paths(run)} does not give")

    try:
        plan = _merged(run, layout, existing, old)
    except InputError as error:
        raise InputError(f"{error} The corpus is unchanged; choose another --out.") from None
    records, known = [Record.of(segment) for segment in run.segments], History.load(old.history).records
    change, related = _changed_reading(run, old), False
    for number, record in enumerate(records):
        overlap = (plan.dumped[number] >= 0) & (plan.stored >= 0)
        if change or any(record.signature == one.signature and record.is_read_like(one) for one in known):
            related = True
            continue
        agrees = _agrees(plan, number, np.flatnonzero(overlap))
        if agrees is False:
            change = f"{record.path} has other values than the corpus at the same times"
        elif not (agrees and any(record.has_grown_from(one) for one in known)):
            # The frame that a restart repeats keeps the version that the earlier segment wrote.
            repeats = any(one.start < record.start <= one.stop for one in known)
            plan.stale[overlap & (plan.dumped[number] >= repeats)] = True
        related |= bool(agrees) or _follows(record, known, old)
    if change:
        return _rebuilt(plan, run, known, change)
    if not related:
        raise _refusal(
            root,
            f"nothing shows that {_paths(run)} continues its run, {old.about.name} (if it does, name it "
            "together with a segment that the corpus has)",
        )
    return _checked(_without_known_holes(plan, records), run, settings)


def _paths(run: Run) -> str:
    return listed(segment.source.path for segment in run.segments)


def _refusal(root: Path, reason: str) -> InputError:
    return InputError(
        f"{root} was left as it is: {reason}. It may be the only copy of its frames; choose another --out."
    )


def check_none_lost(plan: Plan, bad: list[tuple[int, str]]) -> None:
    """A frame that is not finite leaves every field, so a new field or plane could cost stored frames."""
    if plan.existing and (lost := [(frame, name) for frame, name in bad if plan.stored[frame] >= 0]):
        frames, names = (sorted(set(column)) for column in zip(*lost, strict=True))
        raise _refusal(
            plan.existing.chunks.root,
            f"it would lose {len(frames)} of its frames, from {microseconds(plan.time[frames[0]])}, where "
            f"what it lacks of {listed(names)} is not finite in the dumps (see --fields and --planes)",
        )


def _merged(run: Run, layout: Layout, existing: Existing | None = None, old: Metadata | None = None) -> Plan:
    _, parts = run.timeline(
        existing and old and (f"the corpus {existing.chunks.root}", old.time, old.cadence)
    )
    positions = np.unique(np.concatenate(parts))
    times = [segment.time for segment in run.segments] + ([old.time] if old else [])
    frames = [segment.frames for segment in run.segments] + ([np.arange(len(old.time))] if old else [])
    numbers, time = np.full((len(run.segments) + 1, len(positions)), -1), np.empty(len(positions))
    for row in reversed(range(len(parts))):
        places = np.searchsorted(positions, parts[row])
        numbers[row, places], time[places] = frames[row], times[row]
    stale = np.zeros(len(time), bool)
    return Plan(layout, time, positions, run.segments, numbers[:-1], existing, old, numbers[-1], stale)


def _changed_reading(run: Run, old: Metadata) -> str | None:
    if difference := run.geometry.differs_from(old.geometry):
        return f"{_paths(run)} is on another grid than the corpus (they differ in {difference})"
    if run.about.ion != old.about.ion:
        return f"the corpus has the ion {old.about.ion}, not {run.about.ion} (see --ion)"
    if not np.isclose(run.geometry.ion_mass / old.geometry.ion_mass, 1):
        return f"the corpus has another ion mass than {_paths(run)}"
    if HEAT_FLUX in old.layout.fields and run.about.q_is_proxy != old.about.q_is_proxy:
        return f"the corpus's q is {'' if old.about.q_is_proxy else 'not '}the proxy (see --heat-flux)"
    return None


def _agrees(plan: Plan, number: int, overlap: np.ndarray) -> bool | None:
    """Whether a segment's midplane equals the corpus's in a sample of frames; None if nothing is compared.

    Turbulence spreads any difference, so the last shared frame is a witness for all before it.
    """
    assert plan.existing
    segment, old, agrees = plan.segments[number], plan.existing.chunks, None
    y, frames = segment.geometry.y_midplane, plan.dumped[number]
    fields = [name for name in old.layout.fields if name != HEAT_FLUX]
    probes = [(name, y) for name in fields] or old.layout.series
    with FrameReader(segment.dumps, frames[overlap[-1:]]) as reader:
        for place in dict.fromkeys(overlap[[-1, len(overlap) // 2, 0]] if len(overlap) else ()):
            stored = plan.stored[[place]]
            series = [one for one in probes if plan.existing.holds(one, stored)[0]]
            series = [one for one in series if frames[place] > 0 or one[0] not in RECOMPUTED]
            series = series if place == overlap[-1] else series[:1]
            for one, values in zip(series, reader.planes(series, frames[[place]]), strict=True):
                if differ(old.read(*one, stored), values)[0]:
                    return False
                agrees = True
    return agrees


def _follows(record: Record, known: list[Record], old: Metadata) -> bool:
    """Whether a segment that shares no frame with the corpus is of the same simulation all the same."""
    if any(record.continues(one) or one.continues(record) for one in known):
        return True
    in_place = any(record.path == one.path for one in known)
    steps = (record.start - old.time[-1]) / (old.cadence or np.inf)
    next_in_time = record.restart_from is None and 0.5 < steps < 1.5
    return next_in_time or (
        in_place and (record.start <= old.time[-1] <= record.stop or not record.started_afresh)
    )


def _rebuilt(plan: Plan, run: Run, known: list[Record], change: str) -> Plan:
    """Start afresh, if the same places now hold another version of every frame that the corpus has."""
    assert plan.existing
    root, paths = plan.existing.chunks.root, {str(segment.source.path) for segment in run.segments}
    if elsewhere := sorted({record.path for record in known} - paths):
        raise _refusal(root, f"{change}, and the corpus was made from {listed(elsewhere)}")
    if only_here := np.count_nonzero((plan.dumped < 0).all(axis=0)):
        raise _refusal(root, f"{change}, and {only_here} of its frames are no longer in the dumps")
    return replace(_merged(run, plan.layout), notes=[f"Rebuilding {root}: {change}."], replaces=True)


def _without_known_holes(plan: Plan, records: list[Record]) -> Plan:
    """Frames rejected before stay out while their segment is unchanged or has only grown.

    Those after the last stored frame are tried again, as they may have been caught half written.
    """
    assert plan.old
    history, old = History.load(plan.old.history), plan.old
    same = [
        any(new.signature == one.signature or new.has_grown_from(one) for one in history.records)
        for new in records
    ]
    rejected = np.isin(plan.time, [one.time for one in history.rejections]) & (plan.time < old.time[-1])
    return plan.only(~(rejected & (plan.stored < 0) & (plan.dumped[~np.array(same)] < 0).all(axis=0)))


def _checked(plan: Plan, run: Run, settings: IngestSettings) -> Plan:
    """Make sure that the frames which only the corpus has can be carried over whole."""
    assert plan.existing and plan.old
    old, root, layout = plan.old, plan.existing.chunks.root, plan.layout
    only_here = np.flatnonzero((plan.dumped < 0).all(axis=0))
    if not len(only_here):
        return plan
    span = f"{len(only_here)} frames from {microseconds(plan.time[only_here[0]])}"
    notes = [f"Keeping the corpus's {span} that were not in the dumps read."]
    if settings.time_window:
        notes.append("--time-window never shrinks a corpus. To analyse a part of it, use --time-range.")
    if added := [name for name in layout.fields if name not in old.layout.fields]:
        if settings.fields:
            raise _refusal(root, f"it lacks {listed(added)} for {span}, whose dumps were not given")
        notes.append(f"{listed(added)}: left out, as the corpus lacks them for those frames.")
    if layout.planes != old.layout.planes:
        raise _refusal(root, f"it has only the plates and the midplane (see --planes) for {span}")
    layout = replace(layout, fields=tuple(name for name in UNITS if name in old.layout.fields))
    for name, y in layout.series:
        if not plan.existing.holds((name, y), plan.stored[only_here]).all():
            raise InputError(
                f"{root} is damaged in {name} at y = {y}, among frames that {_paths(run)} no longer holds. "
                "Restore it from a backup, name the earlier segments too, or choose another --out."
            )
    return replace(plan, layout=layout, notes=notes)
