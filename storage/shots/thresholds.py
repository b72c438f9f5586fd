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
