"""Figures along the legs: lag and correlation against distance along B."""

from collections.abc import Iterator

import numpy as np

from ....connection.plan import MEAN, PATTERN, band_name
from ...charts import Figure, Image, Line, Panel
from .common import (
    CORRELATION,
    DISTANCE,
    LAG,
    ROW,
    UNIT_RANGE,
    bounds,
    microseconds,
    middle_sound_speed,
    near_zero,
    plates,
    reference_name,
    thinned,
    variant,
    wavelengths,
)
from .selection import Selection


def _sound_lines(results: Selection) -> list[Line]:
    s = results.s
    transit = 1e6 * np.abs(s) / middle_sound_speed(results)
    return [
        Line(s, sign * transit, "± L/c_s", style="dashed", colour="grey")
        for sign in (1, -1)
        if results.sound_speed_from
    ]


def _lag_range(results: Selection) -> tuple[float, float]:
    reach = (float(results.lag[-1]) + 0.5) * results.cadence * 1e6
    return -reach, reach


def _surface(results: Selection, band: str, title: str) -> Panel:
    own, s = results.sel(band=band), results.s
    shown = thinned(own, lag=601)
    image = Image(s, microseconds(shown), shown.band_correlation.T, CORRELATION, limits=UNIT_RANGE)
    ridge = Line(s, own.best_lag * results.cadence * 1e6, "best lag", style="points", colour="black")
    return Panel([image, *_sound_lines(results), ridge], DISTANCE, LAG, title, y_range=_lag_range(results))


def _where(results: Selection) -> str:
    return f" Distances and c_s are those of row x = {results.middle_row}."


def distance_lag(results: Selection) -> Figure:
    views = {PATTERN: near_zero(results, 12), MEAN: results}
    return Figure(
        "distance_lag",
        "Correlation against distance and lag",
        f"Every plane's aligned correlation with the {reference_name(results)}. Dots mark the best lag "
        "wherever its peak is significant. A flat ridge is simultaneous; one along a dashed line moves at "
        "the sound speed." + _where(results),
        [[_surface(view, band, band_name(band)) for band, view in views.items()]],
        variant(results),
    )


def band_surfaces(results: Selection) -> Figure:
    near = near_zero(results)
    panels = [_surface(near, PATTERN, "All n ≠ 0")] + [
        _surface(near, band, f"{band_name(band)} ({wavelengths(near.sel(band=band))})")
        for band in near.band[1:-1]
    ]
    return Figure(
        "band_surfaces",
        "Distance and lag for each band",
        "The same surface for each band of n, near zero lag. A band that travels has a ridge that slopes "
        "with "
        "distance." + _where(results),
        [panels[first : first + 3] for first in range(0, len(panels), 3)],
        variant(results),
    )


def best_lag(results: Selection) -> Figure:
    s, scale, rows = results.s, results.cadence * 1e6, []
    for band in (PATTERN, MEAN):
        own = results.sel(band=band)
        low, high = bounds(own.best_lag_interval * scale)
        lags = [Line(s, own.best_lag * scale, "best lag", low, high, "points", "black")]
        for _, _, at in plates(own):
            lags.append(Line([0, float(at.s)], [0, float(at.delay) * 1e6], "fitted ridge", colour=0))
        seen = np.nan_to_num(np.abs([low, high])).max()
        reach = max(1.3 * seen, 3 * scale)
        heights = [
            Line(s, own.peak, "peak over lags", *bounds(own.peak_interval), colour="black"),
            Line(s, own.zero_lag, "correlation at zero lag", colour=3),
            Line(s, own.peak_null, "null of the peak", style="dotted", colour="grey"),
        ]
        rows.append(
            [
                Panel(
                    [*_sound_lines(results), *lags], DISTANCE, LAG, band_name(band), y_range=(-reach, reach)
                ),
                Panel(heights, DISTANCE, CORRELATION, band_name(band)),
            ]
        )
    return Figure(
        "best_lag",
        "Best lag and correlation along the leg",
        "Left, each plane's best lag with its 95 % band, and the line fitted to each leg. A plane has no "
        "dot if its "
        "peak is under the null or at the window's edge. Right, the height of that peak." + _where(results),
        rows,
        variant(results),
    )


def radius_lag(results: Selection) -> Iterator[Figure]:
    for part, view in ((PATTERN, near_zero(results)), (MEAN, results)):
        surfaces, panels = thinned(view.sel(part=part), lag=101, row=64), []
        for y in results.panel:
            own = surfaces.sel(panel=y)
            image = Image(own.row, microseconds(own), own.radius_lag.T, CORRELATION, limits=UNIT_RANGE)
            largest = np.fmax.reduce(view.sel(part=part, panel=y).radius_lag, axis=None)
            title = f"{float(results.sel(y=y).s):z.1f} m (max {largest:.2f})"
            panels.append(Panel([image], ROW, LAG, title, y_range=_lag_range(view)))
        across = 3 if len(panels) in (5, 6, 9) else 4
        yield Figure(
            "radius_lag",
            "Radius and lag along the leg",
            f"Each radial row's aligned correlation with the same row of the {reference_name(results)}, on "
            "planes in order from plate to plate. Rows at the wall are tied to its boundary condition."
            + _where(results),
            [panels[first : first + across] for first in range(0, len(panels), across)],
            variant(results, part=band_name(part)),
        )
