"""Options of the `marfe` commands."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from ...storage.settings import CommaList, Settings

Seed = Annotated[int, Field(ge=0, lt=2**32)]


class ExampleSettings(Settings):
    shots: Annotated[int, Field(ge=1, le=9999)] = 200
    """How many shots to write; each takes 1.6 MB."""

    seed: Seed = 0
    """Each seed gives other shots, under other numbers."""


class PreviewSettings(Settings):
    show: Annotated[CommaList[Annotated[int, Field(ge=0)]], Field(min_length=1, max_length=12)] | None = None
    """The frames to draw, counted from 0. Default: six, with the brightest and the first flash among them."""


class CameraSettings(Settings):
    camera: Path | None = None
    """The folder of recordings named by shot, or one shot's recording. Default: camera/ beside the shots."""


class LabelSettings(CameraSettings):
    refinement: Path | None = None
    """A results folder whose fitted prior and mixture to apply. Default: fit them on the training shots."""

    use_time: bool = True
    """Let the prior and mixture use time in the shot, which can learn the programme in place of physics."""

    anchored: bool = True
    """Keep dark frames out of the mixture's MARFE component. Without it, EM runs unsupervised."""

    @model_validator(mode="after")
    def _fit_or_apply(self) -> Self:
        if self.refinement and not (self.use_time and self.anchored):
            raise ValueError("--refinement applies a finished fit; leave out --no-use-time and --no-anchored")
        return self


class TrainSettings(Settings):
    horizon_ms: Annotated[float, Field(ge=1, le=1000)] = 40
    """How far ahead to forecast."""

    rise: Annotated[float, Field(gt=0, lt=1)] = 0.02
    """The growth of the bright fraction, within the horizon, that counts as worsening."""

    false_alarm_rate: Annotated[float, Field(gt=0, lt=1)] = 0.01
    """The share of the validation shots' quiet cycles that may lie above the alarm threshold."""

    steps: Annotated[int, Field(ge=1)] = 400
    """Optimiser steps for each network, rounded up to whole epochs."""

    ablations: bool = True
    """Also train the encoder alone, the ODE without its gate, and the whole model on raw labels."""

    seed: Seed = 0
    """Seed of the initial weights and the batches."""


class ScoreSettings(Settings):
    truth: Path | None = None
    """A table of the true MARFE area, with columns shot, time_ms and area, to score against as well."""

    model: Path | None = None
    """The results folder that holds the trained model. Default: the folder being scored."""

    seed: Seed = 0
    """Seed of the bootstrap."""
