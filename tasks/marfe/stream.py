"""The forecaster, one cycle at a time. It runs the exported network, and needs no torch."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np
import onnxruntime

from ...storage.errors import InputError
from .image import Status
from .inputs import (
    CONFIRMATIONS,
    INPUT_AREAS,
    LEVELS,
    LOOKBACK_MS,
    Cleaner,
    alarms,
    assemble,
    is_observed,
    is_ready,
)
from .observer import AREAS, GREENWALD, STATUS, TEMPERATURE, Observer, Signals

MAX_SKIPPED = 100
"""After more missed cycles than this, the stream starts afresh in place of catching up."""


@dataclass(frozen=True)
class Reading:
    """One cycle's answer. Every number but `time` is NaN when it is not observable."""

    time: float
    alarm: Literal["alarm", "no alarm", "not observable"]
    reason: str = ""
    """Why it is not observable."""
    risk: float = math.nan
    """The probability that a MARFE forms or grows within the horizon."""
    area: float = math.nan
    """The cleaned bright fraction now. A MARFE that has stopped growing shows here, and not in `risk`."""
    raw_area: float = math.nan
    """The bright fraction before any veto."""
    greenwald_fraction: float = math.nan
    temperature: float = math.nan


class Stream:
    """Holds one shot's history. Call `step` once a cycle, and `reset` between shots."""

    def __init__(self, cleaner: Cleaner, network: bytes, threshold: float) -> None:
        self.cleaner, self.threshold = cleaner, threshold
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self.reset()

    def reset(self) -> None:
        lookback = self.cleaner.cycles(LOOKBACK_MS)
        self._observer = Observer(self.cleaner.camera)
        self._state = np.zeros(self._session.get_inputs()[1].shape, np.float32)
        self._levels = deque([np.full((1, LEVELS), np.nan)] * lookback, lookback)
        self._risks: deque[float] = deque(maxlen=CONFIRMATIONS)
        self._time: float | None = None

    def step(
        self, time: float, frame: np.ndarray | None, signals: Signals, frame_time: float | None = None
    ) -> Reading:
        """Take the newest frame (None if none came) and each signal's latest (time, value).

        Times are in seconds. The frame is grey or RGB, taken at `frame_time` (default: `time`). Signals are
        `current` (A), `density` (m⁻³), `temperature` (eV) and `minor_radius` (m); one left out is held.
        """
        cycle, previous = self.cleaner.camera.cycle_ms / 1e3, self._time
        if not math.isfinite(time) or (previous is not None and time - previous < cycle / 2):
            raise InputError(
                f"The step at {time} s is not a cycle of {cycle * 1e3:g} ms after the last, at {previous} s. "
                "Step once a cycle, and call reset() before a new shot."
            )
        if previous is not None:
            skipped = round((time - previous) / cycle) - 1
            if skipped > MAX_SKIPPED:
                self.reset()
            else:
                for missed in range(1, skipped + 1):
                    self._advance(previous + missed * cycle, None, {}, None)
        return self._advance(time, frame, signals, frame_time)

    def _advance(
        self, time: float, frame: np.ndarray | None, signals: Signals, frame_time: float | None
    ) -> Reading:
        observation = self._observer.step(time, frame, signals, frame_time)
        levels = self.cleaner.levels(observation[None])
        inputs = assemble(levels, self._levels[0], is_observed(observation[None]))
        self._levels.append(levels)
        outputs = self._session.run(None, {"inputs": inputs, "state": self._state})
        risk, self._state, self._time = np.asarray(outputs[0]).item(), outputs[1], time
        if not (is_ready(inputs[0]) and math.isfinite(risk)):
            return Reading(time, "not observable", (Status(observation[STATUS]) or Status.WARMING_UP).text)
        self._risks.append(risk)
        return Reading(
            time,
            "alarm" if alarms(np.array(self._risks), self.threshold)[-1] else "no alarm",
            risk=risk,
            area=float(levels[0, INPUT_AREAS] @ self.cleaner.weights),
            raw_area=float(observation[AREAS] @ self.cleaner.weights),
            greenwald_fraction=float(observation[GREENWALD]),
            temperature=float(observation[TEMPERATURE]),
        )
