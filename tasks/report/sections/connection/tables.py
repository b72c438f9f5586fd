"""One field's tables: verdicts, bands and controls."""

import numpy as np
import xarray as xr

from ....connection.plan import PATTERN
from ....connection.sweep import LOW_PASS
from ...charts import Table
from .common import (
    CONTROLS,
    CORRECTIONS,
    NULL_CURVES,
    band_name,
    bounds,
    number,
    plates,
    shown_controls,
    wavelengths,
    with_band,
)


def verdict_table(results: xr.Dataset) -> Table:
    rows = []
    for plate, _, at in plates(results):
        for band in at.band.values:
            own = at.sel(band=band)
            speeds = [
                with_band(own.speed, own.speed_interval, form, scale)
                if np.isnan(own.speed_lower_bound) or np.isnan(scale)
                else f"> {float(own.speed_lower_bound) * scale:.3g}"
                for form, scale in ((".0f", 1.0), (".2f", 1 / float(own.sound_speed.sel(row=own.middle_row))))
            ]
            rows.append(
                [
                    plate,
                    band_name(band),
                    own.verdict.item(),
                    with_band(own.peak, own.peak_interval),
                    number(own.peak_null),
                    with_band(own.best_lag, own.best_lag_interval, ".1f", own.cadence * 1e6),
                    speeds[0],
                    speeds[1] if results.sound_speed_from else None,
                    number(own.reach),
                    own.verdict_reason.item(),
                ]
            )
    return Table(
        "verdicts",
        "Verdict for each leg and band",
        "The peak is the envelope's maximum over lags at the plate, and its null is the maximum that chance "
        f"exceeds one time in twenty. Speeds are fitted along the leg on row x = {results.middle_row}. Reach is how "
        "far every plane has a significant peak. Brackets are 95 % bands.",
        [
            "Leg",
            "Band",
            "Verdict",
            "Peak",
            "Null",
            "Lag (µs)",
            "Speed (m/s)",
            "Speed / c_s",
            "Reach (m)",
            "Why",
        ],
        rows,
        {"field": results.field.item()},
    )


def band_table(results: xr.Dataset) -> Table:
    rows = [
        [
            plate,
            band_name(band),
            wavelengths(results, band),
            number(own.zero_lag),
            *(
                "{:z.3f} to {:z.3f}".format(*bounds(own.zero_lag_interval, level)) if own.blocks else None
                for level in own.level.values
            ),
            number(own.zero_lag_null),
            number(own.variance_share),
            number(own.decorrelation * own.cadence * 1e6),
            int(own.blocks),
        ]
        for plate, _, at in plates(results)
        for band in at.band.values
        for own in [at.sel(band=band)]
    ]
    return Table(
        "band_values",
        "Zero-lag correlation of each band",
        "Wavelengths are binormal, at the midplane separatrix. Variance is the plate's in that band over its "
        "n ≠ 0 variance. Memory is the reference plane's decorrelation time, which sets the bootstrap's blocks.",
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
        {"field": results.field.item()},
    )


def control_table(results: xr.Dataset) -> Table:
    rows = []
    for plate, _, at in plates(results):
        low_pass = results.n.values[1 : LOW_PASS + 1]
        notes = {
            "low_pass": f"n ≤ {low_pass[-1]:g}, with {float(at.mode_variance_share.sel(n=low_pass).sum()):.0%} of the variance",
            "inside_wall": f"{int(at.inside_wall.sum())} of {at.sizes['row']} rows",
        }
        for control in shown_controls(results):
            own = at.sel(control=control)
            value = with_band(own.control_zero_lag, own.control_zero_lag_interval)
            rows.append(
                [plate, CONTROLS[control], value, number(own.control_zero_lag_null), notes.get(control)]
            )
        if (y := results.reference_plane + np.sign(int(at.y) - results.reference_plane)) in results.y:
            own = results.sel(y=y, band=PATTERN)
            value = with_band(own.zero_lag, own.zero_lag_interval)
            rows.append(
                [plate, "adjacent row", value, number(own.zero_lag_null), f"y = {y}, beside the reference"]
            )
        held_out = at[["held_out", "held_out_gain_interval"]].sel(band=PATTERN)
        start = held_out.held_out.sel(correction="cell_map")
        for correction in held_out.correction.values:
            own = held_out.sel(correction=correction)
            gain = f"gain {with_band(own.held_out - start, own.held_out_gain_interval, '.3f')}"
            name = f"second half, {CORRECTIONS[correction]}"
            rows.append([plate, name, number(own.held_out), None, None if correction == "cell_map" else gain])
        for name, label in NULL_CURVES.items():
            if name in at:
                curve = at[name].dropna("lag")
                spread = f"over lags: rms {float((curve**2).mean() ** 0.5):.3f}, largest {float(np.max(abs(curve.values), initial=0)):.3f}"
                rows.append([plate, label, number(at[name].sel(lag=0)), None, spread])
    return Table(
        "controls",
        "Robustness of the zero-lag correlation",
        "The unaligned and wrong-sign maps should lose the signal, and the row beside the reference should keep "
        "it. Residual shifts are fitted on the first half of the record; gains are over the whole-cell map.",
        ["Plate", "Check", "Correlation [95 %]", "Null", "Note"],
        rows,
        {"field": results.field.item()},
    )
