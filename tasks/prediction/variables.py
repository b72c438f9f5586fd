"""The variables of prediction.zarr: their dimensions, meaning and units."""

from typing import NamedTuple

OF_TARGET = "as target_units"


class Variable(NamedTuple):
    dims: str
    meaning: str
    units: str = "1"


def _both(prefix: str, dims: str, where: str) -> dict[str, Variable]:
    return {
        f"{prefix}correlation": Variable(dims, f"Held-out Pearson correlation, {where}"),
        f"{prefix}skill": Variable(dims, f"Held-out 1 − MSE/Var, {where}"),
    }


def _distribution(prefix: str, dims: str) -> dict[str, Variable]:
    variables = {
        "crps": Variable(dims, "Mean CRPS of a cell's value, over the target's training rms"),
        "coverage": Variable(f"{dims} interval", "Share of held-out cells inside the central interval"),
        "row_coverage": Variable(f"{dims} x", "Share of a row's held-out cells inside the 90 % interval"),
        "peak_quantiles": Variable(f"{dims} peak_time quantile", "Sampled peak inside the wall", OF_TARGET),
        "peak_of_mean": Variable(f"{dims} peak_time", "Peak of the smooth prediction", OF_TARGET),
        "peak_coverage": Variable(dims, "Share of true peaks between the 5 and 95 % quantiles"),
    }
    return {prefix + name: variable for name, variable in variables.items()}


_LAGGED = "model target lag"
VARIABLES = {
    **_both("", _LAGGED, "all modes"),
    **_both("part_", f"{_LAGGED} part", "for all modes, n ≠ 0 (pattern) and n = 0 (mean)"),
    **_both("half_", f"{_LAGGED} part half", "on each chronological half"),
    **_both("wall_", f"{_LAGGED} part", "on the rows that lie wholly inside the wall"),
    **_both("band_", f"{_LAGGED} band", "by band of toroidal modes"),
    **_both("mode_", f"{_LAGGED} n", "by toroidal mode"),
    **_both("row_", f"{_LAGGED} part x", "by row"),
    **_both("frame_", f"{_LAGGED} time", "all modes, by predicted frame"),
    "load_correlation": Variable(_LAGGED, "Correlation in time of the area-weighted plate total"),
    "shift_aligned_correlation": Variable(_LAGGED, "Mean frame correlation after the best toroidal roll"),
    "score_interval": Variable(f"{_LAGGED} part score level bound", "Block-bootstrap band of a score"),
    "difference": Variable("model reference target lag part score", "A model's score minus the reference's"),
    "difference_interval": Variable(
        "model reference target lag part score level bound", "Paired block-bootstrap band of the difference"
    ),
    "blocks": Variable("target lag part", "Time blocks of the bootstrap; under five there is no band"),
    "decorrelation": Variable(
        "target part", "The longest decorrelation time of the target and inputs", "frames"
    ),
    "detail_lag": Variable("model", "The lag of the model's variables that have no lag dimension", "frames"),
    "null_correlation": Variable("model target part", "Mean correlation with the inputs shifted in time"),
    "null_highest": Variable("model target part", "Highest correlation with the inputs shifted in time"),
    "null_p_value": Variable("model target part", "How often the shifted inputs did as well"),
    "equivariance_error": Variable("model target", "Relative rms error under a toroidal roll of the inputs"),
    "outside_range": Variable(
        "model target measure", "Share of held-out input rows outside the training range, in the worst field"
    ),
    "unexplained": Variable("model target x z", "Each aligned cell's MSE over its held-out variance"),
    "residual_spectrum": Variable("model target x n", "MSE by row and mode, over the training variance"),
    "truth_spectrum": Variable("target x n", "Held-out variance by row and mode, over the training variance"),
    "row_gain": Variable("model target x", "The factor on a row's prediction that fits the truth best"),
    "calibrated_skill": Variable("model target", "Skill on the late half with the early half's row gains"),
    "truth": Variable("target movie_time x z", "Aligned fluctuation on the last held-out frames", OF_TARGET),
    "prediction": Variable("model target movie_time x z", "Its prediction at lag 0", OF_TARGET),
    "target_rms": Variable("target", "The rms fluctuation on the training block", OF_TARGET),
    "inside_wall": Variable("target x", "1 where penalty_mask is 0 on the plate and the midplane"),
    **_distribution("", "model target"),
    "climate_crps": Variable("target", "CRPS of the training block's own distribution"),
    "true_peak": Variable("target peak_time", "The plate's largest value inside the wall", OF_TARGET),
    **_both("camera_", "history target band", "from the midplane window"),
    "camera_validation": Variable("history target", "Skill of the midplane window on the validation frames"),
    **_both("camera_pair_", "target band", "from two midplane windows, at the chosen history"),
    **_distribution("camera_", "target"),
    "window_validation": Variable("window target", "Skill of each candidate window on the validation frames"),
    "window_planes": Variable("window bound", "The first and last y of each candidate window"),
    "window_rows": Variable("window bound", "The first and last x of each candidate window"),
    "window_distance": Variable("window", "Distance along B of the window's centre, on the mid-SOL row", "m"),
    "window_R": Variable("window", "Major radius of the window's centre", "m"),
    "window_Z": Variable("window", "Height of the window's centre", "m"),
    **_both("winner_", "target band", "from the window that validated best, at the chosen history"),
}
