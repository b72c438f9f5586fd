"""The measured variables of connection.zarr: dimensions, units and meaning."""

from typing import NamedTuple

OWN_UNITS = "see field_units"


class Variable(NamedTuple):
    dims: str
    """After `field`. The first names the planes that have it: all (y), the plates or the panels."""
    meaning: str
    units: str = "1"


VARIABLES = {
    "correlation": Variable("y lag", "aligned n > 0 correlation with the reference plane"),
    "unaligned_correlation": Variable("y lag", "the same without the field-line map"),
    "correlation_interval": Variable("plate lag level bound", "bootstrap bands of correlation"),
    "shift_map": Variable("plate alignment lag dz", "correlation against lag and a further toroidal shift"),
    "null_run_correlation": Variable("plate lag", "correlation with the reference plane of the null run"),
    "study_null_correlation": Variable("plate lag", "correlation with the reference turned by 150 frames"),
    "convergence": Variable("y length", "zero-lag correlation over the start of the record"),
    # By band
    "band_correlation": Variable("y band lag", "aligned correlation in each band, n = 0 included"),
    "envelope": Variable("y band lag", "sum over modes of |S(k, lag)|, normalised as a correlation"),
    "variance_share": Variable("y band", "the plane's variance in the band over its n > 0 variance"),
    "zero_lag": Variable("y band", "correlation at zero lag"),
    "zero_lag_interval": Variable("y band level bound", "bootstrap bands of zero_lag"),
    "zero_lag_null": Variable("y band", "the size that zero_lag exceeds by chance 5 % of the time"),
    "zero_lag_p": Variable("y band", "two-sided p-value of zero_lag"),
    "peak": Variable("y band", "the envelope's maximum over lags"),
    "peak_interval": Variable("y band level bound", "bootstrap bands of a significant peak"),
    "peak_null": Variable("y band", "the maximum over lags that chance exceeds 5 % of the time"),
    "peak_p": Variable("y band", "p-value of peak"),
    "peak_at_edge": Variable("y band", "1 where a significant peak may lie beyond the lag window"),
    "best_lag": Variable("y band", "lag of a significant peak inside the window", "frames"),
    "best_lag_interval": Variable("y band level bound", "bootstrap bands of best_lag", "frames"),
    "best_correlation": Variable("y band", "correlation at the frame nearest best_lag"),
    "plain_best_lag": Variable("y band", "lag of the largest correlation, which drift can move", "frames"),
    # Ridges
    "verdict": Variable("plate band", "what the ridge along the leg shows", ""),
    "verdict_reason": Variable("plate band", "why", ""),
    "reach": Variable("plate band", "distance along B over which every plane has a significant peak", "m"),
    "delay": Variable("plate band", "the fitted ridge's lag at the plate", "s"),
    "delay_interval": Variable("plate band level bound", "bootstrap bands of delay", "s"),
    "speed": Variable("plate band", "speed of a propagating ridge, positive toward the plate", "m/s"),
    "speed_interval": Variable("plate band level bound", "bootstrap bands of speed", "m/s"),
    "speed_lower_bound": Variable("plate band", "95 % lower bound on a simultaneous ridge's speed", "m/s"),
    "speed_over_sound": Variable("plate band", "speed over the middle row's sound speed"),
    "speed_interval_over_sound": Variable("plate band level bound", "speed_interval, likewise"),
    "speed_lower_bound_over_sound": Variable("plate band", "speed_lower_bound, likewise"),
    # By row and mode
    "time_mean": Variable("y x", "mean over time and z", OWN_UNITS),
    "row_rms": Variable("y part x", "rms fluctuation", OWN_UNITS),
    "row_correlation": Variable("y map x", "zero-lag correlation with the same row of the reference"),
    "radius_lag": Variable("panel part row lag", "each row's aligned correlation against lag"),
    "mode_coherence": Variable("y n", "magnitude of each mode's aligned zero-lag coherence"),
    "mode_coherence_null": Variable("plate n", "the coherence that chance exceeds 5 % of the time"),
    "mode_variance_share": Variable("y n", "the plane's variance in the mode over its n > 0 variance"),
    # Checks of the map
    "best_shift": Variable("y row", "the shift that each row prefers, with no geometry", "cells"),
    "best_shift_correlation": Variable("y row", "each row's correlation at best_shift"),
    "free_shift_held_out": Variable("y", "second half's correlation at the first half's best shifts"),
    "map_held_out": Variable("y", "second half's correlation under the field-line map"),
    "residual_shift": Variable("plate row", "shift beyond the map, fitted on the first half", "cells"),
    "held_out": Variable("plate band correction", "second half's zero-lag correlation under each alignment"),
    "held_out_gain_interval": Variable(
        "plate band correction level bound", "paired bootstrap bands of the gain over cell_map"
    ),
    "control_zero_lag": Variable("plate control", "n > 0 zero-lag correlation under each control"),
    "control_zero_lag_interval": Variable("plate control level bound", "bootstrap bands of control_zero_lag"),
    "control_zero_lag_null": Variable("plate control", "as zero_lag_null, under each control"),
    "control_peak": Variable("plate control", "as peak, under each control"),
    "control_peak_null": Variable("plate control", "as peak_null, under each control"),
    "control_best_lag": Variable("plate control", "as best_lag, under each control", "frames"),
    # Through time
    "plane_mean": Variable("panel time", "mean over the pooled rows and z", OWN_UNITS),
    "plane_rms": Variable("panel time", "rms of n > 0 over the pooled rows", OWN_UNITS),
    "movie": Variable("panel movie_time x z", "fluctuations in the last frames, not aligned", OWN_UNITS),
}
