"""The CNNs, the U-Net, and the CNN that learns what ridge leaves. All are periodic in z."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layout import Layout, pad_to_patches, wrap

HALO = 2
POOL = (2, 3)


class PlaneConvolution(nn.Conv2d):
    """5 × 5, circular in z, with the edge rows repeated in x."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 2 * HALO + 1)

    def forward(self, input: Tensor) -> Tensor:
        padded = functional.pad(wrap(input, HALO, HALO), (0, 0, HALO, HALO), mode="replicate")
        return super().forward(padded)


def blocks(*channels: int) -> nn.Sequential:
    return nn.Sequential(
        *(
            layer
            for inputs, outputs in pairwise(channels)
            for layer in (PlaneConvolution(inputs, outputs), nn.GroupNorm(4, outputs), nn.GELU())
        )
    )


class CNN(nn.Sequential):
    def __init__(self, layout: Layout, width: int, depth: int) -> None:
        super().__init__(blocks(layout.inputs, *[width] * depth), PlaneConvolution(width, layout.targets))


class UNet(nn.Module):
    def __init__(self, layout: Layout, width: int, depth: int) -> None:
        super().__init__()
        self.down = blocks(layout.inputs, *[width] * depth)
        self.bottom = blocks(width, *[2 * width] * depth)
        self.up = blocks(3 * width, *[width] * depth)
        self.head = nn.Conv2d(width, layout.targets, 1)

    def forward(self, planes: Tensor) -> Tensor:
        rows, nz = planes.shape[-2:]
        fine = self.down(planes)
        coarse = self.bottom(functional.avg_pool2d(pad_to_patches(fine, POOL), POOL))
        spread = functional.interpolate(coarse, scale_factor=POOL)[..., :rows, :nz]
        return self.head(self.up(torch.cat([fine, spread], 1)))


class RidgeResidual(nn.Module):
    """Ridge's prediction plus a correction that starts at exactly zero.

    Its input is the midplane fields followed by ridge's prediction of each target. It is also told each
    row's radius, as ridge is. It has no normalisation layers, which would hide a frame's amplitude.
    """

    def __init__(self, layout: Layout, width: int, depth: int) -> None:
        super().__init__()
        self.targets = layout.targets
        self.lift = PlaneConvolution(layout.inputs + layout.targets, width)
        self.radius = nn.Parameter(torch.zeros(width, layout.rows, 1))
        self.layers = nn.ModuleList(PlaneConvolution(width, width) for _ in range(depth - 1))
        self.head = nn.Conv2d(width, layout.targets, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, planes: Tensor) -> Tensor:
        hidden = functional.gelu(self.lift(planes) + self.radius)
        for layer in self.layers:
            hidden = hidden + functional.gelu(layer(hidden))
        return planes[:, -self.targets :] + self.head(hidden)
