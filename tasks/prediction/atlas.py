"""One block of the atlas: a model, fitted for a group of lags and scored on the held-out block."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..connection.nulls import p_value
from .controls import NULL_SHIFTS, equivariance_error, null_moments, null_shifts, outside_range
from .data import paired_frames
from .distribution import Residuals, cell_scores, distribution_scores
from .fitting import Fit
from .models.base import Context, Model, SharedFitModel, predict_planes
from .models.tracer.model import RESIDUAL_PLANES
from .planes import Planes
from .record import Record
from .saved import AppliedModel, Origin, save_model
from .scores import PARTS, SCORES, Sums, correlation, decorrelation, ratio, score_sums, skill

MOVIE_FRAMES = 60
MOVIE_VALUES = 100_000
"""For one target and model."""

Results = dict[str, Any]


@dataclass(frozen=True)
class Atlas:
    """What every block shares."""

    targets: Record
    context: Context
    n: np.ndarray
    """(k,): toroidal mode numbers."""
    area: np.ndarray
    """(target, x)."""
    inside_wall: np.ndarray
    """(target, x)."""
    decorrelation: np.ndarray
    """(target, part), in frames."""
    study_null: bool

    def distribution_scores(self, prediction: Planes, residuals: Residuals) -> Results:
        """Of a prediction of every held-out frame."""
        truth, scaling = self.targets.held_out, self.targets.scaling
        return distribution_scores(truth, prediction, residuals, scaling, self.inside_wall, self.context.seed)


@dataclass(frozen=True)
class Job:
    fit: Fit
    detailed: bool
    """Whether the first lag also gets the maps, controls and distribution."""
    save: dict[int, tuple[Path, Origin]]
    """By lag."""


def part_of(planes: Planes, part: str) -> Planes:
    modes = {"all": slice(None), "pattern": slice(1, None), "mean": slice(0, 1)}[part]
    return replace(planes, modes=planes.modes[:, modes])


def decorrelation_times(targets: Record, inputs: Record) -> np.ndarray:
    """(target, part), from the training block: the target's own or the slowest input's, whichever is longer.

    Fast noise on a plate hides a slow predictable part from the plate's own time, but scores still have it.
    """
    return np.maximum(_channel_times(targets.training), _channel_times(inputs.training).max(axis=0))


def _channel_times(planes: Planes) -> np.ndarray:
    """(channel, part). All modes together last at least as long as n ≠ 0."""
    times = np.zeros((len(planes.names), len(PARTS)))
    for index in np.ndindex(times.shape):
        part = part_of(planes, PARTS[index[1]])
        if part.modes.size:
            one = replace(part, modes=part.modes[:, :, index[0], None], names=planes.names[:1])
            times[index] = decorrelation(one, rows=4)
    times[:, 0] = times[:, :2].max(axis=1)
    return times


def movie_length(held_out: Planes) -> int:
    return int(
        np.clip(MOVIE_VALUES // (held_out.modes.shape[-1] * held_out.nz), 2, min(MOVIE_FRAMES, len(held_out)))
    )


def _movie(planes: Planes, scale: np.ndarray) -> np.ndarray:
    """(target, frame, x, z): the last frames, aligned, in SI units."""
    return (planes[-movie_length(planes) :].values * scale[:, None, None].astype(np.float32)).swapaxes(0, 1)


def _power(modes: np.ndarray) -> np.ndarray:
    """(target, x, k): the mean over frames of |modes|²."""
    parts = modes.view(np.float32)
    squares = np.einsum("tkgx,tkgx->gxk", parts, parts)
    return (squares[:, ::2] + squares[:, 1::2]) / len(modes)


def _cell_variance(planes: Planes) -> np.ndarray:
    """(target, x, z): the mean square about the training mean."""
    blocks = (planes[start : start + 32].values for start in range(0, len(planes), 32))
    return np.stack([np.einsum("tgxz,tgxz->gxz", block, block) for block in blocks]).sum(axis=0) / len(planes)


def describe_truth(atlas: Atlas) -> Results:
    """What the held-out plates were, whatever the model."""
    truth, training = atlas.targets.held_out, atlas.targets.training
    climate = training.modes[:: -(-len(training) // RESIDUAL_PLANES)]
    return {
        "truth": _movie(truth, atlas.targets.scaling.scale),
        "truth_spectrum": _power(truth.modes) / truth.nz,
        "climate_crps": cell_scores(truth, climate)[0],
        "cell_variance": _cell_variance(truth),
    }


def run_job(job: Job, atlas: Atlas) -> dict[int, Results]:
    """Results by lag."""
    source, lags, models = job.fit.source, job.fit.lags, job.fit.models()
    inputs, targets = source.held_out, atlas.targets.held_out
    results = {}
    for lag in lags:
        model = models.pop(0)
        if lag in job.save and isinstance(model, SharedFitModel):
            save_model(job.save[lag][0], model, job.save[lag][1], source.range)
        frames = paired_frames(inputs.frames, [lag])
        truth, prediction = targets.at(frames + lag), predict_planes(model, inputs, targets.names).at(frames)
        sums = score_sums(truth, prediction)
        results[lag] = _scores(atlas, sums, np.isin(targets.frames, truth.frames))
        if job.detailed and lag == lags[0]:
            results[lag] |= _controls(atlas, model, source, truth, prediction, sums, lag)
            results[lag] |= _errors(atlas, model, truth, prediction, sums, lag)
    return results


def _scores(atlas: Atlas, sums: Sums, scored: np.ndarray) -> Results:
    """`scored` marks the held-out frames that have a prediction."""
    by_row = np.stack([sums.row_moments(part) for part in PARTS], axis=2)
    by_frame, rows = by_row.sum(axis=3), by_row.sum(axis=0)
    half = len(by_frame) // 2
    moments = {
        "": by_frame[:, :, 0].sum(axis=0),
        "part_": by_frame.sum(axis=0),
        "half_": np.stack([by_frame[:half].sum(axis=0), by_frame[half:].sum(axis=0)], axis=-2),
        "wall_": np.einsum("gpxm,gx->gpm", rows, atlas.inside_wall),
        "band_": sums.band_moments(atlas.n),
        "mode_": sums.mode_moments().sum(axis=0),
        "row_": rows,
        "frame_": np.zeros((len(rows), len(scored), 6)),
    }
    moments["frame_"][:, scored] = by_frame[:, :, 0].swapaxes(0, 1)
    aligned = np.ma.masked_invalid(sums.shift_aligned_correlation()).mean(axis=0)
    return {
        prefix + name: score(pooled) for prefix, pooled in moments.items() for name, score in SCORES.items()
    } | {
        "load_correlation": sums.load_correlation(atlas.area),
        "shift_aligned_correlation": np.ma.filled(aligned, np.nan),
        "moments": by_frame,
    }


def _controls(
    atlas: Atlas, model: Model, source: Record, truth: Planes, prediction: Planes, sums: Sums, lag: int
) -> Results:
    nulls = {name: np.full((len(truth.names), len(PARTS)), np.nan) for name in ("mean", "highest", "p")}
    for part_index, part in enumerate(PARTS):
        pooled = sums.moments(part).sum(axis=0)
        for target, name in enumerate(truth.names):
            place = target, part_index
            shifts, far = null_shifts(len(truth), atlas.decorrelation[place], lag, atlas.study_null)
            observed = correlation(pooled[target])
            if far.any() and np.isfinite(observed):
                y, p = (part_of(planes, part).channels((name,)) for planes in (truth, prediction))
                null = correlation(null_moments(y, p, pooled[[target]], shifts))[:, 0]
                nulls["mean"][place], nulls["highest"][place] = null[far].mean(), null[far].max()
                nulls["p"][place] = p_value(observed, null) if len(shifts) == NULL_SHIFTS else np.nan

    inputs, seen = source.held_out, source.range
    if isinstance(model, AppliedModel):
        inputs, seen = model.saved.as_fitted(inputs, source.scaling), model.saved.input_range
    outside = outside_range(seen, inputs)
    return {
        "null_correlation": nulls["mean"],
        "null_highest": nulls["highest"],
        "null_p_value": nulls["p"],
        "equivariance_error": equivariance_error(model, source.held_out, truth.names),
        "outside_range": outside
        if model.source == "plate"
        else np.tile(outside.max(axis=0), (len(truth.names), 1)),
    }


def _errors(atlas: Atlas, model: Model, truth: Planes, prediction: Planes, sums: Sums, lag: int) -> Results:
    errors = replace(truth, modes=truth.modes - prediction.modes)
    results = {
        "detail_lag": lag,
        "error_variance": _cell_variance(errors),
        "residual_spectrum": _power(errors.modes) / truth.nz,
        **_calibration(sums),
    }
    del errors
    if lag == 0:
        results["prediction"] = _movie(prediction, atlas.targets.scaling.scale)
        if (modes := model.residuals()) is not None:
            results |= atlas.distribution_scores(prediction, Residuals(modes, truth.nz))
    return results


def _calibration(sums: Sums) -> Results:
    """Each row's best gain on the prediction, and what the first half's gains do for the second half."""
    rows = sums.row_moments()
    early, late = rows[: len(rows) // 2].sum(axis=0), rows[len(rows) // 2 :].sum(axis=0)
    gain = np.nan_to_num(ratio(early[..., 2], early[..., 1]))
    rescaled = late[..., :3] * np.stack([np.ones_like(gain), gain**2, gain], axis=-1)
    whole = early + late
    return {"row_gain": ratio(whole[..., 2], whole[..., 1]), "calibrated_skill": skill(rescaled.sum(axis=1))}
