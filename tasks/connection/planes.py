"""Everything that is reported of one plane, worked out on the worker that holds its sums."""

from typing import Any

import numpy as np

from ..arrays import to_host
from .fluctuations import Baseline
from .nulls import beyond_memory, threshold
from .peaks import Strength, judge, pooled, surfaces
from .records import Record
from .resampling import Resampling
from .rows import SameInstant, corrections, shift_check
from .spectra import Lagged, normalised
from .sweep import VIEWS, Job, PlaneSums, sweep

Results = dict[str, Any]
"""Arrays by the name of their variable. A list holds one `Results` for each band or control."""

ODD_FIELDS = ("Vi", "NVi")
"""Flows toward the two plates have opposite signs, so a pulse may show in these as a negative peak."""
MAPS = ("aligned", "wide", "unaligned", "n=0")
WIDE = 4
EMPTY_SHARE = 1e-10
"""A band with less of the n > 0 variance, as after a toroidal filter, holds only float32 rounding."""
MOVIE_FRAMES = 16
PLANE_SHIFTS, PLATE_SHIFTS = 19, 199
"""Draws for the null of a peak. Nineteen make an exact 5 % test; verdicts need 1 % at the plates."""


def measure(job: Job) -> dict[int, Results]:
    results, resamplings = {}, None
    for sums in sweep(job):
        resamplings = resamplings or _resamplings(job, sums)
        results[sums.y] = _plane(job, sums, *resamplings)
    return results


def measure_curves(job: Job) -> dict[int, np.ndarray]:
    """Only the aligned n > 0 correlation against lag, for a reference that should be unrelated."""
    curves = {sums.y: surfaces(sums.pattern.lagged(0), sums.pattern.bands)[0] for sums in sweep(job)}
    if roll := job.reference.roll:
        null = beyond_memory(job.reference.corpus.frames, roll, job.tiling.lags, job.survey.decorrelation[0])
        return {y: np.where(null, curve, np.nan) for y, curve in curves.items()}
    return curves


def _resamplings(job: Job, sums: PlaneSums) -> tuple[list[Resampling], list[Resampling]]:
    """Each band's draws for the lagged sums, and for those at zero lag, whose blocks may be finer."""
    tiling, times, seed = job.tiling, job.survey.decorrelation, job.plan.seed
    pairs = [sums.pattern.pairs] * (len(times) - 1) + [sums.mean.pairs]
    lagged = zip(pairs, tiling.lag_units(times), times, strict=True)
    return (
        [Resampling(own, tiling.lags, units, time, seed) for own, units, time in lagged],
        [Resampling(pairs[-1], tiling.lags, tiling.units(time), time, seed) for time in times],
    )


def _plane(job: Job, sums: PlaneSums, resamplings: list[Resampling], instant: list[Resampling]) -> Results:
    plan, y = job.plan, sums.y
    on_plate = y in plan.plates.values()
    shifts = PLATE_SHIFTS if on_plate else PLANE_SHIFTS
    strength: Strength = "envelope" if job.reference.field in ODD_FIELDS else "positive"
    aligned, bands = sums.pattern.lagged(0), sums.pattern.bands
    by_band = judge(aligned, bands, resamplings[:-1], "envelope", shifts)
    by_band += judge(sums.mean.lagged(0), sums.mean.bands, resamplings[-1:], strength, shifts, steady=True)
    plane = SameInstant(sums.cross, sums.powers, plan.geometry.nz)
    by_view = plane.of(rows=plan.rows).pooled(sums.views, plan.band_modes)
    intervals = [own.correlation_bands(band) for own, band in zip(instant, by_view, strict=True)]
    for result, bands_by_view in zip(by_band, intervals, strict=True):
        result["zero_lag_interval"] = bands_by_view[0]
    power = sums.powers[..., plan.rows].sum(axis=(1, 3)) @ plan.band_modes[:-1].T
    for band in np.flatnonzero((power < EMPTY_SHARE * power[:, :1]).any(axis=0)):
        by_band[band] = {"zero_lag": np.nan}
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
        results |= _plate(job, sums, aligned, by_band[0], resamplings[0])
        cells = plan.shift[plan.rows, y] / plan.geometry.dz
        results |= corrections(plane.of(rows=plan.rows), cells, plan.band_modes, instant)
        for control, interval in zip(results["control"], intervals[0], strict=False):
            control["zero_lag_interval"] = interval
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
    own, cells = plane.of(rows=plan.rows), cells[plan.rows]
    return {
        "row_correlation": maps,
        "row_rms": job.survey.scale * np.sqrt([power[1:].sum(axis=0), power[0]]),
        "mode_coherence": normalised(np.abs(cross), *aligned[1:, :, plan.rows].sum(axis=-1)),
        "mode_variance_share": by_mode / variance,
        "variance_share": plan.band_modes @ by_mode / variance,
        "convergence": normalised(*own.sums(cells)[:, :, 1:].sum(axis=(2, 3)).cumsum(axis=1)),
        **shift_check(own, cells),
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


def _plate(job: Job, sums: PlaneSums, aligned: Lagged, headline: Results, resampling: Resampling) -> Results:
    nz, everything = job.plan.geometry.nz, sums.pattern.bands[:1]
    others = [sums.pattern.lagged(view) for view in range(1, sums.pattern.views.used.shape[1])]
    controls = [judge(view, everything, [resampling], "envelope", PLANE_SHIFTS)[0] for view in others]
    turns = np.exp(2j * np.pi * np.arange(1, nz // 2 + 1)[:, None] * (np.arange(nz) - nz // 2) / nz)
    results: Results = {
        # With every row inside the wall, that control is the headline itself.
        "control": [headline, *controls, headline][: len(VIEWS)],
        "shift_map": [
            normalised(np.real(to_host(view.total) @ turns), *view.powers[:, 0].sum(axis=1)[..., None])
            for view in (aligned, others[0])
        ],
    }
    if resampling.units:
        null = np.abs(resampling.zero_lag_null(to_host(aligned.cross), aligned.exposure[..., :1]))
        squares = sums.powers[:, :, 1:, job.plan.rows].sum(axis=(1, 3))
        results["mode_coherence_null"] = np.r_[np.nan, normalised(threshold(null), *squares)]
        cross = pooled(aligned.cross, everything, "positive")[..., : 2 * resampling.lags + 1]
        results["correlation_interval"] = resampling.correlation_bands(
            np.vstack([cross, aligned.powers[:, 0]])
        )
    return results
