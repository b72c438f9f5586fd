"""GAOT-lite: neighbourhood attention onto a latent grid, a transformer there, and attention back to cells.

Only relative positions enter, so rolling the input by the latent stride rolls the output. On a regular grid
every neighbourhood has the same offsets, so no neighbour list is ever gathered.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layout import Layout, wrap
from .transformer import TransformerLayer, perceptron

STUDY_LATENTS = (12, 27)
STUDY_STRIDE = (4, 3)
HEADS = 4
REACH = 2
"""A target cell attends to the latents up to this many away from its own."""
LOCALITY = (3.0, 2.0, 1.0, 0.25)
"""Each decoder head's fixed penalty on the squared distance to a latent, so that it starts out sharp."""
SCORE_LIMIT = 4.0
OFFSET_FEATURES = 13


class LatentGrid:
    """One latent per patch of `stride` cells. The patches tile z exactly, and may overhang the last row."""

    def __init__(self, rows: int, nz: int) -> None:
        wanted = max(STUDY_STRIDE[1], nz / STUDY_LATENTS[1])
        divisors = (size for size in range(1, nz + 1) if nz % size == 0)
        breadth = min(divisors, key=lambda size: abs(math.log(size / wanted)))
        height = max(STUDY_STRIDE[0], math.ceil(rows / STUDY_LATENTS[0]))
        self.rows, self.nz, self.stride = rows, nz, (height, breadth)
        self.shape = math.ceil(rows / height), nz // breadth

    def describe_offsets(self, radial: Tensor, toroidal: Tensor) -> Tensor:
        """Features of offsets, in cells, from a patch's centre. They are periodic in the wedge."""
        cycles = torch.tensor([0.25, 0.67, 1.25])  # per patch
        harmonics = (cycles * self.shape[1]).round().clamp(min=1)
        radial, toroidal = torch.broadcast_tensors(radial[..., None] / self.stride[0], toroidal[..., None])
        angles = 2 * math.pi * torch.cat([radial * cycles, toroidal * harmonics / self.nz], -1)
        return torch.cat([radial, angles.sin(), angles.cos()], -1)


def centred(count: int) -> Tensor:
    return torch.arange(count) - (count - 1) / 2


class WindowEncoder(nn.Module):
    """Each latent takes Σ softmax(score(cell) + bias(offset)) · kernel(offset) · value(cell) over a window.

    The exponential of that sum is a product, so the numerator and the denominator are both convolutions.
    """

    offsets: Tensor

    def __init__(self, grid: LatentGrid, halo: tuple[int, int], channels: int) -> None:
        super().__init__()
        self.stride, self.halo = grid.stride, halo
        self.overhang = -grid.rows % grid.stride[0]
        radial, toroidal = (centred(size + 2 * extra) for size, extra in zip(grid.stride, halo, strict=True))
        self.register_buffer("offsets", grid.describe_offsets(radial[:, None], toroidal), persistent=False)
        self.score = nn.Linear(channels, HEADS)
        self.position = perceptron(OFFSET_FEATURES, 64, HEADS + channels)
        self.gain = 4 * math.sqrt(len(radial) * len(toroidal))  # keeps an average of noise at order one

    def forward(self, cells: Tensor) -> Tensor:
        """(batch, x, z, channel) to (batch, latent x, latent z, channel)."""
        position = self.position(self.offsets)
        weight, nearness = bounded(self.score(cells)).exp(), bounded(position[..., :HEADS]).exp()
        total = self._sum(per_head(cells, weight), per_head(position[..., HEADS:], nearness))
        return per_head(total, self.gain / self._sum(weight, nearness))

    def _sum(self, cells: Tensor, kernel: Tensor) -> Tensor:
        rows, columns = self.halo
        padded = functional.pad(wrap(cells, columns, columns, 2), (0, 0, 0, 0, rows, rows + self.overhang))
        filters = kernel.permute(2, 0, 1)[:, None]
        sums = functional.conv2d(padded.permute(0, 3, 1, 2), filters, stride=self.stride, groups=len(filters))
        return sums.permute(0, 2, 3, 1)


def bounded(logits: Tensor) -> Tensor:
    """Logits whose exponentials need no subtraction of the maximum."""
    return SCORE_LIMIT * torch.tanh(logits / SCORE_LIMIT)


def per_head(channels: Tensor, factors: Tensor) -> Tensor:
    return (channels.unflatten(-1, (HEADS, -1)) * factors[..., None]).flatten(-2)


class Decoder(nn.Module):
    """Each target cell attends to the latents around it, with a query made from its row's geometry.

    All cells of a patch, on every plate, share one window of latents, so they are one matrix product.
    """

    cells: Tensor
    offsets: Tensor
    prior: Tensor

    def __init__(self, grid: LatentGrid, layout: Layout, width: int, channels: int) -> None:
        super().__init__()
        self.grid, self.target_plates = grid, layout.target_plates
        (height, breadth), latent_rows = grid.stride, grid.shape[0]
        geometry = torch.as_tensor(layout.row_geometry, dtype=torch.float32)
        patch_rows = torch.arange(latent_rows * height).clamp(max=grid.rows - 1).view(latent_rows, height)
        rows = geometry[:, patch_rows].transpose(0, 1)[:, :, :, None].expand(-1, -1, -1, breadth, -1)
        radial, toroidal = centred(height)[:, None], centred(breadth)
        within = grid.describe_offsets(radial, toroidal).expand(*rows.shape[:-1], -1)
        steps = centred(2 * REACH + 1)
        offsets = grid.describe_offsets(
            radial - height * steps.view(-1, 1, 1, 1), toroidal - breadth * steps.view(-1, 1, 1)
        )
        neighbour_rows = torch.arange(latent_rows)[:, None] + steps.repeat_interleave(len(steps))
        outside = torch.where((neighbour_rows < 0) | (neighbour_rows >= latent_rows), -math.inf, 0)
        remoteness = torch.tensor(LOCALITY).view(-1, 1, 1) * (steps[:, None] ** 2 + steps**2).flatten()
        buffers = {
            "cells": torch.cat([rows, within], -1).flatten(1, 3),  # (latent x, plate · cell, feature)
            "offsets": offsets.flatten(0, 1).flatten(1, 2),  # (neighbour, cell, feature)
            "prior": outside - remoteness,  # (head, latent x, neighbour)
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)
        self.condition = perceptron(self.cells.shape[-1], 128, 3 * channels)
        self.position = perceptron(OFFSET_FEATURES, 64, HEADS)
        self.keys_and_values = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * channels))
        self.head = nn.Sequential(nn.GELU(), nn.Linear(channels, layout.targets))

    def forward(self, latents: Tensor) -> Tensor:
        """(batch, latent x, latent z, width) to (batch, target, x, z)."""
        (batch, latent_rows, columns, _), stride = latents.shape, self.grid.stride
        queries, gate, shift = self.condition(self.cells).unflatten(-1, (3, HEADS, -1)).permute(2, 3, 0, 1, 4)
        plates = queries.shape[2] // math.prod(stride)
        bias = self.position(self.offsets).permute(2, 0, 1).repeat(1, 1, plates)[:, None]
        bias = bias + self.prior[..., None]

        # From here on the axes are (head, latent x, batch · latent z, ...).
        both = self.keys_and_values(latents).unflatten(-1, (2, HEADS, -1)).permute(3, 4, 1, 0, 2, 5)
        keys, values = (windows(part).flatten(2, 3) for part in both)
        logits = keys.flatten(2, 3) @ (queries * queries.shape[-1] ** -0.5).mT
        weights = (logits.unflatten(2, keys.shape[2:4]) + bias[:, :, None]).softmax(-2)
        hidden = torch.addcmul(shift[:, :, None], weights.mT @ values, 1 + 4 * gate[:, :, None])

        outputs = self.head(hidden.permute(1, 2, 3, 0, 4).flatten(-2))
        outputs = outputs.view(latent_rows, batch, columns, plates, *stride, -1)
        targets = torch.stack([outputs[:, :, :, p, ..., t] for t, p in enumerate(self.target_plates)])
        planes = targets.permute(2, 0, 1, 4, 3, 5).reshape(batch, len(targets), -1, self.grid.nz)
        return planes[:, :, : self.grid.rows]


def windows(latents: Tensor) -> Tensor:
    """(head, x, batch, z, channel) to (head, x, batch, z, neighbour, channel), with zeros beyond the rows."""
    span = 2 * REACH + 1
    padded = functional.pad(wrap(latents, REACH, REACH, 3), (0, 0, 0, 0, 0, 0, REACH, REACH))
    return padded.unfold(1, span, 1).unfold(3, span, 1).movedim(4, -1).flatten(4, 5)


class GAOTLite(nn.Module):
    separation: Tensor

    def __init__(self, layout: Layout, width: int, depth: int) -> None:
        super().__init__()
        self.grid = grid = LatentGrid(layout.rows, layout.nz)
        (height, breadth), (rows, columns), channels = grid.stride, grid.shape, max(width // 3, 32)
        self.lift = perceptron(layout.inputs, 32, channels)
        halos = ((1, 1), (height, breadth))
        self.scales = nn.ModuleList(WindowEncoder(grid, halo, channels) for halo in halos)
        self.embed = nn.Linear(len(halos) * channels, width)
        self.layers = nn.ModuleList(TransformerLayer(width, 5 * width // 2) for _ in range(depth))
        heads = max(width // 32, 1)
        self.relative_bias = nn.Parameter(torch.zeros(depth, heads, (2 * rows - 1) * columns))
        x, z = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).T
        separation = (x[:, None] - x + rows - 1) * columns + (z[:, None] - z) % columns
        self.register_buffer("separation", separation, persistent=False)
        self.decoder = Decoder(grid, layout, width, channels)
        # At torch's default scale the kernels barely vary with the offset, and fine structure is learnt late.
        for part in nn.ModuleList([self.lift, self.scales, self.decoder.condition]).modules():
            if isinstance(part, nn.Linear):
                nn.init.kaiming_normal_(part.weight, nonlinearity="linear")
                nn.init.zeros_(part.bias)

    def forward(self, planes: Tensor) -> Tensor:
        cells = self.lift(planes.permute(0, 2, 3, 1))
        tokens = self.embed(torch.cat([scale(cells) for scale in self.scales], -1)).flatten(1, 2)
        for layer, table in zip(self.layers, self.relative_bias, strict=True):
            tokens = layer(
                tokens, table.index_select(1, self.separation.flatten()).view(-1, *self.separation.shape)
            )
        return self.decoder(tokens.unflatten(1, self.grid.shape))
