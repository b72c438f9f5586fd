"""Carrying out a plan in a store's staging folder, and putting the finished corpus in place."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..bout.run import Run
from ..bout.tiling import listed
from ..bout.timeline import hole_notes
from ..errors import DamagedStoreError, InputError
from ..store import Manifest, StoreWriter
from .checks import alignment_notes, step_notes
from .chunks import HEAT_FLUX, UNITS, Entries, StoredChunks, is_intact
from .existing import Existing
from .history import History, Record, Rejection, join_notes, rejection_notes
from .jobs import Block, Job, Outcome, divide
from .metadata import Metadata, write_metadata
from .plan import Plan, check_none_lost

Runner = Callable[[list[list[Block]], Job], Outcome]
"""Runs rows of blocks as jobs like the given one."""


def build(writer: StoreWriter, run: Run, plan: Plan, runner: Runner, stage_dir: Path | None) -> Metadata:
    """Write the corpus and commit it. Until then the one in place is only read."""
    outcome = _carry_out(plan, writer, writer.staging, runner, stage_dir)
    check_none_lost(plan, outcome.bad)
    entries, rejections = outcome.entries, _rejections(plan, outcome.bad)
    notes = _repeat_notes(plan) + _rescue_notes(plan, outcome.rescued)
    history = History.load(plan.old.history if plan.old else {})
    earlier = [one for one in history.rejections if one.time not in plan.time]
    if rejections:
        plan, entries = _without(rejections, plan, entries, writer, runner)
    history = History(
        history.extended([Record.of(segment) for segment in run.segments]),
        sorted([*earlier, *rejections], key=lambda one: one.time),
    )

    chunks, frames = StoredChunks(writer.staging, plan.layout, entries), plan.positions - plan.positions[0]
    notes += rejection_notes(history.rejections) + hole_notes(plan.time, frames) + join_notes(history.records)
    notes += step_notes(chunks, run.geometry, plan.time, frames, history.records)
    notes += alignment_notes(chunks, run.geometry, len(frames))
    about = replace(
        run.about,
        notes=[*run.about.notes, *notes],
        origins={field: run.about.origins[field] for field in plan.layout.fields},
        q_is_proxy=run.about.q_is_proxy and HEAT_FLUX in plan.layout.fields,
        synthetic=run.about.synthetic or bool(plan.old and plan.old.about.synthetic),
    )
    cadence = float((plan.time[-1] - plan.time[0]) / max(frames[-1], 1))
    metadata = Metadata(about, run.geometry, plan.layout, plan.time, frames, cadence, history.dump())
    _remove_strays(writer.staging, entries)
    write_metadata(writer.staging, metadata, writer.provenance)
    if writer.existing and not plan.existing and not plan.replaces:
        _check_identical(writer.existing, entries, writer.staging)
    _flush(writer.staging)
    writer.commit(entries)
    return metadata


def _carry_out(
    plan: Plan, writer: StoreWriter, target: Path, runner: Runner, stage_dir: Path | None
) -> Outcome:
    unchanged, rows = divide(plan)
    old = plan.existing.chunks if plan.existing else StoredChunks(target, plan.layout, {})
    entries = {name: old.entries[was] for name, was in unchanged.items()}
    copies = {} if old.root == writer.staging else _link(old.root, target, unchanged)
    values = sum(len(block.series) * len(block.time) for row in rows for block in row)
    needed = 4 * values * plan.layout.nx * plan.layout.nz + sum(entries[name][0] for name in copies)
    _check_room(target, needed, writer.path)
    for name, was in copies.items():
        shutil.copyfile(old.root / was, target / name)
    outcome = Outcome(entries, [], [])
    if rows:
        dumps = [segment.dumps for segment in plan.segments]
        outcome += runner(rows, Job([], plan.layout, dumps, plan.existing, target, writer.scratch, stage_dir))
    return outcome


def _link(source: Path, target: Path, names: dict[str, str]) -> dict[str, str]:
    """Hard-link chunks, and return those that must be copied, as the file system has no links."""
    copies = {}
    for folder in {name.partition("/")[0] for name in names}:
        (target / folder).mkdir(exist_ok=True)
    for name, was in names.items():
        (target / name).unlink(missing_ok=True)
        try:
            os.link(source / was, target / name)
        except OSError:
            copies[name] = was
    return copies


def _check_room(target: Path, needed: int, corpus: Path) -> None:
    free = shutil.disk_usage(target).free
    if needed > free:
        stats = (path.stat() for path in target.glob("*/*"))
        needed -= sum(stat.st_size for stat in stats if stat.st_nlink == 1)  # written by an earlier attempt
    if needed > free:
        raise InputError(
            f"{corpus} needs up to {needed / 1e9:.3g} GB more, but its disk has {free / 1e9:.3g} GB free. "
            "Free some space, choose another --out, or store less with --fields or --planes."
        )


def _without(
    rejections: list[Rejection], plan: Plan, entries: Entries, writer: StoreWriter, runner: Runner
) -> tuple[Plan, Entries]:
    """Close the staged chunks up over the rejected frames, which were not known until they were read."""
    kept = ~np.isin(plan.time, [one.time for one in rejections])
    if not kept.any():
        raise InputError(
            f"No frame is usable. {rejection_notes(rejections)[0]} Leave those fields out with --fields."
        )
    staged = StoredChunks(writer.staging, plan.layout, entries)
    count, folder = len(kept), writer.scratch / "closed-up"
    folder.mkdir(exist_ok=True)
    repack = replace(
        plan,
        segments=[],
        dumped=plan.dumped[:0],
        existing=Existing(staged, count),
        stored=np.arange(count),
        stale=np.zeros(count, bool),
    )
    entries = _carry_out(repack.only(kept), writer, folder, runner, None).entries
    for name in entries:
        if (folder / name).exists():
            (folder / name).replace(writer.staging / name)
    return plan.only(kept), entries


def _fields_by_frame(found: list[tuple[int, str]]) -> dict[int, list[str]]:
    pairs = {(frame, field) for frame, field in found}
    frames = sorted({frame for frame, _ in pairs})
    return {frame: [field for field in UNITS if (frame, field) in pairs] for frame in frames}


def _place(plan: Plan, frame: int) -> str:
    number = int(np.argmax(plan.dumped[:, frame] >= 0))
    return f"frame {plan.dumped[number, frame]} of {plan.segments[number].source.name}"


def _rejections(plan: Plan, bad: list[tuple[int, str]]) -> list[Rejection]:
    frames = _fields_by_frame(bad).items()
    return [Rejection(float(plan.time[frame]), _place(plan, frame), fields) for frame, fields in frames]


def _rescue_notes(plan: Plan, rescued: list[tuple[int, str]]) -> list[str]:
    places = [
        f"{' '.join(fields)} in {_place(plan, frame)}" for frame, fields in _fields_by_frame(rescued).items()
    ]
    note = f"The dumps now hold NaN, infinite or fill values for {listed(places)}; the corpus kept its own."
    return [note] if places else []


def _repeat_notes(plan: Plan) -> list[str]:
    repeats = int(np.maximum((plan.dumped >= 0).sum(axis=0) - 1, 0).sum())
    return (
        [f"Dropped {repeats} repeated frame{'s' * (repeats > 1)} where segments overlap."] if repeats else []
    )


def _remove_strays(staging: Path, entries: Entries) -> None:
    for field in UNITS:
        for path in staging.glob(f"{field}/*"):
            if f"{field}/{path.name}" not in entries:
                path.unlink()


def _check_identical(old: Manifest, entries: Entries, staging: Path) -> None:
    """A corpus that cannot say what it holds may be replaced only by the same frames and values."""
    chunks = {
        name: entry for name, entry in old.files.items() if name.split("/")[0] in UNITS and "/." not in name
    }
    if not (chunks.items() <= entries.items() and is_intact(staging / "time/0", old.files["time/0"])):
        raise DamagedStoreError(
            f"{old.root} has damaged metadata, and these dumps do not give all that it held. "
            "Restore it from a backup, or choose another --out."
        )


def _flush(staging: Path) -> None:
    """Reach the disk before the old corpus or the dumps can go, so that a power cut loses no frame."""
    for path in (*staging.rglob("*"), staging):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            if path.is_file() and os.fstat(descriptor).st_nlink == 1:
                os.fsync(descriptor)
            elif path.is_dir():
                with suppress(OSError):  # not every file system can sync a folder
                    os.fsync(descriptor)
        finally:
            os.close(descriptor)
