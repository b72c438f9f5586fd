"""BOUT++'s branch cuts, and what follows from them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..errors import InputError
from .files import DataFile


@dataclass(frozen=True)
class Topology:
    """Every index counts interior cells."""

    nx: int
    ny: int
    separatrices: tuple[int, int]
    """The first open row outside the lower and the upper X-point."""
    cuts: tuple[int, int, int, int]
    """The first y after each of jyseps1_1, jyseps2_1, jyseps1_2 and jyseps2_2."""
    ny_inner: int

    @property
    def double_null(self) -> bool:
        return self.cuts[1] != self.cuts[2]

    @property
    def has_legs(self) -> bool:
        return self.double_null or self.cuts[0] > 0 or self.cuts[3] < self.ny

    @property
    def regions(self) -> list[range]:
        """The stretches of y within which neighbours in index are neighbours in space."""
        cuts = (*self.cuts, self.ny_inner) if self.double_null else (self.cuts[0], self.cuts[3])
        return [range(*ends) for ends in pairwise(sorted({0, *cuts, self.ny}))]

    @property
    def beside_core(self) -> np.ndarray:
        """Whether each y lies between X-points rather than in a leg."""
        y, (first, upper_start, upper_stop, last) = np.arange(self.ny), self.cuts
        return (y >= first) & (y < last) & ~((y >= upper_start) & (y < upper_stop))

    def field_line(self, y: int) -> range:
        """The y on the field lines through `y`, outside every separatrix."""
        if not self.double_null:
            return range(self.ny)
        return range(self.ny_inner) if y < self.ny_inner else range(self.ny_inner, self.ny)

    def interior_rows(self, length: int, guards: int) -> np.ndarray | None:
        """Where the interior y lie on an axis with `guards` cells at none, two or all four of the plates."""
        y = np.arange(self.ny)
        if length == self.ny:
            return y
        if length == self.ny + 2 * guards:
            return y + guards
        if length == self.ny + 4 * guards and self.double_null:
            return y + np.where(y < self.ny_inner, guards, 3 * guards)
        return None


def read_topology(dump: DataFile, grid: DataFile, x_guards: int) -> Topology:
    """The cuts that the run used or, where its dump does not say, those of the grid."""

    def index(name: str, default: int | None = None) -> int:
        value = dump.scalar(name)
        if value is None and (value := grid.scalar(name, default)) is None:
            raise InputError(f"Neither {dump.path} nor {grid.path} gives {name}. Check --grid.")
        return round(value)

    if index("limiter_count", 0):
        raise InputError(f"{grid.path} has extra limiters (limiter_count), which are not supported.")
    nx, ny = index("nx") - 2 * x_guards, index("ny")
    cuts = np.array([index(f"jyseps{name}") + 1 for name in ("1_1", "2_1", "1_2", "2_2")])
    double_null = cuts[1] != cuts[2]
    rows = np.array([index("ixseps1"), index("ixseps2" if double_null else "ixseps1")]) - x_guards
    first_row, second_row = rows.clip(0, nx).tolist()
    a, b, c, d = cuts.clip(0, ny).tolist()
    topology = Topology(
        nx, ny, (first_row, second_row), (a, b, c, d), index("ny_inner") if double_null else ny
    )
    if max(topology.separatrices) == nx or not topology.beside_core.any():
        raise InputError(
            f"{grid.path} has no field lines from a midplane to two plates (as in a core-only grid), "
            "so there is nothing to trace."
        )
    return topology
