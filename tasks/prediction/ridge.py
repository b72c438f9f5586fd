"""Ridge regression with a validated penalty, on any array-API library, real or complex.

Matrices are (..., sample, column); leading axes are separate problems, such as toroidal modes. The samples
enter only through Gram matrices, and one eigendecomposition serves every penalty, target and lag.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..arrays import Array, array_namespace

PENALTIES = np.logspace(-4, 3, 15)
"""In units of the mean eigenvalue of the Gram matrix of the samples that fit."""


@dataclass(frozen=True)
class RidgeFit:
    weights: Array
    """(..., input, output)."""
    penalty: Array
    """(..., group)."""
    validation_gain: Array
    """(..., group): how far the chosen penalty lowered the validation samples' squared error."""


def adjoint(matrix: Array) -> Array:
    xp = array_namespace(matrix)
    return xp.conj(matrix).mT if xp.isdtype(matrix.dtype, "complex floating") else matrix.mT


def _real(array: Array) -> Array:
    xp = array_namespace(array)
    return xp.real(array) if xp.isdtype(array.dtype, "complex floating") else array


def _decompose(gram: Array) -> tuple[Array, Array]:
    xp = array_namespace(gram)
    values, vectors = xp.linalg.eigh(gram)
    return xp.clip(values, min=0.0), vectors


def _grouped(matrix: Array, groups: int) -> Array:
    """(..., input, group × column) as (..., group, input, column)."""
    xp = array_namespace(matrix)
    return xp.moveaxis(xp.reshape(matrix, (*matrix.shape[:-1], groups, -1)), -2, -3)


def fit_ridge(
    inputs: Array,
    outputs: Sequence[Array],
    split: tuple[slice, slice],
    groups: int,
    criterion: Literal["error", "correlation"] = "error",
) -> Iterator[RidgeFit]:
    """Fit each of `outputs` from the same inputs.

    The columns of each form `groups` equal groups, such as targets. A group's penalty is the one that, fitted
    on the first slice of `split`, does best on the second. The weights are then fitted on all samples.
    """
    xp = array_namespace(inputs)
    fitting, validating = split
    parts = (fitting, slice(fitting.stop, validating.start), validating)
    adjoints = adjoint(inputs)

    def moments(matrix: Array) -> tuple[Array, Array, Array]:
        fit, gap, validation = (adjoints[..., part] @ matrix[..., part, :] for part in parts)
        return fit, validation, fit + gap + validation

    gram_fit, gram_validation, gram = moments(inputs)
    values, vectors = _decompose(gram_fit)
    unit = xp.mean(values, axis=-1, keepdims=True)
    penalties = xp.where(unit > 0, unit, xp.ones_like(unit)) * xp.asarray(PENALTIES, dtype=values.dtype)
    # Weights below are in units of the mean eigenvalue, so that faint modes cannot overflow.
    unit = penalties[..., :1, None] / float(PENALTIES[0])
    filters = (unit / (values[..., None, :] + penalties[..., None]))[..., None, :, :]
    rotation = adjoint(vectors) / unit
    validation_gram = (rotation @ gram_validation @ vectors)[..., None, :, :]
    final_values, final_vectors = _decompose(gram)

    for output in outputs:
        cross_fit, cross_validation, cross = moments(output)
        fitted = _grouped(rotation @ cross_fit, groups)
        conjugate = adjoint(fitted).mT
        wanted = _grouped(rotation @ cross_validation, groups)
        overlap = (filters @ xp.sum(_real(conjugate * wanted), axis=-1, keepdims=True))[..., 0]
        power = xp.sum((filters @ _real(validation_gram * (conjugate @ fitted.mT))) * filters, axis=-1)
        gain = 2 * overlap - power
        merit = gain if criterion == "error" else overlap / xp.sqrt(xp.clip(power, min=1e-30))
        chosen = xp.astype(xp.argmax(merit, axis=-1)[..., None] == xp.arange(len(PENALTIES)), values.dtype)
        penalty = xp.sum(chosen * penalties[..., None, :], axis=-1)
        shrinkage = (
            final_values[..., None] + xp.repeat(penalty, cross.shape[-1] // groups, axis=-1)[..., None, :]
        )
        weights = final_vectors @ ((adjoint(final_vectors) @ cross) * (1 / shrinkage))
        yield RidgeFit(weights, penalty, xp.sum(chosen * gain, axis=-1) * unit[..., 0])
