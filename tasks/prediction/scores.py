"""Scores of a prediction. All come from sums per frame, which add over any choice of frames."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..bootstrap import interval, resample, time_blocks
from ..connection.alignment import mode_decorrelation_time
from .planes import Planes, mode_weights

Part = Literal["all", "pattern", "mean"]
"""All modes, n ≠ 0, or n = 0."""
PARTS: tuple[Part, ...] = ("all", "pattern", "mean")
WIDE_MODES = 20
BANDS = ("all", "n = 0", f"0 < n ≤ {WIDE_MODES}", f"n > {WIDE_MODES}")
DRAWS = 300
CACHED_VALUES = 2**16


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where nothing varies."""
    return top / np.where(bottom > 0, bottom, np.nan)


def correlation(moments: np.ndarray) -> np.ndarray:
    """Pearson's coefficient from moments (..., 6): Σy², Σp², Σyp, Σy, Σp and the count."""
    yy, pp, yp, y, p, count = np.moveaxis(moments, -1, 0)
    count = np.maximum(count, 1e-300)
    variances = [np.where(s - m * m / count > 1e-6 * s, s - m * m / count, 0) for s, m in ((yy, y), (pp, p))]
    return ratio(yp - y * p / count, np.sqrt(variances[0] * variances[1]))


def skill(moments: np.ndarray) -> np.ndarray:
    """1 − MSE/Var, with the variance about the training mean, which is zero after standardisation."""
    yy, pp, yp = np.moveaxis(moments[..., :3], -1, 0)
    return ratio(2 * yp - pp, yy)


SCORES = {"correlation": correlation, "skill": skill}


@dataclass(frozen=True)
class Sums:
    """What scoring keeps of a truth y and its prediction p. `SCORES` take any of its `moments`."""

    by_mode: np.ndarray
    """(frame, target, k, 3): Σy², Σp² and Σyp over rows."""
    by_row: np.ndarray
    """(frame, target, x, 3): the same over the modes n ≠ 0."""
    profiles: np.ndarray
    """(frame, target, x, 2): the toroidal means of y and p."""
    best_overlap: np.ndarray
    """(frame, target): Σyp after the best rigid toroidal roll of p."""
    nz: int

    def row_moments(self, part: Part = "all") -> np.ndarray:
        """(frame, target, x, 6)."""
        moments = np.zeros((*self.by_row.shape[:-1], 6))
        moments[..., 5] = self.nz
        if part != "pattern":
            y, p = np.moveaxis(self.profiles.astype(np.float64), -1, 0)
            moments[..., :5] = self.nz * np.stack([y * y, p * p, y * p, y, p], axis=-1)
        if part != "mean":
            moments[..., :3] += self.by_row
        return moments

    def moments(self, part: Part = "all") -> np.ndarray:
        """(frame, target, 6). Sum them over the frames to pool."""
        return self.row_moments(part).sum(axis=2)

    def mode_moments(self) -> np.ndarray:
        """(frame, target, k, 6)."""
        moments = np.zeros((*self.by_mode.shape[:-1], 6))
        moments[..., :3], moments[..., 5] = self.by_mode, 1
        moments[:, :, 0] = self.moments("mean")
        return moments

    def band_moments(self, n: np.ndarray) -> np.ndarray:
        """Pooled (target, band, 6) for `BANDS`, given each mode's toroidal number."""
        pooled = self.mode_moments().sum(axis=0)
        bands = [n == 0, (n > 0) & (n <= WIDE_MODES), n > WIDE_MODES]
        return np.stack(
            [self.moments().sum(axis=0), *(pooled[:, band].sum(axis=1) for band in bands)], axis=1
        )

    def load_correlation(self, area: np.ndarray) -> np.ndarray:
        """(target,): the correlation in time of the plate totals, for cell areas (target, x)."""
        y, p = np.einsum("tgxm,gx->mtg", self.profiles.astype(np.float64), area)
        return correlation(np.stack([y * y, p * p, y * p, y, p, np.ones_like(y)], axis=-1).sum(axis=0))

    def shift_aligned_correlation(self) -> np.ndarray:
        """(frame, target): each frame's correlation after the best rigid toroidal roll of the prediction."""
        moments = self.moments()
        moments[..., 2] = self.best_overlap
        return correlation(moments)


def score_sums(truth: Planes, prediction: Planes) -> Sums:
    """Compare planes frame by frame, in the order given."""
    from scipy import fft

    frames, modes, targets, rows = truth.modes.shape
    by_mode = np.empty((frames, targets, modes, 3), np.float32)
    by_row = np.empty((frames, targets, rows, 3), np.float32)
    spectrum = np.empty((frames, targets, modes), np.complex64)
    ones = np.ones(rows, np.complex64)
    pattern = (np.arange(modes) > 0).astype(np.complex64)
    step = max(CACHED_VALUES // truth.modes[0].size, 1)
    for start in range(0, frames, step):
        block = slice(start, start + step)
        y, p = truth.modes[block], prediction.modes[block]
        y_conjugate, p_conjugate = y.conj(), p.conj()
        for index, product in enumerate((y * y_conjugate, p * p_conjugate, y * p_conjugate)):
            over_rows = (product.reshape(-1, rows) @ ones).reshape(-1, modes, targets).swapaxes(1, 2)
            by_mode[block, ..., index] = over_rows.real
            by_row[block, ..., index] = (pattern @ product.reshape(len(y), modes, -1)).real.reshape(
                -1, targets, rows
            )
            spectrum[block] = over_rows
    overlaps = np.asarray(fft.irfft(spectrum / mode_weights(truth.nz) ** 2, truth.nz, norm="forward"))
    profiles = np.real(np.stack([truth.modes[:, 0], prediction.modes[:, 0]], axis=-1)) / truth.nz**0.5
    return Sums(by_mode, by_row, profiles, overlaps.max(axis=-1), truth.nz)


def decorrelation(planes: Planes, rows: int = 6) -> float:
    """In frames: the longest among the channels, measured on a few evenly spaced rows."""
    step = max(planes.modes.shape[-1] // rows, 1)
    times = []
    for channel in range(len(planes.names)):
        series = planes.modes[:, :, channel, step // 2 :: step].reshape(len(planes), -1)
        times.append(mode_decorrelation_time(series - series.mean(axis=0), planes.frames))
    return max(times)


def bootstrap_moments(
    moments: np.ndarray, decorrelation: float, seed: int, draws: int = DRAWS
) -> tuple[np.ndarray, int]:
    """Pooled moments (draw, ...) of resampled time blocks, and how many blocks there are.

    Records of equal length get the same draws, so differences between models are paired.
    """
    edges = time_blocks(len(moments), decorrelation)
    blocks = np.add.reduceat(moments, edges[:-1], axis=0)
    return np.tensordot(resample(len(blocks), draws, seed), blocks, axes=1), len(blocks)


def paired_difference(
    first: np.ndarray,
    second: np.ndarray,
    decorrelation: float,
    *,
    score: str = "correlation",
    level: float = 0.68,
    seed: int = 0,
    draws: int = DRAWS,
) -> tuple[np.ndarray, np.ndarray, int]:
    """The pooled score of `first` minus that of `second`, its band (2, ...), and the number of blocks.

    Both are moments (frame, ..., 6) of the same frames. The band is NaN under five blocks.
    """
    measure = SCORES[score]
    (one, blocks), (other, _) = (bootstrap_moments(m, decorrelation, seed, draws) for m in (first, second))
    band = interval(measure(one) - measure(other), blocks, level)
    return measure(first.sum(axis=0)) - measure(second.sum(axis=0)), band, blocks
