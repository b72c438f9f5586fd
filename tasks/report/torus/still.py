"""A picture of the torus, for the figures folder and for browsers without WebGL."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..colours import colour_map
from ..static import DPI, house_style, rendered
from .view import BAND_COLOURS, CUT_LIMIT, LINE_COLOUR, NIGHT, SIGN_COLOURS
from .volume import THRESHOLD, Volume

_STEP = np.radians(5)
_SWEEP = 1.5 * np.pi
_AZIMUTH, _ELEVATION = np.radians(-55), np.radians(24)
_MOST_ROWS = 10


def draw_still(volume: Volume, *paths: Path, source: str = "") -> bytes:
    """Three quarters of the torus, with field lines drawn where the first field passes the threshold.

    Writes each path, and returns the picture as a JPEG.
    """
    symbol = next(iter(volume.values))
    strokes = list(_strokes(volume, volume.values[symbol][0]))
    segments = np.concatenate([_project(points) for points, _, _ in strokes])
    colours = np.concatenate([np.tile(to_rgb(colour), (points.shape[1], 1)) for points, colour, _ in strokes])
    widths = np.concatenate([np.full(points.shape[1], width) for points, _, width in strokes])
    nearness = segments[:, :, 2].mean(axis=1)
    order = np.argsort(nearness)
    light = np.interp(nearness, [nearness.min(), nearness.max()], [0.4, 1])[:, None]
    colours = light * colours + (1 - light) * to_rgb(NIGHT)

    cells = _project(np.concatenate([volume.corners, np.zeros((1, *volume.corners.shape[1:]))]))
    scale = colour_map("diverging")
    faces = scale(0.5 + volume.cuts[symbol][0].ravel() / (2 * CUT_LIMIT))
    with house_style():
        sheet = Figure(figsize=(7.5, 5.5), facecolor=NIGHT)
        axes = sheet.add_axes((0.02, 0.07, 0.96, 0.86), aspect="equal")
        axes.set_axis_off()
        tubes = {"colors": colours[order], "linewidths": widths[order], "capstyle": "round", "zorder": 1}
        axes.add_collection(LineCollection(list(segments[order, :, :2]), **tubes))
        polygons = list(cells[..., :2].reshape(-1, 4, 2))
        axes.add_collection(PolyCollection(polygons, color=faces, linewidths=0.2, zorder=2))
        axes.autoscale_view()
        named = {
            f"{symbol} > {THRESHOLD}σ": SIGN_COLOURS[0],
            f"{symbol} < −{THRESHOLD}σ": SIGN_COLOURS[1],
            **dict(zip(volume.bands, BAND_COLOURS, strict=True)),
            "field lines": LINE_COLOUR,
        }
        handles = [Patch(color=colour, label=label) for label, colour in named.items()]
        sheet.legend(handles=handles, loc="lower center", ncols=6, labelcolor="white", handlelength=0.9)
        title = f"Filaments in the torus · {symbol} at {volume.time[0] * 1e6:.1f} µs"
        sheet.text(0.02, 0.975, title, color="white", size=10, weight="bold", va="top")
        sheet.text(0.98, 0.975, source, color="#c5d2e2", size=7, ha="right", va="top")
        picture = rendered(sheet)
    undated = {"creationDate": None, "modDate": None}  # so that a rerun writes the same PDF
    for path in paths:
        picture.save(path, dpi=(DPI, DPI), quality=95, compress_level=2, **undated)
    small = io.BytesIO()
    picture.save(small, "jpeg", quality=70)
    return small.getvalue()


def _strokes(volume: Volume, values: np.ndarray) -> Iterator[tuple[np.ndarray, str, float]]:
    """Short segments as (R, Z, angle; segment; end), with a colour and a width for each batch."""
    _, rows, points = values.shape
    labels = np.arange(0, round(points * volume.zperiod), max(1, round(points * volume.zperiod / 90)))
    for row in range(0, rows, -(-rows // _MOST_ROWS)):
        along, line = volume.field_line(row, _STEP)
        middle = (along[1:] + along[:-1]) / 2
        plane, share = middle.astype(int), (middle % 1)[:, None]
        on_line = ((1 - share) * values[plane, row] + share * values[plane + 1, row])[:, labels % points]
        for sign, colour in zip((1, -1), SIGN_COLOURS, strict=True):
            step, label = np.nonzero(sign * on_line > THRESHOLD)
            segments = _segments(line)[:, step]
            segments[2] += labels[label, None] * volume.wedge / points
            yield _swept(segments), colour, 1.3
    angles = np.arange(0, _SWEEP + _STEP / 2, _STEP)
    for band, colour in zip(volume.bands.values(), BAND_COLOURS, strict=True):
        for radius, height in band.T:
            yield _segments(np.array(np.broadcast_arrays(radius, height, angles))), colour, 2.2
    for line in volume.field_lines:
        yield _swept(_segments(line)), LINE_COLOUR, 0.6


def _segments(line: np.ndarray) -> np.ndarray:
    return np.stack([line[:, :-1], line[:, 1:]], axis=-1)


def _swept(segments: np.ndarray) -> np.ndarray:
    return segments[:, segments[2].mean(axis=-1) % (2 * np.pi) < _SWEEP]


def _project(points: np.ndarray) -> np.ndarray:
    """(R, Z, angle) on the first axis become (right, up, toward the eye) on the last."""
    radius, height, angle = points
    right, forward = radius * np.sin(angle - _AZIMUTH), radius * np.cos(angle - _AZIMUTH)
    sine, cosine = np.sin(_ELEVATION), np.cos(_ELEVATION)
    return np.stack([right, height * cosine - forward * sine, forward * cosine + height * sine], axis=-1)
