"""The sections of a profile that hold thresholds. Values are in machines/*.yaml; none has a default here."""

from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from ..settings import CommaList, Settings


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] >= pair[1]:
        raise ValueError("give [low, high], with low below high")
    return pair


Fraction = Annotated[float, Field(gt=0, lt=1)]
Range = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_rising)]
Milliseconds = Annotated[float, Field(ge=0.01, le=10_000)]


class Window(Settings):
    min_current_ka: PositiveFloat
    bridge_ms: NonNegativeFloat
    density_fraction: Fraction
    settle_ms: NonNegativeFloat
    termination_ms: NonNegativeFloat
    max_record_s: PositiveFloat


class Selection(Settings):
    min_duration_ms: NonNegativeFloat
    min_peak_current_ka: NonNegativeFloat
    min_flat_top_ms: NonNegativeFloat
    flat_top_fraction: Fraction
    min_beam_power_mw: NonNegativeFloat
    required_signals: CommaList[str]


class Screening(Settings):
    stuck_ms: Milliseconds
    slow_stuck_ms: Milliseconds
    saturated_ms: Milliseconds
    saturated_band: Fraction
    min_digitiser_steps: NonNegativeFloat
    min_neighbour_correlation: Annotated[float, Field(ge=-1, lt=1)]
    max_clock_jitter: Fraction


class Elm(Settings):
    min_rate_khz: NonNegativeFloat
    smooth_ms: Milliseconds
    baseline_ms: Milliseconds
    min_rise: PositiveFloat
    faint_rise: PositiveFloat
    large_rise: PositiveFloat
    min_sigmas: PositiveFloat
    confirm_sigmas: PositiveFloat
    max_rise_ms: Milliseconds
    min_spacing_ms: Milliseconds
    max_gap_ms: Milliseconds
    pad_ms: NonNegativeFloat
    min_in_span: PositiveInt
    min_in_train: PositiveInt
    fast_gap_ms: Milliseconds
    min_density_loss: Fraction
    suspect_density_loss: Fraction
    heat_pulse_ms: Milliseconds


class PeakRule(Settings):
    smooth_ms: Milliseconds
    prominence: Fraction
    min_spacing_ms: Milliseconds
    max_width_ms: Milliseconds
    min_peaks: PositiveInt
    max_gap_ms: Milliseconds
    pad_ms: NonNegativeFloat


class Confinement(Settings):
    min_rate_khz: NonNegativeFloat
    edge_ms: Milliseconds
    hold_ms: Milliseconds
    min_drop: Fraction
    min_return: Fraction
    density_ms: Milliseconds
    min_density_gain: Fraction
    min_beam_power_mw: NonNegativeFloat


class Sawtooth(Settings):
    min_rate_khz: NonNegativeFloat
    bin_ms: Milliseconds
    span_ms: Milliseconds
    gap_ms: NonNegativeFloat
    min_sigmas: PositiveFloat
    rise_sigmas: PositiveFloat
    min_drop: Fraction
    min_channels: PositiveInt
    min_contrast: PositiveFloat
    min_temperature_kev: NonNegativeFloat
    period_ms: Range
    max_period_ratio: Annotated[float, Field(gt=1)]
    min_crashes: Annotated[int, Field(ge=2)]


class Tearing(Settings):
    window_ms: Milliseconds
    band_khz: Range
    min_prominence_db: PositiveFloat
    max_drift_per_ms: Fraction
    bridge_ms: Milliseconds
    merge_ms: NonNegativeFloat
    min_duration_ms: Milliseconds
    max_n: Annotated[int, Field(ge=2, le=30)]
    min_phase_fit: Fraction
    n1_max_khz: PositiveFloat
    seed_gauss: tuple[PositiveFloat, PositiveFloat] | None
    floor_gauss: NonNegativeFloat
    floor_fraction: Fraction
    harmonic_ratio: PositiveFloat
    locking_khz: PositiveFloat
    locked_gauss: PositiveFloat


class Alfven(Settings):
    window_ms: Milliseconds
    band_khz: Range
    min_prominence_db: PositiveFloat
    max_harmonic: PositiveInt
    bin_ms: Milliseconds
    min_duty: Fraction
    min_duration_ms: Milliseconds
    min_beam_power_mw: NonNegativeFloat


class WallMode(Settings):
    min_rate_khz: NonNegativeFloat
    baseline_ms: Milliseconds
    onset_gauss: PositiveFloat
    growth_ms: Range
    no_wall_factor: PositiveFloat
    uncertain_ms: NonNegativeFloat
    end_beta_fraction: Fraction
    duration_ms: Range


class Detachment(Settings):
    bin_ms: Milliseconds
    attached_below: Fraction
    detached: Range
    lowest_front: float
    min_leg_m: PositiveFloat
    probe_attached: PositiveFloat
    probe_detached: PositiveFloat
    marfe_ms: Milliseconds
    marfe_greenwald: PositiveFloat
