"""What a dump's header says: its variables, their units, its species and its toroidal grid."""

import math
import re
from functools import cached_property

import numpy as np

from ..errors import InputError
from .files import DataFile
from .options import Options
from .recipes import CHARGE, PROTON_MASS, Species
from .sources import WELL_GROUP
from .tiles import Variable

_HERMES_DEFAULTS = {"Nnorm": 1e19, "Tnorm": 100.0, "Bnorm": 1.0}
_DEFAULT_DENSITY_FLOOR = 1e-7
_MASS_NUMBERS = {"h": 1, "d": 2, "t": 3, "he": 4}
_TRANSFORM = "mesh:paralleltransform:type"


class Dump:
    """A squashed file, a Well export, or the first of a run's rank files."""

    def __init__(self, file: DataFile, options: Options) -> None:
        self.file, self.options, self.path = file, options, file.path
        self.is_well = WELL_GROUP in file
        self._prefix = f"{WELL_GROUP}/" if self.is_well else ""
        self.names = list(file[WELL_GROUP]) if self.is_well else file.names
        clocks = [
            name
            for name in ("t_array", "dimensions/time", "t")
            if name in file and len(file[name].shape) == 1
        ]
        if not clocks:
            raise InputError(f"{self.path} is not a BOUT++ dump: it has no t_array. Check the path.")
        self.clock = clocks[0]

    def is_field(self, name: str) -> bool:
        return name in self.names and len(self.file[self._prefix + name].shape) == 4 + self.is_well

    def variable(self, name: str) -> Variable:
        file, stored = self.file, self._prefix + name
        if self.is_well and file[stored].shape[0] != 1:
            raise InputError(f"{self.path} holds {file[stored].shape[0]} trajectories. Export one to a file.")
        if file.attribute("scale_factor", stored, 1) != 1 or file.attribute("add_offset", stored):
            raise InputError(f"{name} in {self.path} is packed with a scale_factor. Unpack it: ncpdq -U.")
        return Variable(
            stored,
            1.0 if file.is_in_si(stored) else self._unit(name),
            "1txyz" if self.is_well else file.axes(stored, "txyz"),
            file.attribute("direction_y", stored) == "Aligned",
            file.attribute("_FillValue", stored),
            bool(getattr(file[stored], "compression", None)),
        )

    def shape(self, variable: Variable) -> tuple[int, int, int]:
        sizes = dict(zip(variable.axes, self.file[variable.name].shape, strict=True))
        return sizes["x"], sizes["y"], sizes["z"]

    def norm(self, name: str) -> float:
        value = self.file.scalar(name) or self.options.number(f"hermes:{name}")
        if value is None and self.options.text("hermes:components"):
            value = _HERMES_DEFAULTS[name]
        if value is None or not value > 0:
            raise InputError(
                f"{self.path} holds normalised values, and nothing gives {name}. Put the run's BOUT.inp "
                "beside it, or give --bout-options hermes:Nnorm=VALUE,hermes:Tnorm=VALUE,hermes:Bnorm=VALUE."
            )
        return value

    @cached_property
    def frequency(self) -> float:
        return self.file.scalar("Omega_ci") or CHARGE * self.norm("Bnorm") / PROTON_MASS

    @property
    def ticks_per_second(self) -> float:
        return 1.0 if self.file.is_in_si(self.clock) else self.frequency

    @property
    def flow_sign(self) -> float:
        """Hermes-3's flows are fluxes times J·dx·dz/√g_22, which is negative on some grids."""
        metrics = [np.atleast_2d(self.file.plane(name)) for name in ("J", "dx") if name in self.file]
        middle = [values[values.shape[0] // 2, values.shape[1] // 2] for values in metrics]
        return float(np.copysign(1, np.prod(middle)))

    @property
    def speed(self) -> float:
        return math.sqrt(CHARGE * self.norm("Tnorm") / PROTON_MASS)

    def _unit(self, name: str) -> float:
        """The SI value of 1 in a normalised variable: what it states, or else what Hermes-3 uses."""
        if stated := self.file.attribute("conversion", self._prefix + name):
            return float(stated)
        if name == "phi" or name[0] == "T":
            return self.norm("Tnorm")
        if name[0] == "V":
            return self.speed
        if name[0] == "N":
            return self.norm("Nnorm") * (PROTON_MASS * self.speed if name[1] == "V" else 1)
        pressure = CHARGE * self.norm("Nnorm") * self.norm("Tnorm")
        return pressure if name[0] == "P" else pressure * self.speed**3 / self.frequency**2

    @cached_property
    def ions(self) -> list[str]:
        """Species of positive charge or, where the options do not say, those named like `i` or `d+`."""
        matches = (re.fullmatch(r"(?:NV|[NPTV])([A-Za-z][\w+]*)", name) for name in self.names)
        named = {match[1] for match in matches if match and self.is_field(match[0])}
        likely = {name: name == "i" or bool(re.search(r"\+\d*$", name)) for name in named}
        return sorted(name for name in named if self.options.number(f"{name}:charge", likely[name]) > 0)

    @cached_property
    def simulated_ions(self) -> list[str]:
        """The `ions`, and those that the options name but whose fields were not kept."""
        components = re.findall(r"[^\s,()]+", self.options.text("hermes:components") or "")
        return sorted({*self.ions, *(c for c in components if self.options.number(f"{c}:charge", 0) > 0)})

    def main_ion(self) -> str:
        """The densest ion in the first frame, in the middle of the file, which is never a guard cell."""
        if len(self.ions) < 2:
            candidates = self.ions or self.simulated_ions
            return candidates[0] if len(candidates) == 1 else "i"

        if lacking := [ion for ion in self.ions if not self.is_field(f"N{ion}")]:
            raise InputError(
                f"{self.path} has the ions {', '.join(self.ions)} but not N{lacking[0]}, "
                "so nothing shows which is the main one. Name it with --ion."
            )

        def density(ion: str) -> float:
            variable = self.variable(f"N{ion}")
            nx, ny, _ = self.shape(variable)
            ring = {"1": 0, "t": slice(1), "x": nx // 2, "y": ny // 2, "z": slice(None)}
            first = tuple(ring[axis] for axis in variable.axes)
            values = np.nan_to_num(self.file[variable.name][first]).ravel()
            return float(np.median(values)) * variable.conversion if values.size else 0.0

        return max(self.ions, key=density)

    def species(self, name: str) -> Species:
        mass = self.options.number(f"{name}:AA", _MASS_NUMBERS.get(name.partition("+")[0].lower()))
        if mass is not None and not mass > 0:
            raise InputError(f"{name}:AA is {mass:g} for {self.path}. Give --bout-options {name}:AA=VALUE.")
        floor = self.options.number(f"{name}:density_floor", _DEFAULT_DENSITY_FLOOR)
        unit = self._unit("Ne") if self.is_field("Ne") else self.norm("Nnorm")
        level = name.partition("+")[2]
        charge = self.options.number(
            f"{name}:charge", int(level) if level.isdigit() else 1 + level.count("+")
        )
        return Species(name, floor * unit, mass and mass * PROTON_MASS, charge)

    def wedge(self, nz: int) -> float:
        """The toroidal angle that the domain spans."""
        if not 0 < (angle := self._stated_wedge(nz)) < math.inf:
            raise InputError(f"{self.path} spans {angle:g} rad toroidally. Check its dz, or zperiod.")
        return angle

    def _stated_wedge(self, nz: int) -> float:
        """The dumped zperiod is rounded, so it comes last."""
        file, options = self.file, self.options
        if (used := round(file.scalar("MZ", nz))) != nz:
            raise InputError(f"{self.path} holds {nz} toroidal cells, but the run had {used}. Use all of z.")
        if "dz" in file:
            steps = file.plane("dz")
            return nz * float(np.median(steps[np.isfinite(steps)])) if np.isfinite(steps).any() else math.nan
        if step := file.scalar("dz"):
            return nz * step
        if end := file.scalar("ZMAX"):
            return 2 * math.pi * (end - file.scalar("ZMIN", 0))
        if wedges := file.scalar("zperiod") or options.number("zperiod"):
            return 2 * math.pi / wedges
        if end := options.number("zmax"):
            return 2 * math.pi * (end - options.number("zmin", 0))
        raise InputError(
            f"Nothing gives the toroidal extent of {self.path}. Give --bout-options zperiod=VALUE."
        )

    def uses_shifted_transform(self, grid: DataFile) -> bool:
        """Whether fields labelled Standard need shifting; under the identity they already follow B."""
        options, remedy = self.options, f"Give --bout-options {_TRANSFORM}=shifted (or identity)."
        kind = (options.text(_TRANSFORM) or options.text("mesh:paralleltransform") or "").lower()
        dumped = "zShift" in self.file
        written_by_shift = dumped and self.file.attribute("source", "zShift") == "ShiftedMetric"
        if kind == "identity" and written_by_shift and _TRANSFORM not in options.overridden:
            raise InputError(f"The options say identity, but a shifted run wrote {self.path}. {remedy}")
        kind = kind or (
            "shifted" if dumped else str(grid.attribute("parallel_transform", default="")).lower()
        )
        if not kind and not options.files:
            raise InputError(f"Nothing says which parallel transform wrote {self.path}. {remedy}")
        if kind not in ("", "identity", "shifted", "shiftedmetric", "shiftedinterp"):
            raise InputError(
                f"{self.path} was written with the '{kind}' parallel transform. "
                "Only shifted and identity runs can be traced."
            )
        return kind.startswith("shifted")
