"""The torus as the page carries it, for `assets/torus.js`."""

from dataclasses import dataclass

import numpy as np

from ..packing import Blobs, listed
from .volume import THRESHOLD, Volume

NIGHT = "#101c2e"
SIGN_COLOURS = ("#ec5f4c", "#a9c4f5")
BAND_COLOURS = ("#1487d6", "#e69f00", "#00b586")
LINE_COLOUR = "#f7ec59"
CUT_LIMIT = 3.0


@dataclass(frozen=True, eq=False)
class TorusView:
    scene: str
    blobs: dict[str, str]
    still: bytes
    fields: list[str]
    extents: list[str]
    legend: dict[str, str]
    method: str
    threshold: float = THRESHOLD

    @property
    def size(self) -> int:
        """About how many bytes of the page it takes."""
        return sum(map(len, self.blobs.values())) + 4 * len(self.still) // 3


def make_view(volume: Volume, still: bytes) -> TorusView:
    blobs = Blobs()
    wedges = int(volume.zperiod)
    extents = {"one wedge": 1} if wedges != 1 or wedges != volume.zperiod else {"full torus": 1}
    if wedges > 1 and wedges == volume.zperiod:  # otherwise copies of the wedge would not close the torus
        extents = {"cut open": min(wedges - 1, round(0.75 * wedges)), "full torus": wedges, **extents}
    metres = float(np.ptp(volume.nodes[0])) / 5000
    scene = {
        "wedge": volume.wedge,
        "extents": extents,
        "values": {name: blobs.add_array(values, 0.01) for name, values in volume.values.items()},
        "cuts": {name: blobs.add_array(values, 0.01) for name, values in volume.cuts.items()},
        "nodes": blobs.add_array(volume.nodes, metres),
        "corners": blobs.add_array(volume.corners, metres),
        "bands": [[listed(values) for values in band] for band in volume.bands.values()],
        "lines": [[listed(values) for values in line] for line in volume.field_lines],
        "frame_labels": [f"t = {time * 1e6:.1f} µs" for time in volume.time],
        "colours": {"night": NIGHT, "signs": SIGN_COLOURS, "bands": BAND_COLOURS, "line": LINE_COLOUR},
        "cut_limit": CUT_LIMIT,
    }
    legend = {
        "above +threshold": SIGN_COLOURS[0],
        "below −threshold": SIGN_COLOURS[1],
        **dict(zip(volume.bands, BAND_COLOURS, strict=True)),
        "field lines": LINE_COLOUR,
    }
    _, planes, rows = volume.nodes.shape
    method = (
        f"The last {len(volume.time)} frames analysed, less each cell's mean over the last "
        f"{volume.mean_frames} frames and less the toroidal mean. σ is the rms of what is left, over the "
        "scrape-off layer of each poloidal plane, so a tube's thickness is not its amplitude. "
        f"Surfaces use {planes} planes, {rows} of the {volume.sol_rows} scrape-off-layer rows "
        f"and the modes up to n = {volume.highest_n:.4g}; between planes they are interpolated along field "
        f"lines. The poloidal cut, at toroidal angle 0, shows every cell and mode between ±{CUT_LIMIT:g}σ. "
        f"The computed wedge is {np.degrees(volume.wedge):.4g}° and periodic."
    )
    return TorusView(
        blobs.add_json(scene), blobs.texts, still, list(volume.values), list(extents), legend, method
    )
