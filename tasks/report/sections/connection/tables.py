"""One field's tables: verdicts, bands and controls."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ....connection.plan import PATTERN, band_name
from ....connection.sweep import LOW_PASS
from ...charts import Table
from .common import (
    CONTROLS,
    CORRECTIONS,
    NULL_CURVES,
    middle_sound_speed,
    number,
    plates,
    rounded_down,
    shown_controls,
    variant,
    wavelengths,
    with_band,
)
from .selection import Selection


def _by_band(results: Selection) -> list[Selection]:
    return [at.sel(band=band) for _, _, at in plates(results) for band in at.band]


def _speed(own: Selection, unit: float, decimals: int) -> str:
    if np.isfinite(bound := own.speed_lower_bound / unit):
        return f">{rounded_down(bound)}"
    return with_band(own.speed / unit, own.speed_interval / unit, decimals)


def verdict_table(results: Selection) -> Table:
    frame = results.cadence * 1e6
    rows = [
        [
            str(own.plate),
            band_name(own.band),
            str(own.verdict),
            with_band(own.peak, own.peak_interval),
            number(own.peak_null),
            with_band(own.best_lag * frame, own.best_lag_interval * frame, 1),
            _speed(own, 1e3, 1),
            _speed(own, middle_sound_speed(own), 2),
            number(own.reach),
            str(own.verdict_reason),
        ]
        for own in _by_band(results)
    ]
    return Table(
        "verdicts",
        "Verdict for each leg and band",
        "The peak is the envelope's maximum over lags at the plate, and its null is the maximum that "
        "chance exceeds one time in twenty. Speeds are fitted along the leg on row x = "
        f"{results.middle_row}. Reach is how far every plane has a significant peak. Brackets are 95 % "
        "bands.",
        [
            "Leg",
            "Band",
            "Verdict",
            "Peak",
            "Null",
            "Lag (µs)",
            "Speed (km/s)",
            "Speed / c_s",
            "Reach (m)",
            "Why",
        ],
        rows,
        variant(results),
    )


def band_table(results: Selection) -> Table:
    rows = [
        [
            str(own.plate),
            band_name(own.band),
            wavelengths(own),
            number(own.zero_lag),
            *(
                f"{low:z.3f} to {high:z.3f}" if np.isfinite(low) else None
                for low, high in own.zero_lag_interval
            ),
            number(own.zero_lag_null),
            number(own.variance_share),
            number(own.decorrelation * own.cadence * 1e6),
            int(own.blocks),
        ]
        for own in _by_band(results)
    ]
    return Table(
        "band_values",
        "Zero-lag correlation of each band",
        "Wavelengths are binormal, at the midplane separatrix. Variance is the plate's in that band over "
        "its n ≠ 0 variance. Memory is the reference plane's decorrelation time, which sets the "
        "bootstrap's blocks.",
        [
            "Plate",
            "Band",
            "Wavelength",
            "Correlation",
            "16–84 %",
            "95 %",
            "Null",
            "Variance",
            "Memory (µs)",
            "Blocks",
        ],
        rows,
        variant(results),
    )


def control_table(results: Selection) -> Table:
    return Table(
        "controls",
        "Robustness of the zero-lag correlation",
        "The unaligned and wrong-sign maps should lose the signal, and the row beside the reference should "
        "keep it. Residual shifts are fitted on the first half of the record; gains are over the "
        "whole-cell map.",
        ["Plate", "Check", "Correlation [95 %]", "Null", "Note"],
        [
            [plate, *row]
            for plate, _, at in plates(results.sel(band=PATTERN))
            for row in _controls(at, results.y)
        ],
        variant(results),
    )


def _controls(at: Selection, planes: np.ndarray) -> Iterator[list[Any]]:
    low = at.sel(n=at.n[1 : LOW_PASS + 1])
    notes = {
        "low_pass": f"n ≤ {low.n[-1]:g}, with {100 * low.mode_variance_share.sum():.0f} % of the variance",
        "inside_wall": f"{at.inside_wall.sum()} of {len(at.row)} rows",
    }
    for control in shown_controls(at):
        own = at.sel(control=control)
        value = with_band(own.control_zero_lag, own.control_zero_lag_interval)
        yield [CONTROLS[control], value, number(own.control_zero_lag_null), notes.get(control)]
    if (y := at.reference_plane + np.sign(at.y - at.reference_plane)) in planes:
        own = at.sel(y=y)
        value = with_band(own.zero_lag, own.zero_lag_interval)
        yield ["adjacent row", value, number(own.zero_lag_null), f"y = {y}, beside the reference"]
    for correction, name in CORRECTIONS.items():
        own = at.sel(correction=correction)
        gain = f"gain {with_band(own.held_out - at.held_out[0], own.held_out_gain_interval, 3)}"
        yield [f"second half, {name}", number(own.held_out), None, None if correction == "cell_map" else gain]
    for name, label in NULL_CURVES.items():
        if name in at and np.isfinite(curve := getattr(at, name)).any():
            spread = f"over lags: rms {np.nanmean(curve**2) ** 0.5:.3f}, largest {np.nanmax(abs(curve)):.3f}"
            yield [label, number(curve[len(curve) // 2]), None, spread]
