"""What `pilot register` can be told."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from ....storage.settings import CommaList
from ...settings import AnalysisSettings
from ..options import RESIDUAL, TITLES, FitOptions

MIN_BUDGET = 10
MAX_BUDGET = 30 * 86400
_UNITS = {"d(?:ays?)?": 86400, "h(?:ours?|rs?)?": 3600, "m(?:in(?:ute)?s?)?": 60, "s(?:ec(?:ond)?s?)?": 1}
_SPELT = "".join(rf"(?:(\d+(?:\.\d+)?){unit})?" for unit in _UNITS)
_SLURM = r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)"


def parse_duration(text: str) -> float:
    """Seconds. A bare number or 10:00 is refused, as Slurm and people read them differently."""
    compact = "".join(text.lower().split())
    match = re.fullmatch(_SPELT, compact) or re.fullmatch(_SLURM, compact)
    if not match:
        raise ValueError(f"'{text}' is not a clear duration; write it as 4h, 1h30m, 90s or 04:00:00")
    return sum(float(part or 0) * unit for part, unit in zip(match.groups(), _UNITS.values(), strict=True))


class PilotSettings(AnalysisSettings):
    budget: str = "4h"
    """Wall-clock time for the whole pilot, over all attempts, as in 4h, 1h30m or 04:00:00."""

    models: Annotated[CommaList[str], Field(min_length=1)] = Field(default=[RESIDUAL, "gaot_lite"])
    """The challengers, from: cnn_small, cnn_large, unet, vit, gaot_lite, ridge_residual."""

    seeds: Annotated[int, Field(ge=1, le=100)] = 1
    """How many times each challenger is trained, with seeds counted up from --seed."""

    inputs: Annotated[CommaList[str], Field(min_length=1)] = Field(default=["Ne", "Te"])
    """The fields given at the midplane."""

    targets: Annotated[CommaList[str], Field(min_length=1)] = Field(default=["Ne", "Te"])
    """The fields predicted on each plate."""

    gap: Annotated[int, Field(ge=0)] = 30
    """Frames dropped between the training and the held-out block."""

    epochs: Annotated[int, Field(ge=1, le=100_000)] = 400
    """Passes over the training frames, unless the budget allows fewer."""

    batch_size: Annotated[int, Field(ge=1)] = 16
    """Frames in each optimiser step."""

    learning_rate: Annotated[float, Field(gt=0)] = 1e-3
    """The peak of the one-cycle schedule."""

    size: Literal["study", "small"] = "study"
    """The networks' size: the study's, or small ones for a rehearsal."""

    threads: Annotated[int, Field(ge=1, le=256)] = 1
    """CPU threads for each job. It is registered, as it changes rounding."""

    blocks: Annotated[int, Field(ge=5, le=20)] = 20
    """The most time blocks that each held-out half is cut into."""

    draws: Annotated[int, Field(ge=100, le=20_000)] = 300
    """Bootstrap draws."""

    convergence_steps: Annotated[int, Field(ge=1)] = 300
    """A challenger has converged only after at least this many optimiser steps."""

    convergence_tolerance: Annotated[float, Field(gt=0, lt=1)] = 0.01
    """And only if its best validation loss fell by less than this share in the schedule's last 30 %."""

    @field_validator("budget", mode="before")
    @classmethod
    def _check_budget(cls, budget: Any) -> str:
        text = f"{budget}s" if isinstance(budget, int | float) else str(budget)
        if not MIN_BUDGET <= parse_duration(text) <= MAX_BUDGET:
            raise ValueError(f"give between {MIN_BUDGET} s and {MAX_BUDGET // 86400} days")
        return text

    @field_validator("models")
    @classmethod
    def _check_models(cls, models: list[str]) -> list[str]:
        names = {name.lower().replace("-", "_") for name in models}
        if unknown := sorted(names - set(TITLES)):
            raise ValueError(f"there is no challenger '{unknown[0]}'; choose from {', '.join(TITLES)}")
        return [name for name in TITLES if name in names]

    @property
    def seconds(self) -> float:
        return parse_duration(self.budget)

    @property
    def seed_list(self) -> list[int]:
        return list(range(self.seed, self.seed + self.seeds))

    @property
    def fit_options(self) -> FitOptions:
        return FitOptions(self.epochs, self.batch_size, self.learning_rate, self.size)
