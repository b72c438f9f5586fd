"""Divertor detachment: the emission front leaves the plate for the X-point, and the probe current falls."""

import numpy as np

from ....storage.labels import Label, State
from ....storage.shots.shot import Shot
from ....storage.shots.signals import Signal
from .confinement import Regimes
from .timeline import Timeline, not_observable, spans, within

_POINTS = 51


def _medians(signal: Signal | None, centres: np.ndarray, width: float) -> np.ndarray:
    """The median of each bin, which ELMs do not move; NaN unless most of the bin is known."""
    if signal is None:
        return np.full(len(centres), np.nan)
    ordered = np.sort(signal.at(centres[:, None] + width * np.linspace(-0.49, 0.49, _POINTS)), axis=1)
    known = np.isfinite(ordered).sum(axis=1)
    return np.where(known > _POINTS / 2, ordered[np.arange(len(centres)), known // 2], np.nan)


def label_detachment(shot: Shot, regimes: Regimes | None) -> list[Label]:
    heights = [shot.first(name) for name in ("emission_height", "strike_height", "x_point_height")]
    if not all(heights):
        return not_observable(
            "detachment", shot.window, "needs the heights of the emission front and the leg"
        )
    limits = shot.profile.detachment
    width = 1e-3 * limits.bin_ms
    time = width * (np.arange(np.floor(shot.window[0] / width), np.ceil(shot.window[1] / width) + 1) + 0.5)
    emission, strike, x_point = (_medians(signal, time, width) for signal in heights)
    probe, density, current, radius = (
        np.abs(_medians(shot.first(name), time, width))
        for name in ("probe_current", "line_density", "plasma_current", "minor_radius")
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        front = (emission - strike) / (x_point - strike)
        valid = (np.abs(x_point - strike) >= limits.min_leg_m) & (front >= limits.lowest_front)
        attached = valid & (front < limits.attached_below)
        reference = probe[attached & np.isfinite(probe)]
        probe /= np.median(reference) if len(reference) else np.nan
        greenwald = density / (1e14 * current / (np.pi * radius**2))
    detached = valid & (front >= limits.detached[0]) & (front <= limits.detached[1])
    beyond = valid & (front > limits.detached[1])
    disputed = (attached & (probe <= limits.probe_detached)) | (detached & (probe >= limits.probe_attached))
    l_mode = ~within(time, regimes.h_mode) if regimes else np.zeros(len(time), bool)

    timeline = Timeline("detachment", shot.window)
    for span in spans(time, detached):
        timeline.paint(span, State.PRESENT, front=round(float(np.median(front[within(time, [span])])), 2))
    doubts = {
        "the front is part way": valid & ~attached & ~detached & ~beyond,
        "the front is above the X-point": beyond,
        "detached in L-mode": detached & l_mode,
        "the probes disagree": disputed,
    }
    for reason, mask in doubts.items():
        for span in spans(time, mask):
            timeline.paint(span, State.UNCERTAIN, reason=reason)
    for span in spans(time, beyond & (greenwald >= limits.marfe_greenwald), shortest=1e-3 * limits.marfe_ms):
        timeline.paint(span, State.PRESENT, "MARFE")
    timeline.blind(time, valid, "no front, or too short a leg")
    return timeline.labels()
