"""Several runs on shared axes, in physical time and distance."""

from collections.abc import Callable, Iterator

import xarray as xr

from ....connection.plan import MEAN, PATTERN, band_name
from ...charts import Figure, Line, Panel, Table
from .common import (
    CORRELATION,
    DISTANCE,
    LAG,
    ROW,
    bounds,
    by_field,
    microseconds,
    near_zero,
    number,
    plates,
    with_band,
)
from .selection import Selection
from .summary import verdict_text

Curve = Callable[[Selection, str, int], Line]


def _by_lag(at: Selection, run: str, colour: int) -> Line:
    return Line(microseconds(at), at.correlation, run, *bounds(at.correlation_interval), colour=colour)


def _by_row(at: Selection, run: str, colour: int) -> Line:
    return Line(at.row, at.sel(map="aligned", x=at.row).row_correlation, run, colour=colour)


def _by_mode(at: Selection, run: str, colour: int) -> Line:
    return Line(at.n[1:], at.mode_coherence[1:], run, colour=colour)


def _by_length(at: Selection, run: str, colour: int) -> Line:
    return Line(at.length * at.cadence * 1e6, at.convergence, run, colour=colour)


AT_PLATES: dict[str, tuple[Curve, str, str, str, str]] = {
    "lag_curves": (
        _by_lag,
        "Aligned correlation against lag",
        "The n ≠ 0 correlation with its 95 % band. Lags are in physical time, so runs of different cadence "
        "overlay.",
        LAG,
        CORRELATION,
    ),
    "rows": (
        _by_row,
        "Correlation by radial row",
        "At zero lag. Rows are each grid's own.",
        ROW,
        CORRELATION,
    ),
    "modes": (
        _by_mode,
        "Coherence by toroidal mode",
        "At zero lag, aligned.",
        "Toroidal mode number n",
        "Coherence",
    ),
    "convergence": (
        _by_length,
        "Convergence with record length",
        "The zero-lag correlation over ever more of each record.",
        "Record used (µs)",
        CORRELATION,
    ),
}


def compare(stores: dict[str, xr.Dataset]) -> Iterator[Figure | Table]:
    colours = {run: colour for colour, run in enumerate(stores)}
    fields: dict[str, dict[str, Selection]] = {}
    for run, store in stores.items():
        for results in by_field(store):
            fields.setdefault(str(results.field), {})[run] = results
    for name, (curve, title, how_to_read, *labels) in AT_PLATES.items():
        for field, runs in fields.items():
            lines: dict[str, list[Line]] = {}
            for run, results in runs.items():
                for plate, _, at in plates(near_zero(results)):
                    lines.setdefault(plate, []).append(curve(at, run, colours[run]))
            panels = [
                Panel(own, labels[0], labels[1], f"{plate.capitalize()} plate")
                for plate, own in lines.items()
            ]
            yield Figure(f"runs_{name}", title, how_to_read, [panels], {"field": field})
    for field, runs in fields.items():
        yield _along_leg(field, runs, colours)
    for field, runs in fields.items():
        yield _table(field, runs)


def _along_leg(field: str, runs: dict[str, Selection], colours: dict[str, int]) -> Figure:
    rows = []
    for band in (PATTERN, MEAN):
        lags, peaks = [], []
        for run, results in runs.items():
            own, scale = results.sel(band=band), results.cadence * 1e6
            low, high = bounds(own.best_lag_interval * scale)
            lags.append(Line(own.s, own.best_lag * scale, run, low, high, "points", colours[run]))
            peaks.append(Line(own.s, own.peak, run, *bounds(own.peak_interval), colour=colours[run]))
        rows.append(
            [
                Panel(lags, DISTANCE, LAG, band_name(band)),
                Panel(peaks, DISTANCE, "Peak over lags", band_name(band)),
            ]
        )
    return Figure(
        "runs_best_lag",
        "Best lag and its peak along the leg",
        "With 95 % bands, against distance on each run's middle row. Only significant peaks have a lag.",
        rows,
        {"field": field},
    )


def _table(field: str, runs: dict[str, Selection]) -> Table:
    rows = []
    for run, results in runs.items():
        method = f"{'cell' if results.whole_cells else 'exact'}, y = {results.reference_plane}"
        method += f", rows {results.row[0]}:{results.row[-1] + 1}"
        method += f", c_s from {results.sound_speed_from}" * bool(results.sound_speed_from)
        method += ", detrended" * results.settings["detrend"]
        for plate, _, at in plates(results):
            pattern = at.sel(band=PATTERN)
            rows.append(
                [
                    run,
                    plate,
                    with_band(pattern.zero_lag, pattern.zero_lag_interval),
                    number(pattern.zero_lag_null),
                    verdict_text(pattern),
                    verdict_text(at.sel(band=MEAN)),
                    len(results.time),
                    results.cadence * 1e6,
                    method,
                ]
            )
    return Table(
        "runs_connection",
        "Connection in each run",
        "The aligned n ≠ 0 correlation at zero lag, and the verdicts. Compare like with like: the last "
        "column gives each run's alignment, reference plane, rows and sound speed.",
        ["Run", "Plate", "Correlation [95 %]", "Null", "n ≠ 0", "n = 0", "Frames", "Cadence (µs)", "Method"],
        rows,
        {"field": field},
    )
