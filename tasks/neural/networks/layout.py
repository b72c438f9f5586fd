"""What a network needs to know of its planes. Each maps (batch, input, x, z) to (batch, target, x, z)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Layout:
    inputs: int
    nz: int
    target_plates: tuple[int, ...]
    """For each target, its plate's place in `row_geometry`."""
    row_geometry: np.ndarray
    """What lies downstream of each row, as (plate, x, feature), of order one."""

    @property
    def rows(self) -> int:
        return self.row_geometry.shape[1]

    @property
    def targets(self) -> int:
        return len(self.target_plates)


def wrap(values: Tensor, before: int, after: int, dim: int = -1) -> Tensor:
    """Pad periodically, even by more than one period."""
    longest = max(before, after)
    tiled = values if longest <= values.shape[dim] else torch.cat([values] * longest, dim)
    return torch.cat([tiled.narrow(dim, -before, before), values, tiled.narrow(dim, 0, after)], dim)


def pad_to_patches(planes: Tensor, patch: tuple[int, int]) -> Tensor:
    """Extend (..., x, z) to whole patches: the last row repeats, and z wraps."""
    rows, nz = planes.shape[-2:]
    return functional.pad(wrap(planes, 0, -nz % patch[1]), (0, 0, 0, -rows % patch[0]), mode="replicate")
