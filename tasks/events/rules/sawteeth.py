"""Sawteeth: trains of crashes in which the core channels fall while those outside them rise."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ....storage.labels import Label, State
from ....storage.shots.runs import runs
from ....storage.shots.shot import Shot
from ....storage.shots.thresholds import Sawtooth
from .timeline import Timeline, not_observable
from .traces import binned, dark_level, filled, running_median, samples, shifted

_NOISE_SPANS = 60
"""The scatter of steps is taken over this many step spans."""
_FEWEST_FOR_INVERSION = 3
_SAME_BEAT = 1.5


@dataclass(frozen=True)
class Crashes:
    time: np.ndarray
    drop: np.ndarray
    """The share that the core loses."""
    inverted: np.ndarray
    clock: np.ndarray
    observable: np.ndarray
    """On `clock`: whether an array could show a crash and its inversion."""
    recorded: np.ndarray
    """On `clock`: whether any channel works."""


def find_crashes(shot: Shot) -> Crashes | None:
    if (signal := shot.first("ece", "sxr")) is None:
        return None
    limits = shot.profile.sawtooth
    time, values = binned(signal, limits.bin_ms)
    if signal.name == "sxr":
        values = values - dark_level(time, values, shot)
    live = np.isfinite(values).any(axis=1)
    if not live.any():
        return None
    arrays, values = np.array(signal.arrays)[live], values[live]
    step = time[1] - time[0]
    span = samples(limits.span_ms, step)
    reach = (span + samples(limits.gap_ms, step) + 1) // 2
    working = ndimage.minimum_filter1d(np.isfinite(values), 2 * reach + span)
    working &= (time > shot.window[0]) & (time < shot.window[1])

    values = filled(values)
    mean = ndimage.uniform_filter1d(values, span)
    before = shifted(mean, -reach)
    change = shifted(mean, reach) - before
    ramp = np.array([running_median(row, _NOISE_SPANS * span) for row in change])
    change -= ramp
    noise = 1.48 * np.array([running_median(np.abs(row), _NOISE_SPANS * span) for row in change])
    sigmas = np.divide(change, noise, out=np.zeros_like(change), where=working & (noise > 0))
    # A crash is a step: seen from twice as far, it has neither doubled, as a slope does, nor gone.
    wide = shifted(mean, 2 * reach) - shifted(mean, -2 * reach) - 2 * ramp
    sigmas[(change < 0) & ((wide < 1.7 * change) | (wide > 0.4 * change))] = 0
    # Nor is it a swing of a rotating mode, which goes on as wide on both sides.
    swing = ndimage.uniform_filter1d(np.abs(values - mean), span)
    swing = np.minimum(shifted(swing, -reach - span // 2), shifted(swing, reach + span // 2))
    sigmas[(change < 0) & (-change < 2 * swing)] = 0
    bright = working & (before > limits.min_contrast * noise)
    if signal.name == "ece":
        bright &= before > 1e3 * limits.min_temperature_kev
    drop = np.divide(-change, before, out=np.zeros_like(change), where=working & (before > 0))

    strength, core_drop = np.zeros((2, len(time)))
    inverted, observable = np.zeros((2, len(time)), bool)
    for array in dict.fromkeys(arrays):
        rows = arrays == array
        falls, lost, rises = _array_votes(
            sigmas[rows], drop[rows], np.where(working[rows], before[rows], 0), limits
        )
        strength += falls
        core_drop = np.maximum(core_drop, lost * (falls > 0))
        inverted |= rises & (falls > 0)
        observable |= bright[rows].any(axis=0) & (working[rows].sum(axis=0) >= _FEWEST_FOR_INVERSION)

    found = []
    sudden = shifted(values, -1) - values  # the loss at each bin's leading edge
    strength[time > shot.window[1] - 1e-3 * shot.profile.window.termination_ms] = 0
    for start, stop in runs(strength > 0, bridge=samples(limits.period_ms[0] / 2, step)):
        peak = start + strength[start:stop].argmax()
        near = slice(max(peak - reach, 0), peak + reach + 1)
        weights = np.divide(
            -sigmas[:, peak], noise[:, peak], out=np.zeros(len(noise)), where=sigmas[:, peak] < 0
        )
        edge = near.start + (weights @ sudden[:, near]).argmax()
        found.append((time[edge] - step / 2, core_drop[peak], inverted[near].any()))
    when, lost, flipped = np.reshape(found, (-1, 3)).T
    return Crashes(when, lost, flipped > 0, time, observable, working.any(axis=0))


def _array_votes(
    sigmas: np.ndarray, drop: np.ndarray, level: np.ndarray, limits: Sawtooth
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At each time: how strongly one array's core falls (0 for no crash), by what share, and if any rises."""
    falling = sigmas <= -limits.min_sigmas
    together = min(limits.min_channels, len(sigmas))
    block = np.lib.stride_tricks.sliding_window_view(falling, together, axis=0).all(axis=-1).any(axis=0)
    # An ELM lowers the edge and leaves the brightest channels; a crash lowers those most.
    core = level >= 0.8 * level.max(axis=0)
    lost = np.where(core & falling, drop, 0).max(axis=0)
    strength = np.where(block & (lost >= limits.min_drop), -(sigmas * falling).sum(axis=0), 0)
    rising = sigmas >= limits.rise_sigmas
    return (
        strength,
        lost,
        (rising[1:] & rising[:-1]).any(axis=0) | (sigmas >= 2 * limits.rise_sigmas).any(axis=0),
    )


def _trains(times: np.ndarray, limits: Sawtooth) -> list[np.ndarray]:
    """Indices of crashes that follow each other at a plausible and steady period."""
    periods = 1e3 * np.diff(times)
    plausible = (periods >= limits.period_ms[0]) & (periods <= limits.period_ms[1])
    steady = np.abs(np.diff(np.log(periods))) <= np.log(limits.max_period_ratio)
    agrees = plausible[:-1] & plausible[1:] & steady
    linked = plausible if limits.min_crashes == 2 else np.r_[False, agrees] | np.r_[agrees, False]
    return [np.arange(a, b + 1) for a, b in runs(linked[: len(periods)], shortest=limits.min_crashes - 1)]


def _inverted_part(crashes: Crashes, train: np.ndarray) -> np.ndarray:
    """From the first inverted crash to the last, and one more at either end if it keeps the beat."""
    inverted = train[crashes.inverted[train]]
    if len(inverted) < max(2, np.ptp(inverted) / 3 if len(inverted) else 0):
        return train[:0]
    ends = []
    for end, outward in ((inverted[0], -1), (inverted[-1], 1)):
        periods = np.diff(crashes.time[end - 1 : end + 2]) if end + outward in train else None
        ends.append(end + outward * (periods is not None and periods.max() < _SAME_BEAT * periods.min()))
    return np.arange(ends[0], ends[1] + 1)


def label_sawteeth(shot: Shot, crashes: Crashes | None) -> list[Label]:
    if crashes is None:
        return not_observable("sawtooth", shot.window, "needs ECE or soft X-rays")
    limits = shot.profile.sawtooth
    timeline = Timeline("sawtooth", shot.window)
    pad = 1e-3 * limits.span_ms
    # Brief dips in contrast, such as the crashes themselves cause, hide no train.
    brief = samples(limits.period_ms[0], crashes.clock[1] - crashes.clock[0]) | 1
    observable = running_median(crashes.observable.astype(np.float32), brief) > 0
    timeline.blind(crashes.clock, observable, "too few channels, or too dim a core")
    counted = np.zeros(len(crashes.time), bool)
    for train in _trains(crashes.time, limits):
        whole = (crashes.time[train[0]] - pad, crashes.time[train[-1]] + pad)
        timeline.paint(whole, State.UNCERTAIN, crowd=True, reason="crashes without inversion")
        if len(train := _inverted_part(crashes, train)) < limits.min_crashes:
            continue
        times = crashes.time[train]
        span = (times[0] - pad, times[-1] + pad)
        period = round(1e3 * float(np.median(np.diff(times))), 2)
        timeline.paint(span, State.PRESENT, crowd=True, count=len(train), period_ms=period)
        counted[train] = True
    for time, drop, inverted, in_train in zip(
        crashes.time, crashes.drop, crashes.inverted, counted, strict=True
    ):
        if in_train:
            timeline.mark((time, time), State.PRESENT, drop=round(float(drop), 3), inverted=bool(inverted))
        elif inverted:
            timeline.paint((time - pad, time + pad), State.UNCERTAIN, reason="a crash outside any train")
    timeline.blind(crashes.clock, crashes.recorded, "every channel is faulty")
    return timeline.labels()
