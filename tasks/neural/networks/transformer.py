"""The pre-norm transformer layer, and the ViT built from it."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layout import Layout, pad_to_patches

HEAD_WIDTH = 32
PATCH = (4, 9)
CACHED_LOGITS = 2**19
"""How many attention logits a CPU takes on at once, so that they stay in its cache."""


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


class TransformerLayer(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.heads = max(width // HEAD_WIDTH, 1)
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(nn.LayerNorm(width), perceptron(width, hidden, width))

    def forward(self, tokens: Tensor, bias: Tensor | None = None) -> Tensor:
        """`tokens` is (batch, token, width); `bias`, (head, token, token), is added to the logits."""
        queries, keys, values = self.project(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if bias is None or tokens.is_cuda or not bias.requires_grad:
            mask = None if bias is None else bias[None].to(queries.dtype)
            attended = functional.scaled_dot_product_attention(queries, keys, values, mask)
        else:
            # The CPU's fused kernel cannot learn a bias, and torch's fallback is slower than this.
            samples = max(CACHED_LOGITS // bias.numel(), 1)
            parts = (part.split(samples) for part in (queries * queries.shape[-1] ** -0.5, keys, values))
            attended = torch.cat(
                [(q @ k.mT).add_(bias).softmax(-1) @ v for q, k, v in zip(*parts, strict=True)]
            )
        tokens = tokens + self.merge(attended.transpose(1, 2).flatten(2))
        return tokens + self.feed_forward(tokens)


class ViT(nn.Module):
    def __init__(self, layout: Layout, width: int, depth: int) -> None:
        super().__init__()
        grid = (math.ceil(layout.rows / PATCH[0]), math.ceil(layout.nz / PATCH[1]))
        self.embed = nn.Conv2d(layout.inputs, width, PATCH, PATCH)
        self.position = nn.Parameter(0.02 * torch.randn(width, *grid))
        self.layers = nn.Sequential(
            *(TransformerLayer(width, 4 * width) for _ in range(depth)), nn.LayerNorm(width)
        )
        self.head = nn.ConvTranspose2d(width, layout.targets, PATCH, PATCH)

    def forward(self, planes: Tensor) -> Tensor:
        rows, nz = planes.shape[-2:]
        patches = self.embed(pad_to_patches(planes, PATCH)) + self.position
        tokens = self.layers(patches.flatten(2).mT)
        return self.head(tokens.mT.reshape(patches.shape))[..., :rows, :nz]
