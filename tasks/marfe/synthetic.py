"""Synthetic shots with a hidden true MARFE, and a camera and diagnostics that see it imperfectly.

The dynamics are unlike the forecaster's: a noisy, bistable edge power balance that depends on an
unmeasured impurity level, and a band that nucleates at random and grows in bursts. This is a test bed, and
no model of any machine.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .observer import Cycle

DURATION_MS = 500
WIDTH, HEIGHT = 40, 80
COLUMN = slice(15, 25)
TOP, BOTTOM = 8, 68
MINOR_RADIUS = 0.6
THOMSON_PERIOD_MS = 4
FULL_BAND = 0.45
"""The share of the centre column that a fully grown band covers."""


@dataclass(frozen=True)
class SyntheticShot:
    time: np.ndarray
    """Seconds, one a millisecond."""
    signals: dict[str, np.ndarray]
    """SI with eV, on `time`; NaN where a diagnostic gave no sample."""
    frames: np.ndarray
    """The frames that were not dropped, as uint8 (frame, y, x)."""
    true_area: np.ndarray
    glint: np.ndarray
    flash: np.ndarray
    dropped: np.ndarray

    @property
    def frame_times(self) -> np.ndarray:
        return self.time[~self.dropped]

    def cycles(self) -> Iterator[Cycle]:
        """The shot as it would arrive, a millisecond at a time."""
        frames = iter(self.frames)
        for ms, time in enumerate(self.time.tolist()):
            signals = {name: (time, float(values[ms])) for name, values in self.signals.items()}
            yield Cycle(time, None if self.dropped[ms] else next(frames), signals)


def camera_section(size: tuple[int, int] = (WIDTH, HEIGHT)) -> dict[str, Any]:
    """The profile's `marfe:` section for these frames, or for them stretched to another width and height."""
    scale_x, scale_y = size[0] / WIDTH, size[1] / HEIGHT
    left, right = round(COLUMN.start * scale_x), round(COLUMN.stop * scale_x) - 1
    edges = np.linspace(TOP * scale_y, BOTTOM * scale_y, 4).astype(int).tolist()
    regions = {
        name: [[left, top], [right, top], [right, bottom - 1], [left, bottom - 1]]
        for name, top, bottom in zip(("upper", "middle", "lower"), edges, edges[1:], strict=False)
    }
    return {"frame_size": list(size), "frame_rate_hz": 1000, "regions": regions, "synthetic": True}


def _wander(random: np.random.Generator, memory_ms: float) -> np.ndarray:
    """Smooth noise of about unit variance."""
    knots = np.arange(0, DURATION_MS + memory_ms, memory_ms)
    return np.interp(np.arange(DURATION_MS), knots, random.normal(size=knots.size))


def _episodes(random: np.random.Generator, mean_count: float, shortest: int, longest: int) -> list[slice]:
    starts = random.integers(DURATION_MS, size=random.poisson(mean_count))
    return [slice(start, start + random.integers(shortest, longest + 1)) for start in starts]


def _during(episodes: list[slice]) -> np.ndarray:
    mask = np.zeros(DURATION_MS, bool)
    for episode in episodes:
        mask[episode] = True
    return mask


def _programme(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Greenwald fraction, heating and impurity level. One shot in five is dense, but clean and hot."""
    ms, kind = np.arange(DURATION_MS), random.random()
    peak = random.uniform(0.3, 0.55) if kind < 0.2 else random.uniform(0.7, 1.05)
    clean = 0.2 <= kind < 0.4
    start = random.uniform(40, 200)
    top = start + random.uniform(120, 260)
    end = peak * (random.uniform(0.5, 0.8) if random.random() < 0.3 else 1)
    fraction = np.interp(
        ms, [0, start, top, top + 40, top + 140], [0.2, random.uniform(0.2, 0.4), peak, peak, end]
    )
    heating = (random.uniform(1.15, 1.45) if clean else random.uniform(0.85, 1.2)) + 0.03 * _wander(
        random, 30
    )
    impurity = (random.uniform(0.2, 0.5) if clean else random.uniform(0.9, 1.8)) * np.exp(
        0.12 * _wander(random, 50)
    )
    return fraction * (1 + 0.015 * _wander(random, 15)), heating, impurity


def _evolve(
    random: np.random.Generator, fraction: np.ndarray, heating: np.ndarray, impurity: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """The band's size (0 to 1), the core's relative temperature, and the millisecond of any disruption."""
    sizes, cores = np.zeros(DURATION_MS), np.zeros(DURATION_MS)
    edge = core = heating[0] / (0.5 + fraction[0])
    size, strain, growth = 0.0, 0.0, random.uniform(0.04, 0.09)
    kicks, chances = random.normal(size=DURATION_MS), random.random((DURATION_MS, 2))
    for ms in range(DURATION_MS):
        supply = heating[ms] / (0.5 + fraction[ms])
        radiation = impurity[ms] * fraction[ms] ** 2 * 0.55 / (1 + (edge / 0.6) ** 4) + 0.1 * size
        edge = max(edge + (supply - edge - radiation) / 14 + 0.004 * kicks[ms], 0.05)
        core += (0.45 * supply + 0.55 * edge - core) / 10
        capacity = min(max((0.62 - edge) / 0.5, 0.0), 1.0)
        if size == 0 and chances[ms, 0] < 0.6 * (capacity - 0.15):
            size = 0.06
        elif size < capacity:
            size += growth * size * (1 - size / capacity) * (8 if chances[ms, 1] < 0.04 else 0.7)
        else:
            size = max(size - min(0.01, size - capacity), 0.0) if size > 0.05 else 0.0
        sizes[ms], cores[ms] = size, core
        strain += max(size - 0.75, 0)
        if strain > 6:
            return sizes, cores, ms
    return sizes, cores, DURATION_MS


def _film(
    random: np.random.Generator, size: np.ndarray, fraction: np.ndarray, flash: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Every frame, and which of them hold a glint. Glints come at any time, whatever the plasma does."""
    rows, columns = np.arange(HEIGHT, dtype=np.float32), np.arange(WIDTH, dtype=np.float32)
    divertor = np.exp(-(((rows[:, None] - 76) / 4) ** 2) - ((columns - 20) / 14) ** 2)
    light = (0.12 + 0.1 * fraction[:, None, None] + divertor).astype(np.float32)
    half = FULL_BAND * (BOTTOM - TOP) * size[:, None] / 2
    centre = BOTTOM - 6 - random.uniform(20, 38) * size[:, None] + 0.8 * _wander(random, 6)[:, None]
    band = np.clip(half + 0.5 - np.abs(rows - centre), 0, 1) * (size[:, None] > 0)
    flicker = 1 + 0.06 * random.normal(size=(DURATION_MS, 1))
    light += (band * flicker)[:, :, None] * np.exp(-(((columns - 19.5) / 8) ** 6))
    glints = _episodes(random, 2.5, 8, 40)
    for episode in glints:
        top, left = random.integers(TOP, BOTTOM - 9), random.integers(COLUMN.start - 1, COLUMN.stop - 4)
        light[episode, top : top + random.integers(4, 10), left : left + random.integers(4, 9)] += 0.9
    light[flash] += random.uniform(0.3, 0.8, (flash.sum(), 1, 1))
    light += 0.02 * random.standard_normal(light.shape, np.float32)
    light.reshape(-1)[random.integers(light.size, size=3 * DURATION_MS)] = 1  # neutron hits
    return (255 * light.clip(0, 1)).astype(np.uint8), _during(glints)


def synthetic_shot(seed: int, number: int) -> SyntheticShot:
    random = np.random.default_rng([seed, number])
    ms = np.arange(DURATION_MS)
    fraction, heating, impurity = _programme(random)
    size, core, disruption = _evolve(random, fraction, heating, impurity)
    flash = _during(_episodes(random, 12 if heating.mean() > 1.1 else 2, 1, 2)) | (ms >= disruption)
    dropped = _during(_episodes(random, 3, 1, 4))
    frames, glint = _film(random, size, fraction, flash)

    def noisy(values: np.ndarray | float, level: float) -> np.ndarray:
        return values * (1 + level * random.normal(size=DURATION_MS))

    flat_top = random.uniform(3.5e5, 6e5)
    quench = np.exp(-np.maximum(ms - disruption, 0) / 3)
    sawtooth = 1 + 0.05 * (ms / random.uniform(15, 30) % 1 - 0.5)
    fired = (ms % THOMSON_PERIOD_MS == 0) & ~_during(_episodes(random, 0.25, 15, 35))
    density = fraction * flat_top * 1e14 / (np.pi * MINOR_RADIUS**2) * random.normal(1, 0.04)
    signals = {
        "current": noisy(flat_top * quench, 0.003),
        "density": noisy(density * quench, 0.015),
        "temperature": np.where(fired, noisy(random.normal(1100, 70) * core * sawtooth, 0.03), np.nan),
        "minor_radius": noisy(MINOR_RADIUS, 0.003),
    }
    kept = slice(disruption + 12)
    return SyntheticShot(
        ms[kept] / 1e3,
        {name: values[kept] for name, values in signals.items()},
        frames[kept][~dropped[kept]],
        FULL_BAND * size[kept],
        glint[kept],
        flash[kept],
        dropped[kept],
    )
