"""The one bootstrap: units (time blocks or shots) are resampled, and their sums are reweighted."""

from statistics import NormalDist

import numpy as np

MAX_BLOCKS = 20
MIN_UNITS = 5
LEVELS = (0.68, 0.95)


def time_blocks(frames: int, decorrelation: float, most: int = MAX_BLOCKS) -> np.ndarray:
    """Edges of at most `most` near-equal blocks, each at least twice the decorrelation time (frames) long."""
    count = int(np.clip(frames // max(np.ceil(2 * decorrelation), 1), 1, most))
    return np.linspace(0, frames, count + 1).round().astype(int)


def resample(units: int, draws: int, seed: int) -> np.ndarray:
    """How often each unit is picked in each draw, as (draws, units). Paired differences share these."""
    return np.random.default_rng(seed).multinomial(units, np.full(units, 1 / units), draws).astype(np.float64)


def interval(replicates: np.ndarray, units: int, level: float) -> np.ndarray:
    """The central `level` band over the first axis, as (2, ...); NaN under `MIN_UNITS` units.

    Plain percentiles are too narrow with few units, so they are widened about the median by the
    small-sample factors of a t interval.
    """
    from scipy.special import stdtrit

    if units < MIN_UNITS:
        return np.full((2, *replicates.shape[1:]), np.nan)
    upper = (1 + level) / 2
    quantile = np.nanquantile if np.isnan(replicates).any() else np.quantile
    defined = np.isfinite(replicates).any(axis=0)
    low, median, high = quantile(np.where(defined, replicates, 0), [1 - upper, 0.5, upper], axis=0)
    widening = np.sqrt(units / (units - 1)) * stdtrit(units - 1, upper) / NormalDist().inv_cdf(upper)
    return np.where(defined, median + widening * np.stack([low - median, high - median]), np.nan)
