"""The one bootstrap: units (time blocks or shots) are resampled, and their sums are reweighted."""

from functools import cache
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
    return intervals(replicates, units, (level,))[0]


def intervals(replicates: np.ndarray, units: int, levels: tuple[float, ...] = LEVELS) -> np.ndarray:
    """As `interval`, for several levels at once, as (level, 2, ...). Replicates that are NaN are left out."""
    shape = (len(levels), 2, *replicates.shape[1:])
    if units < MIN_UNITS:
        return np.full(shape, np.nan)
    # One sort serves every level, at a tenth of the cost of np.nanquantile. NaN sorts last.
    ordered = np.sort(replicates.reshape(len(replicates), -1), axis=0)
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=0) - 1, 0)
    shares, widening = _shares(units, levels)
    places, columns = shares * last, np.arange(len(last))
    below, above = (ordered[rank.astype(int), columns] for rank in (np.floor(places), np.ceil(places)))
    quantiles = below + (above - below) * (places % 1)
    return (quantiles[0] + widening * (quantiles[1:] - quantiles[0])).reshape(shape)


@cache
def _shares(units: int, levels: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The median and each band's ends as shares of the replicates, and each end's widening."""
    from scipy.special import stdtrit

    ends = [(1 + side * level) / 2 for level in levels for side in (-1, 1)]
    widening = [
        np.sqrt(units / (units - 1)) * stdtrit(units - 1, end) / NormalDist().inv_cdf(end) for end in ends
    ]
    return np.array([0.5, *ends])[:, None], np.array(widening)[:, None]
