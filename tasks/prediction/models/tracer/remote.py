"""Completing the local transfer with a per-mode ridge from every row, where the folds show that it helps."""

from typing import NamedTuple

import numpy as np

from ...ridge import Factorisation, Validation
from .band import Band
from .folds import Folds
from .stacking import TINY, blend

PENALTIES = np.logspace(-3.5, 1, 7, dtype=np.float32)
LEAST_GAIN = 0.003
"""The share of a mode's variance that the ridge must explain on every fold."""


class Transfer(NamedTuple):
    """One mode's weights, fitted on every sample."""

    local: np.ndarray
    """(x, feature, column)."""
    remote: np.ndarray
    """(field × x, column × x)."""
    unseen: np.ndarray
    """(kept sample, column, x): the prediction of each by the fit that left its fold out."""


class FoldedRidge:
    """One mode's inputs (field × x, sample). Each fold's fit is factorised once, when first needed."""

    def __init__(self, inputs: np.ndarray, folds: Folds) -> None:
        self.inputs, self.folds = inputs, folds
        self._fitting, self._own = folds.moments(inputs, inputs)
        self._validations: dict[int, Validation] = {}

    def _validation(self, fold: int) -> Validation:
        if fold not in self._validations:
            fit = Factorisation(self._fitting[fold])
            self._validations[fold] = Validation(fit, self._own[fold], fit.filters(PENALTIES))
        return self._validations[fold]

    def fit(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Weights for outputs (column, x, sample), and out-of-fold predictions; None without clear gain."""
        columns = len(outputs)
        fitting, own = self.folds.moments(self.inputs, outputs.reshape(-1, self.folds.samples))
        helps = np.full(columns, True)
        sums = []
        for fold, part in enumerate(self.folds.slices):
            overlap, power = self._validation(fold).sums(fitting[fold], own[fold], columns)
            energy = np.vecdot(outputs[..., part], outputs[..., part]).real.sum(axis=1)
            helps &= (2 * overlap - np.einsum("cii->ci", power)).max(axis=1) > LEAST_GAIN * energy
            if not helps.any():
                return None
            sums.append((overlap, power))
        overlap, power = (np.stack(part)[:, None, None] for part in zip(*sums, strict=True))
        shares = blend(overlap, power, np.full(len(PENALTIES), False), 0, self.folds.doubt)[:, 0, 0]
        shares *= helps[:, None]
        if not shares.any():
            return None
        fits = [*(v.fit for v in self._validations.values()), Factorisation(self._fitting[-1])]
        *by_fold, weights = (
            fit.weights(cross, share @ fit.filters(PENALTIES))
            for fit, cross, share in zip(fits, fitting, shares, strict=True)
        )
        unseen = [w.T @ self.inputs[:, part] for w, part in zip(by_fold, self.folds.slices, strict=True)]
        return weights, np.concatenate(unseen, axis=1).reshape(outputs.shape)


def complete(band: Band, k: int, local: np.ndarray, kept: np.ndarray) -> Transfer:
    """Add to one mode's `local` weights (fold + 1, x, feature, column)."""
    features, outputs = band.features(k), np.ascontiguousarray(band.outputs(k).swapaxes(0, 1))
    parts = [
        weights.mT @ features[..., part] for weights, part in zip(local[:-1], band.folds.slices, strict=True)
    ]
    unseen = np.concatenate(parts, axis=-1).swapaxes(0, 1)
    columns, rows, samples = outputs.shape
    ridge = FoldedRidge(band.inputs[:, k].reshape(samples, -1).T.copy(), band.folds)
    remote = np.zeros((len(ridge.inputs), columns * rows), np.complex64)
    share = np.ones(columns, np.float32)
    if added := ridge.fit(outputs - unseen):
        remote, unseen = added[0], unseen + added[1]
        # Where the transfer is not local at all, the local fit is only noise, and ridge alone does better.
        if alone := ridge.fit(outputs):
            change, error = ((other - unseen).reshape(columns, -1) for other in (alone[1], outputs))
            toward = np.clip(np.vecdot(change, error).real / (np.vecdot(change, change).real + TINY), 0, 1)
            remote += np.repeat(toward, rows) * (alone[0] - remote)
            unseen += toward[:, None, None] * change.reshape(unseen.shape)
            share -= toward
    return Transfer(local[-1] * share, remote, unseen[..., kept].transpose(2, 0, 1))
