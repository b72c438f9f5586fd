"""Cutting a plan into jobs, and the job that a worker runs. Each chunk has exactly one writer."""

import json
import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..bout.frames import Dumps, FrameReader, Series
from ..bout.timeline import microseconds
from ..errors import InputError
from ..store import digest, fingerprint
from .chunks import Entries, Layout, as_slice, is_intact, write_chunk
from .existing import Existing
from .plan import RECOMPUTED, Plan, differ


@dataclass(frozen=True, eq=False)
class Block:
    """The chunks of some series for one block of frames. Its arrays are a `Plan`'s, for those frames."""

    number: int
    series: list[Series]
    reused: np.ndarray
    """(series, frame): whether the existing corpus gives it."""
    time: np.ndarray
    dumped: np.ndarray
    """As in the plan, but only the frames that must be read."""
    stored: np.ndarray

    @property
    def key(self) -> str:
        arrays = (self.reused, self.time, self.dumped, self.stored)
        return fingerprint([self.number, self.series, [digest(array.tobytes()) for array in arrays]])


@dataclass(frozen=True)
class Outcome:
    entries: Entries
    bad: list[tuple[int, str]]
    """The frames of the plan that are not finite, each with the field."""
    rescued: list[tuple[int, str]]
    """Those that are no longer finite in the dumps, and were taken from the corpus."""

    def __add__(self, other: Outcome) -> Outcome:
        return Outcome(self.entries | other.entries, self.bad + other.bad, self.rescued + other.rescued)


@dataclass(frozen=True, eq=False)
class Job:
    """One row of ranks over a stretch of time, so that each of its files is opened once."""

    blocks: list[Block]
    layout: Layout
    dumps: list[Dumps]
    existing: Existing | None
    target: Path
    receipts: Path
    stage_dir: Path | None = None


def divide(plan: Plan) -> tuple[dict[str, str], list[list[Block]]]:
    """The chunks that can stay as they are (new name to old), and the blocks to write, by row of ranks."""
    layout, old = plan.layout, plan.existing
    unchanged, rows = {}, {}
    for number, span in enumerate(layout.blocks(len(plan.time))):
        reused = {series: plan.reusable(series, span) for series in layout.series}
        if old and _is_stored_block(plan, old, number, span):
            for series in [series for series, frames in reused.items() if frames.all()]:
                unchanged[layout.name(*series, number)] = old.chunks.layout.name(*series, number)
                del reused[series]
        if not reused:
            continue
        dumped = np.where(np.all(list(reused.values()), axis=0), -1, plan.dumped[:, span])
        needed = [
            segment.dumps for segment, frames in zip(plan.segments, dumped, strict=True) if frames.max() >= 0
        ]
        coarsest = max(needed, key=lambda dumps: len(dumps.tiles[0].rows), default=None)
        groups: dict[tuple[int, int], list[Series]] = {}
        for series in reused:
            row = (len(coarsest.tiles[0].rows), coarsest.row_of(series)) if coarsest else (0, series[1])
            groups.setdefault(row, []).append(series)
        for row, members in groups.items():
            taken = np.array([reused[series] for series in members])
            block = Block(number, members, taken, plan.time[span], dumped, plan.stored[span])
            rows.setdefault(row, []).append(block)
    return unchanged, list(rows.values())


def _is_stored_block(plan: Plan, old: Existing, number: int, span: slice) -> bool:
    blocks = old.chunks.layout.blocks(old.frames)
    same_place = old.chunks.layout.chunk_frames == plan.layout.chunk_frames and blocks[
        number : number + 1
    ] == [span]
    return same_place and np.array_equal(plan.stored[span], np.arange(span.start, span.stop))


def make_jobs(rows: list[list[Block]], template: Job, workers: int) -> list[Job]:
    """A job a row. Rank files are shared among jobs only to keep the workers busy, and staged files never."""
    pieces = 1 if template.stage_dir else math.ceil(workers / len(rows))
    if not template.stage_dir and all(len(dumps.tiles) == 1 for dumps in template.dumps):
        # Opening a squashed file again costs little, and small jobs take less memory and end together.
        groups = _field_groups(template)
        rows = [part for blocks in rows for fields in groups if (part := _only(blocks, fields))]
        pieces = 8 * workers
    jobs = []
    for blocks in rows:
        step = math.ceil(len(blocks) / pieces)
        dumps = [one.only({series for block in blocks for series in block.series}) for one in template.dumps]
        starts = range(0, len(blocks), step)
        jobs += [replace(template, blocks=blocks[start : start + step], dumps=dumps) for start in starts]
    return sorted(jobs, key=lambda job: job.blocks[0].number)


def _field_groups(job: Job) -> list[set[str]]:
    """The fields, grouped so that no two groups read the same variable."""
    groups: list[tuple[set[str], set[str]]] = []
    for field in job.layout.fields:
        series = field, job.layout.planes_of(field)[0]
        fields, names = {field}, {v.name for dumps in job.dumps for v in dumps.recipes[series][1].variables}
        for group in [group for group in groups if group[1] & names]:
            groups.remove(group)
            fields, names = fields | group[0], names | group[1]
        groups.append((fields, names))
    return [fields for fields, _ in groups]


def _only(blocks: list[Block], fields: set[str]) -> list[Block]:
    parts = []
    for block in blocks:
        if kept := [index for index, (field, _) in enumerate(block.series) if field in fields]:
            parts.append(replace(block, series=[block.series[i] for i in kept], reused=block.reused[kept]))
    return parts


def run_job(job: Job) -> Outcome:
    outcome, pending = Outcome({}, [], []), []
    for block in job.blocks:
        if done := _finished(job, block):
            outcome += done
        else:
            pending.append(block)
    with ExitStack() as stack:
        readers = {}
        for block in pending:
            for number, dumps in enumerate(job.dumps):
                if block.dumped[number].max() < 0:
                    if number in readers and block.time[0] > readers[number][1]:
                        readers.pop(number)[0].close()
                elif number not in readers:
                    frames = np.concatenate([one.dumped[number] for one in pending])
                    times = np.concatenate([one.time for one in pending])[frames >= 0]
                    stage = (job.stage_dir, f"{job.target}{pending[0].series[0]}") if job.stage_dir else None
                    readers[number] = (
                        stack.enter_context(FrameReader(dumps, frames[frames >= 0], stage)),
                        times[-1],
                    )
            done = _write_block(job, block, {number: reader for number, (reader, _) in readers.items()})
            (job.receipts / block.key).write_text(json.dumps(vars(done)))
            outcome += done
    return outcome


def _finished(job: Job, block: Block) -> Outcome | None:
    """What an earlier attempt made of a block, if its receipt and all its chunks are whole."""
    try:
        receipt = json.loads((job.receipts / block.key).read_bytes())
    except FileNotFoundError, ValueError:
        return None
    entries = {name: (size, checksum) for name, (size, checksum) in receipt["entries"].items()}
    whole = all(is_intact(job.target / name, entry) for name, entry in entries.items())
    return Outcome(entries, receipt["bad"], receipt["rescued"]) if whole else None


def _write_block(job: Job, block: Block, readers: dict[int, FrameReader]) -> Outcome:
    layout, outcome = job.layout, Outcome({}, [], [])
    first = block.number * layout.chunk_frames
    for (field, y), reused, values in zip(
        block.series, block.reused, _dumped(job, block, readers), strict=True
    ):
        if reused.any():
            assert job.existing
            values = values.copy()  # other recipes may still need the dumps' version
            values[as_slice(np.flatnonzero(reused))] = job.existing.chunks.read(
                field, y, block.stored[reused]
            )
        bad = _not_finite(values)
        if job.existing and (spare := bad & ~reused & job.existing.holds((field, y), block.stored)).any():
            values = values.copy()
            values[spare] = job.existing.chunks.read(field, y, block.stored[spare])
            outcome.rescued.extend((first + int(frame), field) for frame in np.flatnonzero(spare))
            bad &= ~spare
        outcome.bad.extend((first + int(frame), field) for frame in np.flatnonzero(bad))
        name = layout.name(field, y, block.number)
        outcome.entries[name] = write_chunk(job.target / name, values, layout.chunk_frames)
    return outcome


def _not_finite(values: np.ndarray) -> np.ndarray:
    return ~np.asarray(np.isfinite(values).all(axis=(1, 2)))


def _dumped(job: Job, block: Block, readers: dict[int, FrameReader]) -> Iterator[np.ndarray]:
    """Each series' frames from the dumps. Of repeated frames the earliest stands, and the rest must agree."""
    shape = (len(block.time), job.layout.nx, job.layout.nz)
    held = {number: frames >= 0 for number, frames in enumerate(block.dumped) if frames.max() >= 0}
    streams = {n: readers[n].planes(block.series, block.dumped[n][mask]) for n, mask in held.items()}
    for field, _ in block.series:
        if len(held) == 1 and all(mask.all() for mask in held.values()):
            yield from map(next, streams.values())
            continue
        values, owner = np.full(shape, np.nan, np.float32), np.full(len(block.time), -1)
        for number, mask in held.items():
            places, copy = np.flatnonzero(mask), next(streams[number])
            new = owner[places] < 0
            values[as_slice(places[new])], owner[places[new]] = copy[as_slice(np.flatnonzero(new))], number
            if not new.all():
                repeated, earlier = places[~new], values[places[~new]]
                binding = (block.dumped[number, repeated] > 0) | (field not in RECOMPUTED)
                if len(clash := repeated[differ(earlier, copy[~new]) & binding]):
                    raise InputError(
                        f"{job.dumps[owner[clash[0]]].path} and {job.dumps[number].path} both hold the "
                        f"frame at {microseconds(block.time[clash[0]])}, but their {field} differs, so they "
                        "are not one simulation. Ingest them separately, or leave one out."
                    )
                values[repeated] = np.where(np.isfinite(earlier), earlier, copy[~new])
        yield values
