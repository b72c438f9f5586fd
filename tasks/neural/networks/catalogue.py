"""Each challenger's network, at the study's size or a small one."""

from torch import nn

from ..options import RESIDUAL, Size
from ..trainer import seeded
from .convolutional import CNN, RidgeResidual, UNet
from .gaot import GAOTLite
from .layout import Layout
from .transformer import ViT

WIDTH_AND_DEPTH = {
    "cnn_small": (CNN, {"study": (32, 4), "small": (8, 2)}),
    "cnn_large": (CNN, {"study": (64, 8), "small": (16, 4)}),
    "unet": (UNet, {"study": (48, 2), "small": (8, 1)}),
    "vit": (ViT, {"study": (192, 6), "small": (64, 1)}),
    "gaot_lite": (GAOTLite, {"study": (192, 6), "small": (64, 1)}),
    RESIDUAL: (RidgeResidual, {"study": (32, 4), "small": (12, 2)}),
}


def build_network(name: str, layout: Layout, size: Size = "study", seed: int = 0) -> nn.Module:
    architecture, sizes = WIDTH_AND_DEPTH[name]
    with seeded(seed):
        return architecture(layout, *sizes[size])
