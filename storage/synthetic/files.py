"""Writes a synthetic run as BOUT++ would: dumps with guard cells, a grid file and BOUT.inp."""

import uuid
from itertools import islice, product
from pathlib import Path

import h5py
import netCDF4
import numpy as np

from ..errors import InputError
from ..files import Location
from . import specification as norm
from .grid import GUARDS
from .specification import SyntheticRun
from .turbulence import generate

GRID_FILE = "synthetic_grid.nc"
DESCRIPTION = "Synthetic data with planted structure, not a simulation."
BLOCK_BYTES = 2**28

_PRESSURE = norm.CHARGE * norm.N_NORM * norm.T_NORM
_POWER = _PRESSURE * norm.SPEED_NORM * norm.LENGTH_NORM**2
CONVERSIONS = {
    "Ne": (norm.N_NORM, "m^-3"),
    "Te": (norm.T_NORM, "eV"),
    "Ti": (norm.T_NORM, "eV"),
    "phi": (norm.T_NORM, "V"),
    "Pe": (_PRESSURE, "Pa"),
    "Pi": (_PRESSURE, "Pa"),
    "Vi": (norm.SPEED_NORM, "m / s"),
    "NVi": (norm.PROTON_MASS * norm.N_NORM * norm.SPEED_NORM, "kg / m^2 / s"),
    "efe_tot_ylow": (_POWER, "W"),
    "efi_tot_ylow": (_POWER, "W"),
}
METRIC_UNITS = {
    "dx": norm.LENGTH_NORM**2 * norm.B_NORM,
    "dy": 1.0,
    "g_22": norm.LENGTH_NORM**2,
    "J": norm.LENGTH_NORM / norm.B_NORM,
    "Bxy": norm.B_NORM,
    "zShift": 1.0,
}
INPUT_FILE = """\
# {description}
nout = {run.frames}
timestep = {run.timestep}
MZ = {run.nz}
zperiod = {run.zperiod}

[mesh]
file = "{grid}"

[mesh:paralleltransform]
type = shifted

[hermes]
components = (e, i, vorticity, sheath_boundary)

[e]
AA = 1 / 1836
charge = -1

[i]
AA = {mass}
charge = 1
"""


def write_run(folder: Location, run: SyntheticRun | None = None) -> Path:
    """Write `run` into `folder`, which may hold an earlier synthetic run, and return the folder."""
    folder, run = Path(folder), run or SyntheticRun()
    nxpe, nype = run.ranks or (1, 1)
    if run.nx % nxpe or run.ny % nype:
        raise InputError(f"{nxpe} × {nype} ranks do not divide a {run.nx} × {run.ny} grid.")
    if folder.exists() and any(folder.iterdir()) and not (folder / GRID_FILE).exists():
        raise InputError(f"{folder} holds other files. Write the synthetic run into a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    _write_grid(folder / GRID_FILE, run)
    (folder / "BOUT.inp").write_text(
        INPUT_FILE.format(run=run, description=DESCRIPTION, grid=GRID_FILE, mass=norm.ION_AA)
    )
    for earlier in folder.glob("BOUT.dmp*.nc"):
        earlier.unlink()

    width, height = run.nx // nxpe, run.ny // nype
    tiles = {}
    for rank, (j, i) in enumerate(product(range(nype), range(nxpe))):
        path = folder / (f"BOUT.dmp.{rank}.nc" if run.ranks else "BOUT.dmp.nc")
        tiles[path] = np.s_[
            i * width : (i + 1) * width + 2 * GUARDS, j * height : (j + 1) * height + 2 * GUARDS
        ]
        _write_header(path, run, tiles[path], {"MYPE": rank, "PE_XIND": i, "PE_YIND": j})

    frames = enumerate(generate(run))
    per_block = max(1, BLOCK_BYTES // (8 * run.nx * run.ny * run.nz * len(run.fields)))
    while block := [(t, _with_guards(fields, run.dtype)) for t, fields in islice(frames, per_block)]:
        for path, tile in tiles.items():
            with h5py.File(path, "r+") as file:
                datasets = {name: h5py.Dataset(file[name].id) for name in run.fields}
                for dataset in datasets.values():
                    dataset.resize(block[-1][0] + 1, axis=0)
                # Frame by frame, as a simulation does, so that one field's history is spread over the file.
                for (t, fields), (name, dataset) in product(block, datasets.items()):
                    dataset.id.write_direct_chunk((t, 0, 0, 0), np.ascontiguousarray(fields[name][tile]))
    return folder


def _with_guards(fields: dict[str, np.ndarray], dtype: str) -> dict[str, np.ndarray]:
    widths = ((GUARDS, GUARDS), (GUARDS, GUARDS), (0, 0))
    return {name: np.pad(values, widths).astype(dtype) for name, values in fields.items()}


def _write_scalars(file: netCDF4.Dataset, scalars: dict[str, float | int | str]) -> None:
    for name, value in scalars.items():
        kind = str if isinstance(value, str) else "i4" if isinstance(value, int) else "f8"
        file.createVariable(name, kind)[...] = np.array(value, object) if kind is str else value


def _write_grid(path: Path, run: SyntheticRun) -> None:
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts({"parallel_transform": "shiftedmetric", "description": DESCRIPTION})
        file.createDimension("x", run.nx + 2 * GUARDS)
        file.createDimension("y", run.ny)
        _write_scalars(file, {**run.grid.topology, "y_boundary_guards": 0})
        for name, values in run.grid.variables.items():
            file.createVariable(name, "f8", ("x", "y")[: values.ndim])[...] = values


def _write_header(path: Path, run: SyntheticRun, tile: tuple[slice, slice], place: dict[str, int]) -> None:
    nxpe, nype = run.ranks or (1, 1)
    metrics = {name: run.grid.variables[name] / unit for name, unit in METRIC_UNITS.items()}
    metrics["dz"] = np.full_like(metrics["dy"], 2 * np.pi / (run.zperiod * run.nz))
    metrics = {
        name: np.pad(values, ((0, 0), (GUARDS, GUARDS)), "edge")[tile] for name, values in metrics.items()
    }
    timed = {"current_time_index": np.int32(run.frames), "time_dimension": "t"}
    centred = {"cell_location": "CELL_CENTRE", "direction_y": "Standard"}
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts({"synthetic": 1, "description": DESCRIPTION})
        for name, length in zip("xyzt", (*metrics["dy"].shape, run.nz, None), strict=True):
            file.createDimension(name, length)
        _write_scalars(
            file,
            {
                **run.grid.topology,
                **place,
                **{"NXPE": nxpe, "NYPE": nype, "MXSUB": run.nx // nxpe, "MYSUB": run.ny // nype},
                **{
                    "NZPE": 1,
                    "MXG": GUARDS,
                    "MYG": GUARDS,
                    "MZG": 0,
                    "MZ": run.nz,
                    "MZSUB": run.nz,
                    "nz": run.nz,
                },
                **{"zperiod": run.zperiod, "ZMIN": 0.0, "ZMAX": 1 / run.zperiod, "BOUT_VERSION": 5.21},
                **{"Nnorm": norm.N_NORM, "Tnorm": norm.T_NORM, "Bnorm": norm.B_NORM, "Cs0": norm.SPEED_NORM},
                **{"Omega_ci": norm.OMEGA_CI, "rho_s0": norm.LENGTH_NORM, "HERMES_REVISION": "synthetic"},
                "run_id": str(uuid.UUID(int=(run.seed << 64) + run.first_frame + 1)),
            },
        )
        for name, values in metrics.items():
            metric = file.createVariable(name, "f8", ("x", "y"))
            metric.setncatts(centred | {"direction_z": "Average"})
            metric[...] = values
        steps = np.arange(run.frames)
        for name, values in {
            "t_array": (run.first_frame + steps) * float(run.timestep),
            "iteration": steps,
        }.items():
            series = file.createVariable(name, "f8" if name == "t_array" else "i4", ("t",))
            series.setncatts(timed)
            series[:] = values
        for name in run.fields:
            conversion, units = CONVERSIONS[name]
            chunk = (1, *metrics["dy"].shape, run.nz)
            variable = file.createVariable(name, run.dtype, ("t", "x", "y", "z"), chunksizes=chunk)
            variable.setncatts(
                timed | centred | {"direction_z": "Standard", "conversion": conversion, "units": units}
            )
