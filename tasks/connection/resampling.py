"""The draws behind one band's error bars and nulls. All planes share them, so fits along a leg are paired."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array, array_namespace
from ..bootstrap import intervals, resample
from .nulls import circular_shifts
from .spectra import normalised

DRAWS = 400
ZERO_LAG_SHIFTS = 999


@dataclass(frozen=True, eq=False)
class Resampling:
    pairs: np.ndarray
    """(block, circle): the pairs of frames in each sum."""
    lags: int
    units: int
    """Groups of blocks that count as independent; 0 if the record is too short."""
    decorrelation: float
    seed: int

    @cached_property
    def weights(self) -> np.ndarray:
        """How often each bootstrap draw takes each block, as (draw, block)."""
        return self._by_block(resample(self.units, DRAWS, self.seed))

    @cached_property
    def inflation(self) -> float:
        """Restores the spread that is lost by treating neighbouring units as independent."""
        return float(1 - self.decorrelation * self.units / (2 * self.pairs[:, self.lags].sum())) ** -0.5

    @cached_property
    def searched(self) -> np.ndarray:
        """The places where a peak may be. Holes can leave a lag so few pairs that it is noise."""
        pairs = self.pairs.sum(axis=0)[: 2 * self.lags + 1]
        return np.flatnonzero(pairs >= pairs.max() / 4)

    @cached_property
    def second_half(self) -> "Resampling":
        units = 0 if self.units % 2 else self.units // 2
        return replace(self, pairs=self.pairs[len(self.pairs) // 2 :], units=units)

    def bands(self, estimate: np.ndarray, replicates: np.ndarray) -> np.ndarray:
        """The 68 % and 95 % bands, as (..., level, bound)."""
        bands = intervals(self.widened(estimate, replicates), self.units)
        return bands.transpose(*range(2, bands.ndim), 0, 1)

    def widened(self, estimate: np.ndarray | float, replicates: np.ndarray) -> np.ndarray:
        return estimate + self.inflation * (replicates - estimate)

    def correlation_bands(self, sums: np.ndarray) -> np.ndarray:
        """The bands of a correlation, from its (product, square, square) sums as (3, block, series)."""
        if not self.units:
            return np.full((sums.shape[-1], 2, 2), np.nan)
        return self.bands(normalised(*sums.sum(axis=1)), normalised(*self.weights @ sums)).clip(-1, 1)

    def zero_lag_null(self, sums: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        """What totals of (block, circle, series) read at zero lag with each block shifted far in time.

        Each is scaled to the `exposure` at zero lag, so that neither a record's ends and holes nor bursts
        that the planes share make the null look quieter than it is.
        """
        null, exposed = (
            part.reshape(-1, part.shape[-1]).take(self._far, axis=0).sum(axis=0) for part in (sums, exposure)
        )
        return self.inflation * per_exposure(null, exposed) * np.sqrt(exposure[:, self.lags].sum(axis=0))

    @cached_property
    def _far(self) -> np.ndarray:
        """Flat indices (block, draw) of places well beyond the decorrelation time from zero lag."""
        blocks, circle = self.pairs.shape
        shifts = self._shifts(circular_shifts(circle, self.decorrelation, circle), ZERO_LAG_SHIFTS)
        return (shifts.T + self.lags) % circle + circle * np.arange(blocks)[:, None]

    def window_shifts(self, draws: int) -> np.ndarray:
        """Time shifts (draw, block) for the null of a maximum over lags.

        Any shift is allowed: were all blocks shifted far, a true peak would stay whole at another lag.
        """
        return self._shifts(np.arange(self.pairs.shape[1]), draws)

    def _shifts(self, choices: np.ndarray, draws: int) -> np.ndarray:
        return self._by_block(np.random.default_rng([self.seed, 1]).choice(choices, (draws, self.units)))

    def _by_block(self, by_unit: np.ndarray) -> np.ndarray:
        return by_unit.repeat(len(self.pairs) // self.units, axis=1)


def per_exposure(sums: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    return sums / np.sqrt(np.where(exposure > 0, exposure, np.inf))


def resampled(sums: Array, weights: np.ndarray) -> Array:
    """Totals of (block, ...) under each draw's weights (draw, block)."""
    xp = array_namespace(sums)
    totals = xp.asarray(weights, dtype=sums.dtype) @ xp.reshape(sums, (sums.shape[0], -1))
    return xp.reshape(totals, (len(weights), *sums.shape[1:]))


def shifted(sums: Array, indices: np.ndarray) -> Array:
    """Totals of (block, circle, ...), with each block read at its own `indices` (block, draw, place)."""
    xp = array_namespace(sums)
    flat = xp.asarray(indices.reshape(len(indices), -1))
    totals = xp.take(sums[0, ...], flat[0, :], axis=0)
    for block in range(1, len(indices)):
        totals += xp.take(sums[block, ...], flat[block, :], axis=0)
    return xp.reshape(totals, (*indices.shape[1:], *sums.shape[2:]))
