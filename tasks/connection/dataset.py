"""The planes' results as one labelled dataset, with the geometry that its figures need."""

from typing import Any

import numpy as np
import xarray as xr

from ..bootstrap import LEVELS
from .plan import MEAN, PATTERN
from .planes import MAPS, MOVIE_FRAMES, Results
from .ridges import fit_ridge
from .rows import CORRECTIONS
from .study import Study
from .sweep import VIEWS
from .variables import VARIABLES

OPTIONAL = ("null_run_correlation", "study_null_correlation")


def assemble(study: Study, results: dict[tuple[str, int], Results]) -> xr.Dataset:
    """`results` is by field and y, and is emptied."""
    plan = study.plan
    for field in plan.fields:
        for plate in plan.plates.values():
            _add_ridges(study, field, plate, results)
    store = xr.Dataset(_geometry(study), _coordinates(study))
    arrays = {}
    for name, (dims, _, units) in VARIABLES.items():
        if name not in OPTIONAL or any(name in plane for plane in results.values()):
            shape = [store.sizes[dim] for dim in ("field", *dims.split())]
            arrays[name] = np.full(shape, np.nan, np.float32) if units else np.full(shape, "", "U80")
    planes = {"y": plan.planes, "plate": list(plan.plates.values()), "panel": plan.panels}
    while results:
        (field, y), plane = results.popitem()
        for name, index, value in _entries(plane):
            if name in arrays:
                place = planes[VARIABLES[name].dims.split()[0]].index(y)
                arrays[name][plan.fields.index(field), place, *index] = value
    arrays["peak_at_edge"] = np.nan_to_num(arrays["peak_at_edge"])
    arrays["plain_best_lag"] = _plain_best_lag(arrays, study.tiling.lags)
    for name in ("speed", "speed_interval", "speed_lower_bound"):
        arrays[f"{name}_over_sound"][...] = arrays[name] / study.sound_speed[plan.middle_row]
    return store.assign(
        {
            name: (("field", *dims.split()), arrays[name], _about(meaning, units))
            for name, (dims, meaning, units) in VARIABLES.items()
            if name in arrays
        }
    )


def _entries(plane: Results) -> list[tuple[str, tuple[int, ...], Any]]:
    entries: list[tuple[str, tuple[int, ...], Any]] = [(name, (), value) for name, value in plane.items()]
    for group, prefix in (("band", ""), ("control", "control_")):
        for index, member in enumerate(plane.get(group, [])):
            entries += [(prefix + name, (index,), value) for name, value in member.items()]
    return entries


def _add_ridges(study: Study, field: str, plate: int, results: dict[tuple[str, int], Results]) -> None:
    plan, leg = study.plan, study.plan.leg(plate)
    distance = np.abs(plan.distance[plan.middle_row, leg])
    for band, units in enumerate(study.tiling.lag_units(study.surveys[field].decorrelation)):
        planes = [results[field, y]["band"][band] for y in leg]
        planes[-1] |= fit_ridge(planes, distance, units, study.transit(plate), study.corpus.cadence)


def _plain_best_lag(arrays: dict[str, np.ndarray], lags: int) -> np.ndarray:
    curves = np.nan_to_num(arrays["band_correlation"], nan=-np.inf)
    lag = curves.argmax(axis=-1) - lags
    found = np.isfinite(arrays["best_lag"]) & (curves.max(axis=-1) > arrays["peak_null"]) & (abs(lag) < lags)
    return np.where(found, lag, np.nan).astype(np.float32)


def _about(meaning: str, units: str = "1") -> dict[str, str]:
    return {"long_name": meaning, "units": units} if units else {"long_name": meaning}


def _coordinates(study: Study) -> dict[str, Any]:
    plan, corpus, geometry = study.plan, study.corpus, study.plan.geometry
    lags, nz = np.arange(-study.tiling.lags, study.tiling.lags + 1), geometry.nz
    labels = {
        "field": plan.fields,
        "plate": list(plan.plates),
        "band": list(plan.bands),
        "part": [PATTERN, MEAN],
        "map": MAPS,
        "alignment": VIEWS[:2],
        "control": VIEWS,
        "correction": CORRECTIONS,
        "bound": ["low", "high"],
    }
    axes = {
        "y": (plan.planes, "poloidal index", "1"),
        "panel": (plan.panels, "poloidal index of the planes with panels and movies", "1"),
        "x": (np.arange(geometry.nx), "radial index", "1"),
        "row": (np.arange(geometry.nx)[plan.rows], "radial index of the pooled rows", "1"),
        "z": (np.arange(nz), "toroidal index", "1"),
        "dz": (np.arange(nz) - nz // 2, "further toroidal shift of the plate", "cells"),
        "n": (np.arange(nz // 2 + 1) * geometry.zperiod, "toroidal mode number", "1"),
        "lag": (lags, "lag of the plane behind the reference", "frames"),
        "level": (list(LEVELS), "share of the bootstrap that a band covers", "1"),
        "length": (study.tiling.edges[1:], "length of the start of the record", "frames"),
        "time": (corpus.time, "simulation time", "s"),
        "movie_time": (corpus.time[-MOVIE_FRAMES:], "simulation time", "s"),
    }
    along = plan.distance[plan.middle_row, plan.planes]
    return {
        **{name: list(values) for name, values in labels.items()},
        **{name: (name, values, _about(*about)) for name, (values, *about) in axes.items()},
        "field_units": ("field", [corpus.units[field] for field in plan.fields]),
        "lag_time": ("lag", lags * corpus.cadence, _about("lag of the plane behind the reference", "s")),
        "s": ("y", along, _about("signed distance along B from the reference, on the middle row", "m")),
        "plate_y": ("plate", list(plan.plates.values()), _about("poloidal index")),
    }


def _geometry(study: Study) -> dict[str, Any]:
    plan, geometry = study.plan, study.plan.geometry
    plates, cell = list(plan.plates.values()), (geometry.x_separatrix, geometry.y_midplane)
    n = np.array(list(plan.bands.values())) * geometry.zperiod
    circuit = 2 * np.pi * geometry.R[cell] * abs(geometry.Bp[cell]) / geometry.B[cell]
    length, speed = np.abs(plan.distance[plan.rows, plates].T), study.sound_speed[plan.rows]
    times = np.array([study.surveys[field].decorrelation for field in plan.fields])
    variables = {
        "distance": ("x y", plan.distance[:, plan.planes], "signed distance along B from the reference", "m"),
        "map_shift": ("x y", plan.shift[:, plan.planes], "toroidal displacement of the field line", "rad"),
        "connection_length": ("plate row", length, "distance along B from the reference to the plate", "m"),
        "sound_speed": ("row", speed, "sound speed at the midplane", "m/s"),
        "transit_time": ("plate row", length / speed, "connection length over sound speed", "s"),
        "inside_wall": (
            "plate row",
            np.array([plan.inside_wall(y) for y in plates], np.int8),
            "1 where penalty_mask is 0 on the plate and the reference",
        ),
        "band_n": ("band bound", n, "first and last toroidal mode number"),
        "wavelength": (
            "band bound",
            circuit / np.where(n > 0, n, np.nan)[:, ::-1],
            "binormal wavelength at the midplane separatrix",
            "m",
        ),
        "corners": ("rz x grid_y corner", geometry.corners, "R and Z of each cell's corners", "m"),
        "decorrelation": ("field band", times, "decorrelation time of the reference", "frames"),
        "blocks": (
            "field band",
            np.vectorize(study.tiling.units)(times),
            "time blocks in the bootstrap at zero lag, 0 where the record is too short",
        ),
        "lag_blocks": (
            "field band",
            [study.tiling.lag_units(own) for own in times],
            "time blocks in the nulls, and in the bootstrap of peaks and lags",
        ),
    }
    return {
        name: (dims.split(), values, _about(*about)) for name, (dims, values, *about) in variables.items()
    }
