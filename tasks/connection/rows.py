"""What the zero-lag sums say row by row: maps, coherence by mode, and the shifts that the data prefers."""

from dataclasses import dataclass

import numpy as np

from .alignment import field_line_phase
from .resampling import Resampling
from .spectra import Views, normalised

STEPS_PER_CELL = 10
CORRECTIONS = ("cell_map", "exact_map", "cell_residual", "subcell_residual")
"""Ever finer alignments: the map in whole cells or exact, and each plus a residual fitted to the data."""


@dataclass(frozen=True)
class SameInstant:
    """One plane's zero-lag sums before alignment. Shifts are in toroidal cells."""

    cross: np.ndarray
    """(block, k, x)."""
    powers: np.ndarray
    """(reference or plane, block, k, x)."""
    nz: int

    def of(self, blocks: slice = slice(None), rows: slice = slice(None)) -> "SameInstant":
        return SameInstant(self.cross[blocks, :, rows], self.powers[:, blocks, :, rows], self.nz)

    def merged(self) -> "SameInstant":
        return SameInstant(self.cross.sum(0, keepdims=True), self.powers.sum(1, keepdims=True), self.nz)

    def halves(self) -> tuple["SameInstant", "SameInstant"]:
        middle = len(self.cross) // 2
        return self.of(slice(middle)).merged(), self.of(slice(middle, None))

    def phase(self, cells: np.ndarray) -> np.ndarray:
        return field_line_phase(cells, self.nz, 1.0).T

    def sums(self, cells: np.ndarray) -> np.ndarray:
        """The product and the two sums of squares once each row is shifted, as (3, block, k, x)."""
        phase = self.phase(cells)
        return np.stack([np.real(self.cross * phase), self.powers[0], self.powers[1] * np.abs(phase) ** 2])

    def pooled(self, views: Views, bands: np.ndarray) -> np.ndarray:
        """The same sums over each band (band, k) under each view, as (band, 3, block, view)."""
        weights = views.used * views.phase
        parts = zip((self.cross, *self.powers), (weights, views.used, np.abs(weights) ** 2), strict=True)
        by_mode = np.stack([np.real(sums.swapaxes(0, 1) @ weight.mT) for sums, weight in parts], axis=1)
        return np.tensordot(bands, by_mode, axes=1)

    def scan(self, cells: np.ndarray | None = None) -> np.ndarray:
        """Each row's n > 0 correlation against a further shift, in tenths of a cell round the wedge."""
        cross = self.cross.sum(axis=0) * (1 if cells is None else self.phase(cells))
        cross[0] = 0
        steps = self.nz * STEPS_PER_CELL
        profile = np.fft.irfft(cross.T, steps) * steps / 2
        return normalised(profile, *self.powers[:, :, 1:].sum(axis=(1, 2))[..., None])

    def best_shift(self) -> np.ndarray:
        """The shift that each row prefers, with no geometry, within ± half the wedge."""
        return _argmax(self.scan(), self.nz, self.nz / 2, 1)

    def residual(self, cells: np.ndarray, whole_cells: bool = False) -> np.ndarray:
        """The further shift, within a quarter of the wedge, that each row and its neighbours prefer."""
        profile = np.pad(np.nan_to_num(self.scan(cells)), ((1, 1), (0, 0)))
        smooth = profile[:-2] + 2 * profile[1:-1] + profile[2:]
        return _argmax(smooth, self.nz, max(self.nz / 4, 1), STEPS_PER_CELL if whole_cells else 1)

    def correlation(self, cells: np.ndarray) -> float:
        """Of n > 0, pooled over rows and blocks."""
        return float(normalised(*self.sums(cells)[:, :, 1:].sum(axis=(1, 2, 3))))


def wrapped(cells: np.ndarray, nz: int) -> np.ndarray:
    return (cells + nz / 2) % nz - nz / 2


def _argmax(profile: np.ndarray, nz: int, reach: float, stride: int) -> np.ndarray:
    cells = wrapped(np.arange(profile.shape[1]) / STEPS_PER_CELL, nz)[::stride]
    allowed = np.abs(cells) <= reach
    return cells[allowed][np.nan_to_num(profile[:, ::stride][:, allowed]).argmax(axis=1)]


def shift_check(plane: SameInstant, cells: np.ndarray) -> dict[str, np.ndarray | float]:
    """Each row's best shift; and, as that flatters noise, the first half's scored on the second half."""
    whole, (first, second) = plane.merged(), plane.halves()
    best, second = whole.best_shift(), second.merged()
    correlation = normalised(*whole.sums(best)[:, 0, 1:].sum(axis=1))
    return {
        "best_shift": np.where(np.isnan(correlation), np.nan, best),
        "best_shift_correlation": correlation,
        "free_shift_held_out": second.correlation(first.best_shift()),
        "map_held_out": second.correlation(cells),
    }


def corrections(
    plane: SameInstant, cells: np.ndarray, bands: np.ndarray, resamplings: list[Resampling]
) -> dict[str, np.ndarray]:
    """Score each of `CORRECTIONS` on the second half, with the residuals fitted on the first."""
    first, second = plane.halves()
    rounded, residual = cells.round(), first.residual(cells)
    shifts = (rounded, cells, rounded + first.residual(rounded, whole_cells=True), cells + residual)
    sums = np.einsum("csbk,nk->nsbc", np.stack([second.sums(shift).sum(axis=-1) for shift in shifts]), bands)
    scores = normalised(*sums.sum(axis=2).swapaxes(0, 1))
    gains = np.full((*scores.shape, 2, 2), np.nan)
    for band, whole in enumerate(resamplings):
        if (half := whole.second_half).units:
            draws = normalised(*half.weights @ sums[band])
            gains[band] = half.bands(scores[band] - scores[band, 0], draws - draws[:, :1])
    defined = first.powers[:, 0, 1:].sum(axis=1).all(axis=0)
    return {
        "residual_shift": np.where(defined, residual, np.nan),
        "held_out": scores,
        "held_out_gain_interval": gains,
    }
