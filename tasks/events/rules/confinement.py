"""L-mode and H-mode: an edge barrier cuts D-alpha at a stroke and makes the density climb."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....storage.labels import Label, State
from ....storage.shots.runs import runs
from ....storage.shots.shot import Shot
from .timeline import Span, Timeline, not_observable, spans, within
from .traces import (
    DENSITIES,
    beam_power_mw,
    binned,
    dark_level,
    filled,
    running_median,
    samples,
    scatter,
    shifted,
    usual_level,
)

_BIN_MS = 0.25
_DROP_SIGMAS = 6
"""A step in D-alpha must also exceed its own noise by this much."""


@dataclass(frozen=True)
class Phase:
    """One H-mode. From `sure_until` to its end it may have faded back to L-mode."""

    start: float
    sure_until: float
    end: float
    state: State
    drop: float
    density_gain: float
    back_transition: bool


@dataclass(frozen=True)
class Regimes:
    time: np.ndarray
    observable: np.ndarray
    phases: list[Phase]
    hidden: list[Span]
    """Time of unknown regime: after a gap in the signals, or between a weak transition and a clear one."""
    drowned: list[Span]
    """Where the view is so noisy that the smallest transition would be missed."""

    @property
    def h_mode(self) -> list[Span]:
        return [(phase.start, phase.end) for phase in self.phases]


def find_regimes(shot: Shot) -> Regimes | None:
    """None without both D-alpha and a density."""
    limits = shot.profile.confinement
    dalpha, density = shot.first("dalpha", min_rate_khz=limits.min_rate_khz), shot.first(*DENSITIES)
    if dalpha is None or density is None:
        return None
    time, light = binned(dalpha, _BIN_MS)
    step = time[1] - time[0]
    edge, hold, reach = (samples(ms, step) for ms in (limits.edge_ms, limits.hold_ms, limits.density_ms))
    line = density.at(time)
    observable = np.isfinite(light).any(axis=0) & np.isfinite(line)
    falls, rises, level, faintest = _steps(light - dark_level(time, light, shot), edge, hold)
    drowned = np.median(faintest, axis=1) > limits.min_drop * usual_level(time, level, shot)

    line = running_median(filled(line), edge)
    with np.errstate(divide="ignore", invalid="ignore"):
        ahead, soon, behind = (shifted(line, by) / line - 1 for by in (reach, reach // 2, -reach))
    # Beyond its earlier trend, and from the start: a rise that comes later has another cause.
    gain = np.minimum(ahead, 2 * soon) + behind.clip(max=0)
    first, last = (
        shot.window[0] + 1e-3 * shot.profile.window.settle_ms,
        shot.window[1] - 1e-3 * limits.density_ms,
    )
    possible = observable & (time > first) & (time < last)
    entries = _sharpest(falls, possible & (gain >= limits.min_density_gain), limits.min_drop, edge)
    exits = _sharpest(rises, possible & (ahead < -limits.min_density_gain), limits.min_return, edge)

    phases: list[Phase] = []
    hidden: list[Span] = []
    for entry, view in entries:
        drop = float(falls[1][view, entry])
        if phases and time[entry] < phases[-1].end:
            if drop <= phases[-1].drop or gain[entry] <= phases[-1].density_gain:
                continue
            hidden.append((phases.pop().start, time[entry]))  # a clearer transition puts the first in doubt
        # A step up that leaves D-alpha well under its L-mode level is a change of ELMs or of fuelling.
        was = level[view, max(entry - hold // 2, 0)]
        returned = shifted(level[view], hold // 2) >= (1 - limits.min_return) * was
        leave = next((index for index, _ in exits if index > entry + hold and returned[index]), None)
        end = shot.window[1] if leave is None else time[leave]
        faded = (level[view] >= 0.9 * was) & (line <= line[entry]) & (time > time[entry]) & (time < end)
        sure_until = next((start for start, _ in spans(time, faded, shortest=hold * step)), end)
        weak = beam_power_mw(shot, time[entry] - reach * step, time[entry]) < limits.min_beam_power_mw
        state = State.UNCERTAIN if weak and limits.min_beam_power_mw else State.PRESENT
        phases.append(Phase(time[entry], sure_until, end, state, drop, float(gain[entry]), leave is not None))

    # A gap may hide a transition, so the regime is in doubt until the next one that is seen.
    seen = [phase.start for phase in phases] + [phase.end for phase in phases] + [shot.window[1]]
    gaps = [end for _, end in spans(time, ~observable, shortest=edge * step)] + [time[0]]
    hidden += [(end, min(t for t in seen if t >= end)) for end in gaps if first < end < shot.window[1]]
    return Regimes(time, observable, phases, hidden, spans(time, drowned[np.isfinite(light).argmax(axis=0)]))


Steps = tuple[np.ndarray, np.ndarray]
"""By (view, time): how abrupt a step is, and the share of the brighter level that it spans and holds."""


def _steps(light: np.ndarray, edge: int, hold: int) -> tuple[Steps, Steps, np.ndarray, np.ndarray]:
    """Falls, rises, the level between ELMs, and the faintest step that shows. An ELM's decay is no step."""
    working = np.isfinite(light)
    light = filled(light)
    short, level, long = (np.array([running_median(row, n) for row in light]) for n in (edge, hold, 2 * hold))
    noise = np.array([scatter(np.diff(row, prepend=row[0]), 4 * hold) for row in light]) / np.sqrt(2)
    faintest = _DROP_SIGMAS * noise / np.sqrt(edge)
    working &= shifted(working, -edge) & shifted(working, edge)
    before = shifted(short, -edge), shifted(level, -hold // 2), shifted(long, -hold)
    after = shifted(short, edge), shifted(level, hold // 2), shifted(long, hold)
    mean = np.array([np.convolve(row, np.ones(edge) / edge)[edge - 1 :] for row in short])
    abrupt = shifted(mean, -edge) - mean

    def held(bright: tuple[np.ndarray, ...], dim: tuple[np.ndarray, ...]) -> np.ndarray:
        # The dim side need not last as long: the first ELMs, or recycling, may fill it in.
        high, low = np.min(bright, axis=0), np.max(dim[:2], axis=0)
        clear = working & (high - low > faintest) & (high > 0)
        size = np.divide(high - low, high, out=np.zeros_like(high), where=clear)
        # The first working view must share the step, or it is something local to one line of sight.
        leading = np.take_along_axis(size, working.argmax(axis=0)[None], 0)
        return np.minimum(size, 2 * leading)

    return (abrupt, held(before, after)), (-abrupt, held(after, before)), level, faintest


def _sharpest(steps: Steps, allowed: np.ndarray, smallest: float, edge: int) -> list[tuple[int, int]]:
    """The time and view of each allowed step: the view in which it is largest, where it is most abrupt."""
    abrupt, size = steps
    found = []
    for start, stop in runs(allowed & (size.max(axis=0) >= smallest), bridge=edge):
        view = int(size[:, start:stop].max(axis=1).argmax())
        found.append((int(start + abrupt[view, start:stop].argmax()), view))
    return found


def label_confinement(shot: Shot, regimes: Regimes | None, elm_trains: list[Span]) -> list[Label]:
    if regimes is None:
        rate = shot.profile.confinement.min_rate_khz
        return not_observable("confinement", shot.window, f"needs D-alpha at {rate:g} kHz and a line density")
    timeline = Timeline("confinement", shot.window, State.PRESENT, "L")
    for train in elm_trains:
        timeline.paint(train, State.UNCERTAIN, "H", reason="ELM-like bursts without a transition")
    for phase in regimes.phases:
        timeline.paint((phase.start, phase.end), State.UNCERTAIN, "H", reason="no clear return to L-mode")
        reason: dict[str, Any] = {} if phase.state == State.PRESENT else {"reason": "little beam power"}
        timeline.paint((phase.start, phase.sure_until), phase.state, "H", **reason)
        evidence = {"dalpha_drop": round(phase.drop, 3), "density_gain": round(phase.density_gain, 3)}
        state = State.UNCERTAIN if within(np.array(phase.start), regimes.drowned) else phase.state
        timeline.mark((phase.start, phase.start), state, "L-H", **evidence)
        if phase.back_transition:
            timeline.mark((phase.end, phase.end), state, "H-L")
    for span in regimes.drowned:
        timeline.paint(span, State.UNCERTAIN, reason="D-alpha is too noisy")
    for span in regimes.hidden:
        timeline.paint(span, State.UNCERTAIN, reason="the last transition is unseen or unclear")
    timeline.blind(regimes.time, regimes.observable, "D-alpha or the density is faulty")
    return timeline.labels()
