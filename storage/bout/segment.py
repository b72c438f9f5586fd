"""One stretch of a simulation, described from its headers without reading its fields."""

from dataclasses import dataclass

import numpy as np

from ..corpus.chunks import HEAT_FLUX, UNITS
from ..corpus.geometry import Geometry
from ..corpus.metadata import About
from ..corpus.settings import IngestSettings
from ..errors import InputError
from .dump import Dump
from .files import DataFile, open_file
from .frames import Dumps
from .grid import Planes, build_geometry, face_area, geometry_notes, read_grid
from .recipes import PROTON_MASS, Recipe, field_recipes, heat_flux
from .sources import Source
from .tiles import Tile, Variable
from .tiling import Survey, gather, lay_out, listed, survey
from .timeline import usable_frames
from .topology import Topology, read_topology

NOT_A_RESTART = "z" * 36
"""BOUT++'s run_restart_from in a run that started afresh."""


@dataclass(frozen=True, eq=False)
class Segment:
    source: Source
    dumps: Dumps
    about: About
    geometry: Geometry
    planes: tuple[int, ...]
    frames: np.ndarray
    """The usable frames' numbers in the files, ascending in time."""
    time: np.ndarray
    written: int
    """How many frames the files hold whole."""
    restart_from: str | None


def open_segment(source: Source, settings: IngestSettings, thorough: bool = False) -> Segment:
    with open_file(source.grid) as grid, open_file(source.files[0]) as file:
        dump = Dump(file, source.options)
        ion = _chosen_ion(dump, settings.ion)
        variables, flows = _variables(dump, ion)
        shape = dump.shape(next(iter(variables.values())))
        spare_rows = round(grid.scalar("nx", 0)) - shape[0]
        x_guards = max(0, spare_rows // 2) if dump.is_well else round(file.scalar("MXG", 2))
        topology = read_topology(file, grid, x_guards)
        _check_grid_id(file, grid)
        planes = read_grid(grid, topology, x_guards)
        tiles, notes = lay_out(source, dump, shape, topology, x_guards)

        transformed = dump.uses_shifted_transform(grid) if not _all_aligned(variables | flows) else True
        shifted = transformed and not _all_aligned(variables)
        sample = next((name for name in ("zShift", "Bxy") if name in file and name in planes), None)
        length_source = _complete(planes, source, dump, tiles, topology, shifted)
        species = dump.species(ion)
        if ion == "e" or not species.charge > 0:
            raise InputError(f"{ion} is not a positive ion in {source.path}. Check --ion and {ion}:charge.")
        geometry = build_geometry(
            planes,
            topology,
            nz=shape[2],
            dz=dump.wedge(shape[2]) / shape[2],
            ion_mass=species.mass or 2 * PROTON_MASS,
            shifted=shifted,
            origin=str(source.grid),
        )
        wedges = geometry.zShift * transformed / (geometry.nz * geometry.dz)
        stored = {
            name: Recipe(name, variable, turn=wedges * (-1 if shifted else 1))
            if transformed and variable.aligned == shifted
            else Recipe(name, variable)
            for name, variable in (variables | flows).items()
        }
        fields = field_recipes(stored, dump.species("e"), species, len(dump.simulated_ions) < 2)
        kept = _kept_planes(geometry, settings)
        recipes = {(f, y): (y, recipe) for f, recipe in fields.items() if f != HEAT_FLUX for y in kept}
        measured = settings.heat_flux == "auto" and all(f"ef{s}_tot_ylow" in flows for s in ("e", ion))
        if measured:
            recipes |= _plate_fluxes([stored[name] for name in flows], planes, geometry, dump.flow_sign)
        elif HEAT_FLUX in fields:
            recipes |= {(HEAT_FLUX, y): (y, fields[HEAT_FLUX]) for y in geometry.plates.values()}
        recipes = _chosen_fields(recipes, settings.fields, source)

        used = dict.fromkeys(variable for _, recipe in recipes.values() for variable in recipe.variables)
        rows = {y for y, _ in recipes.values()}
        found = survey(source, dump, tiles, used, rows, sample=sample, thorough=thorough)
        _check_grid_values(dump, grid, planes, sample, found)
        clock = np.array(file[dump.clock][: found.frames], float)
        frames, time_notes = usable_frames(source, clock / dump.ticks_per_second, settings.time_window)

        origins = {field: recipe.origin for (field, _), (_, recipe) in recipes.items()}
        proxy = HEAT_FLUX in origins and not measured
        notes = [*source.notes, *notes, *found.notes, *time_notes, *geometry_notes(geometry)]
        notes += _physics_notes(dump, ion, species.mass, stored, proxy, transformed)
        if unused := source.options.unused:
            notes.append(
                f"--bout-options {listed(unused)} had no effect on {source.name}: "
                "the dump's own values come first, and other names are not read."
            )
        return Segment(
            source,
            Dumps(source.path, found.tiles, recipes, file.scalar("run_id"), dump.clock, clock),
            About(
                source.name,
                bool(file.attribute("synthetic")),
                str(file.attribute("description", default="")),
                notes,
                ion,
                origins,
                proxy,
                length_source,
            ),
            geometry,
            kept,
            frames,
            clock[frames] / dump.ticks_per_second,
            found.frames,
            file.scalar("run_restart_from"),
        )


def _chosen_ion(dump: Dump, wanted: str | None) -> str:
    if wanted is None or not dump.ions:
        return wanted or dump.main_ion()
    for ion in sorted(dump.ions, key=lambda name: name != wanted):
        if ion.lower() == wanted.lower():
            return ion
    raise InputError(f"{dump.path} has no ion {wanted}; it has {listed(dump.ions)}. Change --ion.")


def _variables(dump: Dump, ion: str) -> tuple[dict[str, Variable], dict[str, Variable]]:
    """The dump's fields of the electrons and of `ion`, and every charged species' energy flow."""
    fields = ["Ne", "Te", "Pe", "phi", *(prefix + ion for prefix in ("N", "T", "P", "V", "NV"))]
    flows = [f"ef{species}_tot_ylow" for species in dict.fromkeys(("e", ion, *dump.ions))]
    found = [
        {name: dump.variable(name) for name in names if dump.is_field(name)} for names in (fields, flows)
    ]
    if not found[0]:
        raise InputError(f"{dump.path} has none of the 4-D fields {', '.join(fields)}. Give a Hermes-3 dump.")
    return found[0], found[1]


def _all_aligned(variables: dict[str, Variable]) -> bool:
    return all(variable.aligned for variable in variables.values())


def _kept_planes(geometry: Geometry, settings: IngestSettings) -> tuple[int, ...]:
    few = sorted({geometry.y_midplane, *geometry.plates.values()})
    return tuple(range(geometry.ny) if settings.planes == "all" else few)


def _complete(
    planes: dict[str, np.ndarray],
    source: Source,
    dump: Dump,
    tiles: list[Tile],
    topology: Topology,
    shifted: bool,
) -> str:
    """Add zShift and g_22 where an old grid lacks them, and say what gave the length along B."""
    if "zShift" not in planes:
        if shifted and "zShift" not in dump.file:
            raise InputError(f"Neither {source.grid} nor {dump.path} has zShift. Check --grid.")
        planes["zShift"] = gather(tiles, "zShift", topology) if shifted else np.zeros(planes["Rxy"].shape)
    if "g_22" in planes:
        return "the grid's g_22"
    if "hthe" in planes:
        with np.errstate(all="ignore"):
            planes["g_22"] = (planes["hthe"] * planes["Bxy"] / planes["Bpxy"]) ** 2
        return "the grid's hthe·Bxy/Bpxy"
    if "g_22" not in dump.file:
        raise InputError(f"{source.grid} has neither g_22 nor hthe, so no length along B. Check --grid.")
    scaled = (source.options.text("hermes:normalise_metric") or "true")[0] not in "fFnN0"
    scaled &= not dump.file.is_in_si("g_22")
    unit = (dump.file.scalar("rho_s0") or dump.speed / dump.frequency) if scaled else 1
    planes["g_22"] = gather(tiles, "g_22", topology) * unit**2
    return "the dump's g_22"


def _plate_fluxes(
    flows: list[Recipe], planes: Planes, geometry: Geometry, sign: float
) -> dict[tuple[str, int], tuple[int, Recipe]]:
    """q from the last interior faces: on the plates' own faces the diagnostic is partial or uninitialised."""
    first, last = geometry.plates.values()
    # The first plate's face is stored with the next cell, in that cell's toroidal frame.
    to_plate = np.zeros(geometry.shift.shape)
    to_plate[:, first + 1] = geometry.zShift[:, first + 1] - geometry.zShift[:, first]
    turn = to_plate / (geometry.nz * geometry.dz) if np.nan_to_num(geometry.shift).any() else None
    return {
        (HEAT_FLUX, first): (
            first + 1,
            heat_flux(flows, -sign / face_area(planes, geometry.dz, first + 1), turn),
        ),
        (HEAT_FLUX, last): (last, heat_flux(flows, sign / face_area(planes, geometry.dz, last), None)),
    }


def _chosen_fields(
    recipes: dict[tuple[str, int], tuple[int, Recipe]], wanted: list[str] | None, source: Source
) -> dict[tuple[str, int], tuple[int, Recipe]]:
    offered = [name for name in UNITS if any(field == name for field, _ in recipes)]
    lacking = [name for name in wanted or () if name not in offered]
    if lacking or not offered:
        raise InputError(
            f"{source.path} does not give {listed(lacking or ['any field'])}; "
            f"it gives {listed(offered, 9) or 'none'}. Change --fields."
        )
    return {key: recipe for key, recipe in recipes.items() if not wanted or key[0] in wanted}


def _grid_ids(dump: DataFile, grid: DataFile) -> tuple[str | None, str | None]:
    return dump.scalar("grid_id") or dump.attribute("grid_id"), grid.attribute("grid_id")


def _check_grid_id(dump: DataFile, grid: DataFile) -> None:
    used, given = _grid_ids(dump, grid)
    if used and given and used != given:
        raise InputError(
            f"{grid.path} (grid_id {given}) is not the grid that {dump.path} was run on (grid_id {used}). "
            "Give the run's own with --grid."
        )


def _check_grid_values(dump: Dump, grid: DataFile, planes: Planes, name: str | None, found: Survey) -> None:
    """Two grids can share a shape and even an id, so compare a variable that the dump copied."""
    units = (1.0, dump.file.scalar("Bnorm", 1.0)) if name == "Bxy" else (1.0,)
    for tile, dumped in found.samples:
        given = planes[str(name)][tile.x, list(tile.rows)]
        known = np.isfinite(given)
        if not any(np.allclose(dumped[known] * unit, given[known], 1e-5, 1e-6) for unit in units):
            raise InputError(
                f"{grid.path} is not the grid that {tile.path} was run on: their {name} differ by up to "
                f"{np.nanmax(np.abs(dumped - given)):.3g}. Give the run's own with --grid."
            )


def _physics_notes(
    dump: Dump, ion: str, mass: float | None, stored: dict[str, Recipe], proxy: bool, transformed: bool
) -> list[str]:
    turned = [name for name, recipe in stored.items() if recipe.turn is not None]
    several = len(dump.ions) > 1
    notes = {
        f"The ion fields are those of {ion}, among {listed(dump.ions)}; --ion chooses another.": several,
        f"Nothing gives the mass of the ion {ion}: sound speeds assume deuterium, and Vi is not derived. "
        f"Give --bout-options {ion}:AA=VALUE.": mass is None,
        "q is a proxy, (Pe + Pi)|Vi|, not the energy flow that the simulation computed.": proxy,
        f"{listed(turned)} differed from the other fields in direction_y, and were shifted to match.": turned,
        "The run used the identity parallel transform, so its planes need no shift.": not transformed,
        "The Well export's values and times are taken to be in Hermes-3's normalised units.": dump.is_well,
    }
    return [note for note, applies in notes.items() if applies]
