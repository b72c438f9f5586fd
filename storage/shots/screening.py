"""Finding faulty channels. What fails becomes NaN, so that it reads as not observable and never as quiet."""

from dataclasses import replace

import numpy as np

from .runs import runs
from .signals import Signal, blocks, evenly_spaced
from .thresholds import Screening

DETECTORS = ("dalpha", "sxr", "ece", "mirnov", "interferometer")
"""Digitised voltages, which always carry noise: they get every check."""
PROFILE_ARRAYS = ("sxr", "ece")
NEVER_NEGATIVE = ("dalpha", "line_density", "line_integrated_density")
MAY_BE_CONSTANT = (
    *("plasma_current", "beam_power", "minor_radius", "beta_n", "internal_inductance"),
    *("strike_height", "x_point_height"),
)
_BIN_S = 1e-3
_FEWEST_REPEATS = 8


def screen(signal: Signal, limits: Screening, window: tuple[float, float] | None) -> Signal:
    """The signal on an even time base, with its faults blanked and named. `window` is the plasma's."""
    time, values = evenly_spaced(signal)
    signal = replace(signal, time=time, values=values.copy())
    plasma = slice(*np.searchsorted(time, window)) if window else slice(0, len(time))
    faults = {}
    for channel, row in zip(signal.channels, signal.values, strict=True):
        if fault := _screen_channel(signal, row, limits, plasma):
            faults[channel] = fault
    if signal.name in PROFILE_ARRAYS:
        for row in _unlike_neighbours(signal, limits, plasma):
            signal.values[row] = np.nan
            faults[signal.channels[row]] = "noise"
    return replace(signal, faults=faults)


def _screen_channel(signal: Signal, row: np.ndarray, limits: Screening, plasma: slice) -> str | None:
    """Blank the faulty part of `row` in place, and name the fault."""
    if not np.isfinite(row[plasma]).any():
        return "missing"
    if signal.name in MAY_BE_CONSTANT:
        return None
    detector = signal.name in DETECTORS
    per_ms = 1e-3 / signal.step
    top, bottom = np.nanmax(row), np.nanmin(row)
    if top == bottom:
        row[:] = np.nan
        return "stuck"
    if detector and (fault := _whole_channel_fault(signal, row, limits, plasma)):
        row[:] = np.nan
        return fault
    if signal.name in NEVER_NEGATIVE and _falls_with_the_plasma(row, plasma, has_offset=detector):
        row[:] = np.nan
        return "negative"
    stuck_ms = limits.stuck_ms if detector else limits.slow_stuck_ms
    repeats = runs(np.diff(row) == 0, shortest=max(stuck_ms * per_ms, _FEWEST_REPEATS))
    stretches = {"stuck": repeats + np.array([0, 1])}
    if detector:
        at_rail = row >= top - limits.saturated_band * (top - bottom)
        stretches["saturated"] = runs(at_rail, shortest=max(limits.saturated_ms * per_ms, _FEWEST_REPEATS))
    fault = None
    for kind, found in stretches.items():
        found = found[(found[:, 1] > plasma.start) & (found[:, 0] < plasma.stop)]
        for start, stop in found:
            row[start:stop] = np.nan
        if len(found):
            first, last = 1e3 * signal.time[[found[0, 0], found[-1, 1] - 1]]
            fault = f"{kind} between {first:.0f} and {last:.0f} ms"
    return fault


def _falls_with_the_plasma(row: np.ndarray, plasma: slice, *, has_offset: bool) -> bool:
    """Whether it reads far below its level without a plasma, and hardly above: its sign is wrong."""
    before = row[: plasma.start // 2][np.isfinite(row[: plasma.start // 2])]
    low, high = np.nanpercentile(row[plasma], (5, 95)) - (
        np.median(before) if has_offset and len(before) else 0
    )
    return bool(high < -low / 4)


def _bin_size(signal: Signal, fewest: int) -> int:
    return max(round(_BIN_S / signal.step), fewest)


def _whole_channel_fault(signal: Signal, row: np.ndarray, limits: Screening, plasma: slice) -> str | None:
    inside = row[plasma][np.isfinite(row[plasma])]
    changes = np.abs(np.diff(inside))
    if not changes.any():
        return "stuck"
    if inside.std(dtype=np.float64) < limits.min_digitiser_steps * changes[changes > 0].min():
        return "dead"
    if _only_noise(row, _bin_size(signal, 64), sees_vacuum=len(inside) < 0.95 * int(np.isfinite(row).sum())):
        return "dead"
    level = blocks(row[plasma], _bin_size(signal, 1)).mean(axis=-1, dtype=np.float64)
    level = level[np.isfinite(level)]
    if signal.name in ("mirnov", "interferometer") or len(level) < 20:
        return None
    if _is_square_wave(level, limits.max_clock_jitter):
        return "square wave"
    return "chopped" if _is_chopped(level, limits.max_clock_jitter) else None


def _only_noise(row: np.ndarray, size: int, *, sees_vacuum: bool) -> bool:
    """Whether the record is white noise whose level and scatter never change, not even with the plasma."""
    bins = blocks(row, size)
    level = bins.mean(axis=-1, dtype=np.float64)
    bins, level = bins[np.isfinite(level)], level[np.isfinite(level)]
    if len(level) < 10:
        return False
    centred = (bins - level[:, None].astype(np.float32)) / np.abs(bins).max()
    scatter = np.sqrt(np.einsum("ij,ij->i", centred, centred) / size) * np.abs(bins).max()
    noise = np.median(scatter)
    if np.ptp(level) > 1.5 * noise or np.ptp(scatter) > 7 * noise / np.sqrt(size):
        return False
    white = abs(np.einsum("ij,ij->", centred[:, 1:], centred[:, :-1])) < 0.2 * np.vdot(centred, centred)
    return bool(white and (sees_vacuum or abs(level.mean()) < 5 * noise))


def _keeps_time(starts: np.ndarray, jitter: float) -> bool:
    periods = np.diff(starts)
    if len(periods) < 3:
        return False
    return bool(np.mean(np.abs(periods - np.median(periods)) <= max(1, jitter * np.median(periods))) >= 0.75)


def _is_square_wave(level: np.ndarray, jitter: float) -> bool:
    """Abrupt rises and falls on a clock, with plateaus between. Sawteeth only fall; ELMs have no plateau."""
    jump = level[2:] - level[:-2]
    large = 0.4 * np.ptp(np.percentile(level, [2, 98]))
    rises, falls = (runs(sign * jump > large)[:, 0] for sign in (1, -1))
    if not (_keeps_time(rises, jitter) and _keeps_time(falls, jitter)):
        return False
    period = np.median(np.diff(rises))
    following = np.searchsorted(falls, rises).clip(max=len(falls) - 1)
    high = np.median(falls[following] - rises)
    return bool(min(high, period - high) >= max(4, 0.25 * period) and len(rises) * period > 0.7 * len(level))


def _is_chopped(level: np.ndarray, jitter: float) -> bool:
    """Light that goes out on a clock throughout the plasma, as behind a shutter."""
    usual = np.median(level)
    if usual <= 0 or level.min() < -0.2 * usual:
        return False
    dark = runs(level < 0.15 * usual)[:, 0]
    return _keeps_time(dark, jitter) and np.ptp(dark) > 0.6 * len(level)


def _unlike_neighbours(signal: Signal, limits: Screening, plasma: slice) -> list[int]:
    """Channels of an array that follow none of their nearest working neighbours."""
    level = blocks(signal.values[:, plasma], _bin_size(signal, 1)).mean(axis=-1, dtype=np.float64)
    known = np.isfinite(level)
    unlike = []
    for array in dict.fromkeys(signal.arrays):
        live = [row for row, name in enumerate(signal.arrays) if name == array and known[row].sum() >= 20]
        for place, row in enumerate(live if len(live) >= 4 else ()):
            near = [other for other in live[max(place - 2, 0) : place + 3] if other != row]
            shared = [level[[row, other]][:, known[row] & known[other]] for other in near]
            likeness = [
                np.corrcoef(*pair)[0, 1] for pair in shared if pair.shape[1] >= 20 and np.ptp(pair, 1).all()
            ]
            if likeness and max(likeness) < limits.min_neighbour_correlation:
                unlike.append(row)
    return unlike
