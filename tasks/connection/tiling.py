"""How a record is cut up in time.

A block is a unit of the bootstrap. A tile is a piece of a block, short enough for one FFT together with the
lags either side of it. A stretch is as many tiles as are in memory at once; it never changes a result.
Places count frames on the uniform cadence, so holes keep their true length.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ..bootstrap import MAX_BLOCKS, MIN_UNITS, time_blocks
from .fourier import fast_length

SHORTEST_TILE_LIMIT = 512
MERGE_FROM = 500
"""Frames. In a shorter record, the time that merging blocks saves is not worth the wider bands."""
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
    pattern_tiles: list[Tile]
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
        merged = MERGE_FROM < self.count < self.blocks * lags
        self.pattern_blocks = self.blocks // 2 if merged else self.blocks
        """The blocks of the lagged n > 0 sums, which are most of the work: pairs, if the window is long."""
        limit, step = max(SHORTEST_TILE_LIMIT, 2 * lags), self.blocks // self.pattern_blocks
        self._tiles: dict[Tile, list[Tile]] = {}
        for block, (first, last) in enumerate(pairwise(self.edges[::step])):
            for piece in _pieces(frames, first, last, limit):
                owners = np.searchsorted(self.edges, piece, "right") - 1
                parts = [_tile(owner, frames[piece[owners == owner]]) for owner in np.unique(owners).tolist()]
                self._tiles[_tile(block, frames[piece])] = parts

    def units(self, decorrelation: float) -> int:
        """How many equal groups of blocks are each twice the decorrelation time long; 0 if under five."""
        allowed = min(len(time_blocks(self.count, max(decorrelation, 1))) - 1, self.blocks)
        return max((n for n in (MIN_UNITS, 2 * MIN_UNITS, MAX_BLOCKS) if n <= allowed), default=0)

    def lag_units(self, decorrelations: np.ndarray) -> list[int]:
        """The `units` of each band's lagged sums, with n = 0 last."""
        *pattern, mean = map(self.units, decorrelations)
        return [*(min(units, self.pattern_blocks) for units in pattern), mean]

    def circles(self, decorrelations: np.ndarray) -> tuple[int, int]:
        """FFT lengths for n > 0 and for n = 0 that give every lag exactly, and leave room for the nulls."""

        def circle(tiles: Iterable[Tile], times: np.ndarray) -> int:
            slowest = max((time for time in times if self.units(time)), default=0)
            longest = max(tile.stop - tile.start for tile in tiles)
            return fast_length(longest + max(2 * self.lags, math.ceil(CIRCLE_MEMORIES * slowest) + 1))

        return circle(self._tiles, decorrelations[:-1]), circle(
            chain(*self._tiles.values()), decorrelations[-1:]
        )

    def stretches(self, circles: tuple[int, int], most: int) -> list[Stretch]:
        """Runs of tiles that cover at most `most` places, or one tile."""
        groups: list[list[Tile]] = []
        for tile in self._tiles:
            if not groups or tile.stop - groups[-1][0].start > most:
                groups.append([])
            groups[-1].append(tile)
        stretches = []
        for group in groups:
            origin = group[0].start - self.lags
            pattern, tiles = (
                [Tile(block, start - origin, stop - origin) for block, start, stop in own]
                for own in (group, chain(*(self._tiles[tile] for tile in group)))
            )
            length = max(pattern[-1].start + circles[0], tiles[-1].start + circles[1]) - self.lags
            stretches.append(Stretch(tiles, pattern, origin, length))
        return stretches


def _pieces(frames: np.ndarray, first: int, last: int, limit: int) -> list[np.ndarray]:
    """The indices first:last, in even pieces that each span at most `limit` places."""
    places = frames[first:last] - frames[first]
    span = int(places[-1]) + 1
    piece = places * math.ceil(span / limit) // span
    return np.split(np.arange(first, last), np.flatnonzero(np.diff(piece)) + 1)


def _tile(block: int, frames: np.ndarray) -> Tile:
    return Tile(int(block), int(frames[0]), int(frames[-1]) + 1)
