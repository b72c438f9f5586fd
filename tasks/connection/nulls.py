"""The time-shift null: what a statistic reads when one record is turned round against the other."""

import math

import numpy as np

MARGIN = 3
"""Decorrelation times between a null's nearest pair of frames and their true alignment."""
LEVEL = 0.05
STUDY_SHIFT = 150


def circular_shifts(frames: int, decorrelation: float, most: int = 99, lags: int = 0) -> np.ndarray:
    """At most `most` evenly spaced circular shifts of a record, none if it is too short.

    Each is `MARGIN` decorrelation times, and the largest lag looked at, from zero both ways round.
    """
    nearest = max(math.ceil(MARGIN * decorrelation), 1) + lags
    count = min(most, frames - 2 * nearest + 1)
    return np.linspace(nearest, frames - nearest, max(count, 0)).round().astype(int)


def beyond_memory(frames: np.ndarray, roll: int, lags: int, decorrelation: float) -> np.ndarray:
    """The lags at which a record turned round by `roll` is a null. At the others, the lag undoes the turn."""
    undone = np.unique(np.roll(frames, -roll) - frames)
    return np.abs(np.arange(-lags, lags + 1)[:, None] - undone).min(axis=1) > MARGIN * decorrelation


def p_value(observed: np.ndarray | float, null: np.ndarray) -> np.ndarray:
    """How often the null, along its first axis, reaches what was observed (counted as one more draw)."""
    return (1 + np.sum(null >= observed, axis=0)) / (1 + len(null))


def threshold(null: np.ndarray) -> np.ndarray:
    """The value that an observation must exceed for a `p_value` of `LEVEL` or less."""
    return np.sort(null, axis=0)[-max(int(LEVEL * (len(null) + 1) + 1e-9), 1)]
