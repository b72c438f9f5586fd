"""The local transfer: small ridges along each field line, pooled over nearby rows and modes, and blended."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .band import Band
from .folds import FOLDS
from .stacking import blend, neighbours, pool, zone_weights
from .stencil import Stencil, drift_phase

BLEND_MODE_WIDTH = 2.5
ZONE_SHARING = 0.1
"""The weight with which every row counts toward every zone's blend."""

Candidate = tuple[np.ndarray, np.ndarray]
"""The features that it uses, and its weights (k, x, used feature, column)."""


@dataclass(frozen=True)
class Family:
    """Candidates that pool alike. Their penalties are in samples' worth of each feature's variance."""

    row_width: float
    """As a share of the rows."""
    mode_width: float
    wide: tuple[float, ...] = ()
    """Penalties of the candidates that use the whole stencil."""
    line: tuple[float, ...] = ()
    """Those of the candidates that use only the row's own field line."""
    single: tuple[float, ...] = ()
    """Those of the candidates that use one field on that line."""
    plain: bool = False
    """Pooled widely enough to be used without clear evidence."""

    def choices(self, stencil: Stencil) -> list[tuple[np.ndarray, float]]:
        """Each candidate's features and penalty."""
        offset, _, field = stencil.features
        uses = [(np.full(len(offset), True), self.wide), (offset == 0, self.line)]
        uses += [((offset == 0) & (field == one), self.single) for one in range(stencil.fields)]
        return [(np.flatnonzero(used), penalty) for used, penalties in uses for penalty in penalties]


FAMILIES = (
    Family(0.16, 1, line=(20, 300), single=(100,), plain=True),
    Family(0.06, 0.7, line=(60,), plain=True),
    Family(0.16, 1, wide=(60,)),
    Family(0, 0, wide=(10,), single=(10,)),
)


def fit_candidates(moments: np.ndarray, stencil: Stencil, samples: int) -> list[Candidate]:
    """Every family's ridges, from moments (k, x, feature, feature + column)."""
    modes, rows, features, _ = moments.shape
    candidates = []
    pooled, widths = moments, (0, 0)
    for family in FAMILIES:
        along_k, along_x = neighbours(modes, family.mode_width), neighbours(rows, family.row_width * rows)
        if widths != (widths := (family.mode_width, family.row_width)):
            pooled = pool(pool(moments, along_k, 0), along_x, 1) if any(widths) else moments
        count = samples * np.outer(along_k.sum(axis=1), along_x.sum(axis=1))[..., None]
        variance = np.einsum("...ii->...i", pooled[..., :features]).real / count
        variance = np.maximum(variance, 0.1 * variance.mean(axis=1, keepdims=True)) + 1e-6
        for used, penalty in family.choices(stencil):
            chosen = pooled.take(used, axis=2)
            gram = chosen.take(used, axis=3)
            np.einsum("...ii->...i", gram)[...] += penalty * (variance * stencil.remoteness)[..., used]
            candidates.append((used, np.linalg.solve(gram, chosen[..., features:])))
    return candidates


def validation_sums(candidates: Sequence[Candidate], moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Σyp as (k, zone, column, candidate), and Σpp′ with a second candidate axis."""
    _, rows, features, width = moments.shape
    zones = zone_weights(rows) + ZONE_SHARING
    overlaps, powers = [], []
    weights = np.zeros((rows, width - features, len(candidates), features), np.complex64)
    for k, mode in enumerate(moments):
        for index, (used, fitted) in enumerate(candidates):
            weights[:, :, index, used] = fitted[k].mT
        applied = (weights.reshape(rows, -1, features) @ mode[..., :features].mT).reshape(weights.shape)
        wanted = np.ascontiguousarray(mode[..., features:].mT).view(np.float32)[..., None]
        overlaps.append(pool((weights.view(np.float32) @ wanted)[..., 0], zones, 0))
        powers.append(pool(weights.view(np.float32) @ applied.view(np.float32).mT, zones, 0))
    return np.stack(overlaps), np.stack(powers)


def band_moments(band: Band, turn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Folds.moments` of every mode and row, each mode scaled to unit power so that all count alike."""
    modes, rows, columns = turn.shape
    count = band.stencil.features.shape[1]
    fit = np.empty((FOLDS + 1, modes, rows, count, count + columns), np.complex64)
    own = np.empty_like(fit[1:])
    for k in range(modes):
        outputs = band.outputs(k) * turn[k].conj()[..., None]
        power = sum(np.vdot(part, part).real / part.size for part in (band.inputs[:, k], outputs))
        features = band.features(k)
        moments = band.folds.moments(features, np.concatenate([features, outputs], axis=1))
        fit[:, k], own[:, k] = (part * np.float32(1 / (power + 1e-10)) for part in moments)
    return fit, own


def fit_local(band: Band) -> np.ndarray:
    """Weights (fold + 1, k, x, feature, column); the last are fitted on every sample."""
    # Undoing the drift over the lag keeps the weights smooth from row to row and mode to mode.
    turn = (drift_phase(band.step)[..., None] ** band.column_lags).astype(np.complex64)
    fit, own = band_moments(band, turn)
    candidates = [fit_candidates(moments, band.stencil, band.folds.samples) for moments in fit]
    overlaps, powers = zip(*map(validation_sums, candidates, own), strict=True)
    weights = np.zeros((*fit.shape[:-1], turn.shape[-1]), np.complex64)
    del fit, own
    plain = np.array([family.plain for family in FAMILIES for _ in family.choices(band.stencil)])
    shares = blend(np.stack(overlaps), np.stack(powers), plain, BLEND_MODE_WIDTH, band.folds.doubt)
    for fold, fitted in enumerate(candidates):
        share = pool(shares[fold], zone_weights(turn.shape[1]).T, 1)
        for index, (used, candidate) in enumerate(fitted):
            weights[fold][:, :, used] += share[:, :, None, :, index] * candidate
    weights *= turn[:, :, None]
    return weights
