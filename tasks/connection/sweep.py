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
"""Every plane gets the first two; the plates get the rest, and the last if it differs from the first."""
LOW_PASS = 3
ROUNDING = 1e-6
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
        return self.tiling.circles(self.survey.decorrelation)

    def stretches(self, budget: int) -> list[Stretch]:
        frame_bytes = 4 * self.plan.geometry.nx * self.plan.geometry.nz
        most = budget // (COPIES * frame_bytes)
        whole = self.tiling.stretches(self.circles, most)
        # Between stretches every plane's sums stay in memory, so the stretches make room for them.
        return whole if len(whole) == 1 else self.tiling.stretches(self.circles, most // 2)


class PlaneSums:
    """All that is kept of one plane, in units of the survey's scale."""

    baseline: Baseline

    def __init__(self, job: Job, y: int) -> None:
        plan, tiling = job.plan, job.tiling
        views, bands, by_row = _views(plan, y), plan.band_modes, y in plan.panels
        self.y = y
        self.views = views
        self.pattern = CrossSpectrum(
            Views(views.used[1:], views.phase[1:]), bands[:-1, 1:], tiling.pattern_blocks, tiling.lags, by_row
        )
        self.mean = CrossSpectrum(
            Views(views.used[:1, :1], views.phase[:1, :1]), bands[-1:, :1], tiling.blocks, tiling.lags, by_row
        )
        shape = (tiling.blocks, bands.shape[1], plan.geometry.nx)
        self.cross = np.zeros(shape, complex)
        """(block, k, x) at zero lag, on every row and before alignment; `powers` are its sums of squares."""
        self.powers = np.zeros((2, *shape))
        self.history: list[np.ndarray] = []
        """Pieces of (n = 0 mode summed over rows, n > 0 power) for each frame."""

    def drop_rounding(self, rows: slice) -> None:
        """An empty part holds only rounding from the other, which would correlate as the other does."""
        for part, modes in ((self.pattern, slice(1, None)), (self.mean, slice(1))):
            for power in self.powers:
                if power[:, modes, rows].sum() < ROUNDING**2 * power[..., rows].sum():
                    power[:, modes] = 0
                    part.silence()


def sweep(job: Job) -> Iterator[PlaneSums]:
    """Yield each plane's sums as soon as they are whole."""
    plan, blocks, budget = job.plan, job.tiling.blocks, block_bytes(job.device)
    stretches = job.stretches(budget)
    batch = CACHE_BYTES if job.device == "cpu" else budget
    stream = _modes(job, stretches, batch)
    unfinished: dict[int, PlaneSums] = {}
    for stretch in stretches:
        tiles = stretch.tiles
        source, present, baseline = next(stream)
        source = array_namespace(source).asarray(source, copy=True)
        itself = source, present, baseline
        pattern = Reference(
            source[1:, plan.rows, :], present, stretch.pattern_tiles, job.circles[0], job.tiling.lags
        )
        mean = Reference(source[:1, plan.rows, :], present, tiles, job.circles[1], job.tiling.lags)
        source_power = same_instant(source, source, tiles, blocks, batch)[1].real
        for record in job.planes:
            sums = unfinished.pop(record.y, None) or PlaneSums(job, record.y)
            modes, present, sums.baseline = itself if record == job.reference else next(stream)
            power = sums.pattern.add(pattern, modes[1:, plan.rows, :], present, batch)
            sums.mean.add(mean, modes[:1, plan.rows, :], present, batch)
            cross, own_power = same_instant(source, modes, tiles, blocks, batch)
            sums.cross += cross
            sums.powers += source_power, own_power.real
            own = tiles[0].start + np.flatnonzero(present[tiles[0].start : tiles[-1].stop])
            level = np.real(to_host(modes[0, plan.rows, :])).sum(axis=0)
            sums.history.append(np.stack([level, power])[:, own])
            del modes
            if stretch is stretches[-1]:
                sums.drop_rounding(plan.rows)
                yield sums
            else:
                unfinished[record.y] = sums
        del source, itself, pattern, mean


def _modes(job: Job, stretches: list[Stretch], batch: int) -> Iterator[tuple[Array, np.ndarray, Baseline]]:
    """For each stretch, the reference's modes and then the others', in one buffer; and where frames exist."""
    geometry, records = job.plan.geometry, list(dict.fromkeys([job.reference, *job.planes]))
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
    views = [(ones, phase), (ones, ones)]
    if y in plan.plates.values():
        views += [(ones, phase.conj()), (ones * low, phase)]
        if not (inside := plan.inside_wall(y)).all():
            views.append((ones * inside, phase))
    used, phases = zip(*views, strict=True)
    return Views(np.stack(used, axis=1), np.stack(phases, axis=1))
