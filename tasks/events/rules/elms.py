"""Edge-localised modes: sudden D-alpha bursts, measured against their own baseline."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ....storage.labels import Label, State
from ....storage.shots.runs import runs
from ....storage.shots.shot import Shot
from ....storage.shots.signals import Signal
from ....storage.shots.thresholds import Elm
from .confinement import Regimes
from .sawteeth import Crashes
from .timeline import Span, Timeline, groups, not_observable, spans, within
from .traces import DENSITIES, dark_level, filled, running_median, samples, scatter, usual_level


@dataclass(frozen=True)
class Bursts:
    onset: np.ndarray
    end: np.ndarray
    height: np.ndarray
    """Over the baseline, as a multiple of it."""
    confirmed: np.ndarray
    """Whether a second view sees it."""
    drowned: list[Span]
    """Where the view is so noisy that even a burst as bright as its usual light would be missed."""


@dataclass(frozen=True)
class Elms:
    bursts: Bursts
    accepted: np.ndarray
    sure: np.ndarray
    """Accepted on better grounds than being in a fast train."""
    doubts: list[tuple[Span, str]]
    trains: list[Span]
    """Trains that were accepted without asking for H-mode."""


def _excess(shot: Shot, dalpha: Signal, light: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One view's light above its baseline, the baseline, and its scatter."""
    limits = shot.profile.elm
    width, long = samples(limits.smooth_ms, dalpha.step), samples(limits.baseline_ms, dalpha.step)
    light = filled(light)
    light = ndimage.uniform_filter1d(running_median(light, 3) if width > 4 else light, width)
    baseline = running_median(light, long)
    # Where light rises or falls steadily it equals its median, so take the noise from differences too.
    noise = scatter(light - np.roll(light, width), 4 * long) / np.sqrt(2)
    excess = light - baseline
    noise = np.maximum(scatter(excess, 4 * long), noise)
    # Large ELMs in quick succession leave no quiet samples, so judge them by the scatter below the baseline.
    below = -running_median(excess, 4 * long, 2.3) / 2
    large = (excess > limits.large_rise * baseline) & (below > 0)
    return excess, baseline, np.where(large, np.minimum(noise, below), noise)


def find_bursts(shot: Shot, dalpha: Signal) -> Bursts:
    """Bursts in the first view that works at the time."""
    limits = shot.profile.elm
    views = dalpha.values - dark_level(dalpha.time, dalpha.values, shot)
    views = views[np.isfinite(views).any(axis=1)]
    working = np.isfinite(views)
    excess, baseline, noise = np.stack([_excess(shot, dalpha, view) for view in views], axis=1)
    drowned = limits.min_sigmas * np.median(noise, axis=1) > usual_level(dalpha.time, baseline, shot)
    seen_by = working & (excess > limits.confirm_sigmas * noise)
    leading = working.argmax(axis=0)[None]
    excess, baseline, noise = (np.take_along_axis(part, leading, 0)[0] for part in (excess, baseline, noise))
    np.put_along_axis(seen_by, leading, False, 0)
    baseline = np.maximum(baseline, noise)

    bright = (
        (excess > limits.faint_rise * baseline) & (excess > limits.min_sigmas * noise) & dalpha.observable
    )
    bright &= (dalpha.time > shot.window[0]) & (dalpha.time < shot.window[1])
    rise = samples(limits.max_rise_ms, dalpha.step)
    found = []
    for start, stop in runs(bright, bridge=samples(limits.min_spacing_ms, dalpha.step)):
        near = excess[max(start - rise, 0) : stop]
        peak = start + excess[start:stop].argmax()
        if (near[rise:] - near[:-rise]).max(initial=0) >= excess[peak] / 2:
            height = excess[peak] / max(baseline[peak], 1e-6 * excess[peak])
            found.append(
                (
                    dalpha.time[start],
                    dalpha.time[stop - 1] + dalpha.step,
                    height,
                    seen_by[:, start:stop].any(),
                )
            )
    onset, end, height, confirmed = np.reshape(found, (-1, 4)).T
    return Bursts(onset, end, height, confirmed > 0, spans(dalpha.time, drowned[leading[0]]))


def _density_loss(shot: Shot, onsets: np.ndarray) -> np.ndarray:
    """The share of the density that goes in the 2 ms after each onset; NaN if it is not known."""
    if (density := shot.first(*DENSITIES)) is None:
        return np.full(len(onsets), np.nan)
    around = np.array([-1, -0.6, -0.2, 1.2, 1.6, 2])[:, None] * 1e-3
    before, after = density.at(onsets + around).reshape(2, 3, -1).mean(axis=1)
    return 1 - np.divide(after, before, out=np.full_like(after, np.nan), where=before > 0)


def _follow_crashes(onsets: np.ndarray, crashes: np.ndarray, limits: Elm) -> np.ndarray:
    """Which bursts could be a sawtooth crash's heat pulse. A crash's time is good to about 1 ms."""
    latest = np.r_[-np.inf, crashes][np.searchsorted(crashes, onsets + 1e-3)]
    return onsets - latest <= 1e-3 * limits.heat_pulse_ms


def _trains(onset: np.ndarray, chosen: np.ndarray, gap_ms: float, limits: Elm) -> list[np.ndarray]:
    indices = np.flatnonzero(chosen)
    return [indices[g] for g in groups(onset[indices], 1e-3 * gap_ms) if len(g) >= limits.min_in_train]


def find_elms(shot: Shot, regimes: Regimes | None, crashes: Crashes | None) -> Elms | None:
    """In H-mode a clear burst is an ELM. Elsewhere only a train can be, and it needs a second witness."""
    limits, window = shot.profile.elm, shot.profile.window
    if (dalpha := shot.first("dalpha", min_rate_khz=limits.min_rate_khz)) is None:
        return None
    bursts = find_bursts(shot, dalpha)
    onset, height = bursts.onset, bursts.height
    crash_times, inverted = (crashes.time, crashes.inverted) if crashes else (np.empty(0), np.empty(0, bool))
    sawtooth = _follow_crashes(onset, crash_times[inverted], limits)
    ending = onset > shot.window[1] - 1e-3 * window.termination_ms
    settled = ~ending & (onset > shot.window[0] + 1e-3 * window.settle_ms)
    clear = height >= limits.min_rise

    # Judged by the regime just before it, so the burst that ends an H-mode is its last ELM.
    in_h_mode = within(onset - 1e-3 * limits.baseline_ms / 4, regimes.h_mode if regimes else [])
    accepted = in_h_mode & clear & ~ending & ~(sawtooth & (height < limits.large_rise))
    loose = clear & settled & ~in_h_mode & ~sawtooth
    loss = _density_loss(shot, onset)
    reasons = {
        "the plasma is ending": clear & ending,
        "the regime is unknown": loose & (regimes is None),
        "a burst that expels density": settled & ~sawtooth & (loss >= limits.suspect_density_loss),
    }
    doubts = [((onset[i], bursts.end[i]), why) for why, mask in reasons.items() for i in np.flatnonzero(mask)]

    def padded(train: np.ndarray) -> Span:
        return onset[train[0]] - 1e-3 * limits.pad_ms, onset[train[-1]] + 1e-3 * limits.pad_ms

    trains = []
    expels = (loss >= limits.min_density_loss) & (height >= limits.large_rise)
    one_view = np.isfinite(dalpha.values).any(axis=1).sum() == 1
    for train in _trains(onset, loose, limits.max_gap_ms, limits):
        doubts.append((padded(train), "bursts outside H-mode"))
        if expels[train].mean() > 0.5 or (
            regimes is None and (one_view or bursts.confirmed[train].mean() > 0.5)
        ):
            trains.append(train)
    # Small, fast ELMs may begin without any step in D-alpha, so no transition announces them.
    witnessed = settled & bursts.confirmed & ~_follow_crashes(onset, crash_times, limits)
    fast = _trains(onset, witnessed, limits.fast_gap_ms, limits)
    fast = [train for train in fast if np.ptp(onset[train]) > 1e-3 * limits.fast_gap_ms]
    for train in trains:
        accepted[train] = True
    sure = accepted.copy()
    for train in fast:
        accepted[train] = True
    return Elms(bursts, accepted, sure, doubts, [padded(train) for train in trains + fast])


def label_elms(shot: Shot, elms: Elms | None) -> list[Label]:
    limits = shot.profile.elm
    if elms is None or (dalpha := shot.first("dalpha")) is None:
        return not_observable("elm", shot.window, f"needs D-alpha at {limits.min_rate_khz:g} kHz")
    timeline = Timeline("elm", shot.window)
    for span in elms.bursts.drowned:
        timeline.paint(span, State.UNCERTAIN, reason="D-alpha is too noisy")
    for span, reason in elms.doubts:
        timeline.paint(span, State.UNCERTAIN, reason=reason)
    bursts, pad = elms.bursts, 1e-3 * limits.pad_ms
    onset, end, height, sure = (
        part[elms.accepted] for part in (bursts.onset, bursts.end, bursts.height, elms.sure)
    )
    # Faint bursts are in a span only as a fast train, so they do not reach across a longer gap.
    gaps = 1e-3 * np.where(sure[1:] & sure[:-1], limits.max_gap_ms, limits.fast_gap_ms)
    for group in groups(onset, gaps):
        first, last = onset[group[[0, -1]]]
        in_span = len(group) >= max(limits.min_in_span, 2)
        kind = "" if sure[group].any() else "fast train"
        if in_span:
            rate = round(float((len(group) - 1) / (last - first)), 1)
            span = (first - pad, max(last + pad, end[group[-1]]))
            timeline.paint(span, State.PRESENT, kind, crowd=True, count=len(group), frequency_hz=rate)
        for index in group:
            span, size = (onset[index], end[index]), round(float(height[index]), 2)
            if in_span:
                timeline.mark(span, State.PRESENT, kind, height=size)
            else:
                timeline.paint(span, State.PRESENT, kind, crowd=False, height=size)
    timeline.blind(dalpha.time, dalpha.observable, "D-alpha is faulty")
    return timeline.labels()
