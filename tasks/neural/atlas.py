"""The challengers as the atlas asks for them, by name."""

from functools import partial
from typing import TYPE_CHECKING

from .options import TITLES, FitOptions
from .requirement import require_torch

if TYPE_CHECKING:
    from .challenger import Challenger

PATIENCE = 10


def challenger(name: str, epochs: int | None = None) -> "Challenger":
    """By default with the study's epochs. The atlas has no budget, so it stops once validation stalls."""
    require_torch(f"The model {name}")
    from .challenger import Challenger

    return Challenger(name, FitOptions(epochs or (150 if name == "cnn_small" else 400), patience=PATIENCE))


NEURAL_MODELS = {name: partial(challenger, name) for name in TITLES}
