"""A corpus with one known filament."""

import numpy as np
from corpus_support import simple_geometry
from filament_tracer.storage.corpus.reader import open_corpus
from filament_tracer.storage.corpus.writer import write_corpus

FRAMES, WEDGE = 20, 2 * np.pi / 5


def filament(alpha, frame):
    """An n = 5 wave on the field lines that cross the midplane at `alpha`. It has no mean over `FRAMES`."""
    return np.cos(5 * alpha - 2 * np.pi * frame / FRAMES)


def filament_corpus(path, *, stored_aligned=False, sign=1, **options):
    """Planes lie 1.1 rad or more apart along the field, which is most of a wedge."""
    x, y = np.meshgrid(np.arange(8), np.arange(8), indexing="ij")
    zShift = sign * 1.1 * y * (1 + 0.04 * x)
    grid = simple_geometry(8, 8, 16, zShift=zShift, **({"shift": 0.0 * x} if stored_aligned else {}))
    angle = np.arange(grid.nz) * grid.dz + (zShift[..., None] if stored_aligned else 0)
    twist = zShift - zShift[:, [grid.y_midplane]]
    frame = np.arange(FRAMES).reshape(-1, 1, 1, 1)
    standing = np.sin(10 * angle)
    density = 1e19 * (
        9 + standing + frame / 10 + (1 + y[..., None]) / 4 * filament(angle - twist[..., None], frame)
    )
    fields = {"Ne": density, "phi": np.full(density.shape, 0.1)}
    return open_corpus(write_corpus(path, fields, grid, 1e-6 * np.arange(FRAMES), **options))
