"""Observations to what the forecaster reads and what it should say. Inputs use no later cycle."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...storage.shots.marfe_profile import MarfeProfile
from .image import Status, region_weights
from .observer import AREAS, DENSITY, GREENWALD, STATUS, TEMPERATURE
from .refinement import Refinement, refined_label

LEVELS = AREAS.stop - DENSITY
INPUTS = 2 * LEVELS + 1
"""Density, temperature, Greenwald fraction, current and three areas; their recent changes; and validity."""
INPUT_TEMPERATURE, INPUT_GREENWALD = TEMPERATURE - DENSITY, GREENWALD - DENSITY
INPUT_AREAS, INPUT_AREA_CHANGES = slice(LEVELS - 3, LEVELS), slice(2 * LEVELS - 3, 2 * LEVELS)

LOOKBACK_MS, MEDIAN_MS = 10, 5
CONFIRMATIONS = 3


@dataclass(frozen=True)
class Cleaner:
    """One camera's way from observations to areas and inputs. Without a refinement, areas stay raw."""

    camera: MarfeProfile
    refinement: Refinement | None

    @cached_property
    def weights(self) -> np.ndarray:
        return region_weights(self.camera)

    def cycles(self, milliseconds: float) -> int:
        return max(1, round(milliseconds / self.camera.cycle_ms))

    def bright(self, observations: np.ndarray) -> np.ndarray:
        """The first label."""
        return observations[:, AREAS] @ self.weights > self.camera.min_area

    def label(self, observations: np.ndarray) -> np.ndarray:
        bright = self.bright(observations)
        if self.refinement is None or not bright.any():
            return bright
        return refined_label(bright, self.refinement.posterior(observations))

    def levels(self, observations: np.ndarray) -> np.ndarray:
        levels = observations[:, DENSITY : AREAS.stop].copy()
        levels[:, 0] /= 1e19  # its square would overflow float32
        levels[:, INPUT_AREAS] *= self.label(observations)[:, None]
        return levels

    def area(self, observations: np.ndarray) -> np.ndarray:
        """The bright fraction of all regions where labelled, else 0; NaN where not observable."""
        return np.where(
            is_observed(observations), self.levels(observations)[:, INPUT_AREAS] @ self.weights, np.nan
        )

    def inputs(self, observations: np.ndarray) -> np.ndarray:
        levels, lag = self.levels(observations), self.cycles(LOOKBACK_MS)
        earlier = np.pad(levels, ((lag, 0), (0, 0)), constant_values=np.nan)[:-lag]
        return assemble(levels, earlier, is_observed(observations))

    def smoothed(self, area: np.ndarray) -> np.ndarray:
        """A trailing median over the observable cycles."""
        known, width = np.isfinite(area), self.cycles(MEDIAN_MS)
        result = area.copy()
        if known.any():
            result[known] = np.median(
                sliding_window_view(np.pad(area[known], (width - 1, 0), "edge"), width), 1
            )
        return result

    def worsening(self, area: np.ndarray, horizon_ms: float, rise: float) -> np.ndarray:
        """1 where the area grows by more than `rise` within the horizon, else 0.

        NaN where the cycle itself, or over half of its horizon, is not observable or past the record's end.
        """
        area, horizon = self.smoothed(area), self.cycles(horizon_ms)
        ahead = sliding_window_view(np.pad(area, (0, horizon), constant_values=np.nan)[1:], horizon)
        known = np.isfinite(area) & (2 * np.isfinite(ahead).sum(1) >= horizon)
        return np.where(known, np.fmax.reduce(ahead, 1) - area > rise, np.nan)


def is_observed(observations: np.ndarray) -> np.ndarray:
    return observations[:, STATUS] == Status.OBSERVED


def assemble(levels: np.ndarray, earlier: np.ndarray, observed: np.ndarray) -> np.ndarray:
    return np.concatenate([levels, levels - earlier, observed[:, None]], axis=1, dtype=np.float32)


def is_ready(inputs: np.ndarray) -> np.ndarray:
    """Whether a forecast may be given: the cycle is observable, and has its history."""
    return (inputs[..., -1] > 0) & np.isfinite(inputs).all(-1)


def alarm_threshold(negatives: np.ndarray, false_alarm_rate: float) -> float:
    """The lowest score that at most this share of `negatives` exceeds."""
    return float(np.sort(negatives)[-1 - int(false_alarm_rate * len(negatives))])


def alarms(risk: np.ndarray, threshold: float) -> np.ndarray:
    """Whether each of a run of forecasts, and those just before it, exceed the threshold."""
    return (
        np.convolve(risk > threshold, np.ones(CONFIRMATIONS))[: len(risk)] == CONFIRMATIONS
        if len(risk)
        else risk > 0
    )
