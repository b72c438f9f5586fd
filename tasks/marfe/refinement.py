"""The physics prior and the weighted EM that decide whether bright pixels can be a MARFE."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .observer import DENSITY, GREENWALD, TEMPERATURE, TIME

FEATURES = ("density", "temperature", "greenwald_fraction", "time")
COLUMNS = [DENSITY, TEMPERATURE, GREENWALD, TIME]
PRIOR_WEIGHTS = (0.2, 0.3, 0.4, 0.1)
DIRECTIONS = (1, -1, 1, 1)
PRIOR_LIMITS = (0.02, 0.98)
RIDGE = 1e-3
"""Added to each covariance, since density and Greenwald fraction are nearly collinear."""
MAX_ITERATIONS = 200
MIN_SAMPLES = 50
MIN_YOUDEN = 0.2


class NotFittableError(ValueError):
    """The frames do not show what separates a MARFE from other light."""


def youden_threshold(score: np.ndarray, label: np.ndarray) -> tuple[float, float]:
    """The c for which `score >= c` has the greatest true less false positive rate, and that difference."""
    levels, level = np.unique(score, return_inverse=True)
    positives, negatives = (np.bincount(level, side / side.sum()) for side in (label, ~label))
    gain = np.cumsum((positives - negatives)[::-1])[::-1]
    return float(levels[gain.argmax()]), float(gain.max())


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / 2)


@dataclass(frozen=True)
class Refinement:
    """A frozen fit. The mixture's moments are standardised; component 0 is quiet and 1 is MARFE."""

    thresholds: np.ndarray
    widths: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    def to_json(self) -> dict[str, Any]:
        return {name: value.tolist() for name, value in asdict(self).items()}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        return cls(**{name: np.array(value) for name, value in record.items()})

    @cached_property
    def _prior_terms(self) -> tuple[np.ndarray, np.ndarray]:
        count = len(self.thresholds)
        return DIRECTIONS[:count] / self.widths, np.divide(PRIOR_WEIGHTS[:count], sum(PRIOR_WEIGHTS[:count]))

    @cached_property
    def _whitening(self) -> tuple[np.ndarray, np.ndarray]:
        factors = np.linalg.cholesky(self.covariances)
        return np.linalg.inv(factors).mT, np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(1, keepdims=True)

    def _features(self, observations: np.ndarray) -> np.ndarray:
        return observations[:, COLUMNS[: len(self.thresholds)]]

    def prior(self, observations: np.ndarray) -> np.ndarray:
        slopes, weights = self._prior_terms
        votes = _sigmoid((self._features(observations) - self.thresholds) * slopes)
        return (votes @ weights).clip(*PRIOR_LIMITS)

    def log_joint(self, observations: np.ndarray, capped: bool = False) -> np.ndarray:
        """Log of prior times density, up to a constant, as (component, sample)."""
        whiten, log_volume = self._whitening
        standard = (self._features(observations) - self.centre) / self.scale
        if capped:
            signs = DIRECTIONS[: len(self.thresholds)]
            standard = np.where((standard - self.means[1]) * signs > 0, self.means[1], standard)
        distance = (((standard - self.means[:, None]) @ whiten) ** 2).sum(2)
        prior = self.prior(observations)
        return np.log([1 - prior, prior]) - distance / 2 - log_volume

    def posterior(self, observations: np.ndarray) -> np.ndarray:
        """The probability of the MARFE component, with each feature capped at that component's mean.

        The narrower Gaussian loses in every tail, so without the cap it would veto a MARFE for being denser,
        colder or later than those that it was fitted on.
        """
        quiet, marfe = self.log_joint(observations, capped=True)
        return _sigmoid(marfe - quiet)


def _moments(standard: np.ndarray, responsibility: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sides = (1 - responsibility, responsibility)
    if min(side.sum() for side in sides) < 1:
        raise NotFittableError("one component of the mixture emptied")
    means = np.array([np.average(standard, 0, side) for side in sides])
    covariances = np.array([np.cov(standard.T, aweights=side, ddof=0) for side in sides])
    return means, covariances + RIDGE * np.eye(standard.shape[1])


def fit_refinement(
    observations: np.ndarray, bright: np.ndarray, use_time: bool = True, anchored: bool = True
) -> Refinement:
    """Fit on observable cycles and their first labels. Each sample's prior stands in for a mixing weight.

    `anchored` keeps dark cycles in the quiet component. Without it the mixture drifts to its own best
    split, dense against thin plasma, and lets through every glint of a dense shot.
    """
    if min(bright.sum(), (~bright).sum()) < MIN_SAMPLES:
        raise NotFittableError(
            f"the training shots have {bright.sum()} bright and {(~bright).sum()} dark cycles, "
            f"and {MIN_SAMPLES} of each are needed"
        )
    features = observations[:, COLUMNS[: 4 if use_time else 3]]
    signs = np.array(DIRECTIONS[: features.shape[1]])
    cuts, gains = np.array([youden_threshold(column, bright) for column in (features * signs).T]).T
    if gains[:3].max() < MIN_YOUDEN:
        raise NotFittableError("bright frames are neither denser nor colder than dark ones")
    centre, scale = features.mean(0), features.std(0)
    spread = np.subtract(*np.percentile(features, [75, 25], axis=0))
    widths = np.where(spread > 0, spread, scale) / 4
    standard = (features - centre) / scale
    possible, previous = bright | (not anchored), -np.inf
    fit = Refinement(cuts * signs, widths, centre, scale, *_moments(standard, bright.astype(float)))
    for _ in range(MAX_ITERATIONS):
        quiet, marfe = fit.log_joint(observations)
        marfe[~possible] = -np.inf
        likelihood = np.logaddexp(quiet, marfe).sum()
        if abs(likelihood - previous) < 1e-6 * abs(likelihood):
            break
        means, covariances = _moments(standard, _sigmoid(marfe - quiet))
        fit, previous = replace(fit, means=means, covariances=covariances), likelihood
    return fit


def refined_label(bright: np.ndarray, posterior: np.ndarray) -> np.ndarray:
    """Physics can veto light, but cannot invent it."""
    return bright & (posterior > 0.5)
