"""A plain geometry, so that a test can plant any array with `write_corpus`."""

import numpy as np
from filament_tracer.storage.corpus.geometry import Geometry


def simple_geometry(
    nx=8,
    ny=8,
    nz=9,
    *,
    zperiod=5,
    x_separatrix=None,
    y_midplane=None,
    zShift=None,
    cell_length=1.0,
    **changes,
):
    """A lower single null with sheared zShift (x, y); `changes` replace any attribute of the result."""
    x_separatrix = nx // 4 if x_separatrix is None else x_separatrix
    y_midplane = ny // 2 if y_midplane is None else y_midplane
    x, y = np.meshgrid(np.arange(nx), np.arange(ny), indexing="ij")
    zShift = 0.37 * y * (1 + 0.5 * x / nx) if zShift is None else np.broadcast_to(zShift, x.shape) * 1.0
    leg = min(ny // 4, y_midplane, ny - 1 - y_midplane)
    core = (x < x_separatrix) & (y >= leg) & (y < ny - leg)
    joined = core | (x >= x_separatrix)

    def position(x, y):
        radius, angle = 0.2 + 0.05 * x / nx, 1.5 * np.pi * (y_midplane - y) / ny
        return np.array([0.9 + radius * np.cos(angle), 1.5 * radius * np.sin(angle)])

    R, Z = position(x, y)
    around = [(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)]
    attributes = {
        "topology": "lower single null",
        "nz": nz,
        "dz": 2 * np.pi / zperiod / nz,
        "x_separatrix": x_separatrix,
        "y_midplane": y_midplane,
        "sol": slice(x_separatrix, nx),
        "ion_mass": 2 * 1.67262192e-27,
        "plates": {"inner": 0, "outer": ny - 1},
        "x_points": (leg - 0.5, ny - leg - 0.5) if leg else (),
        "core": core,
        "zShift": zShift,
        "R": R,
        "Z": Z,
        "B": 1.26 / R,
        "Bp": np.full(x.shape, 0.15),
        "area": 1e-5 * (1 + x / nx),
        "corners": np.stack([position(x + dx, y + dy) for dx, dy in around], axis=-1),
        "shift": np.where(joined, zShift - zShift[:, [y_midplane]], np.nan),
        "distance": np.where(joined, (y - y_midplane) * cell_length, np.nan),
    }
    return Geometry(**attributes | changes)
