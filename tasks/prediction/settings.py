"""Options of `predict`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from ...storage.corpus.settings import FieldName
from ...storage.settings import CommaList
from ..settings import AnalysisSettings


def _spelling(name: Any) -> Any:
    return name.lower().replace("-", "_") if isinstance(name, str) else name


ModelName = Annotated[str, BeforeValidator(_spelling)]
Lag = Annotated[int, Field(ge=0, le=1_000_000)]
Once = AfterValidator(lambda items: list(dict.fromkeys(items)))
Rising = AfterValidator(lambda items: sorted(set(items)))
Some = Field(min_length=1)


class PredictSettings(AnalysisSettings):
    models: Annotated[CommaList[ModelName], Once] | None = None
    """Models to fit. Default, unless --apply is given:
    tracer, tracer_one_frame, mode_ridge, pca_ridge, identity, n0_only, persistence, self_ridge.
    With torch, also: cnn_small, cnn_large, unet, vit, gaot_lite, ridge_residual."""

    inputs: Annotated[CommaList[FieldName], Once, Some] | None = None
    """Midplane fields to predict from. Default: those of Ne, Te and phi that the corpus has."""

    targets: Annotated[CommaList[FieldName], Once, Some] | None = None
    """Plate fields to predict. Default: those of Ne, Te and q that the corpus has."""

    lags: Annotated[CommaList[Lag], Rising, Field(max_length=64)] | None = None
    """How many frames ahead to predict; 0 is always among them. Default: 0,1,2,4."""

    gap: Annotated[int, Field(ge=0)] = 30
    """Frames dropped between the training and held-out blocks."""

    epochs: Annotated[int, Field(ge=1)] | None = None
    """The most epochs that a neural model trains, for each lag. Default: the study's."""

    save: Annotated[CommaList[ModelName], Once] | None = None
    """Fitted models to write into DIR/models, or `none`. Default: tracer and mode_ridge."""

    save_lags: bool = False
    """Save the fit of every lag, not only that of lag 0."""

    apply: CommaList[Path] = []  # noqa: RUF012
    """Models saved from another shot, to score on this one: their files, or that shot's results folder."""

    camera: bool | None = None
    """Also predict from a camera-sized window, and rank where to point it.
    Default: on, unless --models or --apply is given."""

    camera_planes: Annotated[int, Field(ge=1)] = 9
    """The poloidal cells that the window spans."""

    camera_history: Annotated[CommaList[Annotated[int, Field(ge=1, le=64)]], Rising, Some] = [1, 2, 4, 8]  # noqa: RUF012
    """The numbers of frames of history to try."""

    camera_noise: Annotated[float, Field(ge=0, le=1000)] = 0
    """White noise on each pixel, as a multiple of its plane's rms fluctuation."""
