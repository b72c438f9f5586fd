"""One pass through a field: each plane is read, transformed and reduced against the shared reference."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..arrays import Array, Device, array_namespace, block_bytes, to_device, to_host
from .alignment import field_line_phase
from .fluctuations import Baseline, toroidal_modes
from .plan import Plan
from .records import Record, read_ahead
from .spectra import CrossSpectrum, Reference, Views, same_instant
from .survey import Survey
from .tiling import Stretch, Tiling

VIEWS = ("aligned", "unaligned", "wrong_sign", "low_pass", "inside_wall")
"""Every plane gets the first two; the plates get all."""
LOW_PASS = 3
CACHE_BYTES = 2**21
COPIES = 5
"""The arrays of a stretch that are alive at once, in units of its raw planes."""


@dataclass(frozen=True)
class Job:
    """Some planes of one field, which share one transform of the reference."""

    plan: Plan
    tiling: Tiling
    survey: Survey
    reference: Record
    planes: list[Record]
    device: Device = "cpu"

    @property
    def circles(self) -> tuple[int, int]:
        """The FFT lengths for n > 0 and for n = 0, whose memory is often far longer."""
        times = self.survey.decorrelation
        return self.tiling.circle(times[:-1]), self.tiling.circle(times[-1:])

    def stretches(self, budget: int) -> list[Stretch]:
        frame_bytes = 4 * self.plan.geometry.nx * self.plan.geometry.nz
        most = budget // (COPIES * frame_bytes)
        whole = self.tiling.stretches(max(self.circles), most)
        # Between stretches every plane's sums stay in memory, so the stretches make room for them.
        return whole if len(whole) == 1 else self.tiling.stretches(max(self.circles), most // 2)


class PlaneSums:
    """All that is kept of one plane, in units of the survey's scale."""

    baseline: Baseline

    def __init__(self, job: Job, y: int) -> None:
        plan, tiling = job.plan, job.tiling
        views, bands, by_row = _views(plan, y), plan.band_modes, y in plan.panels
        self.y = y
        self.pattern, self.mean = (
            CrossSpectrum(
                Views(views.used[k], views.phase[k]), bands[band, k], tiling.blocks, tiling.lags, by_row
            )
            for band, k in ((slice(-1), slice(1, None)), (slice(-1, None), slice(1)))
        )
        shape = (tiling.blocks, bands.shape[1], plan.geometry.nx)
        self.cross = np.zeros(shape, complex)
        """(block, k, x) at zero lag, on every row and before alignment; `powers` are its sums of squares."""
        self.powers = np.zeros((2, *shape))
        self.history: list[np.ndarray] = []
        """Pieces of (n = 0 mode summed over rows, n > 0 power) for each frame."""


def sweep(job: Job) -> Iterator[PlaneSums]:
    """Yield each plane's sums as soon as they are whole."""
    plan, blocks, budget = job.plan, job.tiling.blocks, block_bytes(job.device)
    stretches = job.stretches(budget)
    batch = CACHE_BYTES if job.device == "cpu" else budget
    stream = _modes(job, stretches, batch)
    unfinished: dict[int, PlaneSums] = {}
    for stretch in stretches:
        tiles = stretch.tiles
        source, present, _ = next(stream)
        source = array_namespace(source).asarray(source, copy=True)
        pattern = Reference(source[1:, plan.rows, :], present, tiles, job.circles[0])
        mean = Reference(source[:1, plan.rows, :], present, tiles, job.circles[1])
        source_power = same_instant(source, source, tiles, blocks).real
        for record in job.planes:
            sums = unfinished.pop(record.y, None) or PlaneSums(job, record.y)
            modes, present, sums.baseline = next(stream)
            power = sums.pattern.add(pattern, modes[1:, plan.rows, :], present, batch)
            sums.mean.add(mean, modes[:1, plan.rows, :], present, batch)
            sums.cross += same_instant(source, modes, tiles, blocks)
            sums.powers += source_power, same_instant(modes, modes, tiles, blocks).real
            own = tiles[0].start + np.flatnonzero(present[tiles[0].start : tiles[-1].stop])
            sums.history.append(np.stack([to_host(modes[0, plan.rows, :]).real.sum(axis=0), power])[:, own])
            if stretch is stretches[-1]:
                yield sums
            else:
                unfinished[record.y] = sums
        del source, pattern, mean


def _modes(job: Job, stretches: list[Stretch], batch: int) -> Iterator[tuple[Array, np.ndarray, Baseline]]:
    """For each stretch, the reference's modes and then each plane's, in one buffer; and where frames exist."""
    geometry, records = job.plan.geometry, [job.reference, *job.planes]
    steps = list(product(stretches, enumerate(records)))
    reads = (record.read(stretch.select(record.corpus.frames)[0]) for stretch, (_, record) in steps)
    baselines: dict[int, Baseline] = {}
    xp = array_namespace(to_device(0, job.device))
    shape = (geometry.nz // 2 + 1, geometry.nx, max(stretch.length for stretch in stretches))
    buffer, filled = xp.zeros(shape, dtype=xp.complex64), np.zeros(0, int)
    loaded = read_ahead(reads, job.device)
    for stretch, (index, record) in steps:
        planes, frames = next(loaded)
        planes = to_device(planes, job.device)
        if index not in baselines:
            baselines[index] = (
                Baseline.fit([(planes, frames)], frames, job.plan.detrend)
                if len(frames) == len(record.corpus.frames)
                else record.baseline(job.plan.detrend, job.device)
            )
        _, places = stretch.select(record.corpus.frames)
        if not np.array_equal(places, filled) and len(filled):
            buffer[...] = 0
        filled = places
        toroidal_modes(planes, baselines[index], job.survey.scale, frames, places, buffer, batch)
        del planes
        yield buffer[..., : stretch.length], np.bincount(places, minlength=stretch.length), baselines[index]


def _views(plan: Plan, y: int) -> Views:
    geometry = plan.geometry
    phase = field_line_phase(plan.shift[plan.rows, y], geometry.nz, geometry.dz, plan.whole_cells).T
    ones = np.ones(phase.shape)
    low = (np.arange(len(phase)) <= LOW_PASS)[:, None]
    views = [
        (ones, phase),
        (ones, ones),
        (ones, phase.conj()),
        (ones * low, phase),
        (ones * plan.inside_wall(y), phase),
    ]
    used, phases = zip(*(views if y in plan.plates.values() else views[:2]), strict=True)
    return Views(np.stack(used, axis=1), np.stack(phases, axis=1))
