"""A prediction as a distribution: its predictable part, plus residual planes drawn from the training block.

Whole residual planes are drawn, so samples have the errors' spectrum, radial covariance and intermittency.
"""

from dataclasses import dataclass, replace

import numpy as np

from .data import Scaling
from .planes import Planes

INTERVALS = (0.5, 0.8, 0.9, 0.95)
PEAK_QUANTILES = (0.05, 0.5, 0.95)
PEAK_SAMPLES = 59
PEAK_FRAMES = 120
_CRPS_LEVELS = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True)
class Residuals:
    modes: np.ndarray
    """(sample, k, target, x)."""
    nz: int
    symmetric: bool = True
    """Whether the errors are alike at every toroidal angle, so that any roll of one is as likely."""

    def draw(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Modes (count, k, target, x). No residual comes twice before all have come once."""
        drawn = self.modes[np.resize(random.permutation(len(self.modes)), count)]
        if self.symmetric:
            turns = random.integers(self.nz, size=(count, 1)) * np.arange(drawn.shape[1]) / self.nz
            drawn *= np.exp(2j * np.pi * turns).astype(drawn.dtype)[..., None, None]
        return drawn


def sorted_rows(planes: Planes, name: str) -> np.ndarray:
    """(x, value): all values of each row of one channel, rising."""
    values = planes.channels((name,)).values[:, 0].swapaxes(0, 1)
    rows = np.ascontiguousarray(values).reshape(len(values), -1)
    rows.sort()
    return rows


def row_scores(errors: np.ndarray, residuals: np.ndarray) -> tuple[float, np.ndarray]:
    """Mean CRPS and coverage of `INTERVALS`, of one row's sorted errors under its sorted residuals."""

    def quantiles(levels: np.ndarray) -> np.ndarray:
        return residuals[(levels * len(residuals)).astype(int)]

    # CRPS is twice the quantile loss, averaged over the levels.
    forecast = quantiles(_CRPS_LEVELS)
    below = np.searchsorted(errors, forecast)
    totals = np.concatenate([[0], np.cumsum(errors, dtype=np.float64)])
    forecast = forecast.astype(np.float64)
    loss = _CRPS_LEVELS * (totals[-1] - len(errors) * forecast) + below * forecast - totals[below]
    half = np.array(INTERVALS) / 2
    covered = np.searchsorted(errors, quantiles(0.5 + half), "right") - np.searchsorted(
        errors, quantiles(0.5 - half)
    )
    return float(2 * loss.mean() / len(errors)), covered / len(errors)


def cell_scores(errors: Planes, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """CRPS (target,) and coverage (target, x, interval) of truth − prediction, under residual modes."""
    bank = replace(errors, modes=residuals, frames=np.arange(len(residuals)))
    rows = [
        list(map(row_scores, sorted_rows(errors, name), sorted_rows(bank, name), strict=True))
        for name in errors.names
    ]
    return np.mean([[crps for crps, _ in row] for row in rows], axis=1), np.array(
        [[share for _, share in row] for row in rows]
    )


def peak_frames(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, PEAK_FRAMES)).round().astype(int)


def peak_scores(
    truth: Planes, prediction: Planes, residuals: Residuals, scaling: Scaling, rows: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """The peak on `rows` (target, x), time mean included, on `peak_frames`: smooth, sampled and true."""
    shown = peak_frames(len(truth))
    drawn = replace(truth, modes=residuals.draw(PEAK_SAMPLES, np.random.default_rng(seed)))
    mean = np.where(rows[..., None], scaling.mean, -np.inf).astype(np.float32)
    mean[~rows.any(axis=1)] = np.nan
    true, smooth = (scaling.fluctuations(planes[shown]) + mean for planes in (truth, prediction))
    samples = scaling.fluctuations(drawn).reshape(PEAK_SAMPLES, len(mean), -1)
    peaks = np.array(
        [[(plane.ravel() + samples[:, i]).max(axis=1) for plane in smooth[:, i]] for i in range(len(mean))]
    )
    # At these positions, a further draw falls under each quantile as often as its level says.
    quantiles = np.quantile(peaks, PEAK_QUANTILES, axis=-1, method="weibull").transpose(1, 2, 0)
    true_peak = true.max(axis=(2, 3)).T
    inside = (true_peak >= quantiles[..., 0]) & (true_peak <= quantiles[..., -1])
    return {
        "peak_quantiles": quantiles,
        "peak_of_mean": smooth.max(axis=(2, 3)).T,
        "peak_coverage": np.where(np.isnan(quantiles[..., 0]), np.nan, inside).mean(axis=1),
        "true_peak": true_peak,
    }


def distribution_scores(
    truth: Planes, prediction: Planes, residuals: Residuals, scaling: Scaling, rows: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """Peaks are taken on `rows`, and the rest on all."""
    crps, coverage = cell_scores(replace(truth, modes=truth.modes - prediction.modes), residuals.modes)
    coverage[~np.isfinite(crps)] = np.nan  # a target without a prediction
    cells = {
        "crps": crps,
        "coverage": coverage.mean(axis=1),
        "row_coverage": coverage[..., INTERVALS.index(0.9)],
    }
    return cells | peak_scores(truth, prediction, residuals, scaling, rows, seed)
