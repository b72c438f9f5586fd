"""Names, colours and axes that the connection figures share."""

import math
from collections.abc import Iterator

import numpy as np
import xarray as xr

from ....connection.plan import MEAN, PATTERN
from .selection import Selection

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
LEADING = ("Te", "Ne", "phi")
NULL_CURVES = {"null_run_correlation": "unrelated run", "study_null_correlation": "150-frame shift"}


def by_field(store: xr.Dataset) -> list[Selection]:
    """Each field's results, those of `LEADING` first."""
    study = Selection(store)
    fields = [*(field for field in LEADING if field in study.field), *study.field.tolist()]
    return [study.sel(field=field) for field in dict.fromkeys(fields)]


def variant(results: Selection, **others: str) -> dict[str, str]:
    return {"field": str(results.field), **others}


def plates(results: Selection) -> Iterator[tuple[str, int, Selection]]:
    """Each plate's name, its colour and the results there."""
    for name, y in zip(results.plate.tolist(), results.plate_y, strict=True):
        yield name, 0 if y < results.reference_plane else 2, results.sel(plate=name, y=y)


def reference_name(results: Selection) -> str:
    y = results.reference_plane
    return "midplane" if y == results.y_midplane else f"plane y = {y}"


def key_planes(results: Selection) -> list[tuple[int, str, int]]:
    """The y, title and colour of the plates and the reference, in order along B."""
    ends = [(int(at.y), f"{name} plate", colour) for name, colour, at in plates(results)]
    return sorted([*ends, (results.reference_plane, reference_name(results), REFERENCE_COLOUR)])


def middle_sound_speed(results: Selection) -> float:
    return float(results.sel(row=results.middle_row).sound_speed)


def shown_controls(results: Selection) -> list[str]:
    return [control for control in CONTROLS if control != "inside_wall" or not results.inside_wall.all()]


def wavelengths(band: Selection) -> str:
    """One band's binormal wavelengths, as in 5.2–6.9 cm."""
    ends = dict.fromkeys(f"{float(f'{100 * end:.2g}'):g}" for end in band.wavelength)
    return "–".join(ends) + " cm" if band.band != MEAN else "–"


def microseconds(results: Selection) -> np.ndarray:
    return results.lag_time * 1e6


def near_zero(results: Selection, widths: int = 4) -> Selection:
    """One field's results at the lags that show its n ≠ 0 peaks, and `widths` decorrelation times more."""
    pattern = results.sel(band=PATTERN, y=results.plate_y)
    reach = math.ceil(widths * max(pattern.decorrelation, 3) + np.abs(np.nan_to_num(pattern.best_lag)).max())
    return results.sel(lag=results.lag[np.abs(results.lag) <= reach])


def thinned(results: Selection, **most: int) -> Selection:
    """At most `most` points on each named axis, the middle one among them, to keep the page small."""
    for dim, count in most.items():
        labels = getattr(results, dim)
        step = math.ceil(len(labels) / count)
        results = results.sel(**{dim: labels[len(labels) // 2 % step :: step]})
    return results


def bounds(interval: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the 95 % band, from (..., level, bound)."""
    return interval[..., -1, 0], interval[..., -1, 1]


def number(value: float) -> float | None:
    """A float that JSON can hold."""
    return float(f"{value:.6g}") if math.isfinite(value) else None


def rounded_down(bound: float) -> str:
    """A lower bound to two figures, which rounding must not raise."""
    step = 10.0 ** (math.floor(math.log10(bound)) - 1)
    return np.format_float_positional(math.floor(bound / step) * step, 2, fractional=False, trim="-")


def small(value: float) -> str:
    """A correlation that may be near zero, such as a null."""
    return f"{value:z.{3 if abs(value) < 0.1 else 2}f}" if math.isfinite(value) else "–"


def with_band(value: float, interval: np.ndarray, decimals: int = 2) -> str:
    """A value and its 95 % band, as in 0.38 [0.31, 0.44]; a narrow band gets one more decimal."""
    if not math.isfinite(value):
        return "–"
    low, high = interval[-1]
    form = f".{decimals + (0 < high - low < 3 * 10.0**-decimals)}f"
    return f"{value:z{form}}" + f" [{low:z{form}}, {high:z{form}}]" * math.isfinite(low)
