"""Figures that test the analysis: the field-line map, the controls and the record."""

import numpy as np

from ....connection.plan import band_name
from ....connection.rows import wrapped
from ....connection.sweep import LOW_PASS
from ...charts import Figure, Line, Panel, Rule
from .common import (
    CONTROLS,
    CORRECTIONS,
    CORRELATION,
    ROW,
    bounds,
    key_planes,
    plates,
    reference_name,
    shown_controls,
    variant,
)
from .selection import Selection

HISTORY_POINTS = 250
CLEAR = 0.15
"""Under this correlation, a row's best shift is drawn as uncertain."""


def _sawtooth(rows: np.ndarray, shift: np.ndarray, period: float) -> tuple[np.ndarray, np.ndarray]:
    """A shift wrapped to ± half a period, drawn finely and broken at each wrap."""
    fine = np.linspace(rows[0], rows[-1], 40 * (len(rows) - 1) + 1)
    values = (np.interp(fine, rows, shift) + period / 2) % period - period / 2
    values[1:][np.abs(np.diff(values)) > period / 2] = np.nan
    return fine, values


def field_line_map(store: Selection) -> Figure:
    rows, wedge = store.row, np.degrees(store.cell_angle) * len(store.z)
    turns, wraps, lengths, transits = [], [], [], []
    for name, colour, at in plates(store):
        shift = np.degrees(at.sel(x=rows).map_shift)
        turns.append(Line(rows, shift / 360, name, colour=colour))
        wraps.append(Line(*_sawtooth(rows, shift, wedge), name, colour=colour))
        lengths.append(Line(rows, at.connection_length, name, colour=colour))
        transits.append(Line(rows, at.transit_time * 1e6, name, colour=colour))
    lower = [Panel(lengths, ROW, "Length along B (m)", "Connection length")]
    if store.sound_speed_from:
        lower.append(Panel(transits, ROW, "L/c_s (µs)", f"Sound transit, c_s from {store.sound_speed_from}"))
    return Figure(
        "field_line_map",
        "The field-line map behind the alignment",
        f"How far a field line turns toroidally from the {reference_name(store)} to each plate's cell, how "
        "long it is, and how long sound takes along it at the midplane's temperature. Shear makes the "
        "displacement differ from row to row, which is why no single shift aligns two planes.",
        [
            [
                Panel(turns, ROW, "Displacement (turns)", "In toroidal turns"),
                Panel(wraps, ROW, "Displacement (°)", f"Wrapped to the {wedge:.0f}° wedge"),
            ],
            lower,
        ],
    )


def shift_check(results: Selection) -> Figure:
    rows, nz = results.row, len(results.z)
    shifts, correlations = [], []
    for name, colour, at in plates(results):
        cells, best = at.sel(x=rows).map_shift / results.cell_angle, at.best_shift
        clear, maps = at.best_shift_correlation > CLEAR, at.sel(x=rows)
        misses = np.abs(wrapped(best - cells, nz))[clear]
        layers = [
            Line(*_sawtooth(rows, cells, nz), "field-line map", colour="black"),
            Line(rows[clear], best[clear], f"{name}, from the data", style="points", colour=colour),
            Line(rows[~clear], best[~clear], f"correlation under {CLEAR}", style="points", colour="grey"),
        ]
        title = (
            f"{name.capitalize()}: median miss {np.median(misses):.1f} cells"
            if clear.any()
            else name.capitalize()
        )
        shifts.append(Panel(layers, ROW, "Toroidal shift (cells)", title, y_range=(-0.55 * nz, 0.55 * nz)))
        layers = [
            Line(rows, maps.sel(map="aligned").row_correlation, "field-line map", colour="black"),
            Line(rows, at.best_shift_correlation, f"{name}, from the data", colour=colour),
            Line(rows, maps.sel(map="unaligned").row_correlation, "no shift", style="dashed", colour="grey"),
        ]
        correlations.append(Panel(layers, ROW, CORRELATION))
    return Figure(
        "shift_check",
        "The field-line map against the data alone",
        "Top, the shift that maximises each row's zero-lag correlation, found without the grid, on the "
        "shift that the grid gives. Dots on the line confirm its sign, size and wrapping. Bottom, the "
        "correlation at each shift; the data's own is flattered a little by being the best of many.",
        [shifts, correlations],
        variant(results),
    )


def robustness(results: Selection) -> Figure:
    shown = shown_controls(results)
    names, bands = [CONTROLS[control] for control in shown], results.band[:-1]
    controls, residuals, ladders = [], [], []
    for name, colour, at in plates(results):
        own = at.sel(control=shown)
        controls.append(
            Line(
                names,
                own.control_zero_lag,
                name,
                *bounds(own.control_zero_lag_interval),
                "bars",
                colour,
            )
        )
        residuals.append(Line(at.row, at.residual_shift, name, colour=colour))
        scores = at.sel(band=bands)
        ladder = [
            Line(
                [band_name(band) for band in bands],
                scores.sel(correction=key).held_out,
                label,
                style="bars",
                colour=shade,
            )
            for (key, label), shade in zip(CORRECTIONS.items(), ("grey", "black", 1, 3), strict=True)
        ]
        ladders.append(Panel(ladder, "Band", "Correlation, second half", f"{name.capitalize()} plate"))
    return Figure(
        "robustness",
        "Controls, and how much is alignment precision",
        "Top left, the zero-lag correlation under each control, with 95 % bands; low-passed keeps "
        f"n ≤ {results.n[: LOW_PASS + 1][-1]:g}. Top right, each row's shift "
        "beyond the map, fitted on the first half of the record. Bottom, the second half under ever finer "
        "alignment: what the bars gain was lost to alignment, and the rest was not.",
        [
            [
                Panel(controls, "Control", CORRELATION, "Controls"),
                Panel([Rule(y=0), *residuals], ROW, "Residual shift (cells)", "Shift beyond the map"),
            ],
            ladders,
        ],
        variant(results),
    )


def _averaged(series: np.ndarray) -> np.ndarray:
    pieces = np.array_split(series, min(len(series), HISTORY_POINTS))
    return np.array([piece.mean(dtype=np.float64) for piece in pieces])


def convergence(results: Selection) -> Figure:
    time, units = _averaged(results.time * 1e6), results.field_units
    histories = {
        name: [
            Line(time, _averaged(getattr(results.sel(panel=y), name)), title, colour=colour)
            for y, title, colour in key_planes(results)
        ]
        for name in ("plane_mean", "plane_rms")
    }
    lengths = results.length * results.cadence * 1e6
    growing = [
        Line(lengths, at.convergence, f"{name} plate", colour=colour) for name, colour, at in plates(results)
    ]
    return Figure(
        "convergence",
        "Convergence with record length, and steadiness",
        "Left, the aligned zero-lag correlation over ever more of the record; it should level off. Then "
        "the mean and the n ≠ 0 rms of the pooled rows through time, averaged down to at most "
        f"{HISTORY_POINTS} points; a start-up transient or a drift shows here.",
        [
            [
                Panel(growing, "Record used (µs)", CORRELATION, "Convergence"),
                Panel(histories["plane_mean"], "Time (µs)", f"Mean ({units})", "Mean"),
                Panel(histories["plane_rms"], "Time (µs)", f"rms ({units})", "Fluctuation level"),
            ]
        ],
        variant(results),
    )
