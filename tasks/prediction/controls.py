"""Checks beside the scores: the shuffled-input null, equivariance, and inputs outside the training range."""

import numpy as np

from ..connection.nulls import STUDY_SHIFT, circular_shifts
from .models.base import Model, predict_planes
from .planes import Planes
from .scores import ratio

EQUIVARIANCE_FRAMES = 16
RANGE_MARGIN = 0.1
NULL_SHIFTS = 19
"""The fewest that can give p = 0.05."""


def null_shifts(frames: int, decorrelation: float, lag: int, study: bool) -> tuple[np.ndarray, np.ndarray]:
    """Circular shifts, and which of them are far from the true pairing.

    They divide the whole circle evenly, so that by chance the true pairing is as likely as any to be the
    highest. Far shifts alone lie closer to each other than to it, and would give too small a p-value.
    """
    far = circular_shifts(frames, decorrelation, frames, lag)
    if study and STUDY_SHIFT in far:
        shifts = np.array([STUDY_SHIFT])
    else:
        shifts = np.unique(np.arange(NULL_SHIFTS + 1) * frames // (NULL_SHIFTS + 1))[1:]
    return shifts, np.isin(shifts, far)


def null_moments(truth: Planes, prediction: Planes, moments: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Pooled all-mode moments (shift, target, 6) with the inputs turned round in time by each shift.

    A model does not know the time, so its prediction turns with its inputs. Only Σyp differs from
    `moments` (target, 6), those of the true pairing.
    """
    null = np.tile(moments, (len(shifts), 1, 1))
    for target, name in enumerate(truth.names):
        y, p = (planes.channels((name,)).flat for planes in (truth, prediction))
        for index, shift in enumerate(shifts):
            overlaps = np.vecdot(y[shift:], p[:-shift]), np.vecdot(y[:shift], p[-shift:])
            null[index, target, 2] = sum(part.sum(dtype=np.float64) for part in overlaps)
    return null


def equivariance_error(model: Model, inputs: Planes, names: tuple[str, ...], cells: int = 0) -> np.ndarray:
    """(target,): the rms difference of predicting rolled inputs and rolling the prediction, over its rms.

    The roll is `cells`, by default just over a third of the wedge.
    """
    cells = cells or inputs.nz // 3 + 1
    sample = inputs[:EQUIVARIANCE_FRAMES]
    expected = predict_planes(model, sample, names).rolled(cells).modes
    found = predict_planes(model, sample.rolled(cells), names).modes
    error, size = (
        np.einsum("tkgx->g", np.abs(m) ** 2, dtype=np.float64) for m in (found - expected, expected)
    )
    return np.sqrt(np.where(error == 0, 0, ratio(error, size)))


def _row_measures(planes: Planes) -> np.ndarray:
    """(frame, channel, x, 2): each row's n ≠ 0 amplitude and its n = 0 value."""
    pattern = planes.modes[:, 1:].view(np.float32)
    squares = np.einsum("tkcx,tkcx->tcx", pattern, pattern)
    return np.stack([np.sqrt(squares[..., ::2] + squares[..., 1::2]), np.real(planes.modes[:, 0])], axis=-1)


def training_range(training: Planes) -> np.ndarray:
    """The lowest and highest of each row's n ≠ 0 amplitude and n = 0 value, as (2, channel, x, 2)."""
    measures = _row_measures(training)
    return np.stack([measures.min(axis=0), measures.max(axis=0)])


def outside_range(seen: np.ndarray, planes: Planes) -> np.ndarray:
    """(channel, 2): the share of rows whose n ≠ 0 amplitude, and whose n = 0 value, leave a `training_range`.

    A value counts once it is beyond that row's range by a tenth of the range.
    """
    (low, high), new = seen, _row_measures(planes)
    margin = RANGE_MARGIN * (high - low) + 1e-3
    return ((new < low - margin) | (new > high + margin)).mean(axis=(0, 2))
