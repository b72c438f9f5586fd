"""What the analyses need to know of a run's grid."""

import math
from dataclasses import dataclass

import numpy as np

ARRAY_UNITS = {
    "zShift": "rad",
    "R": "m",
    "Z": "m",
    "B": "T",
    "Bp": "T",
    "area": "m^2",
    "shift": "rad",
    "distance": "m",
    "core": "1",
    "penalty_mask": "1",
    "corners": "m",
}


@dataclass(frozen=True, eq=False)
class Geometry:
    """Interior cells only, in SI. Arrays are (x, y) unless they say otherwise."""

    topology: str
    nz: int
    dz: float
    x_separatrix: int
    """The first row outside the (primary) separatrix."""
    y_midplane: int
    sol: slice
    """The rows whose field lines run from the midplane to both plates."""
    ion_mass: float
    plates: dict[str, int]
    """The y of each plate that the midplane reaches, in the order of `chain`."""
    x_points: tuple[float, ...]
    """Where the chain passes an X-point: 7.5 is the face between y = 7 and y = 8."""
    core: np.ndarray
    """True on closed flux surfaces."""
    zShift: np.ndarray
    R: np.ndarray
    Z: np.ndarray
    B: np.ndarray
    Bp: np.ndarray
    """The magnitude of the poloidal field."""
    area: np.ndarray
    """One cell's cross-section at right angles to B."""
    corners: np.ndarray
    """R and Z of each cell's corners, in order around it: (2, x, y, 4)."""
    shift: np.ndarray
    """Δ such that stored(z + Δ) is in the midplane's frame; NaN where not joined to the midplane."""
    distance: np.ndarray
    """Metres along B from the midplane, negative toward the first plate; NaN likewise."""
    penalty_mask: np.ndarray | None = None

    @property
    def nx(self) -> int:
        return self.R.shape[0]

    @property
    def ny(self) -> int:
        return self.R.shape[1]

    @property
    def zperiod(self) -> float:
        """How many wedges fill the torus, so that mode k has n = k * zperiod. An int where it is whole."""
        wedges = 2 * math.pi / (self.nz * self.dz)
        return round(wedges) if math.isclose(wedges, round(wedges), rel_tol=1e-5) else wedges

    @property
    def chain(self) -> np.ndarray:
        """The y along the midplane's open field lines, from the first plate to the last."""
        return np.arange(min(self.plates.values()), max(self.plates.values()) + 1)

    def differs_from(self, other: Geometry) -> str | None:
        """The first quantity in which two geometries differ by more than float32 rounding."""
        for name in ("nx", "ny", "nz", "plates", "sol", "y_midplane"):
            if getattr(self, name) != getattr(other, name):
                return name
        for name in ("dz", "R", "Z", "B", "zShift", "shift"):
            if not np.allclose(getattr(self, name), getattr(other, name), 1e-5, 1e-6, equal_nan=True):
                return name
        return None
