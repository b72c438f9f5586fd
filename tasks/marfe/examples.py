"""A shot as a forecaster learns from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .inputs import INPUT_AREAS, Cleaner, is_observed, is_ready


@dataclass(frozen=True)
class Examples:
    inputs: np.ndarray
    target: np.ndarray
    """1 for worsening, 0 for none, NaN where there is no forecast or no answer."""
    future_areas: np.ndarray
    """The three areas one horizon later; NaN where not observable."""

    @property
    def quiet(self) -> np.ndarray:
        """The cycles with no MARFE and none to come, in which an alarm is plainly false."""
        return (self.target == 0) & ~self.inputs[:, INPUT_AREAS].any(1)

    @classmethod
    def of(cls, observations: np.ndarray, cleaner: Cleaner, horizon_ms: float, rise: float) -> Self:
        inputs, horizon = cleaner.inputs(observations), cleaner.cycles(horizon_ms)
        target = cleaner.worsening(cleaner.area(observations), horizon_ms, rise)
        areas = np.where(is_observed(observations)[:, None], inputs[:, INPUT_AREAS], np.nan)
        future = np.pad(areas, ((0, horizon), (0, 0)), constant_values=np.nan)[horizon:]
        return cls(inputs, np.where(is_ready(inputs), target, np.nan), future)
