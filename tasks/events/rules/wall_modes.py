"""Resistive wall modes: an n = 1 field that grows on the wall's time, above the no-wall beta limit."""

from typing import Any

import numpy as np

from ....storage.labels import Label, State
from ....storage.shots.runs import runs
from ....storage.shots.shot import Shot
from .tearing import Mode
from .timeline import Timeline, not_observable
from .traces import filled, running_median, samples, shifted

_SMOOTH_MS = 2


def label_wall_modes(shot: Shot, tearing: list[Mode]) -> list[Label]:
    limits = shot.profile.rwm
    if (radial := shot.first("radial_field", min_rate_khz=limits.min_rate_khz)) is None:
        return not_observable("rwm", shot.window, f"needs the n = 1 field at {limits.min_rate_khz:g} kHz")
    time, step = radial.time, radial.step
    gauss = running_median(1e4 * np.abs(filled(radial.trace)), samples(_SMOOTH_MS, step))
    memory = samples(limits.baseline_ms, step)
    baseline = shifted(running_median(gauss, memory), -(memory // 2))
    beta, inductance = (
        signal.at(time) if (signal := shot.first(name)) else np.full(len(time), np.nan)
        for name in ("beta_n", "internal_inductance")
    )
    shortest, longest = (samples(ms, step) for ms in limits.duration_ms)
    locked = [mode.span for mode in tearing if mode.category == "locked mode"]
    lead = 1e-3 * limits.uncertain_ms

    timeline = Timeline("rwm", shot.window)
    taken = 0
    for onset, _ in runs(gauss - baseline >= limits.onset_gauss, shortest=shortest):
        if onset < taken or beta[onset] < limits.no_wall_factor * inductance[onset]:
            continue
        if any(start - lead <= time[onset] <= end for start, end in locked):
            continue
        earlier = gauss[max(onset - memory, 0) : onset] - baseline[onset]
        below = np.flatnonzero(earlier < limits.onset_gauss / np.e)
        growth_ms = 1e3 * step * (len(earlier) - below[-1]) if len(below) else np.inf
        if not limits.growth_ms[0] <= growth_ms <= limits.growth_ms[1]:
            continue
        later = slice(onset, onset + longest)
        over = (gauss[later] - baseline[onset] < limits.onset_gauss / np.e) | (
            beta[later] <= limits.end_beta_fraction * beta[onset]
        )
        length = max(int(over.argmax()) if over.any() else len(over), shortest)
        taken = onset + length
        span = (time[onset], time[onset] + length * step)
        facts: dict[str, Any] = {
            "growth_ms": round(growth_ms, 1),
            "peak_gauss": round(float(gauss[onset:taken].max()), 1),
        }
        timeline.paint((span[0] - lead, span[0]), State.UNCERTAIN, reason="just before an onset")
        if np.isfinite(beta[onset] + inductance[onset]):
            timeline.paint(span, State.PRESENT, crowd=False, **facts)
        else:
            timeline.paint(span, State.UNCERTAIN, reason="beta_N or l_i is unknown", **facts)
    timeline.blind(time, radial.observable, "the n = 1 field is faulty")
    return timeline.labels()
