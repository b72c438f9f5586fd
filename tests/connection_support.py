"""Planted planes, a slow reference, and the study run in memory."""

import numpy as np
from corpus_support import simple_geometry
from filament_tracer.flows.stages.correlate import _dataset, _measure, _survey
from filament_tracer.tasks.connection.plan import make_plan
from filament_tracer.tasks.connection.settings import CorrelateSettings

CADENCE = 2e-6


class MemoryCorpus:
    """What the study reads of a corpus, from (time, x, y, z) arrays."""

    name, synthetic, fingerprint, path, cadence = "planted", True, "none", "/planted", CADENCE

    def __init__(self, fields, geometry, frames=None):
        self.values = {name: np.asarray(values, np.float32) for name, values in fields.items()}
        self.fields, self.units = tuple(fields), dict.fromkeys(fields, "1")
        self.geometry, self.planes = geometry, range(geometry.ny)
        self.frames = np.arange(len(self.values[self.fields[0]])) if frames is None else np.asarray(frames)
        self.time = self.frames * CADENCE

    def read(self, field, y, frames):
        return self.values[field][frames, :, y]

    def blocks(self):
        return [slice(first, first + 50) for first in range(0, len(self.frames), 50)]


class SerialWorkers:
    def __init__(self, device="cpu", count=1):
        self.device, self.count = device, count

    def map(self, function, blocks, label):
        return ((block, function(block)) for block in blocks)


def analyse(values, geometry=None, frames=None, *, workers=None, **options):
    """The stage's dataset for one field (Ne) or a dict of them, without a cluster or a store."""
    fields = values if isinstance(values, dict) else {"Ne": values}
    geometry = geometry or simple_geometry(*next(iter(fields.values())).shape[1:])
    corpus, workers = MemoryCorpus(fields, geometry, frames), workers or SerialWorkers()
    settings = CorrelateSettings.parse(**options)
    study = _survey(workers, corpus, make_plan(corpus, settings), settings)
    store = _dataset(study, _measure(workers, study, None, settings), corpus, settings, "/planted")
    return store.assign_attrs(settings=settings.model_dump(mode="json"))


def turned(planes, cells):
    """planes(z + cells), for (..., z) and a fractional shift that broadcasts against the other axes."""
    nz = planes.shape[-1]
    phase = np.exp(2j * np.pi * np.asarray(cells, float)[..., None] * np.arange(nz // 2 + 1) / nz)
    return np.fft.irfft(np.fft.rfft(planes) * phase, nz)


def native(aligned, geometry):
    """Field-aligned values (time, x, y, z) as a run stores them: u(z − Δ)."""
    return turned(aligned, -np.nan_to_num(geometry.shift) / geometry.dz)


def noise(seed, shape, memory=0.8, drift=0.0):
    """Unit-variance AR(1) noise (time, ..., z), white in space, that drifts `drift` cells a frame."""
    values = np.random.default_rng(seed).standard_normal(shape)
    for frame in range(1, len(values)):
        values[frame] = memory * values[frame - 1] + (1 - memory**2) ** 0.5 * values[frame]
    frames = np.arange(len(values)).reshape(-1, *[1] * (len(shape) - 2))
    return turned(values, -drift * frames) if drift else values


def coherent(seed, frames, geometry, coherence, delay=0, **options):
    """Aligned planes that share `coherence` (per y) of the midplane, `delay` (per y) frames late."""
    delay = np.broadcast_to(delay, geometry.ny).astype(int)
    margin = np.abs(delay).max()
    own = noise(seed, (frames + 2 * margin, geometry.nx, geometry.ny, geometry.nz), **options)
    source = np.stack([own[margin - d : margin - d + frames, :, geometry.y_midplane] for d in delay], axis=2)
    share = np.array(np.broadcast_to(coherence, geometry.ny), float)[:, None]
    share[geometry.y_midplane] = 1
    return share * source + np.sqrt(1 - share**2) * own[margin : margin + frames]


def fluctuations(values, y, frames, rows, modes, cells=0.0, detrend=False):
    """One plane in float64, less its mean, shifted, and with only the wedge modes `modes`."""
    plane = np.asarray(values, np.float32)[:, rows, y].astype(np.float64)
    plane = plane - plane.mean(axis=0)
    if detrend:
        time = frames - frames.mean()
        plane = plane - time[:, None, None] * np.tensordot(time, plane, 1) / (time @ time)
    kept = np.isin(np.arange(plane.shape[-1] // 2 + 1), modes)
    return np.fft.irfft(np.fft.rfft(turned(plane, cells)) * kept, plane.shape[-1])


def direct_correlation(u, v, frames, lags, axis=None):
    """The definition, one lag at a time, over the pairs of frames that both exist."""
    values = []
    for lag in lags:
        _, first, second = np.intersect1d(frames + lag, frames, return_indices=True)
        a, b = u[first], v[second]
        with np.errstate(invalid="ignore"):
            values.append(np.sum(a * b, axis) / np.sqrt(np.sum(a * a, axis) * np.sum(b * b, axis)))
    return np.array(values)
