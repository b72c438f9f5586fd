"""Correlation against lag for each band, with its bootstrap bands, its nulls and its best lag."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from ..arrays import Array, array_namespace, to_host
from ..bootstrap import LEVELS, interval, resample
from .nulls import LEVEL, circular_shifts, p_value, threshold
from .spectra import Lagged, normalised

DRAWS = 400
ZERO_LAG_SHIFTS = 999
EDGE_SHARE = 0.025
"""A peak that this share of the bootstrap puts on the window's edge may lie beyond it."""

Strength = Literal["envelope", "positive"]
"""What peaks at the best lag: Σₖ|S(k, τ)|, or the correlation itself."""


@dataclass(frozen=True)
class Resampling:
    """How one band is resampled: `blocks` time blocks, grouped into `units`, or too short if those are 0."""

    blocks: int
    units: int
    decorrelation: float
    frames: int
    seed: int

    @property
    def weights(self) -> np.ndarray:
        """(draw, block). Every plane shares these, so that fits along the leg are paired."""
        return _weights(self.blocks, self.units, self.seed)

    @property
    def inflation(self) -> float:
        """Restores the variance that is lost by treating neighbouring units as independent."""
        return (1 - self.decorrelation * self.units / (2 * self.frames)) ** -0.5

    def shifts(self, choices: np.ndarray, draws: int) -> np.ndarray:
        """A circular time shift for each block, as (draw, block); the blocks of a unit move together."""
        picked = np.random.default_rng([self.seed, 1]).choice(choices, (draws, self.units))
        return picked.repeat(self.blocks // self.units, axis=1)

    def widened(self, estimate: np.ndarray | float, replicates: np.ndarray) -> np.ndarray:
        return estimate + self.inflation * (replicates - estimate)

    def bands(self, replicates: np.ndarray) -> np.ndarray:
        """The 68 % and 95 % bands, as (..., level, bound)."""
        bands = np.stack([interval(replicates, self.units, level) for level in LEVELS])
        return np.moveaxis(bands, (0, 1), (-2, -1))


@lru_cache(maxsize=16)
def _weights(blocks: int, units: int, seed: int) -> np.ndarray:
    return resample(units, DRAWS, seed).repeat(blocks // units, axis=1)


def pooled(cross: Array, bands: np.ndarray, strength: Strength) -> np.ndarray:
    """The strength of complex sums (..., k) in each band (band, k), as (band, ...)."""
    xp = array_namespace(cross)
    values = xp.abs(cross) if strength == "envelope" else xp.real(cross)
    sums = xp.reshape(values, (-1, values.shape[-1])) @ xp.asarray(bands.T.copy(), dtype=values.dtype)
    return to_host(sums).T.reshape(len(bands), *values.shape[:-1])


def total(lagged: Lagged) -> Array:
    """S(τ, k) over the whole record."""
    xp = array_namespace(lagged.cross)
    return xp.sum(lagged.cross[:, : lagged.window, :], axis=0, dtype=xp.complex128)


def surfaces(lagged: Lagged, bands: np.ndarray, strength: Strength = "positive") -> np.ndarray:
    """The correlation, or its envelope, as (band, lag)."""
    return normalised(pooled(total(lagged), bands, strength), *lagged.powers.sum(axis=2))


def resampled(cross: Array, weights: np.ndarray) -> Array:
    """Block sums (block, ...) under each draw's weights (draw, block)."""
    xp = array_namespace(cross)
    return xp.tensordot(xp.asarray(weights, dtype=cross.dtype), cross, axes=1)


def shifted(sums: Array, shifts: np.ndarray, places: np.ndarray) -> Array:
    """Totals of (block, circle, ...) at `places`, with each block turned by its shift, as (draw, place, ...)."""
    xp = array_namespace(sums)
    blocks, circle, *rest = sums.shape
    indices = xp.asarray(((shifts.T[:, :, None] + places) % circle).reshape(blocks, -1))
    result = xp.take(sums[0, ...], indices[0, :], axis=0)
    for block in range(1, blocks):
        result += xp.take(sums[block, ...], indices[block, :], axis=0)
    return xp.reshape(result, (len(shifts), len(places), *rest))


def judge(
    lagged: Lagged, bands: np.ndarray, resamplings: Sequence[Resampling], strength: Strength, shifts: int
) -> list[dict[str, np.ndarray | float]]:
    """Every statistic of each band. One that cannot be had is left out.

    `shifts` is how many draws the peak's null gets.
    """
    correlation, height = surfaces(lagged, bands), surfaces(lagged, bands, strength)
    real = pooled(lagged.cross, bands, "positive")
    pairs = lagged.pairs.sum(axis=0)[: lagged.window]
    searched = pairs >= pairs.max() / 4  # Holes can leave a lag so few pairs that it is all noise.
    peak_nulls: dict[int, np.ndarray] = {}
    results = []
    for band, resampling in enumerate(resamplings):
        zero_lag = correlation[band, lagged.window // 2]
        result = {"band_correlation": correlation[band], "envelope": height[band], "zero_lag": zero_lag}
        if resampling.units and np.isfinite(zero_lag):
            if resampling.units not in peak_nulls:
                peak_nulls[resampling.units] = _peak_null(
                    lagged, bands, resampling, strength, searched, shifts
                )
            result |= _judge_zero_lag(real[band], lagged.pairs, lagged.powers[:, band], resampling)
            curve = np.where(searched & np.isfinite(height[band]), height[band], -np.inf)
            best = int(curve.argmax())
            norm = np.sqrt(pairs[best] / lagged.powers[:, band, :, best].sum(axis=1).prod())
            null = peak_nulls[resampling.units][band] * norm * resampling.inflation
            result |= {
                "peak": curve[best],
                "peak_null": threshold(null),
                "peak_p": p_value(curve[best], null),
            }
            if result["peak_p"] <= LEVEL and curve[best] > 0:
                result |= _locate(lagged, bands, band, curve, resampling, strength)
            if "best_lag" in result:
                result["best_correlation"] = correlation[band, best]
        results.append(result)
    return results


def lag_bands(lagged: Lagged, resampling: Resampling) -> np.ndarray:
    """The bootstrap bands of the correlation over all modes, as (lag, level, bound)."""
    cross = to_host(lagged.cross[:, : lagged.window, :]).real.sum(axis=-1)
    return correlation_bands(np.stack([cross, *lagged.powers[:, 0]]), resampling)


def correlation_bands(sums: np.ndarray, resampling: Resampling) -> np.ndarray:
    """The bands of a correlation, from its (product, square, square) sums as (3, block, ...)."""
    replicates = normalised(*(resampled(part, resampling.weights) for part in sums))
    return resampling.bands(resampling.widened(normalised(*sums.sum(axis=1)), replicates)).clip(-1, 1)


def zero_lag_null(sums: np.ndarray, pairs: np.ndarray, lags: int, resampling: Resampling) -> np.ndarray:
    """What the total of (block, circle, ...) reads at zero lag once each block is turned far from it."""
    circle = pairs.shape[1]
    shifts = resampling.shifts(circular_shifts(circle, resampling.decorrelation, circle), ZERO_LAG_SHIFTS)
    zero = np.array([lags])
    # Fewer pairs, at a record's ends and holes, must not make the null look quieter.
    scale = np.sqrt(pairs[:, lags].sum() / shifted(pairs, shifts, zero)[:, 0].clip(1))
    return (shifted(sums, shifts, zero)[:, 0].T * scale).T * resampling.inflation


def _judge_zero_lag(
    cross: np.ndarray, pairs: np.ndarray, powers: np.ndarray, resampling: Resampling
) -> dict[str, np.ndarray | float]:
    lags = powers.shape[-1] // 2
    sums = np.stack([cross[:, lags], *powers[..., lags]])
    observed, *squares = sums.sum(axis=1)
    null = np.abs(zero_lag_null(cross, pairs, lags, resampling))
    return {
        "zero_lag_interval": correlation_bands(sums, resampling),
        "zero_lag_null": normalised(threshold(null), *squares),
        "zero_lag_p": p_value(abs(observed), null),
    }


def _peak_null(
    lagged: Lagged,
    bands: np.ndarray,
    resampling: Resampling,
    strength: Strength,
    searched: np.ndarray,
    draws: int,
) -> np.ndarray:
    """The largest strength per root pair over the window, with the blocks turned apart, as (band, draw)."""
    # Any shift is allowed: were all blocks turned far, a true peak would stay whole at another lag.
    shifts = resampling.shifts(np.arange(lagged.pairs.shape[1]), draws)
    places = np.flatnonzero(searched)
    largest = []
    for some in np.array_split(shifts, min(1 + draws * len(places) * bands.shape[1] // 2**18, draws)):
        strengths = pooled(shifted(lagged.cross, some, places), bands, strength)
        largest.append((strengths / np.sqrt(shifted(lagged.pairs, some, places).clip(1))).max(axis=-1))
    return np.concatenate(largest, axis=1)


def _locate(
    lagged: Lagged,
    bands: np.ndarray,
    band: int,
    curve: np.ndarray,
    resampling: Resampling,
    strength: Strength,
) -> dict[str, np.ndarray | float]:
    """The lag of a significant peak, to a fraction of a frame, unless the window's edge may be cutting it."""
    xp = array_namespace(lagged.cross)
    usable = np.flatnonzero(np.isfinite(curve))
    best, floor = curve.max(), min(np.median(curve[usable]), curve.max() / 2)
    contenders = np.flatnonzero(curve >= (best + floor) / 2)
    places = np.intersect1d(contenders[:, None] + [-1, 0, 1], usable)
    modes = np.flatnonzero(bands[band])
    cross = xp.take(lagged.cross[..., int(modes[0]) : int(modes[-1]) + 1], xp.asarray(places), axis=1)
    heights = pooled(resampled(cross, resampling.weights), np.ones((1, len(modes))), strength)[0]
    heights = np.nan_to_num(normalised(heights, *resampling.weights @ lagged.powers[:, band][..., places]))

    lag, lags = (_vertex(values, places) for values in (curve[None, places], heights))
    peaks = heights.max(axis=1)
    # Noise lifts an envelope, and lifts a resampled one again; the band keeps only the spread.
    peaks = resampling.widened(best, peaks - np.median(peaks) + best)
    replicates = resampling.widened(lag[0], lags) - lagged.window // 2
    peak_interval, lag_interval = resampling.bands(np.stack([peaks, replicates], axis=1))
    edges = usable[[0, -1]]
    result = {"peak_interval": peak_interval.clip(-1, 1)}
    if lag[0] in edges or np.isin(lags, edges).mean() >= EDGE_SHARE:
        return result | {"peak_at_edge": 1.0}
    lag = float(lag[0]) - lagged.window // 2
    return result | {"best_lag": lag, "best_lag_interval": lag_interval, "lag_replicates": replicates}


def _vertex(curves: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Where each curve (curve, place) peaks, by a parabola where its top has both neighbours."""
    top = curves.argmax(axis=1)
    around = (top[:, None] + [-1, 0, 1]).clip(0, len(places) - 1)
    before, at, after = np.take_along_axis(curves, around, axis=1).T
    curvature = before - 2 * at + after
    whole = (np.diff(places[around]) == 1).all(axis=1) & (curvature < 0)
    return places[top] + np.divide(before - after, 2 * curvature, out=np.zeros(len(top)), where=whole)
