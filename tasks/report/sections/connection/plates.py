"""Figures of the plates against the reference: by lag, shift, row, mode and band."""

import numpy as np

from ....connection.plan import PATTERN, band_name
from ...charts import Figure, Image, Line, Panel, Rule
from .common import (
    CORRELATION,
    LAG,
    NULL_CURVES,
    ROW,
    bounds,
    microseconds,
    near_zero,
    plates,
    reference_name,
    thinned,
    variant,
    wavelengths,
)
from .selection import Selection


def shift_map(results: Selection) -> Figure:
    surfaces = thinned(near_zero(results), lag=101, dz=129)
    limit = max(float(np.nan_to_num(abs(surfaces.shift_map)).max()), 0.1)
    rows = [
        [
            Panel(
                [
                    Image(
                        own.dz,
                        microseconds(own),
                        own.shift_map,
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
        for plate in results.plate
    ]
    return Figure(
        "shift_map",
        "Correlation against lag and toroidal shift",
        "Left, the whole plate is shifted as one. Right, each row is first turned by its own field-line "
        "displacement, and a connection along B shows as a peak near zero shift. A tilted ridge is the "
        f"pattern's toroidal drift. At positive lag the plate follows the {reference_name(results)}.",
        rows,
        variant(results),
    )


def _lag_panel(at: Selection, title: str, colour: int) -> Panel:
    lag, pattern = microseconds(at), at.sel(band=PATTERN)
    layers: list[Line | Rule] = [
        Line(
            lag,
            at.correlation,
            f"{at.plate}, aligned",
            *bounds(at.correlation_interval),
            colour=colour,
        ),
        Line(lag, pattern.envelope, "envelope", style="dashed", colour="black"),
        Line(lag, at.unaligned_correlation, "unaligned", colour=4),
    ]
    layers += [
        Line(lag, getattr(at, name), label, colour=3, style="dashed" if "study" in name else "dotted")
        for name, label in NULL_CURVES.items()
        if name in at
    ]
    if pattern.blocks and np.isfinite(pattern.zero_lag):
        layers += [Rule(y=sign * float(pattern.zero_lag_null), label="null at one lag") for sign in (1, -1)]
        layers.append(Rule(y=float(pattern.peak_null), label="null of the envelope's peak", style="dashed"))
    return Panel(layers, LAG, CORRELATION, title)


def lag_curves(results: Selection) -> Figure:
    near = near_zero(results)
    views = [(near, "")] + [(results, ", whole window")] * (len(results.lag) > 2 * len(near.lag))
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
        variant(results),
    )


def rows_and_modes(results: Selection) -> Figure:
    rows, n = results.row, results.n[1:]
    correlations, sizes, coherences = [], [], []
    for name, colour, at in plates(results):
        rms = at.sel(part=PATTERN, x=rows).row_rms
        correlations.append(Line(rows, at.sel(map="aligned", x=rows).row_correlation, name, colour=colour))
        sizes.append(Line(rows, rms / (rms.max() or 1), name, colour=colour))
        coherences.append(Line(n, at.mode_coherence[1:], name, colour=colour))
        coherences.append(Line(n, at.mode_coherence_null[1:], f"{name}, null", style="dotted", colour=colour))
    return Figure(
        "rows_and_modes",
        "Where the coherence and the variance live",
        "At zero lag, after alignment: each radial row's n ≠ 0 correlation; the plate's rms in that row, "
        "which is its weight in the pooled numbers; and the magnitude of each toroidal mode's coherence.",
        [
            [
                Panel(correlations, ROW, CORRELATION, "Correlation by row"),
                Panel(sizes, ROW, "rms / largest rms", "Fluctuation by row", y_range=(0, 1.05)),
                Panel(coherences, "Toroidal mode number n", "Coherence", "Coherence by mode", y_range=(0, 1)),
            ]
        ],
        variant(results),
    )


def bands(results: Selection) -> Figure:
    results = results.sel(band=results.band[1:-1])
    names = [f"{band_name(band)}\n{wavelengths(results.sel(band=band))}" for band in results.band]
    correlations, shares = [], []
    for name, colour, at in plates(results):
        correlations.append(Line(names, at.zero_lag, name, *bounds(at.zero_lag_interval), "bars", colour))
        shares.append(Line(names, 100 * at.variance_share, name, style="bars", colour=colour))
    null = results.sel(y=results.plate_y).zero_lag_null.max(axis=0)
    correlations.append(Line(names, null, "null (the larger)", style="points", colour="black"))
    return Figure(
        "bands",
        "Which toroidal scales the plates inherit",
        "The aligned zero-lag correlation of each band of n, with its 95 % band, and the band's share of the "
        "plate's n ≠ 0 variance. Wavelengths are binormal, at the midplane separatrix.",
        [[Panel(correlations, "Band", CORRELATION), Panel(shares, "Band", "Share of variance (%)")]],
        variant(results),
    )
