"""Writes small BOUT++ runs in odd layouts. Every value encodes its field and its own (t, x, y, z)."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import h5py
import netCDF4
import numpy as np

CHARGE, PROTON = 1.602176634e-19, 1.67262192369e-27
NNORM, TNORM, BNORM = 1e19, 50.0, 2.0
SPEED, OMEGA = (CHARGE * TNORM / PROTON) ** 0.5, CHARGE * BNORM / PROTON
RHO, PRESSURE = SPEED / OMEGA, CHARGE * NNORM * TNORM
UNITS = {
    "NV": PROTON * NNORM * SPEED,
    "N": NNORM,
    "T": TNORM,
    "phi": TNORM,
    "P": PRESSURE,
    "V": SPEED,
    "ef": PRESSURE * SPEED * RHO**2,
}
STEP, GUARD_VALUE = 100.0, -7e7
CUTS = {  # jyseps1_1, jyseps2_1, jyseps1_2, jyseps2_2, ny_inner
    "single": (1, 4, 4, 5, 4),
    "limiter": (-1, 4, 4, 7, 4),
    "double": (1, 5, 9, 13, 8),
}
POSITIONS = {  # The outer leg of the single null reaches beyond its midplane, y = 4.
    "single": ([0.6, 0.7, 0.65, 0.9, 1.1, 0.9, 1.0, 1.2], [-0.7, -0.5, 0, 0.4, 0, -0.3, -0.5, -0.7]),
    "limiter": ([0.6, 0.7, 0.9, 1.0, 1.1, 0.9, 0.7, 0.6], [0.1, 0.3, 0.4, 0.2, 0, -0.4, -0.3, -0.1]),
    "double": (
        [0.6, 0.7, 0.7, 0.6, 0.6, 0.7, 0.7, 0.6, 0.9, 0.8, 0.9, 1.1, 1.05, 0.9, 0.8, 0.9],
        [-0.7, -0.5, -0.3, -0.1, 0.1, 0.3, 0.5, 0.7, 0.7, 0.5, 0.3, 0.1, -0.1, -0.3, -0.5, -0.7],
    ),
}


def unit(name):
    return next(value for prefix, value in UNITS.items() if name.startswith(prefix))


def encoded(name, t, x, y, z):
    return 1 + zlib.crc32(name.encode()) % 97 / 97 + (((t * 8 + x) * 16 + y) * 10 + z) / 4096


@dataclass(frozen=True)
class Case:
    frames: tuple | range = range(6)
    ranks: tuple | None = (2, 4)
    topology: str = "single"
    nz: int = 9
    fields: tuple = ("Ne", "Te")
    values: Callable = encoded
    x_guards: bool = True
    y_guards: int = 2
    """How many plates of a squashed file keep their guard cells: 0, 2 or 4."""
    grid_guards: int = 0
    format: str = "NETCDF4"
    storage: dict = field(default_factory=dict)
    """Arguments of createVariable for the fields."""
    dtype: str = "f8"
    axes: str = "txyz"
    fixed_time: bool = False
    aligned: tuple = ()
    conversions: bool = True
    transform: str | None = "shifted"
    options: str | None = "[i]\nAA = 2\ncharge = 1\n"
    scalars: dict = field(default_factory=dict)
    """Changes to the dump's and the grid's scalars."""
    change_grid: Callable = lambda planes: planes
    grid_attributes: dict = field(default_factory=dict)

    def but(self, **changes):
        return replace(self, **changes)

    @property
    def ny(self):
        return len(POSITIONS[self.topology][0])

    @property
    def dz(self):
        return 2 * np.pi / 5 / self.nz

    @property
    def time(self):
        return np.array(self.frames) * STEP / OMEGA

    @property
    def planes(self):
        """The grid's variables in SI, with x guards."""
        x, y = np.meshgrid(np.arange(12), np.arange(self.ny), indexing="ij")
        R, Z = (np.array(values)[y] for values in POSITIONS[self.topology])
        B, Bp, hthe = 1.3 / R, 0.1 + 0.01 * x, 0.2 + 0.01 * y
        planes = {"Rxy": R + 0.002 * x, "Zxy": Z, "Bxy": B, "Bpxy": Bp, "hthe": hthe, "dy": 0.5 + 0 * R}
        planes |= {"dx": 1e-4 * (1 + x), "J": hthe / Bp, "g_22": (hthe * B / Bp) ** 2}
        return self.change_grid(planes | {"zShift": (0.3 + 0.04 * x) * (y + 0.5)})

    def normalised(self, name):
        t, x, y, z = np.ix_(np.array(self.frames, int), range(8), range(self.ny), range(self.nz))
        return np.broadcast_to(self.values(name, t, x, y, z), (len(t), 8, self.ny, self.nz)) * 1.0

    def expected(self, name):
        return (self.normalised(name).astype(self.dtype).astype(float) * unit(name)).astype("f4")

    def write(self, folder):
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for old in folder.glob("BOUT.dmp*"):
            old.unlink()
        self.write_grid(folder / "grid.nc")
        if self.options is not None:
            transform = f"[mesh:paralleltransform]\ntype = {self.transform}\n" if self.transform else ""
            (folder / "BOUT.inp").write_text(
                f'zperiod = 5\n[mesh]\nfile = "grid.nc"\n{transform}{self.options}'
            )
        if self.ranks is None:
            x = np.arange(-2, 10) if self.x_guards else np.arange(8)
            self._write_dump(
                folder / "BOUT.dmp.nc", x, self._rows(2, self.y_guards), (0, 0), (0, 8, 0, self.ny)
            )
            return folder
        width, height = 8 // self.ranks[0], self.ny // self.ranks[1]
        for rank in range(self.ranks[0] * self.ranks[1]):
            j, i = divmod(rank, self.ranks[0])
            own = (i * width, (i + 1) * width, j * height, (j + 1) * height)
            x, y = np.arange(own[0] - 2, own[1] + 2), np.arange(own[2] - 2, own[3] + 2)
            self._write_dump(folder / f"BOUT.dmp.{rank}.nc", x, y, (i, j), own)
        return folder

    def _rows(self, guards, plates):
        """The interior y of each row of a whole-domain array; −1 for a guard row."""
        rows, pad = list(range(self.ny)), [-1] * guards
        middle = rows[:8] + pad * 2 + rows[8:] if plates == 4 else rows
        return np.array(pad + middle + pad if plates else rows)

    @property
    def _topology(self):
        names = ("jyseps1_1", "jyseps2_1", "jyseps1_2", "jyseps2_2", "ny_inner")
        sizes = {"nx": 12, "ny": self.ny, "ixseps1": 5, "ixseps2": 5 if self.topology == "double" else 12}
        scalars = sizes | dict(zip(names, CUTS[self.topology], strict=True))
        return {name: self.scalars.get(name, value) for name, value in scalars.items()}

    def write_grid(self, path):
        rows = self._rows(self.grid_guards, 4 if self.topology == "double" else 2)
        with netCDF4.Dataset(path, "w", format=self.format) as file:
            file.setncatts(self.grid_attributes)
            file.createDimension("x", 12), file.createDimension("y", len(rows))
            _write_scalars(file, self._topology | {"y_boundary_guards": self.grid_guards})
            for name, values in self.planes.items():
                values = np.where(rows < 0, GUARD_VALUE, values[:, rows]) if values.ndim == 2 else values
                file.createVariable(name, "f8", ("x", "y")[: values.ndim])[...] = values
        return path

    def _write_dump(self, path, x, y, place, own):
        columns, rows = self.ranks or (2, 4)
        inside = ((x >= own[0]) & (x < own[1]))[:, None] & (y >= own[2]) & (y < own[3])
        cells = np.ix_(x.clip(0, 7), y.clip(0, self.ny - 1))
        scalars = self._topology | {"NXPE": columns, "NYPE": rows, "PE_XIND": place[0], "PE_YIND": place[1]}
        scalars |= {"MXSUB": 8 // columns, "MYSUB": self.ny // rows, "MXG": 2, "MYG": 2, "MZ": self.nz}
        scalars |= {"Nnorm": NNORM, "Tnorm": TNORM, "Bnorm": BNORM, "Omega_ci": OMEGA, "rho_s0": RHO}
        metrics = {"g_22": RHO**2, "Bxy": BNORM, "J": RHO / BNORM, "dx": RHO**2 * BNORM}
        metrics |= {"zShift": 1} if self.transform == "shifted" else {}
        count = {"current_time_index": np.int32(len(self.frames))}
        with netCDF4.Dataset(path, "w", format=self.format) as file:
            lengths = (len(self.frames) if self.fixed_time else None, len(x), len(y), self.nz)
            for name, length in zip("txyz", lengths, strict=True):
                file.createDimension(name, length)
            _write_scalars(file, scalars | {"dz": self.dz} | self.scalars)
            for name, scale in metrics.items():
                plane = (Case(topology=self.topology).planes | self.planes)[name][2:-2][cells] / scale
                file.createVariable(name, "f8", ("x", "y"))[...] = np.where(inside, plane, GUARD_VALUE)
            file.createVariable("t_array", "f8", ("t",)).setncatts(count)
            file["t_array"][: len(self.frames)] = np.array(self.frames) * STEP
            for name in self.fields:
                variable = file.createVariable(name, self.dtype, tuple(self.axes), **self.storage)
                variable.setncatts(count | {"direction_y": "Aligned" if name in self.aligned else "Standard"})
                variable.setncatts({"conversion": unit(name)} if self.conversions else {})
                values = np.where(
                    inside[..., None], self.normalised(name)[:, cells[0], cells[1]], GUARD_VALUE
                )
                if len(self.frames):
                    variable[:] = values.transpose(["txyz".index(axis) for axis in self.axes])

    def write_well(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(path, "w") as file:
            file["dimensions/time"] = np.array(self.frames, "f4") * STEP
            for name in self.fields:
                file[f"t0_fields/{name}"] = self.normalised(name)[None].astype("f4")
            file["t0_fields"].attrs["field_names"] = self.fields
        return path


def _write_scalars(file, scalars):
    for name, value in scalars.items():
        if not isinstance(value, str):
            file.createVariable(name, "i4" if isinstance(value, int) else "f8")[...] = value
        elif file.data_model == "NETCDF4":
            file.createVariable(name, str)[...] = np.array(value, object)
        else:
            file.createDimension(f"{name}_length", len(value))
            file.createVariable(name, "S1", (f"{name}_length",))[:] = np.array(list(value), "S1")


RANKS = Case()
SQUASHED = Case(ranks=None)


def whole(corpus, name):
    """A field as (time, x, y, z), through the corpus's own reader."""
    return np.stack([corpus.read(name, y) for y in corpus.metadata.layout.planes_of(name)], axis=2)


def assert_holds(corpus, case, fields=None):
    np.testing.assert_allclose(corpus.time, case.time, rtol=1e-12)
    for name in fields or case.fields:
        np.testing.assert_array_equal(whole(corpus, name), case.expected(name))


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def mentions(corpus, *words):
    return any(all(word in note for word in words) for note in corpus.notes)
