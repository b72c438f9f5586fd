"""The one nonlinear input: how the midplane's E×B eddies advect its own pattern.

What is left of ∂Te/∂t without advection is what the field line gains or loses, which the plate feels.
"""

import numpy as np

from ...planes import Planes, to_modes, to_values

BLOCK_FRAMES = 64


def advection(inputs: Planes, limit: np.ndarray | float = np.inf) -> tuple[np.ndarray, np.ndarray]:
    """The bracket {φ, Te} of the n ≠ 0 patterns as modes (frame, k, 1, x), and each row's largest value.

    Values are cut at `limit` (x,), as a square would soon outgrow a fit. Another field may stand for Te.
    Without φ, or a second field or row, the third axis is empty.
    """
    frames, count, _, rows = inputs.modes.shape
    carried = [name for name in ("Te", *inputs.names) if name in inputs.names and name != "phi"]
    possible = bool("phi" in inputs.names and carried and rows > 1)
    modes, largest = np.zeros((frames, count, int(possible), rows), np.complex64), np.zeros(rows, np.float32)
    k = np.arange(count, dtype=np.float32)[:, None, None]
    for start in range(0, frames if possible else 0, BLOCK_FRAMES):
        block = slice(start, start + BLOCK_FRAMES)
        pair = inputs[block].channels(("phi", carried[0])).modes * (k > 0)
        radial = to_values(np.asarray(np.gradient(pair, axis=-1)), inputs.nz)
        toroidal = to_values(pair * (2j * np.pi / inputs.nz * k), inputs.nz)
        bracket = toroidal[:, 0] * radial[:, 1] - radial[:, 0] * toroidal[:, 1]
        largest = np.maximum(largest, np.abs(bracket).max(axis=(0, 2)))
        bound = np.asarray(limit, np.float32)[..., None]
        modes[block, 1:, 0] = to_modes(np.clip(bracket, -bound, bound))[:, 1:]
    return modes, largest
