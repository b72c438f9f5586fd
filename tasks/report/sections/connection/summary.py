"""The headline of a connection study."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from ....connection.plan import MEAN, PATTERN
from ....connection.ridges import NOT_CONNECTED, PROPAGATING, SIMULTANEOUS, TOO_SHORT, UNDECIDED
from ...charts import Summary, Table
from .common import bounds, middle_sound_speed, number, plates, reference_name, rounded_down, small, with_band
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
    return Summary(numbers, findings, list(study.warnings), _headline(study).marked(study.synthetic))


def _cases(study: Selection) -> Iterator[tuple[str, str, Selection]]:
    for field in study.field.tolist():
        for plate, _, at in plates(study.sel(field=field)):
            yield field, plate, at


def _banded(name: str, value: float, interval: np.ndarray) -> dict[str, Any]:
    ends = [[number(end) for end in band] for band in interval]
    return {name: number(value), f"{name}_68": ends[0], f"{name}_95": ends[1]}


def _band_numbers(own: Selection) -> dict[str, Any]:
    frame = own.cadence * 1e6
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
        **_banded("speed_over_sound", own.speed_over_sound, own.speed_interval_over_sound),
        "speed_lower_bound_m_s": number(own.speed_lower_bound),
        "speed_lower_bound_over_sound": number(own.speed_lower_bound_over_sound),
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
        decimals = 2 if abs(own.speed) < 10 * size else 0
        return f"{PROPAGATING} at {with_band(own.speed / size, own.speed_interval / size, decimals)} {unit}"
    if own.verdict == SIMULTANEOUS:
        return f"{SIMULTANEOUS} (>{rounded_down(own.speed_lower_bound / size)} {unit})"
    return str(own.verdict)


def _headline(study: Selection) -> Table:
    rows = []
    for field, plate, at in _cases(study):
        pattern, inside = at.sel(band=PATTERN), at.sel(control="inside_wall")
        verdicts = verdict_text(pattern), verdict_text(at.sel(band=MEAN))
        rows.append([f"{field} {plate}", *_measured(pattern), *verdicts])
        if not at.inside_wall.all():
            rows.append([f"{field} {plate}, inside the wall", *_measured(inside, "control_"), None, None])
    notes = [
        "The aligned n ≠ 0 correlation at zero lag, with its 95 % band, and the size that chance exceeds "
        "one time in twenty. Verdicts rest on the peak of the envelope over lags, which a toroidal offset "
        "does not lower, so a plate can be connected though its correlation is under the null. Speeds "
        f"along B are on row x = {study.middle_row}."
    ]
    if study.sound_speed_from:
        notes.append(f"c_s is from {study.sound_speed_from}.")
    if not study.inside_wall.all():
        notes.append("'Inside the wall' leaves out the rows that penalty_mask marks.")
    return Table(
        "connection",
        f"Connection of the {reference_name(study)} to the plates",
        " ".join(notes),
        ["Plate", "Correlation [95 %]", "Null", "Peak (null)", "n ≠ 0", "n = 0"],
        rows,
    )


def _measured(own: Selection, prefix: str = "") -> list[str]:
    names = "zero_lag", "zero_lag_interval", "zero_lag_null", "peak", "peak_null"
    value, interval, null, peak, peak_null = (getattr(own, prefix + name) for name in names)
    return [
        with_band(value, interval),
        small(null),
        small(peak) + f" ({small(peak_null)})" * math.isfinite(peak),
    ]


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
            yield f"{text} and a null of {small(best.zero_lag_null)}."
        else:
            yield f"{text}; that is not above the null of {small(best.zero_lag_null)}."


def _verdicts(study: Selection) -> Iterator[str]:
    """For n ≠ 0 and for n = 0: the clearest ridge with its numbers, then the fields under each verdict."""
    for band, subject in ((PATTERN, "The n ≠ 0 pattern"), (MEAN, "The toroidal mean")):
        own, sentences = study.sel(band=band), []
        ridges = [at for _, _, at in _cases(own) if at.verdict in (SIMULTANEOUS, PROPAGATING)]
        if ridges:
            best, frame = max(ridges, key=lambda at: at.peak), study.cadence * 1e6
            lag = with_band(best.best_lag * frame, best.best_lag_interval * frame, 1)
            sentences.append(
                f"{subject} is clearest in {best.field} on the {best.plate} leg: {verdict_text(best)}, "
                f"with a peak of {small(best.peak)} at a lag of {lag} µs."
            )
        else:
            sentences.append(f"{subject} has no ridge firm enough for a speed.")
        for verdict in (SIMULTANEOUS, PROPAGATING, NOT_CONNECTED, UNDECIDED, TOO_SHORT):
            members = [
                field + ("" if legs.all() else f" ({study.plate[legs][0]})")
                for field, legs in zip(study.field, own.verdict == verdict, strict=True)
                if legs.any()
            ]
            if members:
                sentences.append(f"{verdict.capitalize()}: {', '.join(members)}.")
        yield " ".join(sentences)
