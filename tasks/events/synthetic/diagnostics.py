"""Toy signals for a plan: the shapes that each phenomenon leaves on each diagnostic, not a plasma model."""

from collections.abc import Callable

import numpy as np

from ..settings import PHENOMENA
from .plan import LOCKED_FOR, RECORD, Plan, Span

PROBE_ANGLES = np.radians([20, 97, 132, 200, 307, 340])

Groups = dict[str, tuple[np.ndarray, np.ndarray]]
"""Times and values by HDF5 group, in the units of the `synthetic` profile."""


def _clock(rate: float) -> np.ndarray:
    return np.arange(round(RECORD[0] * rate), round(RECORD[1] * rate)) / rate


def _gate(time: np.ndarray, span: Span | None, rise: float = 1e-3, fall: float | None = None) -> np.ndarray:
    """1 during the span, with linear edges centred on its ends."""
    if span is None:
        return np.zeros_like(time)
    return np.minimum((time - span[0]) / rise + 0.5, (span[1] - time) / (fall or rise) + 0.5).clip(0, 1)


def _pulses(
    time: np.ndarray, starts: np.ndarray, heights: np.ndarray | float, rise: float, decay: float
) -> np.ndarray:
    total = np.zeros_like(time)
    for start, height in zip(starts, np.broadcast_to(heights, starts.shape), strict=True):
        near = slice(*np.searchsorted(time, (start, start + rise + 8 * decay)))
        age = time[near] - start
        total[near] += height * np.minimum(age / rise, np.exp(-(age - rise) / decay))
    return total


def _spread(rng: np.random.Generator, span: Span | None, count: int) -> np.ndarray:
    if span is None:
        return np.empty(0)
    return np.linspace(*span, count) + rng.uniform(-0.2, 0.2, count) * (span[1] - span[0]) / count


def _noise(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def _plasma(time: np.ndarray) -> np.ndarray:
    return np.interp(time, (0, 0.2, 1.85, 1.95), (0, 1, 1, 0))


def _lagging(time: np.ndarray, span: Span | None, rise: float, fall: float) -> np.ndarray:
    """A level that relaxes toward 1 during the span, and back after it."""
    if span is None:
        return np.zeros_like(time)
    grown = 1 - np.exp(-(time.clip(*span) - span[0]) / rise)
    return grown * np.exp(-(time - span[1]).clip(0) / fall)


def scalars(plan: Plan, rng: np.random.Generator) -> Groups:
    time = _clock(2e3)
    plasma = _plasma(time)
    density = rng.uniform(2e19, 4e19) * np.sqrt(plasma)
    density *= 1 + rng.uniform(0.4, 0.8) * _lagging(time, plan.h_mode, 0.1, 0.05)
    density *= 1 + 0.15 * _lagging(time, plan.lookalikes.get("gas puff"), 0.05, 0.1)
    density *= 1 - _pulses(time, plan.elms, rng.uniform(0.015, 0.04), 1e-3, 0.008)
    beta = plasma * (0.6 + 0.7 * _lagging(time, plan.beams, 0.08, 0.05))
    beta *= 1 + rng.uniform(1.1, 1.5) * _lagging(time, plan.h_mode, 0.1, 0.05)
    if plan.wall_mode:
        start, end = plan.wall_mode
        beta *= np.interp(time, (start, end - 0.012, end + 0.003, end + 0.3), (1, 1, 0.5, 0.7))
    traces = {
        "ip": 1e6 * (plasma + 0.002 * _noise(rng, len(time))),
        "pinj": rng.uniform(2e6, 8e6) * _gate(time, plan.beams) * (1 + 0.02 * _noise(rng, len(time))),
        "density": density + 6e16 * _noise(rng, len(time)),
        "betan": beta + 0.01 * _noise(rng, len(time)),
        "li": 0.9 + 0.005 * _noise(rng, len(time)),
        "aminor": np.full_like(time, 0.6),
    }
    return {name: (time, trace[None]) for name, trace in traces.items()}


def filterscopes(plan: Plan, rng: np.random.Generator) -> Groups:
    time = _clock(1e4)
    h_mode = _gate(time, plan.h_mode)
    level = np.sqrt(_plasma(time)) * (1 - rng.uniform(0.45, 0.75) * h_mode)
    level *= 1 + 0.8 * _gate(time, plan.lookalikes.get("gas puff"), 0.03)
    level *= 1 - 0.45 * _gate(time, plan.lookalikes.get("gas valve closing"), 0.002, 0.05)
    heights = rng.uniform(0.8, 5) * rng.uniform(0.7, 1.3, len(plan.elms))
    bursts = _pulses(time, plan.elms, heights, 2e-4, rng.uniform(5e-4, 1.2e-3))
    heat_pulses = (1 - 0.8 * h_mode) * _pulses(time, plan.crashes + 5e-4, rng.uniform(0.1, 0.6), 5e-4, 1.5e-3)
    views = np.array([level * (1 + share * (bursts + heat_pulses)) for share in (1, 0.7)])
    views[0] += _pulses(time, _spread(rng, plan.lookalikes.get("dust"), 12), rng.uniform(1, 4), 1e-4, 2e-4)
    views += (0.004 + 0.03 * level * (1 - 0.5 * h_mode)) * _noise(rng, *views.shape)
    return {"filterscopes": (time, rng.uniform(0.3, 3, (2, 1)) * views)}


def ece(plan: Plan, rng: np.random.Generator) -> Groups:
    time = _clock(1e4)
    radius = np.linspace(0, 0.9, 12)[:, None]
    scaled = (radius / rng.uniform(0.25, 0.45)) ** 2
    inversion = (1 - scaled) * np.exp(-scaled / 2)
    period = np.diff(plan.crashes).mean() if len(plan.crashes) else 1
    crashes = _pulses(time, plan.crashes - 1e-4, rng.uniform(0.1, 0.25), 2e-4, period / 2)
    collapses = _spread(rng, plan.lookalikes.get("collapses without inversion"), 4)
    change = inversion * crashes + _pulses(time, collapses, 0.15, 3e-4, 0.015)
    change += radius**4 * _pulses(time, plan.elms, 0.35, 3e-4, 0.005)
    temperature = rng.uniform(2, 4) * _plasma(time) * (1 - radius**2) * (1 - change)
    return {"ece": (time, temperature + rng.uniform(0.01, 0.03) * _noise(rng, *temperature.shape))}


def _phase(time: np.ndarray, frequency: np.ndarray | float) -> np.ndarray:
    turns = np.cumsum(np.broadcast_to(frequency, time.shape)) * (time[1] - time[0])
    return (2 * np.pi * (turns % 1)).astype(np.float32)


def _tearing(plan: Plan, time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mode's RMS field in tesla, and its frequency."""
    if (mode := plan.tearing) is None:
        return np.zeros_like(time), np.zeros_like(time)
    start, end = mode.span
    slowing = np.interp(time, (start, end - 0.05, end), (1, 0.85, 0.1 if mode.locks else 0.8))
    return 1e-4 * mode.gauss * _gate(
        time, mode.span, 0.01, 0.002 if mode.locks else 0.01
    ), mode.frequency * slowing


def mirnov(plan: Plan, rng: np.random.Generator) -> Groups:
    time = _clock(1e5)
    broadband = 0.3 + 2 * _plasma(time) + _pulses(time, plan.elms, 60, 1e-4, 4e-4)
    probes = broadband.astype(np.float32) * _noise(rng, len(PROBE_ANGLES), len(time))

    def add_wave(field: np.ndarray, frequency: np.ndarray | float, n: int) -> None:
        on = field > 0
        rate = (2 * np.pi * np.sqrt(2) * frequency * field)[on]
        probes[:, on] += rate * np.cos(
            _phase(time, frequency)[on] - (n * PROBE_ANGLES[:, None]).astype(np.float32)
        )

    if plan.tearing:
        field, frequency = _tearing(plan, time)
        add_wave(field, frequency, plan.tearing.n)
        if plan.tearing.n == 1:
            add_wave(0.3 * field, 2 * frequency, 2)
    if span := plan.lookalikes.get("fishbones"):
        age = (time - span[0]) % 0.012 / 0.008
        add_wave(25e-4 * _gate(time, span) * np.sin(np.pi * age.clip(0, 1)), 22e3 - 10e3 * age.clip(0, 1), 1)
    add_wave(10e-4 * _gate(time, plan.lookalikes.get("n = 3 line"), 0.01), 26e3, 3)
    add_wave(1e-4 * _gate(time, plan.lookalikes.get("pickup")), 3e3, 0)
    return {"mirnov": (time, probes)}


def interferometer(plan: Plan, rng: np.random.Generator) -> Groups:
    time = _clock(5e5)
    chord = (0.3 + 0.7 * _plasma(time) + _pulses(time, plan.elms, 8, 1e-4, 4e-4)) * _noise(rng, len(time))

    def add_line(
        span: Span | None, height: float, frequency: Callable[[np.ndarray], np.ndarray | float]
    ) -> None:
        if span:
            on = slice(*np.searchsorted(time, span))
            chord[on] += height * np.cos(_phase(time[on], frequency(time[on])))

    base, sweep = rng.uniform(100e3, 170e3), rng.uniform(-30e3, 60e3)
    for line in range(rng.integers(1, 4)):
        add_line(plan.alfven, rng.uniform(0.6, 1.5), lambda t, k=line: base + 17e3 * k + sweep * (t - t[0]))
    add_line(plan.lookalikes.get("pickup"), 0.8, lambda _: 125e3)
    if mode := plan.tearing:
        for multiple in range(1, 7):  # an island's harmonics reach into the Alfvén band
            add_line(mode.span, 6 / multiple, lambda t, k=multiple: k * _tearing(plan, t)[1])
    return {"co2": (time, chord[None])}


def saddle_loops(plan: Plan, rng: np.random.Generator) -> Groups:
    time = _clock(2e3)
    gauss = 1 + _pulses(time, plan.elms, 6, 5e-4, 1e-3) + 0.25 * _noise(rng, len(time))
    gauss += 8 * _gate(time, plan.lookalikes.get("slow error field"), 0.6, 0.05)
    if span := plan.lookalikes.get("error field at low beta"):
        gauss += 15 * _lagging(time, span, 0.01, 0.005)
    if plan.tearing and plan.tearing.locks:
        gauss += 20 * _gate(time, (plan.tearing.span[1], plan.tearing.span[1] + LOCKED_FOR), 0.008)
    if plan.wall_mode:
        start, end = plan.wall_mode
        grown = 5 * np.exp(((time - start) / rng.uniform(0.003, 0.008)).clip(max=rng.uniform(1.5, 2.2)))
        gauss += grown * np.exp(-(time - end).clip(0) / 0.003)
    return {"dusbradial": (time, gauss[None])}


def divertor(plan: Plan, rng: np.random.Generator) -> Groups:
    time = _clock(1e3)
    detached = _gate(time, plan.detached, 0.03)
    bright = _gate(time, plan.lookalikes.get("bright X-point over an attached plate"), 0.03)
    front = 0.12 + rng.uniform(0.55, 0.9) * (detached + bright) + 0.05 * _noise(rng, len(time))
    leg = rng.uniform(0.15, 0.3) * _plasma(time)
    current = (1 - rng.uniform(0.6, 0.85) * detached) * (1 + _pulses(time, plan.elms, 3, 5e-4, 1e-3))
    traces = {
        "z_emission": -1.25 + front * leg + 1e-3 * _noise(rng, len(time)),
        "z_strike": np.full_like(time, -1.25),
        "z_xpoint": -1.25 + leg,
        "jsat": _plasma(time) * current + 0.03 * _noise(rng, len(time)),
    }
    return {name: (time, trace[None]) for name, trace in traces.items()}


DIAGNOSTICS: dict[Callable[[Plan, np.random.Generator], Groups], tuple[str, ...]] = {
    scalars: PHENOMENA,
    filterscopes: ("elm", "confinement", "detachment"),
    ece: ("sawtooth", "elm"),
    mirnov: ("tearing", "rwm"),
    interferometer: ("ae",),
    saddle_loops: ("rwm", "tearing"),
    divertor: ("detachment",),
}
"""Each diagnostic, and the phenomena that need it."""
