"""The lagged cross-spectrum of a plane with the reference, reduced as it is computed.

S(x, k, τ) = Σₜ conj(u(t))·v(t + τ) is gigabytes in full, so it exists only for one tile and a few modes at a
time. What is kept is its sum over rows, for each time block, and its sum over modes, for each row.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, array_namespace, to_host
from .fourier import squared_magnitude, to_lags, transform
from .tiling import Tile


@dataclass(frozen=True)
class Views:
    """Ways to pool a plane's modes and rows, each as (k, view, x). The first view is the aligned one."""

    used: np.ndarray
    """1 where a mode of a row counts, else 0."""
    phase: np.ndarray


@dataclass(frozen=True)
class Lagged:
    """Sums for each time block. Place m on the circle is lag m − `lags`; past the window it is a null."""

    cross: Array
    """(block, circle, k), complex."""
    pairs: np.ndarray
    """(block, circle): how many pairs of frames each sum holds."""
    powers: np.ndarray
    """(reference or plane, band, block, lag): the sums of squares over the same pairs."""

    @property
    def window(self) -> int:
        return self.powers.shape[-1]


class Reference:
    """One stretch of the reference plane's modes (k, x, place), transformed once for all planes."""

    def __init__(self, modes: Array, present: np.ndarray, tiles: list[Tile], circle: int) -> None:
        xp = array_namespace(modes)
        self.present, self.tiles, self.circle = present, tiles, circle
        self.power = squared_magnitude(modes)
        self.spectra = [xp.conj(transform(modes[..., start:stop], circle)) for _, start, stop in tiles]

    def over_pairs(self, first: np.ndarray, second: np.ndarray, lags: int) -> np.ndarray:
        """Σₜ first(t)·second(t + τ) over each tile, for real series (..., place), as (..., tile, circle)."""
        places = np.array([tile.start for tile in self.tiles])[:, None] + np.arange(self.circle)
        inside = places < np.array([tile.stop for tile in self.tiles])[:, None]
        own = np.fft.rfft(first.take(places, axis=-1, mode="clip") * inside.astype(np.float64))
        other = np.fft.rfft(second.take(places - lags, axis=-1).astype(np.float64))
        return np.fft.irfft(own.conj() * other, self.circle)


class CrossSpectrum:
    """Adds up one plane's sums, stretch by stretch. `bands` is (band, k) and its first holds every mode."""

    def __init__(self, views: Views, bands: np.ndarray, blocks: int, lags: int, by_row: bool) -> None:
        self.views, self.bands, self.blocks, self.lags, self.by_row = views, bands, blocks, lags, by_row
        self._cross: Array = None
        self._row_cross: Array = None
        self._pairs: np.ndarray = np.zeros(())
        self._powers: np.ndarray = np.zeros(())
        self._row_powers: np.ndarray = np.zeros(())

    def add(self, reference: Reference, modes: Array, present: np.ndarray, batch: int) -> np.ndarray:
        """Take in a stretch of modes (k, x, place), `batch` bytes at a time. Returns each place's power."""
        count, rows, _ = modes.shape
        step = max(batch // (8 * rows * reference.circle), 1)
        slabs = [slice(k, min(k + step, count)) for k in range(0, count, step)]
        self._add_products(reference, modes, slabs)
        return self._add_powers(reference, modes, present, slabs)

    def _add_products(self, reference: Reference, modes: Array, slabs: list[slice]) -> None:
        xp, circle = array_namespace(modes), reference.circle
        weights = xp.asarray(self.views.used * self.views.phase, dtype=xp.complex64)
        row_weights = xp.asarray(self.views.phase[:, :1].transpose(2, 1, 0).copy(), dtype=xp.complex64)
        if self._cross is None:
            self._cross = xp.zeros((self.blocks, *weights.shape[:2], circle), dtype=xp.complex64)
            self._row_cross = xp.zeros((modes.shape[1], 1, circle if self.by_row else 0), dtype=xp.complex128)
        for (block, start, _), spectrum in zip(reference.tiles, reference.spectra, strict=True):
            first = start - self.lags
            for slab in slabs:
                product = transform(modes[slab, :, first : first + circle], circle)
                product *= spectrum[slab, ...]
                self._cross[block, slab, ...] += weights[slab, ...] @ product
                if self.by_row:
                    self._row_cross += row_weights[..., slab] @ xp.permute_dims(product, (1, 0, 2))

    def _add_powers(
        self, reference: Reference, modes: Array, present: np.ndarray, slabs: list[slice]
    ) -> np.ndarray:
        xp = array_namespace(modes)
        used = xp.asarray(self.views.used, dtype=xp.float32)
        kept = xp.asarray(self.views.used * np.abs(self.views.phase) ** 2, dtype=xp.float32)
        by_mode, by_row = [], xp.zeros(modes.shape[1:], dtype=xp.float32)
        for slab in slabs:
            power = squared_magnitude(modes[slab, ...])
            by_mode.append(kept[slab, ...] @ power)
            if self.by_row:
                by_row += xp.sum(kept[slab, 0, :, None] * power, axis=0)
        bands = xp.asarray(self.bands, dtype=xp.float32)
        own = to_host(xp.tensordot(bands, used @ reference.power, axes=1))
        other = to_host(xp.tensordot(bands, xp.concat(by_mode), axes=1))

        def over_pairs(own: np.ndarray, other: np.ndarray) -> np.ndarray:
            sums = [(own, present), (reference.present, other)]
            return np.stack(
                [reference.over_pairs(*pair, self.lags)[..., : 2 * self.lags + 1] for pair in sums]
            )

        to_blocks = np.eye(self.blocks)[:, [tile.block for tile in reference.tiles]]
        self._pairs = self._pairs + to_blocks @ reference.over_pairs(reference.present, present, self.lags)
        self._powers = self._powers + to_blocks @ over_pairs(own, other)
        if self.by_row:
            rows = over_pairs(to_host(xp.sum(reference.power, axis=0)), to_host(by_row))
            self._row_powers = self._row_powers + rows.sum(axis=-2)
        return other[0, 0]

    def lagged(self, view: int) -> Lagged:
        xp = array_namespace(self._cross)
        cross = xp.permute_dims(to_lags(self._cross[:, :, view, :]), (0, 2, 1))
        pairs = self._pairs.round()
        powers = np.where(pairs[:, : 2 * self.lags + 1] > 0, self._powers[:, :, view].clip(0), 0)
        return Lagged(xp.reshape(xp.reshape(cross, (-1,)), cross.shape), pairs, powers)

    def row_correlation(self) -> np.ndarray:
        """Each row's aligned correlation, as (x, lag)."""
        window = 2 * self.lags + 1
        cross = to_host(to_lags(self._row_cross))[:, 0, :window].real
        return np.where(self._pairs.sum(axis=0)[:window] > 0.5, normalised(cross, *self._row_powers), np.nan)


def same_instant(first: Array, second: Array, tiles: list[Tile], blocks: int) -> np.ndarray:
    """Σₜ conj(first)·second over each block, for modes (k, x, place), as (block, k, x)."""
    xp = array_namespace(first)
    sums = xp.zeros((blocks, *first.shape[:2]), dtype=xp.complex128)
    for block, start, stop in tiles:
        sums[block, ...] += xp.vecdot(first[..., start:stop], second[..., start:stop])
    return to_host(sums)


def normalised(cross: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A sum of products over the root of its two sums of squares; NaN where nothing fluctuates."""
    product = first * second
    return cross / np.sqrt(np.where(product > 0, product, np.nan))
