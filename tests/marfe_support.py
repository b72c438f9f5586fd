"""A small camera, and frames and signals with known content."""

import numpy as np
from filament_tracer.storage.shots.marfe_profile import MarfeProfile
from filament_tracer.tasks.marfe.synthetic import HEIGHT, WIDTH, camera_section

_RANDOM = np.random.default_rng(0)


def camera(**changes):
    """Three regions of 10 × 20 pixels: columns 15 to 24, and rows from 8, 28 and 48."""
    return MarfeProfile(**camera_section() | changes)


def frame(rows=slice(0), level=40):
    """A noisy grey frame, with a saturated band across `rows` of the regions."""
    image = _RANDOM.integers(level - 3, level + 4, (HEIGHT, WIDTH)).astype(np.uint8)
    image[rows, 15:25] = 255
    return image


def signals(time, **changes):
    """Fresh samples that vary a little, as real ones do."""
    drift = 1 + 1e-3 * time
    values = {
        "current": 5e5,
        "density": 3e19 * drift,
        "temperature": 800 * drift,
        "minor_radius": 0.6,
    } | changes
    return {name: (time, value) for name, value in values.items() if value is not None}
