"""From a grid file to the geometry of the midplane's field lines."""

from collections.abc import Mapping

import numpy as np

from ..corpus.geometry import Geometry
from ..errors import InputError
from .files import DataFile
from .topology import Topology

Planes = Mapping[str, np.ndarray]

_CORNERS = ("corners", "lower_right_corners", "upper_right_corners", "upper_left_corners")
_REQUIRED = ("Rxy", "Zxy", "Bxy", "Bpxy", "dx", "dy")
_OPTIONAL = (
    "zShift",
    "qinty",
    "g_22",
    "hthe",
    "penalty_mask",
    *(f"{a}xy_{c}" for a in "RZ" for c in _CORNERS),
)


def read_grid(grid: DataFile, topology: Topology, x_guards: int) -> dict[str, np.ndarray]:
    """The interior (x, y) values of the variables that geometry needs."""
    if missing := [name for name in _REQUIRED if name not in grid]:
        raise InputError(f"{grid.path} is not a tokamak grid: it lacks {', '.join(missing)}. Check --grid.")
    shape = grid.plane("Rxy").shape
    guards = round(grid.scalar("y_boundary_guards", 0))
    rows = topology.interior_rows(shape[-1], guards) if len(shape) == 2 else None
    if rows is None or shape[0] != topology.nx + 2 * x_guards:
        raise InputError(
            f"{grid.path} is {' × '.join(map(str, shape))}, but the run's grid is "
            f"{topology.nx + 2 * x_guards} × {topology.ny}. Give the run's own with --grid."
        )
    planes = {
        name: np.broadcast_to(grid.plane(name), shape)[x_guards : x_guards + topology.nx, rows]
        for name in (*_REQUIRED, *_OPTIONAL)
        if name in grid
    }
    return ({"zShift": planes["qinty"]} if "qinty" in planes else {}) | planes


def build_geometry(
    planes: Planes, topology: Topology, *, nz: int, dz: float, ion_mass: float, shifted: bool, origin: str
) -> Geometry:
    """`planes` are in SI and include g_22. `shifted` says that the data is not field-aligned."""
    R, Z, z_shift = planes["Rxy"], planes["Zxy"], planes["zShift"]
    separatrix, sol = min(topology.separatrices), slice(max(topology.separatrices), topology.nx)
    # Only beside the core, as an outer leg can reach further out than the midplane.
    midplane = int(np.argmax(np.where(topology.beside_core, R[separatrix], -np.inf)))
    line = topology.field_line(midplane)
    joined = np.zeros(R.shape, bool)
    joined[sol, line] = True
    for name in ("Rxy", "Zxy", "Bxy", "Bpxy", "dx", "dy", "g_22", "zShift"):
        size = np.abs(planes[name])
        empty = (size == 0) & (name in ("Bxy", "dx", "dy", "g_22"))
        if len(bad := np.argwhere(joined & (empty | ~(size < 1e30)))):
            fault = "zero" if empty[*bad[0]] else "not finite"
            raise InputError(
                f"{origin}: {name} is {fault} in the scrape-off layer, at x = {bad[0, 0]}, "
                f"y = {bad[0, 1]}. Regenerate the grid, or check --grid."
            )
    # Further in, a line leaves the midplane's region through a branch cut.
    joined[:, next(region for region in topology.regions if midplane in region)] = True

    length = np.sqrt(np.abs(planes["g_22"])) * np.abs(planes["dy"])
    along = np.cumsum(np.where(joined, length, 0), axis=1) - length / 2
    shift = z_shift - z_shift[:, [midplane]] if shifted else np.zeros(R.shape)
    return Geometry(
        topology=_topology_name(topology, Z[separatrix]),
        nz=nz,
        dz=dz,
        x_separatrix=separatrix,
        y_midplane=midplane,
        sol=sol,
        ion_mass=ion_mass,
        plates=_name_plates(topology, R[sol.start], Z[sol.start], line[0], line[-1]),
        x_points=tuple(r.start - 0.5 for r in topology.regions if line[0] < r.start <= line[-1]),
        core=(np.arange(topology.nx)[:, None] < separatrix) & topology.beside_core,
        zShift=z_shift,
        R=R,
        Z=Z,
        B=np.abs(planes["Bxy"]),
        Bp=np.abs(planes["Bpxy"]),
        area=np.abs(planes["dx"] * dz / planes["Bxy"]),
        corners=np.array([_corners(planes, axis, topology) for axis in "RZ"]),
        shift=np.where(joined, shift, np.nan),
        distance=np.where(joined, along - along[:, [midplane]], np.nan),
        penalty_mask=planes.get("penalty_mask"),
    )


def _topology_name(topology: Topology, Z: np.ndarray) -> str:
    if topology.double_null:
        return f"{'connected' if len(set(topology.separatrices)) == 1 else 'disconnected'} double null"
    if not topology.has_legs:
        return "limiter"
    return f"{'upper' if Z[[0, -1]].mean() > Z[topology.beside_core].mean() else 'lower'} single null"


def _name_plates(topology: Topology, R: np.ndarray, Z: np.ndarray, first: int, last: int) -> dict[str, int]:
    one_above_the_other = abs(Z[first] - Z[last]) > abs(R[first] - R[last])
    if topology.double_null or (one_above_the_other and not topology.has_legs):
        names, position = ("lower", "upper"), Z
    else:
        names, position = ("inner", "outer"), R
    return dict(zip(names if position[first] <= position[last] else names[::-1], (first, last), strict=True))


def _corners(planes: Planes, axis: str, topology: Topology) -> np.ndarray:
    """One coordinate of each cell's corners; estimated from the centres on grids that lack them."""
    names = [f"{axis}xy_{corner}" for corner in _CORNERS]
    if all(name in planes for name in names):
        return np.stack([planes[name] for name in names], axis=-1)

    def half_step(values: np.ndarray, along: int) -> np.ndarray:
        return np.gradient(values, axis=along) / 2 if values.shape[along] > 1 else np.zeros(values.shape)

    centre = planes[f"{axis}xy"]
    dx, dy = half_step(centre, 0), np.hstack([half_step(centre[:, region], 1) for region in topology.regions])
    return np.stack([centre - dx - dy, centre + dx - dy, centre + dx + dy, centre - dx + dy], axis=-1)


def face_area(planes: Planes, dz: float, face: int) -> np.ndarray:
    """The area across B of each row's face between y = face − 1 and y = face, averaged as Hermes-3 does."""
    pair = np.s_[:, face - 1 : face + 1]
    weight = np.sqrt(np.abs(planes["g_22"][pair]))
    return np.abs(
        planes["dx"][:, face] * dz * (weight / planes["Bxy"][pair]).sum(axis=1) / weight.sum(axis=1)
    )


def geometry_notes(geometry: Geometry) -> list[str]:
    notes = []
    if between := geometry.sol.start - geometry.x_separatrix:
        notes.append(
            f"The {between} rows between the two separatrices do not reach both plates, "
            f"so the scrape-off layer is taken from x = {geometry.sol.start}."
        )
    if geometry.penalty_mask is not None:
        on_plates = geometry.penalty_mask[:, list(geometry.plates.values())]
        if beyond := np.count_nonzero(on_plates > 0):
            notes.append(
                f"{beyond} of the {on_plates.size} plate cells lie partly or wholly beyond the wall "
                "(penalty_mask); they are not masked."
            )
    return notes
