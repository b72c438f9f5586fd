"""Tearing modes: a steady rotating line of n = 1 or 2 whose field is large enough, and its locking."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....storage.labels import Label, State
from ....storage.shots.shot import Shot
from .rotating_lines import Line, Rotation
from .timeline import Span, Timeline, not_observable, spans
from .traces import filled, running_median, samples

Amplitude = tuple[np.ndarray, np.ndarray]
"""Evenly spaced times, and the RMS field in gauss."""


@dataclass(frozen=True)
class Mode:
    span: Span
    state: State
    category: str
    attrs: dict[str, Any] = field(default_factory=dict)


def _recorded_rms(shot: Shot) -> dict[int, Amplitude]:
    """The machine's own n = 1 and n = 2 amplitudes, with n = 2 zeroed where it is only n = 1's harmonic."""
    signals = {n: signal for n in (1, 2) if (signal := shot.first(f"n{n}_rms"))}
    fields = {n: (signal.time, 1e4 * np.nan_to_num(signal.trace)) for n, signal in signals.items()}
    if len(signals) == 2:
        time, gauss = fields[2]
        own = ~(gauss <= shot.profile.tearing.harmonic_ratio * 1e4 * signals[1].at(time))
        fields[2] = time, gauss * own
    return fields


def _seeded(shot: Shot, n: int, amplitude: Amplitude) -> list[tuple[Span, float]]:
    """Stretches that pass the seed field for long enough, extended down to the floor, with their peaks."""
    limits = shot.profile.tearing
    time, gauss = amplitude
    smooth = running_median(gauss, samples(5, time[1] - time[0]))
    found: dict[Span, float] = {}
    strong = smooth >= (limits.seed_gauss or (np.inf, np.inf))[n - 1]
    for start, end in spans(time, strong, shortest=1e-3 * limits.min_duration_ms):
        peak = float(smooth[(time >= start) & (time <= end)].max())
        above = smooth >= min(max(limits.floor_gauss, limits.floor_fraction * peak), smooth[strong].min())
        whole = next(s for s in spans(time, above, bridge=1e-3 * limits.merge_ms) if s[1] >= end)
        found[whole] = max(peak, found.get(whole, 0))
    return list(found.items())


def _facts(line: Line) -> dict[str, Any]:
    low, middle, high = np.round(np.percentile(line.frequency, [0, 50, 100]) / 1e3, 2).tolist()
    return {"n": line.n, "frequency_khz": middle, "frequency_range_khz": [low, high]}


def _overlap(a: Span, b: Span) -> float:
    return min(a[1], b[1]) - max(a[0], b[0])


def _judge(shot: Shot, line: Line, recorded: dict[int, Amplitude]) -> list[Mode]:
    """A line is uncertain until both its n and its field say tearing."""
    limits = shot.profile.tearing
    facts = _facts(line)
    slow = facts["frequency_khz"] <= limits.n1_max_khz
    numbers = [n for n in (1, 2) if line.n in (n, None) and (n == 2 or slow)]
    if line.n == 0:
        return []
    if line.n is not None and numbers and limits.seed_gauss is None:
        return [Mode(line.span, State.PRESENT, "tearing mode", facts)]
    reason = (
        "n is unknown" if line.n is None else "weak or uncalibrated" if numbers else "not a slow n = 1 or 2"
    )
    modes = [Mode(line.span, State.UNCERTAIN, "rotating mode", facts | {"reason": reason})]
    for n in numbers:
        amplitude = recorded.get(n)
        if amplitude is None and line.n and line.gauss is not None:
            time = np.linspace(*line.span, len(line.time))
            amplitude = time, np.interp(time, line.time, line.gauss)
        for span, peak in _seeded(shot, n, amplitude) if amplitude else ():
            if _overlap(span, line.span) >= 0.5e-3 * limits.min_duration_ms:
                modes.append(
                    Mode(span, State.PRESENT, "tearing mode", facts | {"n": n, "peak_gauss": round(peak, 1)})
                )
    return modes


def _locking(shot: Shot, line: Line, state: State) -> list[Mode]:
    """A line that slows to a halt has locked if the radial field steps up, and may have if none is known."""
    limits = shot.profile.tearing
    end = line.span[1]
    if line.frequency[-3:].min() > min(1e3 * limits.locking_khz, 0.7 * line.frequency.max()):
        return []
    if (radial := shot.first("radial_field")) is None:
        return [
            Mode(
                (end, shot.window[1]),
                State.UNCERTAIN,
                "locked mode",
                {"reason": "the line slowed and vanished"},
            )
        ]
    gauss = 1e4 * filled(radial.trace)
    raised = gauss - np.median(np.interp(line.time, radial.time, gauss)) >= limits.locked_gauss
    soon = 1e-3 * limits.merge_ms
    steps = spans(radial.time, raised, bridge=1e-3 * limits.bridge_ms, shortest=1e-3 * limits.bridge_ms)
    return [Mode((end, stop), state, "locked mode") for start, stop in steps if start - soon <= end < stop][
        :1
    ]


def find_modes(shot: Shot, rotation: Rotation | None) -> list[Mode]:
    """In the order of painting: the surest and then the slowest last, since tearing modes rotate slowest."""
    recorded = _recorded_rms(shot)
    modes = [
        Mode(span, State.UNCERTAIN, "", {"n": n, "reason": "a large field without a steady line"})
        for n, amplitude in recorded.items()
        for span, _ in _seeded(shot, n, amplitude)
    ]
    for line in sorted(rotation.lines if rotation else (), key=lambda line: -np.median(line.frequency)):
        if judged := _judge(shot, line, recorded):
            modes += _locking(shot, line, judged[-1].state) + judged
    return sorted(modes, key=lambda mode: mode.state == State.PRESENT)


def label_tearing(shot: Shot, rotation: Rotation | None, modes: list[Mode]) -> list[Label]:
    # Without a seed field to pass, an amplitude alone could never show a mode.
    rms = shot.first("n1_rms") if shot.profile.tearing.seed_gauss else None
    if (watch := rotation or rms) is None:
        return not_observable("tearing", shot.window, "needs a fast Mirnov probe, or n1_rms and seed_gauss")
    timeline = Timeline("tearing", shot.window)
    for mode in modes:
        timeline.paint(mode.span, mode.state, mode.category, **mode.attrs)
    timeline.blind(watch.time, watch.observable, "the magnetic probes are faulty")
    return timeline.labels()
