"""A first look at the reference plane, which sets the scale, the blocks and the lag window."""

import math
from dataclasses import dataclass

import numpy as np

from .alignment import mode_decorrelation_time
from .fluctuations import Baseline
from .plan import Plan
from .records import Record

ELEMENTARY_CHARGE = 1.602176634e-19
PLACES = 2048
ROWS = 8


@dataclass(frozen=True)
class Survey:
    scale: float
    """The size of the field's values. Dividing by it keeps their squares within float32."""
    decorrelation: np.ndarray
    """Frames, for each band."""


def survey(record: Record, plan: Plan) -> Survey:
    frames = record.corpus.frames
    start = int((np.searchsorted(frames, frames + PLACES) - np.arange(len(frames))).argmax())
    densest = np.flatnonzero((frames >= frames[start]) & (frames < frames[start] + PLACES))
    piece = record.read(densest)
    whole = len(densest) == len(frames)
    baseline = Baseline.fit([piece], frames, plan.detrend) if whole else record.baseline(plan.detrend)
    scale, times = _decorrelation(*piece, plan, baseline, 1)
    del piece
    # A long record's slowest memory shows only when all of it is seen, if coarsely.
    stride = math.ceil((frames[-1] + 1) / PLACES)
    sparse = np.flatnonzero(frames % stride == 0)
    if stride > 1 and len(sparse) >= PLACES // 8:  # a record that is mostly a hole leaves too few to judge
        _, coarse = _decorrelation(*record.read(sparse), plan, baseline, stride)
        times = np.where(coarse > 3, coarse * stride, times)
    return Survey(scale, times)


def profile(record: Record) -> np.ndarray:
    """Each row's mean over time and z."""
    return record.baseline(detrend=False).mean.mean(axis=-1, dtype=np.float64)


def sound_speed(temperature: np.ndarray, ion_mass: float) -> np.ndarray:
    """c_s = √(eT/m) in m/s, for T in eV: Te + Ti, or Te alone. NaN where T is not positive."""
    return np.sqrt(ELEMENTARY_CHARGE * np.where(temperature > 0, temperature, np.nan) / ion_mass)


def _decorrelation(
    planes: np.ndarray, frames: np.ndarray, plan: Plan, baseline: Baseline, stride: int
) -> tuple[float, np.ndarray]:
    """The field's size, and each band's decorrelation time in strides, on the rows where it is strongest."""
    scale = float(max(planes.max(), -planes.min())) or 1.0
    planes = baseline.remove(planes, frames)[:, plan.rows]
    sample = np.abs(np.fft.rfft(planes[:: max(len(planes) // 128, 1)] / scale)) ** 2
    power = sample.sum(axis=0) @ plan.band_modes.T
    strongest = np.argsort(-power, axis=0)[:ROWS].T
    rows = np.unique(strongest)
    modes = np.fft.rfft(planes[:, rows] / scale, norm="ortho")
    times = []
    for own, (first, last) in zip(strongest, plan.bands.values(), strict=True):
        series = modes[:, np.searchsorted(rows, own), first : last + 1]
        times.append(mode_decorrelation_time(series.reshape(len(series), -1), frames // stride))
    return scale, np.array(times)
