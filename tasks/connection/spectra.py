"""The lagged cross-spectrum of a plane with the reference, reduced as it is computed.

S(x, k, τ) = Σₜ conj(u(t))·v(t + τ) is gigabytes in full, so it exists only for one tile and a few modes at a
time. What is kept is its sum over rows, for each time block, and its sum over modes, for each row.
"""

from dataclasses import dataclass
from functools import cached_property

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
    exposure: np.ndarray
    """(block, circle, band): Σₜ of the two planes' powers multiplied, which sets a sum's chance variance."""
    powers: np.ndarray
    """(reference or plane, band, block, lag): the sums of squares over the same pairs."""

    @cached_property
    def total(self) -> Array:
        """S(τ, k) over the whole record."""
        xp = array_namespace(self.cross)
        return xp.sum(self.cross[:, : self.powers.shape[-1], :], axis=0, dtype=xp.complex128)


class Reference:
    """One stretch of the reference plane's modes (k, x, place), transformed once for all planes."""

    def __init__(self, modes: Array, present: np.ndarray, tiles: list[Tile], circle: int, lags: int) -> None:
        xp = array_namespace(modes)
        self.tiles, self.circle, self.lags, self.present = tiles, circle, lags, present
        self.spectra = [xp.conj(transform(modes[..., start:stop], circle)) for _, start, stop in tiles]
        self._power = squared_magnitude(modes)
        self._powers: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    def over_pairs(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Σₜ first(t)·second(t + τ) over each tile, for real series (..., place), as (..., tile, circle)."""
        places = np.array([tile.start for tile in self.tiles])[:, None] + np.arange(self.circle)
        inside = places < np.array([tile.stop for tile in self.tiles])[:, None]
        own = np.fft.rfft(first.take(places, axis=-1, mode="clip") * inside.astype(np.float64))
        other = np.fft.rfft(second.take(places - self.lags, axis=-1).astype(np.float64))
        return np.fft.irfft(own.conj() * other, self.circle)

    def powers(
        self, used: np.ndarray | None, bands: np.ndarray, present: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Its power at each place, and summed over its pairs with the places `present`; planes share them.

        They lead with (band, view) or, if `used` is None, with x.
        """
        key = present.tobytes() + (b"" if used is None else used.tobytes())
        if key not in self._powers:
            xp = array_namespace(self._power)
            if used is None:
                power = xp.sum(self._power, axis=0)
            else:
                power = _in_bands(xp.asarray(used, dtype=xp.float32) @ self._power, bands)
            self._powers[key] = to_host(power), self.over_pairs(to_host(power), present)
        return self._powers[key]


class CrossSpectrum:
    """Adds up one plane's sums, stretch by stretch. `bands` is (band, k) and its first holds every mode."""

    def __init__(self, views: Views, bands: np.ndarray, blocks: int, lags: int, by_row: bool) -> None:
        self.views, self.bands, self.blocks, self.lags, self.by_row = views, bands, blocks, lags, by_row
        self._cross: Array = None
        self._row_cross: Array = None
        self._pairs: np.ndarray = np.zeros(())
        self._exposure: np.ndarray = np.zeros(())
        self._powers: np.ndarray = np.zeros(())
        self._row_powers: np.ndarray = np.zeros(())

    def add(self, reference: Reference, modes: Array, present: np.ndarray, batch: int) -> np.ndarray:
        """Take in a stretch of modes (k, x, place), `batch` bytes at a time. Returns each place's power."""
        xp, (count, rows, places) = array_namespace(modes), modes.shape
        if self._cross is None:
            shape = (self.blocks, count, self.views.used.shape[1], reference.circle)
            self._cross = xp.zeros(shape, dtype=xp.complex64)
            self._row_cross = xp.zeros((rows, 1, reference.circle * self.by_row), dtype=xp.complex64)
        weights = xp.asarray(self.views.used * self.views.phase, dtype=xp.complex64)
        by_mode, by_row = [], xp.zeros((rows, places), dtype=xp.float32)
        for slab in _slabs(count, batch // (8 * rows * reference.circle)):
            self._add_products(reference, slab, modes[slab, ...], weights[slab, ...])
            power, kept = squared_magnitude(modes[slab, ...]), squared_magnitude(weights[slab, ...])
            by_mode.append(kept @ power)
            if self.by_row:
                power *= kept[:, 0, :, None]
                by_row += xp.sum(power, axis=0)
        by_band = to_host(_in_bands(xp.concat(by_mode), self.bands))

        def powers(used: np.ndarray | None, own: np.ndarray) -> np.ndarray:
            sums = (
                reference.powers(used, self.bands, present)[1],
                reference.over_pairs(reference.present, own),
            )
            return np.stack([part[..., : 2 * self.lags + 1] for part in sums])

        to_blocks = np.eye(self.blocks)[:, [tile.block for tile in reference.tiles]]
        self._pairs = self._pairs + to_blocks @ reference.over_pairs(reference.present, present)
        source = reference.powers(self.views.used, self.bands, present)[0]
        self._exposure = self._exposure + to_blocks @ reference.over_pairs(source, by_band)
        self._powers = self._powers + to_blocks @ powers(self.views.used, by_band)
        if self.by_row:
            self._row_powers = self._row_powers + powers(None, to_host(by_row)).sum(axis=-2)
        return by_band[0, 0]

    def _add_products(self, reference: Reference, slab: slice, modes: Array, weights: Array) -> None:
        xp, circle = array_namespace(modes), reference.circle
        row_weights = _contiguous(xp.permute_dims(weights[:, :1, :], (2, 1, 0)))
        for (block, start, _), spectrum in zip(reference.tiles, reference.spectra, strict=True):
            first = start - self.lags
            product = transform(modes[..., first : first + circle], circle)
            product *= spectrum[slab, ...]
            self._cross[block, slab, ...] += weights @ product
            if self.by_row:
                self._row_cross += row_weights @ xp.permute_dims(product, (1, 0, 2))

    def silence(self) -> None:
        """Leave every correlation undefined."""
        self._powers, self._row_powers = self._powers * 0, self._row_powers * 0

    @property
    def pairs(self) -> np.ndarray:
        return self._pairs.round()

    def lagged(self, view: int) -> Lagged:
        xp = array_namespace(self._cross)
        cross = xp.permute_dims(to_lags(self._cross[:, :, view, :]), (0, 2, 1))
        pairs = self.pairs
        powers = np.where(pairs[:, : 2 * self.lags + 1] > 0, self._powers[:, :, view].clip(0), 0)
        exposure = np.where(pairs > 0, self._exposure[:, view].clip(0), 0).transpose(1, 2, 0)
        return Lagged(_contiguous(cross), pairs, exposure.copy(), powers)

    def row_correlation(self) -> np.ndarray:
        """Each row's aligned correlation, as (x, lag)."""
        window = 2 * self.lags + 1
        cross = np.real(to_host(to_lags(self._row_cross))[:, 0, :window])
        return np.where(self._pairs.sum(axis=0)[:window] > 0.5, normalised(cross, *self._row_powers), np.nan)


def same_instant(source: Array, modes: Array, tiles: list[Tile], blocks: int, batch: int) -> np.ndarray:
    """Σₜ conj(source)·modes and Σₜ|modes|² over each block, for modes (k, x, place), as (2, block, k, x)."""
    xp, (count, rows, places) = array_namespace(modes), modes.shape
    sums = xp.zeros((2, blocks, count, rows), dtype=xp.complex128)
    for slab in _slabs(count, batch * len(tiles) // (8 * rows * places)):
        for block, start, stop in tiles:
            own = modes[slab, :, start:stop]
            sums[0, block, slab, :] += xp.vecdot(source[slab, :, start:stop], own)
            sums[1, block, slab, :] += xp.vecdot(own, own)
    return to_host(sums)


def _slabs(count: int, step: int) -> list[slice]:
    return [slice(first, min(first + max(step, 1), count)) for first in range(0, count, max(step, 1))]


def _in_bands(by_mode: Array, bands: np.ndarray) -> Array:
    xp = array_namespace(by_mode)
    return xp.tensordot(xp.asarray(bands, dtype=by_mode.dtype), by_mode, axes=1)


def _contiguous(array: Array) -> Array:
    xp = array_namespace(array)
    return xp.reshape(xp.reshape(array, (-1,), copy=True), array.shape)


def normalised(cross: Array, first: Array, second: Array) -> np.ndarray:
    """A sum of products over the root of its two sums of squares; NaN where nothing fluctuates."""
    product = first * second
    return cross / np.sqrt(np.where(product > 0, product, np.nan))
