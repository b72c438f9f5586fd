"""The headline of a connection study."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from ....connection.plan import MEAN, PATTERN
from ....connection.ridges import PROPAGATING, SIMULTANEOUS
from ...charts import Summary, Table
from .common import bounds, number, plates, reference_name, with_band

BULKY = {"lag", "time", "movie_time", "x"}


def summarise(store: xr.Dataset) -> Summary:
    store = store[
        [name for name, values in store.data_vars.items() if not BULKY & set(values.dims)] + ["lag_time"]
    ].load()
    cases = list(_cases(store))
    fields: dict[str, dict[str, Any]] = {}
    for field, plate, at in cases:
        fields.setdefault(field, {})[plate] = _numbers(at)
    middle = store.sel(row=store.middle_row)
    numbers = {
        "frames": int(store.length[-1]),
        "cadence_us": store.cadence * 1e6,
        "reference_plane": store.reference_plane,
        "rows": [int(store.row[0]), int(store.row[-1]) + 1],
        "middle_row": store.middle_row,
        "alignment": "cell" if store.whole_cells else "exact",
        "lag_window_us": number(store.lag_time[-1] * 1e6),
        "sound_speed_m_s": number(middle.sound_speed),
        "sound_speed_from": store.sound_speed_from,
        "plates": {
            name: {
                "connection_length_m": number(at.connection_length),
                "sound_transit_us": number(at.transit_time * 1e6),
                "rows_outside_wall": int((store.inside_wall.sel(plate=name) == 0).sum()),
            }
            for name, _, at in plates(middle)
        },
        "fields": fields,
        "failed_checks": list(store.failed_checks),
    }
    return Summary(numbers, _findings(store, cases), list(store.warnings), _headline(store, cases))


def _cases(store: xr.Dataset) -> Iterator[tuple[str, str, xr.Dataset]]:
    for name, _, at in plates(store):
        for field in store.field.values:
            yield str(field), name, at.sel(field=field)


def _over_sound(at: xr.Dataset, speed: xr.DataArray) -> xr.DataArray:
    return speed / at.sound_speed.sel(row=at.middle_row).values


def _numbers(at: xr.Dataset) -> dict[str, Any]:
    def banded(name: str, value: xr.DataArray, interval: xr.DataArray, scale: float = 1.0) -> dict[str, Any]:
        return {name: number(value * scale)} | {
            f"{name}_{level:.0%}"[:-1]: [number(end * scale) for end in bounds(interval, level)]
            for level in interval.level.values
        }

    def of_band(own: xr.Dataset) -> dict[str, Any]:
        return {
            **banded("correlation", own.zero_lag, own.zero_lag_interval),
            "null": number(own.zero_lag_null),
            "p": number(own.zero_lag_p),
            **banded("peak", own.peak, own.peak_interval),
            "peak_null": number(own.peak_null),
            "peak_p": number(own.peak_p),
            **banded("best_lag_us", own.best_lag, own.best_lag_interval, at.cadence * 1e6),
            "verdict": own.verdict.item(),
            "reason": own.verdict_reason.item(),
            **banded("speed_m_s", own.speed, own.speed_interval),
            "speed_over_sound": number(_over_sound(at, own.speed)),
            "speed_lower_bound_m_s": number(own.speed_lower_bound),
            "speed_lower_bound_over_sound": number(_over_sound(at, own.speed_lower_bound)),
        }

    numbers = of_band(at.sel(band=PATTERN)) | {
        "unaligned": number(at.control_zero_lag.sel(control="unaligned")),
        "wrong_sign": number(at.control_zero_lag.sel(control="wrong_sign")),
        "toroidal_mean": of_band(at.sel(band=MEAN)),
        "band_verdicts": dict(
            zip(at.band.values[1:-1].tolist(), at.verdict.values[1:-1].tolist(), strict=True)
        ),
    }
    if not at.inside_wall.all():
        inside = at.sel(control="inside_wall")
        numbers["inside_wall"] = banded(
            "correlation", inside.control_zero_lag, inside.control_zero_lag_interval
        ) | {
            "null": number(inside.control_zero_lag_null),
            "peak": number(inside.control_peak),
            "peak_null": number(inside.control_peak_null),
            "best_lag_us": number(inside.control_best_lag * at.cadence * 1e6),
        }
    return numbers


def _speed(own: xr.Dataset) -> str:
    """A ridge's speed in sound speeds, or in km/s where that is unknown."""
    sound = float(own.sound_speed.sel(row=own.middle_row))
    unit, scale = ("c_s", 1 / sound) if np.isfinite(sound) else ("km/s", 1e-3)
    if own.verdict == PROPAGATING:
        speed = float(own.speed) * scale
        return f"{speed:.{2 if abs(speed) < 10 else 0}f} {unit}"
    return f"> {float(own.speed_lower_bound) * scale:.0f} {unit}" if own.verdict == SIMULTANEOUS else ""


def verdict_text(own: xr.Dataset) -> str:
    return f"{own.verdict.item()} {_speed(own)}".strip()


def _headline(store: xr.Dataset, cases: list[tuple[str, str, xr.Dataset]]) -> Table:
    masked = not store.inside_wall.all()
    rows = []
    for field, plate, at in sorted(cases, key=lambda case: list(store.field.values).index(case[0])):
        pattern, inside = at.sel(band=PATTERN), at.sel(control="inside_wall")
        null = float(pattern.zero_lag_null)
        rows.append(
            [
                f"{field} {plate}",
                with_band(pattern.zero_lag, pattern.zero_lag_interval),
                *[with_band(inside.control_zero_lag, inside.control_zero_lag_interval)] * masked,
                f"{null:.2f}" if np.isfinite(null) else None,
                verdict_text(pattern),
                verdict_text(at.sel(band=MEAN)),
            ]
        )
    return Table(
        "connection",
        f"Connection of the {reference_name(store)} to the plates",
        "The aligned n ≠ 0 correlation at zero lag, with its 95 % band, and the size that chance exceeds one time "
        f"in twenty. Speeds along B are on row x = {store.middle_row}."
        + " 'Inside the wall' leaves out the rows that penalty_mask marks."
        * masked,
        ["Plate", "Correlation [95 %]", *["Inside the wall"] * masked, "Null", "n ≠ 0", "n = 0"],
        rows,
    )


def _findings(store: xr.Dataset, cases: list[tuple[str, str, xr.Dataset]]) -> list[str]:
    findings = []
    for plate in store.plate.values:
        patterns = {field: at.sel(band=PATTERN) for field, name, at in cases if name == plate}
        field = max(
            patterns, key=lambda field: np.nan_to_num(patterns[field].zero_lag.values, nan=-2.0).item()
        )
        best = patterns[field]
        if np.isnan(best.zero_lag):
            continue
        text = (
            f"On the {plate} plate, {field} correlates most with the {reference_name(store)} at zero lag: "
            f"{with_band(best.zero_lag, best.zero_lag_interval)} aligned, "
            f"{float(best.control_zero_lag.sel(control='unaligned')):z.2f} unaligned"
        )
        if np.isfinite(best.zero_lag_null):
            side = "above" if best.zero_lag > best.zero_lag_null else "not above"
            text += f", {side} the null of {float(best.zero_lag_null):.2f}"
        findings.append(f"{text}.")
    for band, subject in ((PATTERN, "n ≠ 0 pattern"), (MEAN, "toroidal mean")):
        groups: dict[str, dict[str, list[str]]] = {}
        for field, plate, at in cases:
            groups.setdefault(at.verdict.sel(band=band).item(), {}).setdefault(field, []).append(plate)
        parts = [
            f"{verdict} for "
            + ", ".join(
                f + f" ({legs[0]})" * (len(legs) < store.sizes["plate"]) for f, legs in members.items()
            )
            for verdict, members in groups.items()
        ]
        findings.append(f"The {subject} along the legs: {'; '.join(parts)}.")
    return findings
