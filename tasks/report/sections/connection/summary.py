"""The headline of a connection study."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from ....connection.plan import MEAN, PATTERN
from ....connection.ridges import NOT_CONNECTED, PROPAGATING, SIMULTANEOUS, TOO_SHORT, UNDECIDED
from ...charts import Summary, Table
from .common import bounds, middle_sound_speed, number, plates, reference_name, rounded_down, with_band
from .selection import Selection


def summarise(store: xr.Dataset) -> Summary:
    study = Selection(store)
    fields: dict[str, dict[str, Any]] = {}
    for field, plate, at in _cases(study):
        fields.setdefault(field, {})[plate] = _numbers(at)
    numbers = {
        "frames": len(study.time),
        "cadence_us": study.cadence * 1e6,
        "reference_plane": study.reference_plane,
        "rows": [int(study.row[0]), int(study.row[-1]) + 1],
        "middle_row": study.middle_row,
        "alignment": "cell" if study.whole_cells else "exact",
        "lag_window_us": number(study.lag[-1] * study.cadence * 1e6),
        "sound_speed_m_s": number(middle_sound_speed(study)),
        "sound_speed_from": study.sound_speed_from,
        "plates": {
            name: {
                "connection_length_m": number(at.sel(row=study.middle_row).connection_length),
                "sound_transit_us": number(at.sel(row=study.middle_row).transit_time * 1e6),
                "rows_outside_wall": int(np.sum(at.inside_wall == 0)),
            }
            for name, _, at in plates(study)
        },
        "fields": fields,
        "failed_checks": list(study.failed_checks),
    }
    findings = [*_best_fields(study), *_verdicts(study)]
    return Summary(numbers, findings, list(study.warnings), _headline(study))


def _cases(study: Selection) -> Iterator[tuple[str, str, Selection]]:
    for field in study.field.tolist():
        for plate, _, at in plates(study.sel(field=field)):
            yield field, plate, at


def _banded(name: str, value: float, interval: np.ndarray) -> dict[str, Any]:
    ends = [[number(end) for end in band] for band in interval]
    return {name: number(value), f"{name}_68": ends[0], f"{name}_95": ends[1]}


def _band_numbers(own: Selection) -> dict[str, Any]:
    sound, frame = middle_sound_speed(own), own.cadence * 1e6
    return {
        **_banded("correlation", own.zero_lag, own.zero_lag_interval),
        "null": number(own.zero_lag_null),
        "p": number(own.zero_lag_p),
        **_banded("peak", own.peak, own.peak_interval),
        "peak_null": number(own.peak_null),
        "peak_p": number(own.peak_p),
        **_banded("best_lag_us", own.best_lag * frame, own.best_lag_interval * frame),
        "verdict": str(own.verdict),
        "reason": str(own.verdict_reason),
        **_banded("speed_m_s", own.speed, own.speed_interval),
        **_banded("speed_over_sound", own.speed / sound, own.speed_interval / sound),
        "speed_lower_bound_m_s": number(own.speed_lower_bound),
        "speed_lower_bound_over_sound": number(own.speed_lower_bound / sound),
    }


def _numbers(at: Selection) -> dict[str, Any]:
    numbers = _band_numbers(at.sel(band=PATTERN)) | {
        "unaligned": number(at.sel(control="unaligned").control_zero_lag),
        "wrong_sign": number(at.sel(control="wrong_sign").control_zero_lag),
        "toroidal_mean": _band_numbers(at.sel(band=MEAN)),
        "band_verdicts": dict(zip(at.band[1:-1].tolist(), at.verdict[1:-1].tolist(), strict=True)),
    }
    if not at.inside_wall.all():
        inside = at.sel(control="inside_wall")
        numbers["inside_wall"] = {
            **_banded("correlation", inside.control_zero_lag, inside.control_zero_lag_interval),
            "null": number(inside.control_zero_lag_null),
            "peak": number(inside.control_peak),
            "peak_null": number(inside.control_peak_null),
            "best_lag_us": number(inside.control_best_lag * at.cadence * 1e6),
        }
    return numbers


def verdict_text(own: Selection) -> str:
    """A verdict with its speed, in sound speeds or, where those are unknown, in km/s."""
    sound = middle_sound_speed(own)
    unit, size = ("c_s", sound) if np.isfinite(sound) else ("km/s", 1e3)
    if own.verdict == PROPAGATING:
        form = ".2f" if abs(own.speed) < 10 * size else ".0f"
        return f"{PROPAGATING}, {with_band(own.speed / size, own.speed_interval / size, form)} {unit}"
    if own.verdict == SIMULTANEOUS:
        return f"{SIMULTANEOUS}, >{rounded_down(own.speed_lower_bound / size)} {unit}"
    return str(own.verdict)


def _headline(study: Selection) -> Table:
    masked = not study.inside_wall.all()
    rows = []
    for field, plate, at in _cases(study):
        pattern, inside = at.sel(band=PATTERN), at.sel(control="inside_wall")
        rows.append(
            [
                f"{field} {plate}",
                with_band(pattern.zero_lag, pattern.zero_lag_interval),
                *([with_band(inside.control_zero_lag, inside.control_zero_lag_interval)] if masked else []),
                f"{pattern.zero_lag_null:.2f}" if np.isfinite(pattern.zero_lag_null) else None,
                verdict_text(pattern),
                verdict_text(at.sel(band=MEAN)),
            ]
        )
    return Table(
        "connection",
        f"Connection of the {reference_name(study)} to the plates",
        "The aligned n ≠ 0 correlation at zero lag, with its 95 % band, and the size that chance exceeds one "
        f"time in twenty. Speeds along B are on row x = {study.middle_row}."
        + " 'Inside the wall' leaves out the rows that penalty_mask marks."
        * masked,
        ["Plate", "Correlation [95 %]", *["Inside the wall"] * masked, "Null", "n ≠ 0", "n = 0"],
        rows,
    )


def _best_fields(study: Selection) -> Iterator[str]:
    for plate, _, at in plates(study.sel(band=PATTERN)):
        if np.isnan(at.zero_lag).all():
            continue
        best = at.sel(field=at.field[np.nanargmax(at.zero_lag)], control="unaligned")
        text = f"On the {plate} plate, {best.field} has the highest zero-lag correlation with the "
        text += f"{reference_name(study)}: {best.zero_lag:z.2f}"
        if best.blocks:
            text += " (95 % band {:z.2f} to {:z.2f})".format(*bounds(best.zero_lag_interval))
        text += f", against {best.control_zero_lag:z.2f} unaligned"
        if not best.blocks:
            yield f"{text}; the record is too short to tell that from chance."
        elif best.zero_lag > best.zero_lag_null:
            yield f"{text} and a null of {best.zero_lag_null:.2f}."
        else:
            yield f"{text}; that is not above the null of {best.zero_lag_null:.2f}."


def _verdicts(study: Selection) -> Iterator[str]:
    for band, subject in ((PATTERN, "n ≠ 0 pattern"), (MEAN, "toroidal mean")):
        parts = []
        for verdict in (SIMULTANEOUS, PROPAGATING, NOT_CONNECTED, UNDECIDED, TOO_SHORT):
            members = [
                field + ("" if legs.all() else f" ({study.plate[legs][0]} leg)")
                for field, legs in zip(study.field, study.sel(band=band).verdict == verdict, strict=True)
                if legs.any()
            ]
            if members:
                parts.append(f"{verdict} for {', '.join(members)}")
        yield f"The {subject} along the legs: {'; '.join(parts)}."
