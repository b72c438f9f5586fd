"""Pictures of the planes themselves: where they lie, and what they hold."""

from collections.abc import Iterator

import numpy as np

from ....connection.alignment import align
from ....connection.planes import WIDE
from ....connection.spectra import normalised
from ...charts import Figure, Image, Line, Panel, Rule
from .common import (
    CORRELATION,
    DISTANCE,
    ROW,
    UNIT_RANGE,
    key_planes,
    reference_name,
    variant,
)
from .selection import Selection

MOVIE_VALUES = 250_000
"""The most image values in one movie of the three planes."""
LEG_MOVIE_VALUES = 700_000
LEG_PLANES = 5


def _on_mesh(results: Selection, values: np.ndarray) -> np.ndarray:
    """Values (y, x) on the whole grid (x, y), with NaN on the planes that have none."""
    mesh = np.full(results.corners.shape[1:3], np.nan)
    mesh[:, results.y] = values.T
    return mesh


def _marks(results: Selection) -> list[Line]:
    """The separatrix, and the pooled rows of the reference and the plates."""
    R, Z = results.corners
    chain = slice(results.y[0], results.y[-1] + 1)
    # A cell's first and last corners lie on its inner side.
    edge = [values[results.x_separatrix, chain][:, [0, -1]].ravel() for values in (R, Z)]
    lines = [Line(edge[0], edge[1], "separatrix", style="dashed", colour="black")]
    rows = results.row
    for y, title, colour in key_planes(results):
        lines.append(
            Line(R[rows, y].mean(-1), Z[rows, y].mean(-1), f"{title}, y = {y}", colour=colour, bold=True)
        )
    return lines


def _cross_section(results: Selection) -> Panel:
    R, Z = results.corners
    image = Image(
        R, Z, _on_mesh(results, results.time_mean), f"Mean {results.field} ({results.field_units})", "pale"
    )
    return Panel([image, *_marks(results)], "R (m)", "Z (m)", "Where they are", equal_aspect=True)


def _frames(results: Selection, y: int, aligned: bool) -> np.ndarray:
    """A plane's n ≠ 0 fluctuations on the pooled rows, as (frame, x, z)."""
    rows = results.row
    movie = results.sel(panel=y).movie[:, rows].astype(np.float64)
    movie -= movie.mean(axis=-1, keepdims=True)
    shift = results.sel(y=y).map_shift[rows]
    return align(movie, shift, results.cell_angle, results.whole_cells) if aligned else movie


def _plane_panel(results: Selection, frames: np.ndarray, title: str, most: int) -> Panel:
    """Frames (frame, x, z) over their rms; one gives a still. A large grid is thinned to `most` values."""
    step = int(np.ceil(np.sqrt(frames.size / most)))
    values = (frames / (frames.std() or 1.0))[:, ::step, ::step].transpose(0, 2, 1)
    angle = np.degrees(results.z[::step] * results.cell_angle)
    label = f"δ{results.field} / its rms in the panel"
    image = Image(results.row[::step], angle, values if len(values) > 1 else values[0], label, limits=(-3, 3))
    return Panel([image], ROW, "Toroidal angle (°)", title, y_range=(angle[0], angle[-1]))


def _times(results: Selection, count: int | None = None) -> list[str]:
    return [f"{time * 1e6:.1f} µs" for time in results.movie_time[:count]]


def three_planes(results: Selection) -> Iterator[Figure]:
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
            "Each coloured line on the cross-section is one radial-toroidal plane. Beside it are their n ≠ "
            "0 fluctuations in the last frames of the record. Raw planes are as the run stores them. "
            "Aligned, each row of a plate is turned by its field line's toroidal displacement, so a "
            f"structure that follows B stands where it does on the {reference_name(results)}.",
            [[_cross_section(results), *panels]],
            variant(results, view=view),
            _times(results),
        )


def bands_along_leg(results: Selection, frames: int) -> Figure:
    """A still, or a movie of `frames` frames."""
    n, panels = results.n, results.panel
    first_small = int(np.searchsorted(n, results.band_n[1:-1, 0].max()))
    passes = {"n ≠ 0": slice(1, None), f"n ≤ {n[: WIDE + 1][-1]:g}": slice(1, WIDE + 1)}
    if first_small > WIDE:
        passes[f"n ≥ {n[first_small]:g}"] = slice(first_small, None)
    middle = int(np.searchsorted(panels, results.reference_plane))
    picks = {0, middle // 2, middle, (middle + len(panels)) // 2, len(panels) - 1}
    modes = {y: np.fft.rfft(_frames(results, y, True)[:frames]) for y in panels[sorted(picks)]}
    rows = []
    for name, kept in passes.items():
        mask = np.isin(n, n[kept])
        passed = {y: np.fft.irfft(own * mask, len(results.z)) for y, own in modes.items()}
        source = passed[results.reference_plane]
        rows.append(
            [
                _plane_panel(
                    results,
                    own,
                    f"{name}, {float(results.sel(y=y).s):z.1f} m: C = "
                    f"{float(normalised(np.sum(own * source), np.sum(own**2), np.sum(source**2))):z.2f}",
                    LEG_MOVIE_VALUES // (3 * LEG_PLANES) * frames // 12,
                )
                for y, own in passed.items()
            ]
        )
    return Figure(
        "bands_along_leg",
        "Band-passed planes along the leg",
        "Aligned planes in order along B, with all n ≠ 0, only the wide structures, and only the small "
        f"ones. C is the correlation with the {reference_name(results)}'s panel over the frames shown "
        "alone, so it is noisy.",
        rows,
        variant(results),
        _times(results, frames) if frames > 1 else (),
    )


def _map_titles(results: Selection) -> dict[str, str]:
    wide = results.n[: WIDE + 1][-1]
    return {
        "aligned": "n ≠ 0, aligned",
        "wide": f"n ≤ {wide:g}, aligned",
        "unaligned": "n ≠ 0, unaligned",
        "n=0": "n = 0",
    }


def coherence_map(results: Selection) -> Figure:
    R, Z = results.corners
    panels = [
        Panel(
            [
                Image(
                    R,
                    Z,
                    _on_mesh(results, results.sel(map=name).row_correlation),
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
        "Each cell's zero-lag correlation with the same radial row of the reference plane. The unaligned "
        "panel is the control. Cells that no field line joins to the reference are shown only for n = 0.",
        [panels],
        variant(results),
    )


def coherence_unrolled(results: Selection) -> Figure:
    rows, s = results.row, results.s
    rules = [Rule(x=0, label=reference_name(results), style="solid", colour=1)]
    if len(s) == np.ptp(results.y) + 1:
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
                    results.sel(map=name, x=rows).row_correlation.T,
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
        "The scrape-off layer laid flat, from plate to plate. Distances are those of row x = "
        f"{results.middle_row}; nearer the separatrix they are longer.",
        [panels[:2], panels[2:]],
        variant(results),
    )
