"""The local transfer: small ridges along each field line, pooled over nearby rows and modes, and blended."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .band import Band
from .folds import FOLDS
from .stacking import blend, neighbours, pool, zone_weights
from .stencil import Stencil, drift_phase

BLEND_MODE_WIDTH = 1.5
ZONE_SHARING = 0.25
"""The weight with which every row counts toward every zone's blend."""
CACHED_VALUES = 2**19
WHITENING = 0.9
"""The share of the errors' memory that is filtered out before a fit."""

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
    Family(0.16, 1, wide=(30,), line=(10, 150), single=(50,), plain=True),
    Family(0.06, 0.7, line=(30,), plain=True),
    Family(0, 0, wide=(10,), single=(10,)),
)


def fit_candidates(moments: np.ndarray, stencil: Stencil, samples: int) -> list[Candidate]:
    """Every family's ridges, from moments (k, x, feature, feature + column)."""
    modes, rows, features, _ = moments.shape
    candidates = []
    for family in FAMILIES:
        along_k, along_x = neighbours(modes, family.mode_width), neighbours(rows, family.row_width * rows)
        pooled = pool(pool(moments, along_k, 0), along_x, 1) if family.row_width else moments
        count = samples * np.outer(along_k.sum(axis=1), along_x.sum(axis=1))[..., None]
        variance = np.einsum("...ii->...i", pooled[..., :features]).real / count
        variance = np.maximum(variance, 0.1 * variance.mean(axis=1, keepdims=True)) + 1e-6
        for used, penalty in family.choices(stencil):
            penalties = penalty * (variance * stencil.remoteness)[..., used]
            candidates.append(
                (used, np.stack([_solve(*mode, used) for mode in zip(pooled, penalties, strict=True)]))
            )
    return candidates


def _solve(moments: np.ndarray, penalties: np.ndarray, used: np.ndarray) -> np.ndarray:
    """One mode's weights (x, used feature, column)."""
    chosen = moments.take(used, axis=1)
    gram = chosen.take(used, axis=2)
    np.einsum("...ii->...i", gram)[...] += penalties
    return np.linalg.solve(gram, chosen[..., moments.shape[1] :])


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


def error_memory(features: np.ndarray, outputs: np.ndarray, phase: np.ndarray) -> float:
    """How much of a rough fit's error is left one sample later, carried along the drift `phase` (x,)."""
    rows, count, _ = features.shape
    near, left = neighbours(rows, FAMILIES[0].row_width * rows), features.conj()
    gram, cross = (pool(left @ right.mT, near, 0) for right in (features, outputs))
    np.einsum("...ii->...i", gram)[...] *= 1.01
    weights = np.linalg.solve(gram + 1e-6 * np.eye(count, dtype=np.float32), cross)
    errors = outputs - weights.mT @ features
    power = np.vecdot(errors, errors).real.sum(axis=0)
    kept = (phase.conj() @ np.vecdot(errors[..., :-1], errors[..., 1:])).real
    return max(float(np.mean(kept[power > 0] / power[power > 0])), 0) if power.any() else 0


def whitened(series: np.ndarray, frames: np.ndarray, carry: np.ndarray) -> np.ndarray:
    """(x, series, sample) less `carry` (x,) times the frame before, by the Prais-Winsten transform.

    Errors that last many frames make a record worth few samples. Filtering both sides restores the rest.
    """
    rest = np.empty_like(series)
    np.multiply(series[..., :-1], -carry[:, None, None], out=rest[..., 1:])
    rest[..., 1:] += series[..., 1:]
    first = np.flatnonzero(np.diff(frames, prepend=frames[0]) != 1)
    rest[..., first] = series[..., first] * np.sqrt(1 - np.abs(carry[:, None, None]) ** 2)
    return rest


def band_moments(band: Band, turn: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """`Folds.moments` of every mode and row, each mode scaled to unit power so that all count alike.

    Patterns are fitted on whitened series, and validated on the series as they are.
    """
    modes, rows, columns = turn.shape
    folds, count = band.folds, band.stencil.features.shape[1]
    stored = [np.empty((modes, rows, count, count + columns), np.complex64) for _ in range(2 * FOLDS + 1)]
    line, step = band.stencil.features[0] == 0, max(CACHED_VALUES // (folds.samples * count), 1)
    for k in range(modes):
        outputs = band.outputs(k) * turn[k].conj()[..., None]
        power = sum(np.vdot(part, part).real / part.size for part in (band.inputs[:, k], outputs))
        features, phase = band.features(k), drift_phase(band.step[k])
        memory = 0 if folds.detrend else error_memory(features[:, line], outputs, phase)
        for some in (slice(start, start + step) for start in range(0, rows, step)):
            series = np.concatenate([features[some], outputs[some]], axis=1)
            if folds.detrend:
                fit, own = folds.moments(features[some], series)
            else:
                white = whitened(series, band.frames, WHITENING * memory * phase[some])
                fit, own = folds.moments(white[:, :count], white)[0], folds.own_moments(series, count)
            for whole, part in zip(stored, (*fit, *own), strict=True):
                np.multiply(part, np.float32(1 / (power + 1e-10)), out=whole[k, some])
    return stored[: FOLDS + 1], stored[FOLDS + 1 :]


def fit_local(band: Band) -> np.ndarray:
    """Weights (fold + 1, k, x, feature, column); the last are fitted on every sample."""
    # Undoing the drift over the lag keeps the weights smooth from row to row and mode to mode.
    turn = (drift_phase(band.step)[..., None] ** band.column_lags).astype(np.complex64)
    fit, own = band_moments(band, turn)
    candidates, sums = [], []
    while fit:  # each fold's moments are freed as soon as they are used
        candidates.append(fit_candidates(fit.pop(0), band.stencil, band.folds.samples))
        if own:
            sums.append(validation_sums(candidates[-1], own.pop(0)))
    overlaps, powers = zip(*sums, strict=True)
    modes, rows, columns = turn.shape
    weights = np.zeros((FOLDS + 1, modes, rows, band.stencil.features.shape[1], columns), np.complex64)
    plain = np.array([family.plain for family in FAMILIES for _ in family.choices(band.stencil)])
    shares = blend(np.stack(overlaps), np.stack(powers), plain, BLEND_MODE_WIDTH, band.folds.doubt)
    for fold, fitted in enumerate(candidates):
        share = pool(shares[fold], zone_weights(rows).T, 1)
        for index, (used, candidate) in enumerate(fitted):
            weights[fold][:, :, used] += share[:, :, None, :, index] * candidate
    weights *= turn[:, :, None]
    return weights
