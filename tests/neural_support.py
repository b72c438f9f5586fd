"""Synthetic corpora with a planted transfer from the midplane to both plates."""

import numpy as np
from corpus_support import simple_geometry
from filament_tracer.storage.corpus.writer import write_corpus
from filament_tracer.tasks.connection.alignment import unalign

NOISE = 0.5
LINEAR_LIMIT = 1 / np.sqrt(1 + NOISE**2)
"""The correlation of the best possible prediction."""

TRANSFERS = {
    "linear": lambda ne, te: (0.6 * np.roll(ne, 1, -1) + 0.8 * te, 0.8 * ne - 0.6 * np.roll(te, -1, -1)),
    "nonlinear": lambda ne, te: (0.6 * ne + 0.8 * (te**2 - 1) / 2**0.5, 0.6 * te + 0.8 * ne * te),
}


def planted_fields(transfer, frames, geometry, seed=0):
    """Frames are independent, and a longer record starts with the shorter one."""
    shape = (geometry.nx, geometry.ny, geometry.nz)
    noise = np.random.default_rng(seed).normal(size=(frames, 2, *shape))
    fields = dict(zip(("Ne", "Te"), noise.swapaxes(0, 1), strict=True))
    signals = TRANSFERS[transfer](*(field[:, :, geometry.y_midplane] for field in fields.values()))
    for field, signal in zip(fields.values(), signals, strict=True):
        for y in geometry.plates.values():
            field[:, :, y] = unalign(signal, geometry.shift[:, y], geometry.dz) + NOISE * field[:, :, y]
    return {"Ne": 1e19 * (1 + 0.1 * fields["Ne"]), "Te": 50 + 5 * fields["Te"]}


def planted_corpus(path, transfer="linear", frames=200, seed=0, nx=5, nz=9, edit=None):
    geometry = simple_geometry(nx, 4, nz)
    fields = planted_fields(transfer, frames, geometry, seed)
    if edit:
        edit(fields)
    write_corpus(path, fields, geometry, 1e-3 + 2e-6 * np.arange(frames), name=path.stem)
    return path
