"""The challengers' names and how they are trained. Reading this imports neither torch nor numpy."""

from dataclasses import dataclass
from typing import Literal

RIDGE = "mode_ridge"
RESIDUAL = "ridge_residual"

TITLES = {
    "cnn_small": "small CNN",
    RESIDUAL: "ridge + residual",
    "vit": "ViT",
    "gaot_lite": "GAOT-lite",
    "unet": "U-Net",
    "cnn_large": "large CNN",
}
"""From the cheapest to train to the dearest."""

Size = Literal["study", "small"]


@dataclass(frozen=True)
class FitOptions:
    epochs: int = 400
    batch_size: int = 16
    learning_rate: float = 1e-3
    size: Size = "study"
    patience: int | None = None
