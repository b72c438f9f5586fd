"""Correlation against lag for each band, with its bootstrap bands, its nulls and its best lag."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ..arrays import Array, array_namespace, to_host
from .nulls import LEVEL, p_value, threshold
from .resampling import Resampling, per_exposure, resampled, shifted
from .spectra import Lagged, normalised

EDGE_SHARE = 0.025
"""A peak that this share of the bootstrap puts on the window's edge may lie beyond it."""
NULL_VALUES = 2**17

Strength = Literal["envelope", "positive"]
"""What peaks at the best lag: Σₖ|S(k, τ)|, or the correlation itself."""


def pooled(cross: Array, bands: np.ndarray, strength: Strength) -> np.ndarray:
    """The strength of complex sums (..., k) in each band (band, k), as (band, ...)."""
    xp = array_namespace(cross)
    values = xp.abs(cross) if strength == "envelope" else xp.asarray(xp.real(cross), copy=True)
    by_mode = xp.matrix_transpose(xp.reshape(values, (-1, values.shape[-1])))
    return to_host(xp.asarray(bands, dtype=values.dtype) @ by_mode).reshape(len(bands), *values.shape[:-1])


def surfaces(lagged: Lagged, bands: np.ndarray, strength: Strength = "positive") -> np.ndarray:
    """The correlation, or its envelope, as (band, lag)."""
    return normalised(pooled(lagged.total, bands, strength), *lagged.powers.sum(axis=2))


def judge(
    lagged: Lagged,
    bands: np.ndarray,
    resamplings: Sequence[Resampling],
    strength: Strength,
    draws: int,
    steady: bool = False,
) -> list[dict[str, Any]]:
    """Every statistic of each band. One that cannot be had is left out. The peak's null gets `draws` draws.

    `steady` exposes a peak by its pairs alone. That is for n = 0: the power of one real series peaks with its
    correlation, which would hide most true peaks.
    """
    exposure = lagged.pairs[..., None] if steady else lagged.exposure
    correlation, height = surfaces(lagged, bands), surfaces(lagged, bands, strength)
    real, squares = pooled(lagged.cross, bands, "positive"), lagged.powers.sum(axis=2)
    peak_nulls: dict[int, np.ndarray] = {}
    results = []
    for band, resampling in enumerate(resamplings):
        zero_lag = correlation[band, resampling.lags]
        result = {"band_correlation": correlation[band], "envelope": height[band], "zero_lag": zero_lag}
        results.append(result)
        if not resampling.units or np.isnan(zero_lag):
            continue
        null = np.abs(resampling.zero_lag_null(real[band, ..., None], lagged.exposure[..., [band]])[:, 0])
        null = normalised(null, *squares[:, band, resampling.lags])
        result |= {"zero_lag_null": threshold(null), "zero_lag_p": p_value(abs(zero_lag), null)}
        if resampling.units not in peak_nulls:
            peak_nulls[resampling.units] = _peak_null(
                lagged.cross, exposure, bands, resampling, strength, draws
            )
        places = resampling.searched[np.isfinite(height[band, resampling.searched])]
        best = places[height[band, places].argmax()]
        peak, scale = (
            height[band, best],
            np.sqrt(exposure[:, best, band].sum() / squares[:, band, best].prod()),
        )
        null = peak_nulls[resampling.units][band] * scale * resampling.inflation
        result |= {"peak": peak, "peak_null": threshold(null), "peak_p": p_value(peak, null)}
        if result["peak_p"] <= LEVEL and peak > 0:
            result |= _locate(lagged, bands, band, height[band], places, resampling, strength)
        if "best_lag" in result:
            result["best_correlation"] = correlation[band, best]
    return results


def _peak_null(
    cross: Array,
    exposure: np.ndarray,
    bands: np.ndarray,
    resampling: Resampling,
    strength: Strength,
    draws: int,
) -> np.ndarray:
    """The largest strength per root exposure over the window, with blocks shifted apart, as (band, draw)."""
    places, circle = resampling.searched, exposure.shape[1]
    wrap = np.tile(np.arange(circle), 2)
    shifts, step = resampling.window_shifts(draws).T, max(NULL_VALUES // (len(places) * bands.shape[1]), 1)
    largest = []
    for first in range(0, draws, step):
        indices = wrap.take(shifts[:, first : first + step, None] + places)
        strengths = pooled(shifted(cross, indices), bands, strength)
        exposed = shifted(exposure, indices).transpose(2, 0, 1)
        largest.append(per_exposure(strengths, exposed).max(axis=-1))
    return np.concatenate(largest, axis=1)


def _locate(
    lagged: Lagged,
    bands: np.ndarray,
    band: int,
    curve: np.ndarray,
    searched: np.ndarray,
    resampling: Resampling,
    strength: Strength,
) -> dict[str, Any]:
    """The lag of a significant peak, to a fraction of a frame, unless the window's edge may be cutting it."""
    xp, values = array_namespace(lagged.cross), curve[searched]
    peak = values.max()
    high = values >= (peak + min(values.mean(), peak / 2)) / 2
    places = searched[np.convolve(high, [1, 1, 1])[1:-1] > 0]
    modes = np.flatnonzero(bands[band])
    cross = xp.take(lagged.cross, xp.asarray(places), axis=1)[..., int(modes[0]) : int(modes[-1]) + 1]
    heights = pooled(resampled(cross, resampling.weights), np.ones((1, len(modes))), strength)[0]
    heights = normalised(heights, *resampling.weights @ lagged.powers[:, band][..., places])
    heights[np.isnan(heights)] = 0

    tops = _vertex(np.vstack([curve[places], heights]), places)
    lag, lags = tops[0] - resampling.lags, tops[1:] - resampling.lags
    peaks = heights.max(axis=1)
    # Noise lifts an envelope, and lifts a resampled one again; the band keeps only the spread.
    replicates = np.stack([peaks - peaks.mean() + peak, lags], axis=1)
    peak_interval, lag_interval = resampling.bands(np.array([peak, lag]), replicates)
    result = {"peak_interval": peak_interval.clip(-1, 1)}
    at_edge = (tops == searched[0]) | (tops == searched[-1])
    if at_edge[0] or at_edge.mean() >= EDGE_SHARE:
        return result | {"peak_at_edge": 1.0}
    replicates = resampling.widened(lag, lags)
    return result | {"best_lag": lag, "best_lag_interval": lag_interval, "lag_replicates": replicates}


def _vertex(curves: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Where each curve (curve, place) peaks, by a parabola where its top has both neighbours."""
    top, rows = curves.argmax(axis=1), np.arange(len(curves))
    left, right = np.maximum(top - 1, 0), np.minimum(top + 1, len(places) - 1)
    before, after = curves[rows, left], curves[rows, right]
    curvature = before - 2 * curves[rows, top] + after
    whole = (places[top] - places[left] == 1) & (places[right] - places[top] == 1) & (curvature < 0)
    return places[top] + np.divide(before - after, 2 * curvature, out=np.zeros(len(top)), where=whole)
