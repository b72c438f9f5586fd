"""Scores of a detector, and their paired bootstrap over shots.

Every score is a function of counts that add over shots, so a replicate is a weighted sum. A score that is
undefined, such as recall with nothing to find, is NaN.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..bootstrap import interval, resample

DRAWS = 2000
MAX_LEVELS = 2048

Statistic = Callable[[np.ndarray], np.ndarray]


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


def confusion(truth: np.ndarray, called: np.ndarray) -> np.ndarray:
    """Hits, false alarms, misses and correct rejections of two boolean arrays."""
    return np.array(
        [np.sum(t & c) for t, c in ((truth, called), (~truth, called), (truth, ~called), (~truth, ~called))]
    )


def precision(counts: np.ndarray) -> np.ndarray:
    return ratio(counts[..., 0], counts[..., 0] + counts[..., 1])


def recall(counts: np.ndarray) -> np.ndarray:
    return ratio(counts[..., 0], counts[..., 0] + counts[..., 2])


def f1(counts: np.ndarray) -> np.ndarray:
    return ratio(2 * counts[..., 0], 2 * counts[..., 0] + counts[..., 1] + counts[..., 2])


def ranked_counts(truth: np.ndarray, score: np.ndarray) -> np.ndarray:
    """The positives and the negatives at each distinct score, highest first, as (2, levels)."""
    levels, level = np.unique(-_finite(score), return_inverse=True)
    truth = np.asarray(truth, bool)
    return np.stack([np.bincount(level[side], minlength=max(len(levels), 1)) for side in (truth, ~truth)])


def auroc(ranked: np.ndarray) -> np.ndarray:
    """The chance that a positive outranks a negative, ties counting half."""
    positives, negatives = ranked[..., 0, :], ranked[..., 1, :]
    above = positives.cumsum(-1) - positives / 2
    return ratio((negatives * above).sum(-1), positives.sum(-1) * negatives.sum(-1))


def auprc(ranked: np.ndarray) -> np.ndarray:
    """Average precision: the step-wise area, with no interpolation."""
    positives = ranked[..., 0, :]
    precisions = positives.cumsum(-1) / np.maximum(ranked.sum(-2).cumsum(-1), 1)
    return ratio((positives * precisions).sum(-1), positives.sum(-1))


def recall_at(false_alarm_rate: float) -> Statistic:
    """The recall of the lowest threshold that calls at most this share of the negatives."""

    def statistic(ranked: np.ndarray) -> np.ndarray:
        positives, negatives = ranked[..., 0, :], ranked[..., 1, :]
        allowed = negatives.cumsum(-1) <= false_alarm_rate * negatives.sum(-1, keepdims=True) + 1e-9
        return ratio((positives * allowed).sum(-1), positives.sum(-1) * (negatives.sum(-1) > 0))

    return statistic


@dataclass(frozen=True)
class Estimate:
    """A score with its replicates. Subtracting two from one `ShotBootstrap` gives the paired difference."""

    value: float
    replicates: np.ndarray
    shots: int
    limits: tuple[float, float]
    """The values that the score can take. An interval widened for few shots would pass them."""

    def __sub__(self, other: Estimate) -> Estimate:
        limits = self.limits[0] - other.limits[1], self.limits[1] - other.limits[0]
        return Estimate(self.value - other.value, self.replicates - other.replicates, self.shots, limits)

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """NaN under five shots."""
        low, high = interval(self.replicates, self.shots, level).clip(*self.limits)
        return float(low), float(high)

    @property
    def undefined(self) -> int:
        """How many replicates have no value, and are left out of the interval."""
        return int(np.isnan(self.replicates).sum())


class ShotBootstrap:
    """One set of draws, shared by every score of the same shots in the same order."""

    def __init__(self, shots: int, seed: int = 0, draws: int = DRAWS) -> None:
        self.shots = shots
        self.weights = resample(shots, draws, seed)

    def of_sums(self, statistic: Statistic, per_shot: np.ndarray, most: float = np.inf) -> Estimate:
        """`statistic`, from 0 to `most`, of the total of (shots, ...) counts. It must broadcast."""
        per_shot = np.asarray(per_shot, np.float64)
        replicates = statistic(np.tensordot(self.weights, per_shot, 1))
        return Estimate(float(statistic(per_shot.sum(0))), replicates, self.shots, (0, most))

    def of_ranking(
        self, statistics: Sequence[Statistic], truths: Sequence[np.ndarray], scores: Sequence[np.ndarray]
    ) -> list[Estimate]:
        """`auroc`, `auprc` or `recall_at(...)` of one boolean array and one array of scores per shot.

        Values are exact. For the replicates alone, neighbouring scores are merged to `MAX_LEVELS` levels.
        """
        truth, score = np.concatenate(truths).astype(bool), np.concatenate(scores)
        exact = ranked_counts(truth, score)
        level = np.unique(-score.astype(np.float64), return_inverse=True)[1]
        if exact.shape[1] > MAX_LEVELS:
            passed = (exact.cumsum(1) / np.maximum(exact.sum(1, keepdims=True), 1)).mean(0)
            # The square root keeps the top of the ranking, where precision is decided, finely resolved.
            level = (np.sqrt(passed) * (MAX_LEVELS - 1)).astype(int)[level]
        levels = min(exact.shape[1], MAX_LEVELS)
        shot = np.repeat(np.arange(self.shots), [len(part) for part in truths])
        counts = np.bincount((2 * shot + ~truth) * levels + level, minlength=self.shots * 2 * levels)
        drawn = np.tensordot(self.weights, counts.reshape(self.shots, 2, levels).astype(np.float64), 1)
        return [
            Estimate(float(statistic(exact)), statistic(drawn), self.shots, (0, 1))
            for statistic in statistics
        ]


def match_events(reference: np.ndarray, detected: np.ndarray, tolerance: float) -> np.ndarray:
    """Pair times one to one, nearest first. Returns which detections found a partner within `tolerance`."""
    reference = np.sort(reference)
    first = np.searchsorted(reference, detected - tolerance, "left")
    last = np.searchsorted(reference, detected + tolerance, "right")
    pairs = [
        (abs(reference[r] - time), d, r) for d, time in enumerate(detected) for r in range(first[d], last[d])
    ]
    matched, taken = np.zeros(len(detected), bool), set()
    for _, d, r in sorted(pairs):
        if not matched[d] and r not in taken:
            matched[d] = True
            taken.add(r)
    return matched


def _finite(score: np.ndarray) -> np.ndarray:
    score = np.asarray(score, np.float64)
    if np.isnan(score).any():
        raise ValueError("scores hold NaN: give abstentions the lowest score, or leave those samples out")
    return score
