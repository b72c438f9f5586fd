"""How a record is cut up in time.

A block is a unit of the bootstrap. A tile is a piece of a block, short enough for one FFT together with the
lags either side of it. A stretch is as many tiles as are in memory at once; it never changes a result.
Places count frames on the uniform cadence, so holes keep their true length.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..bootstrap import MAX_BLOCKS, MIN_UNITS, time_blocks
from .fourier import fast_length

SHORTEST_TILE_LIMIT = 256
CIRCLE_MEMORIES = 8
"""Decorrelation times round a tile's circle, which leaves room for the null's shifts."""


class Tile(NamedTuple):
    block: int
    start: int
    stop: int


@dataclass(frozen=True)
class Stretch:
    """Tiles, with their places counted from `origin`, and the `length` places that they reach."""

    tiles: list[Tile]
    origin: int
    length: int

    def select(self, frames: np.ndarray) -> tuple[slice, np.ndarray]:
        """Which of a record's frames lie in this stretch, and their places in it."""
        first, last = np.searchsorted(frames, [self.origin, self.origin + self.length])
        return slice(int(first), int(last)), frames[first:last] - self.origin


class Tiling:
    def __init__(self, frames: np.ndarray, lags: int) -> None:
        self.count, self.lags = len(frames), lags
        # Each tile is transformed with its lags, so blocks much shorter than the window would be costly.
        most = MAX_BLOCKS if self.count >= MAX_BLOCKS * max(lags, 8) else MAX_BLOCKS // 2
        self.edges = time_blocks(self.count, 0, most)
        self.blocks = len(self.edges) - 1
        limit = max(SHORTEST_TILE_LIMIT, 2 * lags)
        self.tiles = [
            Tile(block, start, stop)
            for block, (first, last) in enumerate(pairwise(self.edges))
            for start, stop in _pieces(frames[first:last], limit)
        ]

    def units(self, decorrelation: float) -> int:
        """How many equal groups of blocks are each twice the decorrelation time long; 0 if under five."""
        allowed = min(len(time_blocks(self.count, max(decorrelation, 1))) - 1, self.blocks)
        return max((n for n in (MIN_UNITS, 2 * MIN_UNITS, MAX_BLOCKS) if n <= allowed), default=0)

    def circle(self, decorrelations: np.ndarray) -> int:
        """An FFT length that gives every lag exactly, and a null to each band that the record allows one."""
        slowest = max((time for time in decorrelations if self.units(time)), default=0)
        longest = max(tile.stop - tile.start for tile in self.tiles)
        return fast_length(max(longest + 2 * self.lags, math.ceil(CIRCLE_MEMORIES * slowest) + 2))

    def stretches(self, circle: int, most: int) -> list[Stretch]:
        """Runs of tiles that cover at most `most` places, or one tile."""
        groups = [[self.tiles[0]]]
        for tile in self.tiles[1:]:
            if tile.stop - groups[-1][0].start > most:
                groups.append([])
            groups[-1].append(tile)
        stretches = []
        for group in groups:
            origin = group[0].start - self.lags
            tiles = [Tile(block, start - origin, stop - origin) for block, start, stop in group]
            stretches.append(Stretch(tiles, origin, group[-1].start - group[0].start + circle))
        return stretches


def _pieces(frames: np.ndarray, limit: int) -> Iterator[tuple[int, int]]:
    span = int(frames[-1] - frames[0]) + 1
    piece = (frames - frames[0]) * math.ceil(span / limit) // span
    for part in np.split(frames, np.flatnonzero(np.diff(piece)) + 1):
        yield int(part[0]), int(part[-1]) + 1
