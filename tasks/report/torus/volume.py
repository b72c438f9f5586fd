"""A few frames of the scrape-off layer in field-line coordinates, from which the torus is drawn.

A point is (plane, row, α), where α is the toroidal angle at which its field line crosses the midplane. Its
true angle is α + twist. Whatever interpolates between planes at fixed α therefore follows the field.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...connection.alignment import align

if TYPE_CHECKING:
    from ....storage.corpus.reader import Corpus

SYMBOLS = {"Te": "δTe", "Ne": "δNe", "phi": "δφ"}
FRAMES, MEAN_FRAMES = 16, 128
MOST_ROWS, MOST_MODES, MOST_PLANES = 20, 12, 64
_BAND_ROWS = 10
THRESHOLD = 1.8
_LINE_STEP = np.radians(2)


@dataclass(frozen=True)
class Volume:
    values: dict[str, np.ndarray]
    """Each field's n ≠ 0 fluctuation as (frame, plane, row, α), over its rms on that plane."""
    cuts: dict[str, np.ndarray]
    """The same at toroidal angle 0, as (frame, x, y), core included."""
    corners: np.ndarray
    nodes: np.ndarray
    """R, Z and twist, as (3, plane, row)."""
    bands: dict[str, np.ndarray]
    """R and Z across the first plate, the midplane and the last plate, as (2, row)."""
    zperiod: float
    highest_n: float
    sol_rows: int
    time: np.ndarray
    mean_frames: int

    @property
    def wedge(self) -> float:
        return 2 * np.pi / self.zperiod

    def field_line(self, row: int, step: float = _LINE_STEP) -> tuple[np.ndarray, np.ndarray]:
        """Points about `step` radians apart on the line α = 0: their fractional plane, and (R, Z, angle)."""
        nodes = self.nodes[:, :, row]
        planes = np.arange(nodes.shape[1])
        steps = np.concatenate([[0], np.cumsum(np.ceil(np.abs(np.diff(nodes[2])) / step + 1e-9))])
        along = np.interp(np.arange(steps[-1] + 1), steps, planes)
        return along, np.array([np.interp(along, planes, values) for values in nodes])

    @property
    def field_lines(self) -> list[np.ndarray]:
        """One line near the separatrix and one far out."""
        rows = self.nodes.shape[2]
        return [self.field_line(row)[1] for row in sorted({rows // 8, 3 * rows // 4})]


def why_no_torus(corpus: "Corpus") -> str | None:
    if not set(corpus.geometry.chain.tolist()) <= set(corpus.planes):
        return "The corpus holds only the plates and the midplane, and the torus needs every plane."
    if corpus.geometry.nz < 3 or len(corpus.time) < 2:
        return "The torus needs at least two frames and three toroidal cells."
    return None


def read_volume(corpus: "Corpus") -> Volume:
    """The last frames of `corpus`."""
    grid = corpus.geometry
    rows = _spread(np.arange(grid.nx)[grid.sol], MOST_ROWS)
    planes = _spread(grid.chain, MOST_PLANES)
    twist = grid.zShift - grid.zShift[:, [grid.y_midplane]]
    # Data that needs no shift is stored along field lines already: its z is the true angle less zShift.
    stored_at = np.zeros_like(twist) if np.nan_to_num(grid.shift).any() else grid.zShift
    modes = min(MOST_MODES, (grid.nz - 1) // 2)
    fields = [field for field in SYMBOLS if field in corpus.fields]
    time = corpus.time[-FRAMES:]
    values, cuts = {}, {}
    for field in fields or [field for field in corpus.fields if field != "q"][:3]:
        cut, tubes = np.full((len(time), grid.nx, grid.ny), np.nan), []
        for y in corpus.planes:
            plane = _fluctuation(corpus.read(field, y, slice(-MEAN_FRAMES, None)), grid.sol)
            cut[:, :, y] = align(plane, -stored_at[:, y], grid.dz)[..., 0]
            if y in planes:
                aligned = align(plane[:, rows], (twist - stored_at)[rows, y], grid.dz)
                tubes.append(_resampled(aligned, modes, max(24, 3 * modes)))
        symbol = SYMBOLS.get(field, f"δ{field}")
        values[symbol], cuts[symbol] = np.stack(tubes, axis=1), cut
    first, last = ((f"{name} plate", y) for name, y in grid.plates.items())
    bands = dict([first, ("midplane", grid.y_midplane), last])
    across = _spread(np.arange(grid.nx)[grid.sol], _BAND_ROWS)
    return Volume(
        values=values,
        cuts=cuts,
        corners=grid.corners,
        nodes=np.array([array[np.ix_(rows, planes)].T for array in (grid.R, grid.Z, twist)]),
        bands={name: np.array([grid.R[across, y], grid.Z[across, y]]) for name, y in bands.items()},
        zperiod=grid.zperiod,
        highest_n=modes * grid.zperiod,
        sol_rows=len(range(grid.nx)[grid.sol]),
        time=time,
        mean_frames=min(MEAN_FRAMES, len(corpus.time)),
    )


def _spread(indices: np.ndarray, most: int) -> np.ndarray:
    return indices[np.linspace(0, len(indices) - 1, min(most, len(indices))).round().astype(int)]


def _fluctuation(plane: np.ndarray, sol: slice) -> np.ndarray:
    shown = plane[-FRAMES:] - plane.mean(axis=0, dtype=np.float64)
    shown -= shown.mean(axis=-1, keepdims=True)
    rms = np.sqrt(np.mean(shown[:, sol] ** 2))
    rounding = np.finfo(np.float32).eps * np.abs(plane[-1, sol]).mean(dtype=np.float64)
    return shown / rms if rms > rounding else np.zeros_like(shown)


def _resampled(planes: np.ndarray, modes: int, points: int) -> np.ndarray:
    return np.fft.irfft(np.fft.rfft(planes, norm="forward")[..., : modes + 1], points, norm="forward")
