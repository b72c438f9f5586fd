"""Models by name."""

from collections.abc import Callable

from ....storage.errors import InputError
from ...neural.atlas import NEURAL_MODELS
from .base import Model
from .baselines import FieldLineIdentity, Persistence
from .mode_ridge import MeanOnly, ModeRidge
from .pca_ridge import PCARidge, SelfRidge
from .tracer.model import Tracer, TracerOneFrame

MODELS: dict[str, Callable[[], Model]] = {
    model.name: model
    for model in (
        Tracer,
        TracerOneFrame,
        SelfRidge,
        ModeRidge,
        PCARidge,
        MeanOnly,
        FieldLineIdentity,
        Persistence,
    )
}
"""From the dearest to fit to the cheapest."""


def named_model(name: str, epochs: int | None = None) -> Model:
    """An unfitted model. `epochs` applies to the neural ones."""
    if name in NEURAL_MODELS:
        return NEURAL_MODELS[name](epochs=epochs)
    if name not in MODELS:
        raise InputError(f"There is no model '{name}'. Choose among {', '.join([*MODELS, *NEURAL_MODELS])}.")
    return MODELS[name]()
