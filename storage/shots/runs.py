"""Stretches of consecutive true samples."""

import numpy as np


def runs(mask: np.ndarray, *, bridge: float = 0, shortest: float = 1) -> np.ndarray:
    """(start, stop) indices of each stretch, after closing gaps of up to `bridge` samples."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    if bridge and len(edges):
        apart = edges[1:, 0] - edges[:-1, 1] > bridge
        edges = np.stack([edges[np.r_[True, apart], 0], edges[np.r_[apart, True], 1]], axis=1)
    return edges[edges[:, 1] - edges[:, 0] >= shortest]
