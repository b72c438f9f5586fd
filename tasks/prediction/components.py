"""Ridge on principal components, from any real features to whole planes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .models.base import Criterion
from .planes import Planes
from .ridge import RidgeFit, eigh, fit_ridge

SAMPLES_PER_COMPONENT = 5


def principal_directions(features: np.ndarray, count: int) -> np.ndarray:
    """(feature, component): at most `count` leading directions of centred features (sample, feature).

    A long record is thinned evenly, which keeps the cost from growing as its cube.
    """
    if len(features) > (most := SAMPLES_PER_COMPONENT * count):
        features = features[np.linspace(0, len(features) - 1, most).round().astype(int)]
    wide = features.shape[1] > len(features)
    values, vectors = eigh(features @ features.T if wide else features.T @ features)
    kept = np.flatnonzero(values > 1e-5 * values[-1])[-count:]
    if not len(kept):
        return np.zeros((features.shape[1], 1), features.dtype)
    return features.T @ (vectors[:, kept] / np.sqrt(values[kept])) if wide else vectors[:, kept]


@dataclass(frozen=True)
class PlaneFit:
    weights: np.ndarray
    """(component, k, target, x)."""
    by_target: list[RidgeFit]

    def validated_weights(self) -> np.ndarray:
        return _as_modes([fit.validated_weights() for fit in self.by_target], self.weights.shape[1])


def _as_modes(by_target: Sequence[np.ndarray], modes: int) -> np.ndarray:
    return np.stack([flat.view(np.complex64).reshape(len(flat), modes, -1) for flat in by_target], axis=2)


def fit_planes(
    amplitudes: np.ndarray, targets: Sequence[Planes], split: tuple[slice, slice], criterion: Criterion
) -> Iterator[PlaneFit]:
    """A ridge from amplitudes (sample, component) to each of `targets`, with one penalty a channel."""
    outputs = (planes.channels((name,)).flat for planes in targets for name in planes.names)
    fits = fit_ridge(amplitudes, outputs, split, 1, criterion)
    for planes in targets:
        by_target = [next(fits) for _ in planes.names]
        yield PlaneFit(_as_modes([fit.weights for fit in by_target], planes.modes.shape[1]), by_target)


def expand(amplitudes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Modes (sample, k, target, x), from amplitudes and `PlaneFit.weights`."""
    flat = amplitudes @ np.ascontiguousarray(weights).reshape(len(weights), -1).view(np.float32)
    return flat.view(np.complex64).reshape(len(amplitudes), *weights.shape[1:])
