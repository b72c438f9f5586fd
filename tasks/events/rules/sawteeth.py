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


@dataclass(frozen=True)
class _Steps:
    """The change across each time, as (channel, time) arrays that are 0 where a channel does not work."""

    level: np.ndarray
    noise: np.ndarray
    sigmas: np.ndarray
    drop: np.ndarray
    working: np.ndarray


def _steps(values: np.ndarray, working: np.ndarray, span: int, reach: int) -> _Steps:
    """Compare means over `span` bins, `reach` before and after each time."""
    mean = ndimage.uniform_filter1d(values, span)
    level = shifted(mean, -reach)
    change = shifted(mean, reach) - level
    ramp = np.array([running_median(row, _NOISE_SPANS * span) for row in change])
    change -= ramp
    noise = 1.48 * np.array([running_median(np.abs(row), _NOISE_SPANS * span) for row in change])
    sigmas = np.divide(change, noise, out=np.zeros_like(change), where=working & (noise > 0))
    # A crash is a step: seen from twice as far, it has neither doubled, as a slope does, nor gone.
    wide = shifted(mean, 2 * reach) - shifted(mean, -2 * reach) - 2 * ramp
    # Nor is it a swing of a rotating mode, which goes on as wide on both sides.
    swing = ndimage.uniform_filter1d(np.abs(values - mean), span)
    swing = np.minimum(shifted(swing, -reach - span // 2), shifted(swing, reach + span // 2))
    sigmas[(change < 0) & ((wide < 1.7 * change) | (wide > 0.4 * change) | (-change < 2 * swing))] = 0
    drop = np.divide(-change, level, out=np.zeros_like(change), where=working & (level > 0))
    return _Steps(level * working, noise, sigmas, drop, working)


def _array_votes(steps: _Steps, rows: np.ndarray, limits: Sawtooth, dimmest: float) -> np.ndarray:
    """One array at each time: how strongly its core falls, by what share, if it inverts, and if it could."""
    sigmas, level = steps.sigmas[rows], steps.level[rows]
    falling, rising = sigmas <= -limits.min_sigmas, sigmas >= limits.rise_sigmas
    together = min(limits.min_channels, len(sigmas))
    block = np.lib.stride_tricks.sliding_window_view(falling, together, axis=0).all(axis=-1).any(axis=0)
    # An ELM lowers the edge and leaves the brightest channels; a crash lowers those most.
    core = level >= 0.8 * level.max(axis=0)
    lost = np.where(core & falling, steps.drop[rows], 0).max(axis=0)
    crash = block & (lost >= limits.min_drop)
    rises = (rising[1:] & rising[:-1]).any(axis=0) | (sigmas >= 2 * limits.rise_sigmas).any(axis=0)
    bright = (level > np.maximum(limits.min_contrast * steps.noise[rows], dimmest)).any(axis=0)
    enough = steps.working[rows].sum(axis=0) >= _FEWEST_FOR_INVERSION
    return np.array([-(sigmas * falling).sum(axis=0) * crash, lost * crash, rises & crash, bright & enough])


def find_crashes(shot: Shot) -> Crashes | None:
    limits = shot.profile.sawtooth
    if (signal := shot.first("ece", "sxr", min_rate_khz=limits.min_rate_khz)) is None:
        return None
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
    working = ndimage.minimum_filter1d(np.isfinite(values), 2 * reach + span).astype(bool)
    values = filled(values)
    steps = _steps(values, working, span, reach)
    dimmest = 1e3 * limits.min_temperature_kev if signal.name == "ece" else 0
    votes = np.array([_array_votes(steps, arrays == name, limits, dimmest) for name in dict.fromkeys(arrays)])
    strength, (_, lost, inverted, observable) = votes[:, 0].sum(axis=0), votes.max(axis=0)
    strength[
        (time < shot.window[0]) | (time > shot.window[1] - 1e-3 * shot.profile.window.termination_ms)
    ] = 0

    found = []
    sudden = shifted(values, -1) - values  # the loss at each bin's leading edge
    for start, stop in runs(strength > 0, bridge=samples(limits.period_ms[0] / 2, step)):
        peak = start + strength[start:stop].argmax()
        near = slice(max(peak - reach, 0), peak + reach + 1)
        sigmas = steps.sigmas[:, peak]
        weights = np.divide(-sigmas, steps.noise[:, peak], out=np.zeros(len(sigmas)), where=sigmas < 0)
        edge = near.start + (weights @ sudden[:, near]).argmax()
        found.append((time[edge] - step / 2, lost[peak], inverted[near].max()))
    when, drop, flipped = np.reshape(found, (-1, 3)).T
    return Crashes(when, drop, flipped > 0, time, observable > 0, working.sum(axis=0) > 0)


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
    limits = shot.profile.sawtooth
    if crashes is None:
        return not_observable("sawtooth", shot.window, f"needs ECE or X-rays at {limits.min_rate_khz:g} kHz")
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
