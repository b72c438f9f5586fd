"""A lower single null drawn from simple curves. Its metrics agree with each other; it is no equilibrium."""

from dataclasses import dataclass

import numpy as np

GUARDS = 2
AXIS_R, MINOR_RADIUS, X_POINT_Z, LEG_LENGTH, SOL_WIDTH = 0.88, 0.21, -0.4, 0.17, 0.06
TOROIDAL_FIELD, POLOIDAL_FIELD = 1.2, 0.17


@dataclass(frozen=True)
class Grid:
    """`variables` are as in a hypnotoad file: SI, with x guards and without y guards."""

    x_separatrix: int
    y_midplane: int
    topology: dict[str, int]
    variables: dict[str, np.ndarray]

    @property
    def parallel_length(self) -> np.ndarray:
        return np.sqrt(self.variables["g_22"]) * self.variables["dy"]


def single_null(nx: int, ny: int, field_sign: int) -> Grid:
    separatrix, leg = max(1, nx // 4), max(1, ny // 4)
    midplane = leg + int(0.66 * (ny - 2 * leg))
    across = (np.arange(-GUARDS, nx + GUARDS)[:, None] - separatrix) / (nx - separatrix)
    row = np.arange(ny)

    def position(x_fraction: float, y_fraction: float) -> np.ndarray:
        """R + iZ at a place within each cell."""
        out = across + x_fraction / (nx - separatrix)
        along = row + y_fraction
        angle = np.interp(along, [leg, midplane + 0.5, ny - leg], [0, 1.5 * np.pi, 2 * np.pi])
        down = np.maximum(leg - along, 0) / leg + np.maximum(along - (ny - leg), 0) / leg
        side = -np.cos(angle / 2)
        loop = AXIS_R - MINOR_RADIUS * np.sin(angle) + 1j * X_POINT_Z * (1 - 1.7 * np.sin(angle / 2))
        curve = loop + LEG_LENGTH * down * (0.6 * side - 1j)
        outward = np.tanh(3 * side) + 1j * (np.sin(angle / 2) ** 6 + 0.4 * down)
        inward = np.where((row >= leg) & (row < ny - leg), (curve - AXIS_R) / 0.25, 1.5j)
        return curve + SOL_WIDTH * out * np.where(out > 0, outward, inward)

    centre = position(0.5, 0.5)
    radius = np.real(centre)
    dy = np.full(centre.shape, 2 * np.pi / ny)
    hthe = np.abs(position(0.5, 1) - position(0.5, 0)) / dy
    from_x_point = np.abs(centre - (AXIS_R + 1j * X_POINT_Z))
    poloidal = POLOIDAL_FIELD * np.tanh((from_x_point + 0.02) / 0.2) * (1 + 0.3 * np.abs(across))
    toroidal = field_sign * TOROIDAL_FIELD * AXIS_R / radius
    total = np.hypot(poloidal, toroidal)
    turn = toroidal / (radius * poloidal) * hthe * dy

    # As in hypnotoad: inside the separatrix the core restarts from zero, and the legs continue each other.
    inside = across < 0
    core = inside & (row >= leg) & (row < ny - leg)
    z_shift = np.where(core, np.cumsum(turn * core, axis=1), np.cumsum(turn * ~core, axis=1)) - turn / 2
    flux_step = np.broadcast_to((radius * poloidal)[:, [midplane]] * SOL_WIDTH / (nx - separatrix), dy.shape)
    variables = {
        "Rxy": radius,
        "Zxy": np.imag(centre),
        "psixy": np.cumsum(flux_step, axis=0),
        "dx": flux_step,
        "dy": dy,
        "hthe": hthe,
        "Bpxy": poloidal,
        "Btxy": toroidal,
        "Bxy": total,
        "J": hthe / poloidal,
        "g_22": (hthe * total / poloidal) ** 2,
        "zShift": z_shift,
        "ShiftAngle": np.where(inside[:, 0], (turn * core).sum(axis=1), np.nan),
    }
    for name, place in {
        "": (0, 0),
        "lower_right_": (1, 0),
        "upper_right_": (1, 1),
        "upper_left_": (0, 1),
    }.items():
        corner = position(*place)
        variables |= {f"Rxy_{name}corners": np.real(corner), f"Zxy_{name}corners": np.imag(corner)}
    topology = {
        "nx": nx + 2 * GUARDS,
        "ny": ny,
        "ixseps1": separatrix + GUARDS,
        "ixseps2": nx + 2 * GUARDS,
        "jyseps1_1": leg - 1,
        "jyseps2_1": ny // 2,
        "jyseps1_2": ny // 2,
        "ny_inner": ny // 2,
        "jyseps2_2": ny - leg - 1,
    }
    return Grid(separatrix, midplane, topology, variables)
