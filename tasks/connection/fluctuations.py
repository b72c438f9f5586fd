"""From a plane's raw frames to the toroidal modes of its fluctuations."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..arrays import Array, array_namespace
from .fourier import as_complex, toroidal_basis


@dataclass(frozen=True)
class Baseline:
    """What is subtracted from each cell (x, z): its time mean and, if detrending, its slope per frame."""

    mean: Array
    slope: Array | None
    centre: float

    @classmethod
    def fit(cls, pieces: Iterable[tuple[Array, np.ndarray]], frames: np.ndarray, detrend: bool) -> "Baseline":
        """From a whole record, given as pieces of float32 planes (time, x, z) with their frames."""
        centre = float(frames.mean())
        spread = float(np.sum((frames - centre) ** 2))
        total = moment = origin = None
        for planes, own in pieces:
            xp = array_namespace(planes)
            if origin is None:
                origin = xp.asarray(planes[0, ...], copy=True)
                total, moment = (xp.zeros(origin.shape, dtype=xp.float64) for _ in range(2))
            total += xp.sum(planes, axis=0, dtype=xp.float64)
            if detrend:  # The weights sum to zero, so an origin changes nothing but the rounding.
                weights = xp.asarray((own - centre) / spread, dtype=xp.float32)
                moment += xp.tensordot(weights, planes - origin, axes=1)
        assert total is not None
        xp = array_namespace(total)
        slope = xp.astype(moment, xp.float32) if detrend else None
        return cls(xp.astype(total / len(frames), xp.float32), slope, centre)

    def remove(self, planes: Array, frames: np.ndarray) -> Array:
        """The fluctuations. This comes before any product, so that a large mean costs no precision."""
        fluctuations = planes - self.mean
        if self.slope is not None:
            xp = array_namespace(planes)
            fluctuations -= xp.asarray((frames - self.centre)[:, None, None], dtype=xp.float32) * self.slope
        return fluctuations


def toroidal_modes(
    planes: Array,
    baseline: Baseline,
    scale: float,
    frames: np.ndarray,
    places: np.ndarray,
    out: Array,
    batch: int,
) -> None:
    """Write the modes of the fluctuations over `scale` into `out` (k, x, place), at `places`.

    Places without a frame are left as they are. `batch` is how many bytes to take on at once.
    """
    xp = array_namespace(planes)
    count, nx, nz = planes.shape
    basis = xp.asarray(toroidal_basis(nz) / scale, dtype=xp.float32)
    holes = np.flatnonzero(np.diff(places) > 1) + 1
    cuts = np.union1d(holes, [*range(0, count, max(batch // (16 * nx * nz), 16)), count]).tolist()
    for first, last in pairwise(cuts):
        fluctuations = baseline.remove(planes[first:last, ...], frames[first:last])
        modes = as_complex(xp.reshape(fluctuations, (-1, nz)) @ basis)
        place = int(places[first])
        out[..., place : place + last - first] = xp.permute_dims(
            xp.reshape(modes, (last - first, nx, -1)), (2, 1, 0)
        )
