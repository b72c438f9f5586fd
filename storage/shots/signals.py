"""A signal in memory, and the steps from a stored array to one: units, averaging and an even time base."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..errors import InputError
from ..tables import SECONDS, time_unit
from .formats import ShotFile, Stored
from .profile import Profile, Source
from .quantities import ARBITRARY, QUANTITIES, parse_unit

MAX_VALUES = 400_000_000
"""The most values of one signal, after averaging."""
_BLOCK_VALUES = 2**25
_HOLE_STEPS = 2.5


@dataclass(frozen=True)
class Signal:
    name: str
    time: np.ndarray
    """Seconds, rising; evenly spaced once screened."""
    values: np.ndarray
    """float32 (channel, time) in `unit`; NaN wherever a channel cannot be trusted."""
    unit: str
    channels: tuple[str, ...]
    arrays: tuple[str, ...]
    """The stored array that each channel came from. Channels of one array are neighbours, in order."""
    angles: np.ndarray | None = None
    """The toroidal angle of each channel, in radians."""
    faults: dict[str, str] = field(default_factory=dict)
    """What screening found wrong, by channel."""

    @property
    def step(self) -> float:
        return float(self.time[-1] - self.time[0]) / (len(self.time) - 1)

    @cached_property
    def observable(self) -> np.ndarray:
        """For each time, whether any channel works."""
        return np.asarray(np.isfinite(self.values).any(axis=0))

    @cached_property
    def trace(self) -> np.ndarray:
        """The first of the channels that work for longest."""
        return self.values[np.isfinite(self.values).sum(axis=1).argmax()]

    def at(self, time: np.ndarray) -> np.ndarray:
        """`trace` interpolated to other times, NaN outside the record."""
        return np.interp(time, self.time, self.trace, left=np.nan, right=np.nan)


def blocks(values: np.ndarray, size: int) -> np.ndarray:
    """The last axis cut into whole blocks of `size`, along a new last axis."""
    count = values.shape[-1] // size
    return values[..., : count * size].reshape(*values.shape[:-1], count, size)


def read_signal(file: ShotFile, name: str, profile: Profile) -> Signal | None:
    """The signal from the first of its sources that the file holds, in SI and on its recorded times."""
    for source in profile.signals.get(name, ()):
        found = {path: stored for path in source.path if (stored := file.find(path, source.time))}
        if found := {path: stored for path, stored in found.items() if len(stored.time) > 1}:
            return _assemble(name, source, found, profile)
    return None


def _assemble(name: str, source: Source, found: dict[str, Stored], profile: Profile) -> Signal | None:
    parts = [_read_array(name, path, stored, source, profile) for path, stored in found.items()]
    first = parts[0]
    values = np.concatenate([_on_times(part, first.time) for part in parts]) if parts[1:] else first.values
    channels = tuple(channel for part in parts for channel in part.channels)
    # Single traces listed together, such as a table's columns, make one array.
    arrays = tuple(a if len(part.arrays) > 1 else name for part in parts for a in part.arrays)
    angles = None
    if source.add_channels:
        known = np.isfinite(values).any(axis=0)
        values = np.where(known, np.nansum(values, axis=0), np.nan)[None]
        channels, arrays = (name,), (name,)
    elif source.angles_deg:
        angles = np.radians(source.angles_deg)
        if len(angles) == len(source.path):
            angles = angles[[path in found for path in source.path]]
        if len(angles) != len(channels):
            raise InputError(f"{name} has {len(channels)} channels. Give the profile as many `angles_deg`.")
    return (
        Signal(name, first.time, values, first.unit, channels, arrays, angles)
        if len(first.time) > 1
        else None
    )


def _on_times(part: Signal, time: np.ndarray) -> np.ndarray:
    if np.array_equal(part.time, time):
        return part.values
    rows = [np.interp(time, part.time, row, left=np.nan, right=np.nan) for row in part.values]
    return np.array(rows, np.float32)


def _natural(label: str) -> list[int | str]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", label)]


def _read_array(name: str, path: str, stored: Stored, source: Source, profile: Profile) -> Signal:
    # Archives may sort channel names as text (1, 10, 11, 2), which would part neighbours.
    rows = sorted(range(len(stored.channels)), key=lambda row: _natural(stored.channels[row]))
    if source.rows:
        if (max if source.angles_deg else min)(source.rows) >= len(rows):
            raise InputError(f"{path} has {len(rows)} channels. Correct `rows` of {name} in the profile.")
        rows = [rows[row] for row in source.rows if row < len(rows)]

    time = _seconds(path, stored, profile)
    size = 1
    if source.max_rate_khz and (step := float(np.median(np.abs(np.diff(time[:100_000]))))) > 0:
        size = min(max(1, int(1.01e-3 / (source.max_rate_khz * step))), len(time) // 2)
    if len(rows) * (len(time) // size) > MAX_VALUES:
        raise InputError(
            f"{path} holds over {MAX_VALUES:,} values. Set its `rows` or `max_rate_khz` in the profile."
        )
    wanted, place = np.unique(rows, return_inverse=True)
    length = max(1, _BLOCK_VALUES // (len(rows) * size)) * size
    pieces = [
        _averaged(stored.read(wanted.tolist(), slice(start, start + length)), size).astype(np.float32)
        for start in range(0, len(time), length)
    ]
    values = (np.concatenate(pieces, axis=1) if pieces[1:] else pieces[0])[place]
    factor, unit = _conversion(name, path, stored, source)
    values *= np.float32(factor * source.scale)
    values[np.isinf(values)] = np.nan
    time, values = _in_order(path, _averaged(time, size), values)
    short = path.rpartition("/")[2]
    channels = tuple(f"{short} {stored.channels[row]}".strip() for row in rows)
    return Signal(name, time, values, unit, channels, (path,) * len(rows))


def _averaged(values: np.ndarray, size: int) -> np.ndarray:
    # einsum sums a short last axis several times faster than mean does.
    return (
        values
        if size == 1
        else np.einsum("...i->...", blocks(values, size), dtype=np.result_type(values, 1.0)) / size
    )


def _seconds(path: str, stored: Stored, profile: Profile) -> np.ndarray:
    stated = time_unit(stored.time_unit or profile.time_unit)
    if stated is None:
        raise InputError(f"the times of {path} are in '{stored.time_unit}'. Save them in s, ms or us.")
    time = np.asarray(stored.time, np.float64) * SECONDS[stated]
    known = time[np.isfinite(time)]
    if len(known) < 2:
        raise InputError(f"{path} has no times. Check `time` in the profile.")
    if (span := np.ptp(known)) > profile.window.max_record_s:
        raise InputError(
            f"{path} would last {span:.4g} s, over the profile's `max_record_s`. "
            "If its times are in ms, set `time_unit: ms` in the profile."
        )
    return time


def _conversion(name: str, path: str, stored: Stored, source: Source) -> tuple[float, str]:
    """A unit that the file states wins over the profile's, since archives change theirs."""
    wanted = QUANTITIES[name]
    stated, mapped = parse_unit(stored.unit), parse_unit(source.unit or "")
    if stated and stated[1] in wanted and not (stated[1] == ARBITRARY and mapped):
        return stated
    if stored.unit and stored.strict_unit and wanted[0] not in (ARBITRARY, "1"):
        raise InputError(
            f"{path} is in '{stored.unit}', which is no known multiple of {wanted[0]}. Correct it."
        )
    return mapped if mapped and mapped[1] in wanted else (1.0, wanted[0])


def _in_order(path: str, time: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if (np.diff(time) > 0).all():
        return time, values
    order = np.argsort(time, kind="stable")[: np.isfinite(time).sum()]
    time, values = time[order], values[:, order]
    repeated = np.flatnonzero(np.diff(time) == 0) + 1
    if not np.array_equal(values[:, repeated], values[:, repeated - 1], equal_nan=True):
        raise InputError(
            f"{path} has different values at one time (near {time[repeated[0]]:.6g} s). "
            "Keep one shot in a file, and save its times with all their digits."
        )
    return np.delete(time, repeated), np.delete(values, repeated, axis=1)


def evenly_spaced(signal: Signal) -> tuple[np.ndarray, np.ndarray]:
    """The times and values on an even time base. A gap in the record stays a gap, of NaN."""
    time = signal.time
    even = np.linspace(time[0], time[-1], len(time))
    if np.abs(time - even).max() < 0.45 * signal.step:
        return even, signal.values
    steps = np.diff(time)
    typical = np.median(steps)
    # The mean of the ordinary steps, since rounded times bias the median.
    step = steps[steps < 1.5 * typical].mean()
    count = round((time[-1] - time[0]) / step) + 1
    if count * len(signal.values) > min(MAX_VALUES, 100 * signal.values.size):
        raise InputError(f"the times of {signal.name} are too uneven to resample. Look for a stray time.")
    even = np.linspace(time[0], time[-1], count)
    values = _on_times(signal, even).copy()
    around = np.lib.stride_tricks.sliding_window_view(np.pad(steps, 2, constant_values=typical), 5)
    for gap in np.flatnonzero(steps > _HOLE_STEPS * typical):
        if steps[gap] > _HOLE_STEPS * np.median(around[gap]):  # not just a slower stretch
            first, last = np.searchsorted(even, (time[gap] + step / 2, time[gap + 1] - step / 2))
            values[:, first:last] = np.nan
    return even, values
