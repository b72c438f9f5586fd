"""From labels to a labeller's targets, and from its outputs back to labels.

A labeller has one output for each regime, or one for a yes-or-no phenomenon, and last one for single events.
Outputs are log-odds at each step, shifted so that 0 is the threshold.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.special import expit

from ....storage.labels import COUNTED, REGIMES, Label, State
from ..bins import Row, track
from ..scoring import confusion, f1
from .features import Features

SINGLE_WIDTH_MS = 0.7
_SHIFTS = np.array(sorted(np.linspace(-3, 3, 25), key=abs))
_WORTHWHILE_F1 = 0.02


@dataclass(frozen=True)
class Example:
    features: Features
    targets: np.ndarray
    """(output, step) from 0 to 1; NaN where the labels do not say, which is masked from the loss alone."""


def example(event: str, features: Features, rows: Sequence[Row], unmarked_absent: bool) -> Example:
    grid, steps = features.grid, features.values.shape[-1]
    tracks = [track(rows, grid, regime, unmarked_absent) for regime in REGIMES.get(event, ("",))]
    states = np.array([part.states for part in tracks])
    bins = np.where(np.isin(states, (State.ABSENT, State.PRESENT)) & features.observable, states, np.nan)
    counted = np.where(tracks[0].uncounted | (event not in COUNTED), np.nan, 0 * bins[0])
    targets = np.repeat(np.vstack([bins, counted]), steps // grid.count, axis=1)
    times = _step_times(features)
    for time in tracks[0].singles:
        near = slice(*np.searchsorted(times, (time - 4, time + 4)))
        targets[-1, near] = np.maximum(
            targets[-1, near], np.exp(-(((times[near] - time) / SINGLE_WIDTH_MS) ** 2) / 2)
        )
    return Example(features, targets.astype(np.float32))


def _step_times(features: Features) -> np.ndarray:
    grid, steps = features.grid, features.values.shape[-1]
    return grid.edges[0] + (np.arange(steps) + 0.5) * (grid.width * grid.count / steps)


def per_bin(values: np.ndarray, features: Features) -> np.ndarray:
    return values.reshape(len(values), features.grid.count, -1).mean(axis=2)


def best_shift(outputs: Sequence[np.ndarray], examples: Sequence[Example]) -> float:
    """The threshold nearest to even odds whose F1 is about the best on these shots."""
    odds = np.concatenate(
        [per_bin(output, e.features)[0] for output, e in zip(outputs, examples, strict=True)]
    )
    truth = np.concatenate([per_bin(e.targets, e.features)[0] for e in examples])
    odds, truth = odds[np.isfinite(truth)], truth[np.isfinite(truth)] > 0.5
    if truth.all() or not truth.any():
        return 0.0
    scores = f1(np.array([confusion(truth, odds > shift) for shift in _SHIFTS]))
    return float(_SHIFTS[np.argmax(scores >= scores.max() - _WORTHWHILE_F1)])


def to_labels(event: str, features: Features, outputs: np.ndarray) -> Iterator[Label]:
    """Equal neighbouring bins join into one label, whose confidence is their mean probability."""
    chances = expit(per_bin(outputs[:-1], features))
    chance, regimes = chances.max(axis=0), REGIMES.get(event)
    otherwise = State.UNCERTAIN if regimes else State.ABSENT
    states = np.where(
        features.observable, np.where(chance > 0.5, State.PRESENT, otherwise), State.NOT_OBSERVABLE
    )
    choices = np.where(states == State.PRESENT, chances.argmax(axis=0), 0)
    edges, start = features.grid.edges, 0
    for (state, choice), run in groupby(zip(map(State, states), choices, strict=True)):
        stop = start + len(list(run))
        mean = float(chance[start:stop].mean())
        confidence = {State.PRESENT: mean, State.ABSENT: 1 - mean}.get(state)
        category = regimes[choice] if regimes and state == State.PRESENT else ""
        crowd = True if state == State.PRESENT and event in COUNTED else None
        yield Label(event, state, edges[start], edges[stop], category, crowd, confidence)
        start = stop
    odds, times = np.pad(outputs[-1], 1, constant_values=-np.inf), _step_times(features)
    peaks = (odds[1:-1] > np.maximum(odds[:-2], 0)) & (odds[1:-1] >= odds[2:])
    for step in np.flatnonzero(peaks & np.repeat(states == State.PRESENT, len(times) // len(states))):
        yield Label(
            event, State.PRESENT, times[step], times[step], "", False, float(expit(outputs[-1, step]))
        )
