"""Pictures of the planes themselves: where they lie, and what they hold."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from ....connection.alignment import align
from ....connection.planes import WIDE
from ....connection.spectra import normalised
from ...charts import Figure, Image, Line, Panel, Rule
from .common import CORRELATION, DISTANCE, ROW, UNIT_RANGE, key_planes, reference_name

MOVIE_VALUES = 250_000
"""The most image values in one movie of the three planes."""
LEG_MOVIE_VALUES = 700_000
LEG_PLANES = 5


def _on_mesh(results: xr.Dataset, values: xr.DataArray) -> np.ndarray:
    """Values (y, x) on the whole grid (x, y), with NaN on the planes that have none."""
    return values.reindex(y=np.arange(results.sizes["grid_y"])).transpose("x", "y").values


def _marks(results: xr.Dataset) -> list[Line]:
    """The separatrix, and the pooled rows of the reference and the plates."""
    R, Z = results.corners.values
    chain = slice(results.y.values[0], results.y.values[-1] + 1)
    # A cell's first and last corners lie on its inner side.
    edge = [values[results.x_separatrix, chain][:, [0, -1]].ravel() for values in (R, Z)]
    lines = [Line(edge[0], edge[1], "separatrix", style="dashed", colour="black")]
    rows = results.row.values
    for y, title, colour in key_planes(results):
        lines.append(Line(R[rows, y].mean(-1), Z[rows, y].mean(-1), f"{title}, y = {y}", colour=colour))
    return lines


def cross_section(results: xr.Dataset) -> Figure:
    R, Z = results.corners.values
    label = f"Mean {results.field.item()} ({results.field_units.item()})"
    image = Image(R, Z, _on_mesh(results, results.time_mean), label, "grey")
    return Figure(
        "cross_section",
        "Where the planes are",
        "The poloidal cross-section, shaded by the mean over time and toroidal angle. Each coloured line is one "
        f"radial-toroidal plane, drawn over the pooled rows. Every result relates the {reference_name(results)} "
        "to another plane on the same field lines.",
        [[Panel([image, *_marks(results)], "R (m)", "Z (m)", equal_aspect=True)]],
    )


def _frames(results: xr.Dataset, y: int, aligned: bool) -> np.ndarray:
    """A plane's n ≠ 0 fluctuations on the pooled rows, as (frame, x, z)."""
    rows = results.row.values
    movie = results.movie.sel(panel=y).values[:, rows].astype(np.float64)
    movie -= movie.mean(axis=-1, keepdims=True)
    shift = results.map_shift.sel(y=y).values[rows]
    return align(movie, shift, results.cell_angle, results.whole_cells) if aligned else movie


def _plane_panel(results: xr.Dataset, frames: np.ndarray, title: str, most: int) -> Panel:
    """Frames (frame, x, z) over their rms; one frame gives a still. A large grid is thinned to `most` values."""
    step = int(np.ceil(np.sqrt(frames.size / most)))
    values = (frames / (frames.std() or 1.0))[:, ::step, ::step].transpose(0, 2, 1)
    angle = np.degrees(results.z.values[::step] * results.cell_angle)
    label = f"δ{results.field.item()} / its rms in the panel"
    image = Image(
        results.row.values[::step], angle, values if len(values) > 1 else values[0], label, limits=(-3, 3)
    )
    return Panel([image], ROW, "Toroidal angle (°)", title, y_range=(angle[0], angle[-1]))


def _times(results: xr.Dataset, count: int | None = None) -> list[str]:
    return [f"{time * 1e6:.1f} µs" for time in results.movie_time.values[:count]]


def three_planes(results: xr.Dataset) -> Iterator[Figure]:
    for view in ("aligned", "raw"):
        panels = [
            _plane_panel(
                results, _frames(results, y, view == "aligned"), title.capitalize(), MOVIE_VALUES // 3
            )
            for y, title, _ in key_planes(results)
        ]
        yield Figure(
            "planes",
            "The three planes",
            "The n ≠ 0 fluctuations in the last frames of the record. Raw planes are as the run stores them. "
            "Aligned, each row of a plate is turned by its field line's toroidal displacement, so a structure that "
            f"follows B stands where it does on the {reference_name(results)}.",
            [panels],
            {"field": results.field.item(), "view": view},
            _times(results),
        )


def bands_along_leg(results: xr.Dataset, frames: int) -> Figure:
    """A still, or a movie of `frames` frames."""
    n, panels = results.n.values, results.panel.values
    first_small = int(np.searchsorted(n, results.band_n.values[1:-1, 0].max()))
    passes = {"n ≠ 0": slice(1, None), f"n ≤ {n[: WIDE + 1][-1]:g}": slice(1, WIDE + 1)}
    if first_small > WIDE:
        passes[f"n ≥ {n[first_small]:g}"] = slice(first_small, None)
    middle = int(np.searchsorted(panels, results.reference_plane))
    picks = {0, middle // 2, middle, (middle + len(panels)) // 2, len(panels) - 1}
    modes = {y: np.fft.rfft(_frames(results, y, True)[:frames]) for y in panels[sorted(picks)]}
    rows = []
    for name, kept in passes.items():
        mask = np.isin(n, n[kept])
        passed = {y: np.fft.irfft(own * mask, results.sizes["z"]) for y, own in modes.items()}
        source = passed[results.reference_plane]
        rows.append(
            [
                _plane_panel(
                    results,
                    own,
                    f"{name}, {float(results.s.sel(y=y)):z.1f} m: C = "
                    f"{float(normalised(np.sum(own * source), np.sum(own**2), np.sum(source**2))):z.2f}",
                    LEG_MOVIE_VALUES // (3 * LEG_PLANES) * frames // 12,
                )
                for y, own in passed.items()
            ]
        )
    return Figure(
        "bands_along_leg" + "_movie" * (frames > 1),
        "Band-passed planes along the leg" + ", playing" * (frames > 1),
        "Aligned planes in order along B, with all n ≠ 0, only the wide structures, and only the small ones. C is "
        f"the correlation with the {reference_name(results)}'s panel over the frames shown alone, so it is noisy.",
        rows,
        {"field": results.field.item()},
        _times(results, frames) if frames > 1 else (),
    )


def _map_titles(results: xr.Dataset) -> dict[str, str]:
    wide = results.n.values[: WIDE + 1][-1]
    return {
        "aligned": "n ≠ 0, aligned",
        "wide": f"n ≤ {wide:g}, aligned",
        "unaligned": "n ≠ 0, unaligned",
        "n=0": "n = 0",
    }


def coherence_map(results: xr.Dataset) -> Figure:
    R, Z = results.corners.values
    panels = [
        Panel(
            [
                Image(
                    R,
                    Z,
                    _on_mesh(results, results.row_correlation.sel(map=name)),
                    CORRELATION,
                    limits=UNIT_RANGE,
                ),
                *_marks(results),
            ],
            "R (m)",
            "Z (m)",
            title,
            equal_aspect=True,
        )
        for name, title in _map_titles(results).items()
    ]
    return Figure(
        "coherence_map",
        f"How far the {reference_name(results)} reaches",
        "Each cell's zero-lag correlation with the same radial row of the reference plane. The unaligned panel is "
        "the control. Cells that no field line joins to the reference are shown only for n = 0.",
        [panels],
        {"field": results.field.item()},
    )


def coherence_unrolled(results: xr.Dataset) -> Figure:
    rows, s = results.row.values, results.s.values
    rules = [Rule(x=0, label=reference_name(results), style="solid", colour=1)]
    if len(s) == np.ptp(results.y.values) + 1:
        rules += [
            Rule(x=float(np.interp(y, results.y, s)), label="X-point", colour="black")
            for y in results.x_points
        ]
    panels = [
        Panel(
            [
                Image(
                    s,
                    rows,
                    results.row_correlation.sel(map=name, x=rows).values.T,
                    CORRELATION,
                    limits=UNIT_RANGE,
                ),
                *rules,
            ],
            DISTANCE,
            ROW,
            title,
        )
        for name, title in _map_titles(results).items()
    ]
    return Figure(
        "coherence_unrolled",
        "The coherence map, unrolled",
        f"The scrape-off layer laid flat, from plate to plate. Distances are those of row x = {results.middle_row}; "
        "nearer the separatrix they are longer.",
        [panels[:2], panels[2:]],
        {"field": results.field.item()},
    )
