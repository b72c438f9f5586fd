"""Ridge regression with a validated penalty, on any array-API library, real or complex.

Matrices are (..., sample, column); leading axes are separate problems, such as toroidal modes. The samples
enter only through Gram matrices, and one eigendecomposition serves every penalty, target and lag.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from ..arrays import Array, array_namespace

PENALTIES = np.logspace(-4, 3, 15)
"""In units of the mean eigenvalue of the Gram matrix of the samples that fit."""


def _is_complex(array: Array) -> bool:
    return array_namespace(array).isdtype(array.dtype, "complex floating")


def _conjugate(array: Array) -> Array:
    return array_namespace(array).conj(array) if _is_complex(array) else array


def _real(array: Array) -> Array:
    return array_namespace(array).real(array) if _is_complex(array) else array


def adjoint(matrix: Array) -> Array:
    return _conjugate(matrix).mT


def _gram(matrix: Array) -> Array:
    """XᴴX. From real parts, since NumPy halves the work only for a real matrix times its own transpose."""
    if not _is_complex(matrix):
        return matrix.mT @ matrix
    xp, samples = array_namespace(matrix), matrix.shape[-2]
    parts = xp.concat([xp.real(matrix), xp.imag(matrix)], axis=-2)
    mixed = parts[..., :samples, :].mT @ parts[..., samples:, :]
    return parts.mT @ parts + 1j * (mixed - mixed.mT)


def eigh(gram: Array) -> tuple[Array, Array]:
    """In the matrix's own precision, as on a GPU. NumPy would double it, at a cost and to no gain."""
    if not isinstance(gram, np.ndarray):
        return array_namespace(gram).linalg.eigh(gram)
    from scipy import linalg

    values, vectors = np.empty(gram.shape[:-1], gram.real.dtype), np.empty_like(gram)
    for index in np.ndindex(gram.shape[:-2]):
        values[index], vectors[index] = linalg.eigh(gram[index], driver="evd", check_finite=False)
    return values, vectors


def _grouped(matrix: Array, groups: int) -> Array:
    """(..., input, group × column) as (..., group, input, column)."""
    xp = array_namespace(matrix)
    return xp.moveaxis(xp.reshape(matrix, (*matrix.shape[:-1], groups, -1)), -2, -3)


class Factorisation:
    """A Gram matrix XᴴX as its eigenvectors and eigenvalues, the latter in units of their mean.

    A filter (..., input) scales each eigenvector's coefficient; ridge's is 1 / (eigenvalue + penalty).
    """

    def __init__(self, gram: Array) -> None:
        xp = array_namespace(gram)
        values, self.vectors = eigh(gram)
        mean = xp.mean(values, axis=-1, keepdims=True)
        self.unit = xp.where(mean > 1e-20, mean, xp.ones_like(mean))
        self.values = xp.maximum(values / self.unit, xp.zeros_like(mean))
        self.rotation = adjoint(self.vectors) * (1 / self.unit[..., None])

    def filters(self, penalties: Array) -> Array:
        """(..., penalty, input), for penalties (..., penalty) in units of the mean eigenvalue."""
        return 1 / (self.values[..., None, :] + penalties[..., None])

    def weights(self, cross: Array, filters: Array) -> Array:
        """(..., input, output), from XᴴY and one filter for each group of outputs."""
        xp = array_namespace(cross)
        rotated = xp.reshape(self.rotation @ cross, (*cross.shape[:-1], filters.shape[-2], -1))
        return self.vectors @ xp.reshape(rotated * filters.mT[..., None], cross.shape)


class Validation:
    """Scores fits on other samples, from those samples' moments alone."""

    def __init__(self, fit: Factorisation, gram: Array, filters: Array) -> None:
        self.fit = fit
        self.gram = (fit.rotation @ gram @ fit.vectors)[..., None, :, :]
        self.filters = filters[..., None, :, :]

    def sums(self, fitted_cross: Array, cross: Array, groups: int) -> tuple[Array, Array]:
        """For each filter's prediction p: Σyp as (..., group, filter), and Σpp′ with two filter axes."""
        xp = array_namespace(cross)
        fitted, wanted = (_grouped(self.fit.rotation @ matrix, groups) for matrix in (fitted_cross, cross))
        overlap = (self.filters @ _real(xp.vecdot(fitted, wanted))[..., None])[..., 0]
        power = self.filters @ _real(self.gram * (_conjugate(fitted) @ fitted.mT)) @ self.filters.mT
        return overlap * self.fit.unit[..., None], power * self.fit.unit[..., None, None]


@dataclass(frozen=True)
class RidgeFit:
    weights: Array
    """(..., input, output)."""
    penalty: Array
    """(..., group), as added to the Gram matrix's diagonal."""
    validation_gain: Array
    """(..., group): how far the chosen penalty lowered the validation samples' squared error."""
    validated_weights: Callable[[], Array]
    """Computes the weights that were validated: between deviations from the fitting samples' means."""


def fit_ridge(
    inputs: Array,
    outputs: Iterable[Array],
    split: tuple[slice, slice],
    groups: int,
    criterion: Literal["error", "correlation"] = "error",
) -> Iterator[RidgeFit]:
    """Fit each of `outputs` from the same inputs.

    The columns of each form `groups` equal groups, such as targets. A group's penalty is the one that, fitted
    on the first slice of `split`, does best on the second. Both are taken about the first one's mean: a mean
    that they share would let any slow input predict any slow output. The weights are then fitted on all
    samples, as given.
    """
    xp = array_namespace(inputs)
    fitting, validating = split
    parts = (fitting, slice(fitting.stop, validating.start), validating)
    mean = xp.mean(inputs[..., fitting, :], axis=-2, keepdims=True)
    # The last column, of ones, makes the same products give the sums that move between the two means.
    centred = xp.concat([inputs - mean, xp.ones_like(inputs[..., :1])], axis=-1)
    adjoints = adjoint(centred)

    def uncentred(products: Array) -> Array:
        return products[..., :-1, :] + adjoint(mean) * products[..., -1:, :]

    gram_fit, gram_gap, gram_validation = (_gram(centred[..., part, :]) for part in parts)
    inner = Factorisation(gram_fit[..., :-1, :-1])
    final = Factorisation(uncentred(adjoint(uncentred(gram_fit + gram_gap + gram_validation))))
    penalties = xp.asarray(PENALTIES, dtype=inner.values.dtype)
    validation = Validation(inner, gram_validation[..., :-1, :-1], inner.filters(penalties))
    for output in outputs:
        cross_fit, cross, cross_validation = (adjoints[..., part] @ output[..., part, :] for part in parts)
        cross += cross_fit
        cross += cross_validation
        cross_validation -= gram_validation[..., -1:] * (cross_fit[..., -1:, :] / gram_fit[..., -1:, -1:])
        cross, cross_fit = uncentred(cross), cross_fit[..., :-1, :]
        overlap, power = validation.sums(cross_fit, cross_validation[..., :-1, :], groups)
        power = xp.linalg.diagonal(power)
        gain = 2 * overlap - power
        merit = gain if criterion == "error" else overlap / xp.sqrt(xp.clip(power, min=1e-30))
        chosen = xp.astype(xp.argmax(merit, axis=-1)[..., None] == xp.arange(len(PENALTIES)), gain.dtype)
        penalty = (chosen @ penalties) * inner.unit
        weights = final.weights(cross, final.filters(penalty / final.unit))
        validated = partial(inner.weights, cross_fit, inner.filters(penalty / inner.unit))
        yield RidgeFit(weights, penalty, xp.sum(chosen * gain, axis=-1), validated)
