"""GAOT-lite as it would be written for any mesh: neighbour lists, gathers and a plain softmax.

It borrows a network's weights and none of its layout tricks, so it is both the peer and the reference.
"""

import math

import torch
from filament_tracer.tasks.neural.networks.gaot import HEADS, LOCALITY, REACH, bounded


def box(radial, toroidal):
    return torch.cartesian_prod(torch.arange(*radial), torch.arange(*toroidal)).T


class GatheredGAOT:
    def __init__(self, network, layout):
        self.network, self.layout = network, layout
        grid = network.grid
        (height, breadth), (rows, columns) = grid.stride, grid.shape
        middle = ((height - 1) / 2, (breadth - 1) / 2)
        self.latent_x, self.latent_z = box((rows,), (columns,))

        self.sources = []
        for scale in network.scales:
            dx, dz = box(*((-halo, size + halo) for size, halo in zip(grid.stride, scale.halo, strict=True)))
            x, z = self.latent_x[:, None] * height + dx, self.latent_z[:, None] * breadth + dz
            index = x.clamp(0, grid.rows - 1) * grid.nz + z % grid.nz
            offsets = grid.describe_offsets(dx - middle[0], dz - middle[1])
            self.sources.append((index, (x >= 0) & (x < grid.rows), offsets))

        x, z = box((grid.rows,), (grid.nz,))
        dx, dz = box((-REACH, REACH + 1), (-REACH, REACH + 1))
        near_x, near_z = (x // height)[:, None] + dx, (z // breadth)[:, None] + dz
        self.latents = near_x.clamp(0, rows - 1) * columns + near_z % columns
        self.inside = (near_x >= 0) & (near_x < rows)
        self.remoteness = (dx**2 + dz**2)[:, None] * torch.tensor(LOCALITY)
        self.offsets = grid.describe_offsets(
            x[:, None] - near_x * height - middle[0], z[:, None] - near_z * breadth - middle[1]
        )
        within = grid.describe_offsets(x % height - middle[0], z % breadth - middle[1])
        geometry = torch.as_tensor(layout.row_geometry, dtype=torch.float32)
        self.cells = [torch.cat([plate[x], within], -1) for plate in geometry]

    def __call__(self, planes):
        return self.decode(self.transform(self.encode(planes)))

    def encode(self, planes):
        cells, parts = self.network.lift(planes.flatten(2).mT), []
        for scale, (index, inside, offsets) in zip(self.network.scales, self.sources, strict=True):
            position = scale.position(offsets)
            logits = bounded(scale.score(cells))[:, index] + bounded(position[:, :HEADS])
            weights = logits.masked_fill(~inside[..., None], -math.inf).softmax(2)
            messages = (cells[:, index] * position[:, HEADS:]).unflatten(-1, (HEADS, -1))
            parts.append(scale.gain * (weights[..., None] * messages).sum(2).flatten(2))
        return self.network.embed(torch.cat(parts, -1))

    def transform(self, tokens):
        rows, columns = self.network.grid.shape
        dx, dz = self.latent_x[:, None] - self.latent_x, self.latent_z[:, None] - self.latent_z
        for layer, table in zip(self.network.layers, self.network.relative_bias, strict=True):
            bias = table.unflatten(1, (-1, columns))[:, dx + rows - 1, dz % columns]
            queries, keys, values = (
                part.unflatten(-1, (layer.heads, -1)).transpose(1, 2)
                for part in layer.project(tokens).chunk(3, -1)
            )
            weights = (queries @ keys.mT / math.sqrt(queries.shape[-1]) + bias).softmax(-1)
            tokens = tokens + layer.merge((weights @ values).transpose(1, 2).flatten(2))
            tokens = tokens + layer.feed_forward(tokens)
        return tokens

    def decode(self, tokens):
        decoder, outputs = self.network.decoder, []
        both = decoder.keys_and_values(tokens).unflatten(-1, (2, HEADS, -1))
        keys, values = (part[:, self.latents] for part in both.unbind(2))
        bias = (decoder.position(self.offsets) - self.remoteness).masked_fill(
            ~self.inside[..., None], -math.inf
        )
        for cells in self.cells:
            queries, gate, shift = decoder.condition(cells).unflatten(-1, (3, HEADS, -1)).unbind(1)
            logits = (queries[:, None] * keys).sum(-1) / math.sqrt(queries.shape[-1])
            attended = ((logits + bias).softmax(2)[..., None] * values).sum(2)
            outputs.append(decoder.head((shift + attended * (1 + 4 * gate)).flatten(2)))
        targets = [outputs[plate][..., target] for target, plate in enumerate(self.layout.target_plates)]
        return torch.stack(targets, 1).unflatten(-1, (self.layout.rows, self.layout.nz))
