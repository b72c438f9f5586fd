"""The network of every neural labeller: a 1-D U-Net, after a convolution over frequency if need be."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Shape:
    widths: tuple[int, ...]
    strides: tuple[int, ...]
    """From each level to the next. Where it is 1, the next level doubles its dilation instead."""
    kernel: int
    crop: int
    """The steps in one training sample."""


_DILATED = Shape((32, 32, 32), (1, 1), 5, 48)
SHAPES = {
    "elm": Shape((24, 32, 48, 64, 96), (4, 4, 4, 4), 7, 512),
    "confinement": Shape((16, 32, 64, 128, 128), (4, 4, 4, 2), 5, 768),
    "sawtooth": Shape((8, 11, 16, 22, 32), (4, 4, 4, 4), 7, 512),
    "tearing": _DILATED,
    "ae": _DILATED,
    "detachment": _DILATED,
}
_SPECTRAL_WIDTH = 16
_LARGEST_INPUT = 10


class Detector(nn.Module):
    """Maps (batch, feature, [frequency,] step) to log-odds (batch, output, step). Inputs may be NaN."""

    mean: Tensor
    scale: Tensor
    shift: Tensor

    def __init__(self, shape: Shape, features: int, outputs: int, spectral: bool) -> None:
        super().__init__()
        trailing = (1, 1) if spectral else (1,)
        self.register_buffer("mean", torch.zeros(features, *trailing))
        self.register_buffer("scale", torch.ones(features, *trailing))
        self.register_buffer("shift", torch.zeros(outputs, 1))
        self.strides = shape.strides
        self.stem = _over_frequency(2 * features, shape.widths[0]) if spectral else None
        inputs = shape.widths[0] if spectral else 2 * features
        dilations = accumulate((2 if stride == 1 else 1 for stride in shape.strides), int.__mul__, initial=1)

        def layer(before: int, after: int, dilation: int = 1) -> nn.Module:
            return nn.Sequential(
                nn.Conv1d(before, after, shape.kernel, padding="same", dilation=dilation), nn.GELU()
            )

        levels = zip(pairwise((inputs, *shape.widths)), dilations, strict=True)
        self.down = nn.ModuleList(layer(before, after, dilation) for (before, after), dilation in levels)
        self.up = nn.ModuleList(layer(fine + coarse, fine) for fine, coarse in pairwise(shape.widths))
        for module in self.modules():
            if isinstance(module, nn.Conv1d | nn.Conv2d):
                nn.init.kaiming_normal_(module.weight)
        self.head = nn.Conv1d(shape.widths[0], outputs, 1)

    def forward(self, values: Tensor) -> Tensor:
        standard = ((values - self.mean) / self.scale).nan_to_num(0).clamp(-_LARGEST_INPUT, _LARGEST_INPUT)
        hidden = torch.cat([standard, values.isnan().float()], dim=1)
        if self.stem is not None:
            hidden = self.stem(hidden).amax(dim=2)
        levels = [self.down[0](hidden)]
        for stride, layer in zip(self.strides, list(self.down)[1:], strict=True):
            levels.append(layer(functional.max_pool1d(levels[-1], stride, ceil_mode=True)))
        hidden = levels.pop()
        for stride, layer in zip(reversed(self.strides), reversed(list(self.up)), strict=True):
            fine = levels.pop()
            hidden = layer(
                torch.cat([fine, hidden.repeat_interleave(stride, dim=2)[..., : fine.shape[2]]], dim=1)
            )
        return self.head(hidden) - self.shift


def _over_frequency(before: int, after: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(before, _SPECTRAL_WIDTH, 3, padding=1),
        nn.MaxPool2d((4, 1)),
        nn.GELU(),
        nn.Conv2d(_SPECTRAL_WIDTH, _SPECTRAL_WIDTH, 3, padding=1),
        nn.MaxPool2d((2, 1)),
        nn.GELU(),
        nn.Conv2d(_SPECTRAL_WIDTH, after, 3, padding=1),
    )
