"""Blending candidate fits by how they did on samples that they had not seen.

For a truth y and candidates' predictions p, `overlap` is Σyp and `power` is Σpp′.
"""

import numpy as np

ITERATIONS = 60
SPREAD = 0.02
"""A penalty on the blend, which makes it average similar candidates rather than pick one."""
ZONES = 4
TINY = 1e-30


def neighbours(count: int, width: float) -> np.ndarray:
    """Weights (count, count) that fall from 1 with distance; no width gives the identity."""
    distance = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
    weights = np.exp(-distance / width) if width else np.eye(count)
    return np.where(weights > 1e-4, weights, 0)


def zone_weights(rows: int) -> np.ndarray:
    """(zone, x): linear interpolation between evenly spaced radial knots."""
    return np.maximum(1 - np.abs(np.linspace(0, ZONES - 1, rows) - np.arange(ZONES)[:, None]), 0)


def pool(array: np.ndarray, weights: np.ndarray, axis: int) -> np.ndarray:
    """Weighted sums along one axis, for real weights (new, old)."""
    real = np.real(array).dtype
    columns = np.ascontiguousarray(array).reshape(*array.shape[: axis + 1], -1).view(real)
    pooled = (weights.astype(real) @ columns).view(array.dtype)
    return pooled.reshape(*array.shape[:axis], len(weights), *array.shape[axis + 1 :])


def best_mixture(overlap: np.ndarray, power: np.ndarray) -> np.ndarray:
    """The weights in [0, 1] with the least squared error, by accelerated projected gradients."""
    size = np.sqrt(np.maximum(np.einsum("...ii->...i", power), TINY))
    matrix = np.clip(power / size[..., None] / size[..., None, :], -1, 1)
    matrix += SPREAD * np.eye(size.shape[-1], dtype=matrix.dtype)
    rate = 1 / np.abs(matrix).sum(axis=-1)
    wanted = overlap / size
    weights = ahead = np.zeros_like(wanted)
    for iteration in range(ITERATIONS):
        moved = np.clip(ahead + rate * (wanted - (matrix @ ahead[..., None])[..., 0]), 0, size)
        weights, ahead = moved, moved + iteration / (iteration + 3) * (moved - weights)
    return weights / size


def cautious_gain(overlap: np.ndarray, power: np.ndarray) -> np.ndarray:
    """The best gain in [0, 1] on a prediction, shrunk as far as the folds (first axis) disagree on it."""
    total = np.maximum(power.sum(axis=0, dtype=np.float64), TINY)
    gain = overlap.sum(axis=0) / total
    variance = len(power) * np.var(overlap - gain * power, axis=0, ddof=1) / total**2
    return np.clip(gain - variance / np.maximum(gain, TINY), 0, 1)


def harmless_gain(overlap: np.ndarray, power: np.ndarray) -> np.ndarray:
    """`cautious_gain`, lowered until no fold is left worse off than with no prediction."""
    limit = 2 * np.min(overlap / np.maximum(power.astype(np.float64), TINY), axis=0)
    return np.clip(limit, 0, cautious_gain(overlap, power))


def blend(
    overlap: np.ndarray, power: np.ndarray, plain: np.ndarray, mode_width: float, doubt: float
) -> np.ndarray:
    """Candidates' weights, from their sums (fold, k, zone, target, candidate[, candidate]) on each fold.

    The result has one more fold: a fold's weights come from the other folds, and the last from all.
    The blend of the `plain` candidates is the default. That of all takes over as its improvement, over the
    folds, rises from `doubt` standard errors to twice that. Neighbouring modes share their evidence.
    """
    folds, modes = overlap.shape[:2]
    near = neighbours(modes, mode_width)
    others = 1 - np.eye(folds + 1, folds)
    seen_overlap, seen_power = (pool(pool(sums, others, 0), near, 1) for sums in (overlap, power))

    def tried(weights: np.ndarray) -> np.ndarray:
        """Σyp and Σp² of each fold's blend, on that fold."""
        own = weights[:-1]
        return pool(
            np.stack([np.vecdot(own, overlap), np.vecdot(own, (power @ own[..., None])[..., 0])]), near, 2
        )

    base = np.zeros_like(seen_overlap)
    if plain.any():
        base[..., plain] = best_mixture(seen_overlap[..., plain], seen_power[..., plain, :][..., plain])
        base *= cautious_gain(*tried(base))[..., None]
    rich = best_mixture(seen_overlap, seen_power)
    more_overlap, more_power = (tried(rich) - tried(base)).sum(axis=3, keepdims=True, dtype=np.float64)
    improvement = 2 * more_overlap - more_power
    error = np.std(improvement, axis=0, ddof=1) / folds**0.5
    trust = np.clip(improvement.mean(axis=0) / np.maximum(doubt * error, TINY) - 1, 0, 1)
    return (base + trust[..., None] * (rich - base)).astype(np.float32)
