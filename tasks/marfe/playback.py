"""A recorded shot as the cycles in which it would have arrived."""

from collections.abc import Iterator, Mapping

import numpy as np

from ...storage.camera import Recording
from ...storage.errors import InputError
from ...storage.shots.marfe_profile import MarfeProfile
from ...storage.shots.shot import Shot
from .observer import TIME_TOLERANCE, Cycle

MAX_CYCLES = 2_000_000

Series = tuple[np.ndarray, np.ndarray]
"""Rising times in seconds, and the values at them."""


def latest(times: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The position of the last of `times` at or before each moment; -1 where there is none."""
    return np.searchsorted(times, moments + TIME_TOLERANCE, "right") - 1


def shot_signals(shot: Shot, camera: MarfeProfile) -> dict[str, Series]:
    """The first channel of each signal, unscreened: screening judges a sample by those after it."""
    names = {"current": "plasma_current", "density": camera.density, "temperature": "core_temperature"}
    if camera.minor_radius_m is None:
        names["minor_radius"] = "minor_radius"
    signals = {}
    for role, name in names.items():
        if (signal := shot.raw(name)) is None:
            other = {"density": ", or set marfe.density", "minor_radius": ", or set marfe.minor_radius_m"}
            raise InputError(
                f"{shot.path} has no {name}. Map it under `signals` in the profile{other.get(role, '')}."
            )
        signals[role] = (signal.time, signal.values[0])
    return signals


def play(recording: Recording, signals: Mapping[str, Series], camera: MarfeProfile) -> Iterator[Cycle]:
    """One cycle for each `cycle_ms` of the recording, with its newest frame, if any, and latest samples."""
    frame_times, step = recording.times(camera), camera.cycle_ms / 1e3
    first, last = np.ceil((frame_times[[0, -1]] - TIME_TOLERANCE) / step).astype(int)
    if last - first >= MAX_CYCLES:
        raise InputError(
            f"{recording.path} spans {last - first + 1:,} cycles, over the limit of {MAX_CYCLES:,}. "
            "Check its times, or raise cycle_ms."
        )
    moments = np.arange(first, last + 1) * step
    newest = latest(frame_times, moments)
    arrives = np.diff(newest, prepend=-1) > 0
    frames = recording.read(newest[arrives].tolist())
    samples = {}
    for name, (times, values) in signals.items():
        measured = np.isfinite(values)
        padded = np.hstack([[[-np.inf], [np.nan]], [times[measured], values[measured]]])
        samples[name] = padded[:, latest(padded[0], moments)].T
    for index, time in enumerate(moments.tolist()):
        frame = next(frames) if arrives[index] else None
        held = {name: series[index].tolist() for name, series in samples.items()}
        yield Cycle(time, frame, held, float(frame_times[newest[index]]))
