"""The blocks' results as one labelled dataset."""

from typing import Any

import numpy as np
import xarray as xr

from ..bootstrap import LEVELS, interval
from .atlas import Atlas, Results, movie_length
from .camera.windows import Window
from .distribution import INTERVALS, PEAK_QUANTILES, peak_frames
from .plan import Plan
from .scores import BANDS, PARTS, SCORES, bootstrap_moments, ratio
from .variables import VARIABLES

UNSCORED = {"target_rms", "inside_wall", "decorrelation", "blocks", "outside_range", "truth", "prediction"}
"""What a target still has when it never changed during training."""


def assemble(
    plan: Plan, atlas: Atlas, results: dict[tuple[str, int], Results], shared: Results
) -> xr.Dataset:
    """`results` is by model and lag; `shared` holds whole variables."""
    store = xr.Dataset(coords=_coordinates(plan, atlas))
    arrays: dict[str, Any] = {name: values for name, values in shared.items() if name in VARIABLES}
    arrays |= {"decorrelation": atlas.decorrelation, "inside_wall": atlas.inside_wall.astype(np.int8)}
    arrays["target_rms"] = atlas.targets.scaling.scale
    for (model, lag), found in results.items():
        if "error_variance" in found:
            found["unexplained"] = ratio(found["error_variance"], shared["cell_variance"])
        for name in found.keys() & VARIABLES.keys():
            dims = VARIABLES[name].dims.split()
            if name not in arrays:
                arrays[name] = np.full([store.sizes[dim] for dim in dims], np.nan, np.float32)
            place = {"model": plan.names.index(model), "lag": plan.lags.index(lag)}
            arrays[name][tuple(place.get(dim, slice(None)) for dim in dims)] = found[name]
    arrays |= _uncertainty(plan, atlas, results, store)
    if (constant := atlas.targets.scaling.scale == 0).any():
        _blank_scores(arrays, constant)
    return store.assign(
        {
            name: (dims.split(), arrays[name], {"long_name": meaning, "units": units})
            for name, (dims, meaning, units) in VARIABLES.items()
            if name in arrays
        }
    )


def _blank_scores(arrays: Results, targets: np.ndarray) -> None:
    for name in arrays.keys() - UNSCORED:
        if "target" in (dims := VARIABLES[name].dims.split()):
            np.moveaxis(arrays[name], dims.index("target"), 0)[targets] = np.nan


def _uncertainty(
    plan: Plan, atlas: Atlas, results: dict[tuple[str, int], Results], store: xr.Dataset
) -> Results:
    names = ("score_interval", "difference", "difference_interval", "blocks")
    arrays = {
        name: np.full([store.sizes[dim] for dim in VARIABLES[name].dims.split()], np.nan) for name in names
    }
    for lag_index, lag in enumerate(plan.lags):
        scored = {model: found["moments"] for (model, at), found in results.items() if at == lag}
        if not scored:
            continue
        missing = np.full_like(next(iter(scored.values())), np.nan)
        moments = np.stack([scored.get(model, missing) for model in plan.names], axis=1)
        for (target, part), decorrelation in np.ndenumerate(atlas.decorrelation):
            by_frame, place = moments[:, :, target, part], (target, lag_index, part)
            draws, blocks = bootstrap_moments(by_frame, float(decorrelation), plan.settings.seed)
            arrays["blocks"][place] = blocks
            pooled, drawn = (
                np.stack([f(m) for f in SCORES.values()], axis=-1) for m in (by_frame.sum(axis=0), draws)
            )
            arrays["difference"][:, :, *place] = pooled[:, None] - pooled
            arrays["score_interval"][:, *place] = _bands(drawn, blocks)
            arrays["difference_interval"][:, :, *place] = _bands(drawn[:, :, None] - drawn[:, None], blocks)
    return arrays


def _bands(replicates: np.ndarray, blocks: int) -> np.ndarray:
    """(..., level, bound); NaN for a score that some draw leaves undefined."""
    defined = np.isfinite(replicates).all(axis=0)
    bands = np.stack([interval(np.nan_to_num(replicates), blocks, level) for level in LEVELS])
    return np.moveaxis(np.where(defined, bands, np.nan), (0, 1), (-2, -1))


def window_variables(plan: Plan, windows: list[Window]) -> Results:
    geometry = plan.corpus.geometry
    planes = np.array([(window.planes[0], window.planes[-1]) for window in windows])
    rows = np.array([(window.rows[0], window.rows[-1]) for window in windows]) + geometry.sol.start
    x, y = rows.sum(axis=1) // 2, planes.sum(axis=1) // 2
    return {
        "window_planes": planes,
        "window_rows": rows,
        "window_distance": geometry.distance[(geometry.sol.start + geometry.sol.stop) // 2, y],
        "window_R": geometry.R[x, y],
        "window_Z": geometry.Z[x, y],
    }


def _coordinates(plan: Plan, atlas: Atlas) -> dict[str, Any]:
    corpus, geometry = plan.corpus, plan.corpus.geometry
    time = corpus.time[plan.split.held_out]
    numbers = {
        "lag": (plan.lags, "frames"),
        "n": (atlas.n, "1"),
        "x": (np.arange(geometry.nx)[geometry.sol], "1"),
        "z": (np.arange(geometry.nz), "1"),
        "time": (time, "s"),
        "movie_time": (time[-movie_length(atlas.targets.held_out) :], "s"),
        "peak_time": (time[peak_frames(len(time))], "s"),
        "level": (list(LEVELS), "1"),
        "interval": (list(INTERVALS), "1"),
        "quantile": (list(PEAK_QUANTILES), "1"),
        "history": (plan.settings.camera_history, "frames"),
    }
    words = {
        "model": plan.names,
        "reference": plan.names,
        "target": atlas.targets.scaling.names,
        "part": PARTS,
        "band": BANDS,
        "half": ("early", "late"),
        "score": SCORES,
        "bound": ("low", "high"),
        "measure": ("pattern", "mean"),
    }
    return {
        **{name: (name, values, {"units": units}) for name, (values, units) in numbers.items()},
        **{name: (name, np.array(list(values), object)) for name, values in words.items()},
        "lag_time": ("lag", np.array(plan.lags) * corpus.cadence, {"units": "s"}),
        "angle": ("z", np.degrees(geometry.dz) * np.arange(geometry.nz), {"units": "degree"}),
        "target_units": (
            "target",
            np.array([corpus.units[channel.field] for channel in plan.targets], object),
        ),
    }
