"""Blocked cross-validation inside the training block."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

FOLDS = 4
GUARD = 8


@dataclass(frozen=True)
class Folds:
    """Contiguous stretches of the samples. The fit that one validates also leaves out a guard on each side."""

    samples: int
    lag: int
    detrend: bool = False
    """Whether moments ignore each stretch's mean and linear trend."""

    @property
    def slices(self) -> list[slice]:
        edges = np.linspace(0, self.samples, FOLDS + 1).round().astype(int)
        return [slice(*ends) for ends in pairwise(edges)]

    @property
    def doubt(self) -> float:
        """The standard errors that an improvement must exceed. Short folds flatter a flexible fit more."""
        return 1.5 + 60 * FOLDS / self.samples

    def moments(self, features: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """XᴴY, for features (..., feature, sample) and outputs (..., output, sample).

        The first result is (fold + 1, ...): over the samples that each fold's fit uses, and last over all.
        The second is (fold, ...): over each fold's own samples.
        """
        if self.detrend:
            features, outputs = self._detrended(features), self._detrended(outputs)
        left = features.conj()
        guard = min(GUARD + self.lag, self.samples // FOLDS // 4)
        own = np.stack([left[..., fold] @ outputs[..., fold].mT for fold in self.slices])
        fit = np.empty((FOLDS + 1, *own.shape[1:]), own.dtype)
        fit[-1] = own.sum(axis=0)
        samples = np.arange(self.samples)
        for index, fold in enumerate(self.slices):
            guards = np.r_[samples[: fold.start][::-1][:guard], samples[fold.stop :][:guard]]
            np.subtract(
                fit[-1], own[index] + left.take(guards, -1) @ outputs.take(guards, -1).mT, out=fit[index]
            )
        return fit, own

    def _detrended(self, series: np.ndarray) -> np.ndarray:
        rest = series.copy()
        for fold in self.slices:
            basis = np.linalg.qr(np.vander(np.arange(fold.stop - fold.start), 2))[0]
            rest[..., fold] -= series[..., fold] @ basis @ basis.T
        return rest
