"""What is known at each cycle: the latest usable frame and signals, and whether they are fresh.

Labelling and streaming both step this one object, so neither can see the future.
"""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ...storage.errors import InputError
from ...storage.shots.marfe_profile import MarfeProfile
from .image import FrameAnalyser, Status

SIGNALS = ("current", "density", "temperature", "minor_radius")
TIME_TOLERANCE = 1e-6
"""Seconds: times saved as float32 or rounded text still fall on their cycle."""

TIME, DENSITY, TEMPERATURE, GREENWALD, CURRENT, ROW, STATUS = 0, 1, 2, 3, 4, 8, 9
AREAS = slice(5, 8)
"""Columns of an observation. Values are SI, with eV, and NaN until first measured."""

Signals = Mapping[str, tuple[float, float]]
"""Each signal's latest sample, as (time measured, value)."""


class Cycle(NamedTuple):
    """The arguments of one step."""

    time: float
    frame: np.ndarray | None
    signals: Signals
    frame_time: float | None = None


def greenwald_fraction(density: float, current: float, minor_radius: float) -> float:
    """n / n_G with n_G = Ip / (π a²), in 10²⁰ m⁻³ for MA and m. Arguments are SI."""
    return density / 1e20 * math.pi * minor_radius**2 / (abs(current) / 1e6)


class _HeldSignal:
    def __init__(self, max_age: float, max_constant: float, signed: bool) -> None:
        self._max_age, self._max_constant, self._signed = max_age, max_constant, signed
        self.value = math.nan
        self._measured = self._changed = -math.inf

    def update(self, measured: float, value: float) -> None:
        # A failed Thomson fit or reconstruction is commonly stored as zero or a negative number.
        if measured >= self._measured and math.isfinite(value) and (self._signed or value > 0):
            if value != self.value:
                self._changed = measured
            self.value, self._measured = value, measured

    def is_fresh(self, time: float) -> bool:
        return time - self._measured <= self._max_age and self._measured - self._changed <= self._max_constant


class Observer:
    def __init__(self, camera: MarfeProfile) -> None:
        self.camera = camera
        self._analyser = FrameAnalyser(camera)
        self._overdue = 1 / camera.frame_rate_hz + camera.frame_jitter_ms / 1e3 - TIME_TOLERANCE
        age, stuck = (ms / 1e3 + TIME_TOLERANCE for ms in (camera.max_signal_age_ms, camera.stuck_ms))
        self._signals = {
            "current": _HeldSignal(age, math.inf, signed=True),
            "density": _HeldSignal(age, stuck, signed=False),
            "temperature": _HeldSignal(age, stuck, signed=False),
        }
        if camera.minor_radius_m is None:
            self._signals["minor_radius"] = _HeldSignal(age, math.inf, signed=False)
        self._frame_time, self._frame_status = -math.inf, Status.DROPPED_FRAME
        self._held = np.full(STATUS + 1, np.nan)

    def step(
        self, time: float, frame: np.ndarray | None, signals: Signals, frame_time: float | None = None
    ) -> np.ndarray:
        """The observation at `time`. What cannot be observed keeps its last good value."""
        frame_time = time if frame_time is None else frame_time
        self._check(time, frame_time, signals)
        held = self._held
        if frame is not None:
            features = self._analyser.measure(frame)
            # A camera slower than the cycle may be handed its latest frame more than once.
            if features.status != Status.REPEATED_FRAME or time - self._frame_time >= self._overdue:
                self._frame_status = features.status
            if features.status != Status.REPEATED_FRAME:
                self._frame_time = frame_time
            if features.status == Status.OBSERVED:
                held[AREAS], held[ROW] = features.areas, features.row
        if time - self._frame_time >= self._overdue and (
            frame is None or self._frame_status != Status.REPEATED_FRAME
        ):
            self._frame_status = Status.DROPPED_FRAME
        status = self._hold_signals(time, signals)
        held[TIME], held[STATUS] = time, status or self._frame_status
        return held.copy()

    def _check(self, time: float, frame_time: float, signals: Signals) -> None:
        for name, sample in signals.items():
            if name not in SIGNALS or not isinstance(sample, tuple | list) or len(sample) != 2:
                raise InputError(
                    f"Cannot use the signal {name}={sample!r}. Give (time measured, value) for any of "
                    f"{', '.join(SIGNALS)}."
                )
        if not all(t <= time + TIME_TOLERANCE for t in (frame_time, *(t for t, _ in signals.values()))):
            raise InputError(
                f"A frame or signal is dated after the step at {time} s. Give all times in seconds."
            )

    def _hold_signals(self, time: float, signals: Signals) -> Status:
        for name, signal in self._signals.items():
            if name in signals:
                signal.update(*signals[name])
        current = self._signals["current"]
        if current.is_fresh(time) and abs(current.value) < self.camera.min_current_ka * 1e3:
            return Status.NO_PLASMA
        if not all(signal.is_fresh(time) for signal in self._signals.values()):
            return Status.STALE_SIGNAL
        density = self._signals["density"].value
        radius = self.camera.minor_radius_m or self._signals["minor_radius"].value
        self._held[DENSITY : CURRENT + 1] = (
            density,
            self._signals["temperature"].value,
            greenwald_fraction(density, current.value, radius),
            abs(current.value),
        )
        return Status.OBSERVED


def observe(cycles: Iterable[Cycle], camera: MarfeProfile) -> np.ndarray:
    """A whole shot's observations, one row a cycle."""
    observer = Observer(camera)
    return np.array([observer.step(*cycle) for cycle in cycles])
