"""Names, colours and axes that the connection figures share."""

import math
from collections.abc import Iterator

import numpy as np
import xarray as xr

from ....connection.plan import MEAN, PATTERN

CORRELATION = "Correlation"
LAG = "Lag (µs)"
DISTANCE = "Distance along B (m)"
ROW = "Radial row x"
REFERENCE_COLOUR = 1
UNIT_RANGE = (-1.0, 1.0)
CONTROLS = {
    "aligned": "aligned",
    "low_pass": "low-passed",
    "inside_wall": "inside the wall",
    "unaligned": "unaligned",
    "wrong_sign": "wrong sign",
}
CORRECTIONS = {
    "cell_map": "whole-cell map",
    "exact_map": "exact map",
    "cell_residual": "whole-cell residual",
    "subcell_residual": "sub-cell residual",
}
NULL_CURVES = {"null_run_correlation": "unrelated run", "study_null_correlation": "150-frame shift"}


def by_field(store: xr.Dataset) -> dict[str, xr.Dataset]:
    """Each field's results, temperature first, as it is usually the clearest."""
    return {str(name): store.sel(field=name) for name in sorted(store.field.values, key=lambda f: f != "Te")}


def plates(store: xr.Dataset) -> Iterator[tuple[str, int, xr.Dataset]]:
    """Each plate's name, its colour and the results there."""
    for name, y in zip(store.plate.values, store.plate_y.values, strict=True):
        yield str(name), 0 if y < store.reference_plane else 2, store.sel(plate=name, y=y)


def reference_name(store: xr.Dataset) -> str:
    return "midplane" if store.reference_plane == store.y_midplane else f"plane y = {store.reference_plane}"


def key_planes(store: xr.Dataset) -> list[tuple[int, str, int]]:
    """The y, title and colour of the plates and the reference, in order along B."""
    ends = [(int(at.y), f"{name} plate", colour) for name, colour, at in plates(store)]
    return sorted([*ends, (store.reference_plane, reference_name(store), REFERENCE_COLOUR)])


def shown_controls(store: xr.Dataset) -> list[str]:
    return [control for control in CONTROLS if control != "inside_wall" or not store.inside_wall.all()]


def band_name(band: str) -> str:
    return {PATTERN: "n ≠ 0", MEAN: "n = 0"}.get(band) or band.replace("=", " = ").replace("-", "–")


def wavelengths(store: xr.Dataset, band: str) -> str:
    """A band's binormal wavelengths, as in 5.2–6.9 cm."""
    ends = dict.fromkeys(f"{float(f'{100 * end:.2g}'):g}" for end in store.wavelength.sel(band=band).values)
    return "–".join(ends) + " cm" if band != MEAN else "–"


def microseconds(store: xr.Dataset | xr.DataArray) -> np.ndarray:
    return store.lag_time.values * 1e6


def near_zero(results: xr.Dataset) -> xr.Dataset:
    """One field's results at the lags that show its n ≠ 0 peaks."""
    pattern = results[["best_lag", "decorrelation"]].sel(band=PATTERN)
    peaks = np.nan_to_num(pattern.best_lag.sel(y=results.plate_y.values).values)
    reach = max(12, math.ceil(4 * float(pattern.decorrelation) + np.abs(peaks).max()))
    return results.sel(lag=slice(-reach, reach))


def thinned(values: xr.DataArray, **most: int) -> xr.DataArray:
    """At most about `most` points on each named axis, the middle one among them, to keep the page small."""
    steps = {dim: math.ceil(values.sizes[dim] / count) for dim, count in most.items()}
    return values.isel({dim: slice(values.sizes[dim] // 2 % step, None, step) for dim, step in steps.items()})


def bounds(interval: xr.DataArray, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
    low, high = interval.sel(level=level).transpose("bound", ...).values
    return low, high


def number(value: xr.DataArray | np.ndarray | float) -> float | None:
    """A float that JSON can hold."""
    return float(f"{float(value):.6g}") if np.isfinite(value) else None


def with_band(value: xr.DataArray, interval: xr.DataArray, form: str = ".2f", scale: float = 1.0) -> str:
    """A value and its 95 % band, as in 0.38 [0.31, 0.44]."""
    if not np.isfinite(value):
        return "–"
    low, high = (float(end) * scale for end in bounds(interval))
    return f"{float(value) * scale:z{form}}" + f" [{low:z{form}}, {high:z{form}}]" * math.isfinite(low)
