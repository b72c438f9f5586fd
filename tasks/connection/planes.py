"""Everything that is reported of one plane, worked out on the worker that holds its sums."""

from typing import Any

import numpy as np

from ..arrays import to_host
from .fluctuations import Baseline
from .nulls import threshold
from .peaks import Resampling, Strength, judge, lag_bands, surfaces, total, zero_lag_null
from .records import Record
from .rows import SameInstant, corrections, shift_check
from .spectra import Lagged, normalised
from .sweep import VIEWS, Job, PlaneSums, sweep

Results = dict[str, Any]
"""Arrays by the name of their variable. A list holds one `Results` for each band or control."""

ODD_FIELDS = ("Vi", "NVi")
"""Flows toward the two plates have opposite signs, so a pulse may show in these as a negative peak."""
MAPS = ("aligned", "wide", "unaligned", "n=0")
WIDE = 4
MOVIE_FRAMES = 16
PLANE_SHIFTS, PLATE_SHIFTS = 39, 199


def measure(job: Job) -> dict[int, Results]:
    return {sums.y: _plane(job, sums) for sums in sweep(job)}


def measure_curves(job: Job) -> dict[int, np.ndarray]:
    """Only the aligned n > 0 correlation against lag, for a reference that should be unrelated."""
    return {sums.y: surfaces(sums.pattern.lagged(0), sums.pattern.bands)[0] for sums in sweep(job)}


def _plane(job: Job, sums: PlaneSums) -> Results:
    plan, tiling, y = job.plan, job.tiling, sums.y
    resamplings = [
        Resampling(tiling.blocks, tiling.units(time), time, tiling.count, plan.seed)
        for time in job.survey.decorrelation
    ]
    on_plate = y in plan.plates.values()
    shifts = PLATE_SHIFTS if on_plate else PLANE_SHIFTS
    strength: Strength = "envelope" if job.reference.field in ODD_FIELDS else "positive"
    aligned, bands = sums.pattern.lagged(0), sums.pattern.bands
    by_band = judge(aligned, bands, resamplings[:-1], "envelope", shifts)
    by_band += judge(sums.mean.lagged(0), sums.mean.bands, resamplings[-1:], strength, shifts)
    plane = SameInstant(sums.cross, sums.powers, plan.geometry.nz)
    results = {
        "band": by_band,
        "correlation": by_band[0]["band_correlation"],
        "unaligned_correlation": surfaces(sums.pattern.lagged(1), bands)[0],
        "time_mean": to_host(sums.baseline.mean).mean(axis=-1, dtype=np.float64),
        **_rows(job, plane, y),
    }
    if y in plan.panels:
        results |= _panel(job, sums, results["time_mean"])
    if on_plate:
        results |= _plate(job, sums, aligned, resamplings[0])
        cells = plan.shift[plan.rows, y] / plan.geometry.dz
        results |= corrections(plane.of(rows=plan.rows), cells, plan.band_modes, resamplings)
    return results


def _rows(job: Job, plane: SameInstant, y: int) -> Results:
    plan, whole = job.plan, plane.merged()
    cells = plan.shift[:, y] / plan.geometry.dz
    cells = cells.round() if plan.whole_cells else cells
    aligned, unaligned = whole.sums(cells)[:, 0], whole.sums(np.zeros_like(cells))[:, 0]
    parts = (aligned[:, 1:], aligned[:, 1 : WIDE + 1], unaligned[:, 1:], aligned[:, :1])
    maps = np.stack([normalised(*part.sum(axis=1)) for part in parts])
    maps[:-1, np.isnan(cells)] = np.nan

    power = whole.powers[1, 0] / (job.tiling.count * plane.nz)
    by_mode = power[:, plan.rows].sum(axis=1)
    variance = by_mode[1:].sum() or np.nan
    cross = (whole.cross[0] * whole.phase(cells))[:, plan.rows].sum(axis=1)
    pooled, cells = plane.of(rows=plan.rows), cells[plan.rows]
    return {
        "row_correlation": maps,
        "row_rms": job.survey.scale * np.sqrt([power[1:].sum(axis=0), power[0]]),
        "mode_coherence": normalised(np.abs(cross), *aligned[1:, :, plan.rows].sum(axis=-1)),
        "mode_variance_share": by_mode / variance,
        "variance_share": plan.band_modes @ by_mode / variance,
        "convergence": normalised(*pooled.sums(cells)[:, :, 1:].sum(axis=(2, 3)).cumsum(axis=1)),
        **shift_check(pooled, cells),
    }


def _panel(job: Job, sums: PlaneSums, time_mean: np.ndarray) -> Results:
    plan, scale = job.plan, job.survey.scale
    fitted = sums.baseline
    baseline = Baseline(
        to_host(fitted.mean), None if fitted.slope is None else to_host(fitted.slope), fitted.centre
    )
    record = Record(job.reference.corpus, job.reference.field, sums.y)
    rows, nz = plan.rows.stop - plan.rows.start, plan.geometry.nz
    mean, power = np.concatenate(sums.history, axis=1).astype(np.float64)
    return {
        "radius_lag": np.stack([sums.pattern.row_correlation(), sums.mean.row_correlation()]),
        "movie": baseline.remove(*record.read(slice(-MOVIE_FRAMES, None))),
        "plane_mean": time_mean[plan.rows].mean() + scale * mean / (rows * nz**0.5),
        "plane_rms": scale * np.sqrt(power / (rows * nz)),
    }


def _plate(job: Job, sums: PlaneSums, aligned: Lagged, resampling: Resampling) -> Results:
    nz, lags, everything = job.plan.geometry.nz, job.tiling.lags, sums.pattern.bands[:1]
    others = [sums.pattern.lagged(view) for view in range(1, len(VIEWS))]
    turns = np.exp(2j * np.pi * np.arange(1, nz // 2 + 1)[:, None] * (np.arange(nz) - nz // 2) / nz)
    results: Results = {
        "control": [
            judge(view, everything, [resampling], "envelope", PLATE_SHIFTS)[0] for view in (aligned, *others)
        ],
        "shift_map": [
            normalised((to_host(total(view)) @ turns).real, *view.powers[:, 0].sum(axis=1)[..., None])
            for view in (aligned, others[0])
        ],
    }
    if resampling.units:
        null = np.abs(zero_lag_null(to_host(aligned.cross), aligned.pairs, lags, resampling))
        squares = sums.powers[:, :, 1:, job.plan.rows].sum(axis=(1, 3))
        results["mode_coherence_null"] = np.r_[np.nan, normalised(threshold(null), *squares)]
        results["correlation_interval"] = lag_bands(aligned, resampling)
    return results
