"""Filters that the rules share. Each costs time linear in the samples."""

import numpy as np
from scipy import ndimage

from ....storage.shots.shot import Shot
from ....storage.shots.signals import Signal, blocks

DENSITIES = ("line_density", "line_integrated_density")


def samples(milliseconds: float, step: float) -> int:
    return max(1, round(1e-3 * milliseconds / step))


def filled(values: np.ndarray) -> np.ndarray:
    """A copy with NaN bridged along the last axis, for filters; callers mask those times again."""
    values = np.array(values)
    for row in values.reshape(-1, values.shape[-1]):
        if (missing := np.isnan(row)).any():
            known = np.flatnonzero(~missing)
            row[missing] = np.interp(np.flatnonzero(missing), known, row[known]) if len(known) else 0
    return values


def running_median(trace: np.ndarray, size: int, percentile: float = 50) -> np.ndarray:
    size = min(size, len(trace) - 1) | 1
    return ndimage.percentile_filter(trace, percentile, size, mode="reflect")


def shifted(values: np.ndarray, by: int) -> np.ndarray:
    """The values `by` samples later (earlier if negative), holding the ends."""
    return values[..., (np.arange(values.shape[-1]) + by).clip(0, values.shape[-1] - 1)]


def scatter(deviation: np.ndarray, size: int) -> np.ndarray:
    """The local standard deviation of noise, from the quietest quarter of samples: events add little."""
    return running_median(np.abs(deviation), size, 25) / 0.3186


def binned(signal: Signal, milliseconds: float) -> tuple[np.ndarray, np.ndarray]:
    """Times and (channel, time) medians of short bins, which drop spikes such as neutron hits."""
    size = min(samples(milliseconds, signal.step), len(signal.time) // 2)
    ordered = np.sort(blocks(signal.values, size), axis=-1)
    medians = (ordered[..., (size - 1) // 2] + ordered[..., size // 2]) / 2
    return blocks(signal.time, size).mean(axis=-1), np.where(np.isnan(ordered[..., -1]), np.nan, medians)


def dark_level(time: np.ndarray, values: np.ndarray, shot: Shot) -> np.ndarray:
    """Each channel's offset, (channel, 1): its reading before the plasma, or 0 if that was not recorded."""
    before = values[:, time < min(shot.window[0] - 4e-3, 0)]
    levels = [np.median(known) if len(known := row[np.isfinite(row)]) >= 4 else 0 for row in before]
    return np.array(levels, values.dtype)[:, None]


def usual_level(time: np.ndarray, values: np.ndarray, shot: Shot) -> np.ndarray:
    """The upper quartile over the plasma, along the last axis: what a dim H-mode does not pull down."""
    inside = (time >= shot.window[0]) & (time <= shot.window[1])
    return np.percentile(values[..., inside] if inside.any() else values, 75, axis=-1)


def beam_power_mw(shot: Shot, start: float, end: float) -> float:
    """The mean over a stretch, since beams are modulated; NaN if it is not known."""
    if (beams := shot.first("beam_power")) is None:
        return np.nan
    power = beams.at(np.linspace(start, end, 200))
    return float(np.nanmean(power)) / 1e6 if np.isfinite(power).any() else np.nan
