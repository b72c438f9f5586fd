"""Figures of the plates against the reference: by lag, shift, row, mode and band."""

import numpy as np
import xarray as xr

from ....connection.plan import PATTERN
from ...charts import Figure, Image, Line, Panel, Rule
from .common import (
    CORRELATION,
    LAG,
    NULL_CURVES,
    ROW,
    band_name,
    bounds,
    microseconds,
    near_zero,
    plates,
    reference_name,
    thinned,
    wavelengths,
)


def shift_map(results: xr.Dataset) -> Figure:
    surfaces = thinned(near_zero(results).shift_map, lag=101, dz=129)
    limit = max(float(np.nan_to_num(abs(surfaces)).max()), 0.1)
    rows = [
        [
            Panel(
                [
                    Image(
                        own.dz.values,
                        own.lag_time.values * 1e6,
                        own.values,
                        CORRELATION,
                        limits=(-limit, limit),
                    )
                ],
                "Further toroidal shift (cells)",
                LAG,
                f"{plate.capitalize()} plate, {title}",
            )
            for alignment, title in (("unaligned", "rigid shift"), ("aligned", "aligned"))
            for own in [surfaces.sel(plate=plate, alignment=alignment)]
        ]
        for plate in results.plate.values
    ]
    return Figure(
        "shift_map",
        "Correlation against lag and toroidal shift",
        "Left, the whole plate is shifted as one. Right, each row is first turned by its own field-line "
        "displacement, and a connection along B shows as a peak near zero shift. A tilted ridge is the pattern's "
        f"toroidal drift. At positive lag the plate follows the {reference_name(results)}.",
        rows,
        {"field": results.field.item()},
    )


def _lag_panel(at: xr.Dataset, title: str, colour: int) -> Panel:
    lag, pattern = microseconds(at), at.sel(band=PATTERN)
    layers: list[Line | Rule] = [
        Line(
            lag,
            at.correlation.values,
            f"{at.plate.item()}, aligned",
            *bounds(at.correlation_interval),
            colour=colour,
        ),
        Line(lag, pattern.envelope.values, "envelope", style="dashed", colour="black"),
        Line(lag, at.unaligned_correlation.values, "unaligned", colour=4),
    ]
    layers += [
        Line(lag, at[name].values, label, colour=3, style="dashed" if "study" in name else "dotted")
        for name, label in NULL_CURVES.items()
        if name in at
    ]
    if pattern.blocks and np.isfinite(pattern.zero_lag):
        layers += [Rule(y=sign * float(pattern.zero_lag_null), label="null at one lag") for sign in (1, -1)]
        layers.append(Rule(y=float(pattern.peak_null), label="null of the envelope's peak", style="dashed"))
    return Panel(layers, LAG, CORRELATION, title)


def lag_curves(results: xr.Dataset) -> Figure:
    near = near_zero(results)
    views = [(near, "")] + [(results, ", whole window")] * (results.sizes["lag"] > 2 * near.sizes["lag"])
    return Figure(
        "lag_curves",
        "Aligned correlation against lag",
        "The n ≠ 0 correlation, with its 95 % band. It oscillates where the pattern drifts toroidally, and a "
        "small misalignment then moves its peak; the envelope does neither, so lags are read from it. Chance "
        "passes each null one time in twenty.",
        [
            [
                _lag_panel(at, f"{name.capitalize()} plate{suffix}", colour)
                for name, colour, at in plates(view)
            ]
            for view, suffix in views
        ],
        {"field": results.field.item()},
    )


def rows_and_modes(results: xr.Dataset) -> Figure:
    rows, n = results.row.values, results.n.values[1:]
    correlations, sizes, coherences = [], [], []
    for name, colour, at in plates(results):
        rms = at.row_rms.sel(part=PATTERN, x=rows).values
        correlations.append(
            Line(rows, at.row_correlation.sel(map="aligned", x=rows).values, name, colour=colour)
        )
        sizes.append(Line(rows, rms / (rms.max() or 1), name, colour=colour))
        coherences.append(Line(n, at.mode_coherence.values[1:], name, colour=colour))
        coherences.append(
            Line(n, at.mode_coherence_null.values[1:], f"{name}, null", style="dotted", colour=colour)
        )
    return Figure(
        "rows_and_modes",
        "Where the coherence and the variance live",
        "At zero lag, after alignment: each radial row's n ≠ 0 correlation; the plate's rms in that row, which is "
        "its weight in the pooled numbers; and the magnitude of each toroidal mode's coherence.",
        [
            [
                Panel(correlations, ROW, CORRELATION, "Correlation by row"),
                Panel(sizes, ROW, "rms / largest rms", "Fluctuation by row", y_range=(0, 1.05)),
                Panel(coherences, "Toroidal mode number n", "Coherence", "Coherence by mode", y_range=(0, 1)),
            ]
        ],
        {"field": results.field.item()},
    )


def bands(results: xr.Dataset) -> Figure:
    results = results.isel(band=slice(1, -1))
    names = [f"{band_name(band)} ({wavelengths(results, band)})" for band in results.band.values]
    correlations, shares = [], []
    for name, colour, at in plates(results):
        correlations.append(
            Line(names, at.zero_lag.values, name, *bounds(at.zero_lag_interval), "bars", colour)
        )
        shares.append(Line(names, 100 * at.variance_share.values, name, style="bars", colour=colour))
    null = results.zero_lag_null.sel(y=results.plate_y.values).values.max(axis=0)
    correlations.append(Line(names, null, "null (the larger)", style="points", colour="black"))
    return Figure(
        "bands",
        "Which toroidal scales the plates inherit",
        "The aligned zero-lag correlation of each band of n, with its 95 % band, and the band's share of the "
        "plate's n ≠ 0 variance. Wavelengths are binormal, at the midplane separatrix.",
        [[Panel(correlations, "Band", CORRELATION), Panel(shares, "Band", "Share of variance (%)")]],
        {"field": results.field.item()},
    )
