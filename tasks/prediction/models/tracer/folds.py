"""Blocked cross-validation inside the training block."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

FOLDS = 4
GUARD = 8


def _total(series: np.ndarray) -> np.ndarray:
    """The sum along the last axis, kept. BLAS adds complex numbers several times faster than `sum` does."""
    return series @ np.ones((series.shape[-1], 1), series.dtype)


@dataclass(frozen=True)
class Folds:
    """Contiguous stretches of the samples. The fit that one validates also skips a guard on each side."""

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
        return 1 + 20 * FOLDS / self.samples

    def moments(self, features: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """XᴴY, for features (..., feature, sample) and outputs (..., output, sample).

        The first result is (fold + 1, ...): over the samples that each fold's fit uses, and last over all.
        The second is (fold, ...): over each fold's own samples. Both are about the mean of the samples
        that fit: the whole block's mean would tell a fit what the slow part of its fold is.
        """
        if self.detrend:
            features, outputs = self._detrended(features), self._detrended(outputs)
        left = features.conj()
        guard = min(GUARD + self.lag, self.samples // FOLDS // 4)
        own = np.stack([left[..., fold] @ outputs[..., fold].mT for fold in self.slices])
        fit = np.empty((FOLDS + 1, *own.shape[1:]), own.dtype)
        fit[-1] = own.sum(axis=0)
        samples = np.arange(self.samples)
        used = np.stack(
            [(samples < f.start - guard) | (samples >= f.stop + guard) for f in self.slices], axis=1
        )
        # Removing a mean takes as much from XᴴY as one more sample would: the sum over the count's root.
        sums = [
            series @ (used / np.sqrt(used.sum(axis=0))).astype(series.dtype) for series in (left, outputs)
        ]
        for index, fold in enumerate(self.slices):
            guards = np.r_[samples[: fold.start][::-1][:guard], samples[fold.stop :][:guard]]
            x, y = (
                np.concatenate([series.take(guards, -1), total[..., index, None]], axis=-1)
                for series, total in zip((left, outputs), sums, strict=True)
            )
            np.subtract(fit[-1], own[index] + x @ y.mT, out=fit[index])
            x, y = (self._offset(series[..., fold]) for series in (left, outputs))
            own[index] += x * y.mT
        return fit, own

    def own_moments(self, series: np.ndarray, features: int) -> np.ndarray:
        """The second of `moments` alone, never detrended, where the first of the outputs are the features."""
        folds = (self.about_the_rest(series[..., fold]) for fold in self.slices)
        return np.stack([fold[..., :features, :].conj() @ fold.mT for fold in folds])

    def about_the_rest(self, fold: np.ndarray) -> np.ndarray:
        """One fold (..., sample) of a centred series, about the mean of the other folds."""
        return fold + _total(fold) / (fold.shape[-1] * (FOLDS - 1))

    def _offset(self, fold: np.ndarray) -> np.ndarray:
        """The one more sample that adds to a fold's XᴴY what `about_the_rest` would."""
        return _total(fold) * (((FOLDS / (FOLDS - 1)) ** 2 - 1) / fold.shape[-1]) ** 0.5

    def _detrended(self, series: np.ndarray) -> np.ndarray:
        rest = series.copy()
        for fold in self.slices:
            basis = np.linalg.qr(np.vander(np.arange(fold.stop - fold.start), 2))[0]
            rest[..., fold] -= series[..., fold] @ basis @ basis.T
        return rest
