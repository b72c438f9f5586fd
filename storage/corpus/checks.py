"""Signs in the data itself that a corpus is not what its metadata says."""

import numpy as np

from ..bout.recipes import turned
from ..bout.timeline import microseconds
from .chunks import HEAT_FLUX, StoredChunks
from .geometry import Geometry
from .history import Record, joins

WINDOW = 20
"""Frames on each side of a join, and in the check of the alignment."""


def step_notes(
    chunks: StoredChunks, geometry: Geometry, time: np.ndarray, positions: np.ndarray, records: list[Record]
) -> list[str]:
    """Joins at which a field's midplane mean moves far more than it does between the frames around."""
    notes = []
    for before, after in joins(records):
        join = int(np.searchsorted(time, before.stop, "right"))
        frames = np.arange(max(0, join - WINDOW), min(len(time), join + WINDOW))
        if not 0 < join < len(time) or len(frames) < 4:
            continue
        steps, at = [], join - 1 - frames[0]
        for field in (field for field in chunks.layout.fields if field != HEAT_FLUX):
            values = chunks.read(field, geometry.y_midplane, frames, geometry.sol)
            means = values.mean(axis=(1, 2), dtype=float)
            rates = np.diff(means) / np.diff(positions[frames])
            jump, size = means[at + 1] - means[at], np.abs(values).mean(dtype=float)
            if abs(rates[at]) > 4 * np.abs(np.delete(rates, at)).max() and abs(jump) > 1e-3 * size:
                steps.append(f"{field} from {means[at]:.3g} to {means[at + 1]:.3g}")
        if steps:
            notes.append(
                f"At the join of {before.name} and {after.name} ({microseconds(before.stop)}), "
                f"the mean over the midplane's scrape-off layer steps: {', '.join(steps)}. "
                "Analyse the sides apart with --time-range."
            )
    return notes


def alignment_notes(chunks: StoredChunks, geometry: Geometry, count: int) -> list[str]:
    """Whether the plane next to the midplane matches it far better under another shift than the declared."""
    layout, midplane = chunks.layout, geometry.y_midplane
    field = next((name for name in ("Te", "Pe", *layout.fields) if name in layout.fields), HEAT_FLUX)
    others = [y for y in layout.planes if y != midplane and y in geometry.chain]
    if field == HEAT_FLUX or geometry.nz < 3 or count < 4:
        return []
    y = min(others, key=lambda y: abs(y - midplane))
    # Late frames, as an initial condition need not follow the field.
    frames = np.arange(max(count // 2, count - WINDOW), count)

    def pattern(y: int) -> np.ndarray:
        values = chunks.read(field, y, frames, geometry.sol).astype(float)
        values -= values.mean(axis=2, keepdims=True)
        return values / (np.linalg.norm(values) or 1)

    here, there, wedge = pattern(midplane), pattern(y), geometry.nz * geometry.dz

    def match(shift: np.ndarray) -> float:
        return float((here * turned(there, shift[geometry.sol] / wedge)).sum())

    mapped = geometry.zShift[:, y] - geometry.zShift[:, midplane]
    declared = match(geometry.shift[:, y])
    rivals = {
        "no shift": match(0 * mapped),
        "the grid's zShift": match(mapped),
        "zShift reversed": match(-mapped),
    }
    best = max(rivals, key=rivals.__getitem__)
    if rivals[best] < max(0.7, declared + 0.3):
        return []
    return [
        f"The data contradicts its metadata: {field} at y = {y} matches the midplane with {best} "
        f"(correlation {rivals[best]:.2f}), not with the declared shift ({declared:.2f}). "
        "Check direction_y and the parallel transform before trusting aligned results."
    ]
