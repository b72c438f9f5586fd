"""Building one phenomenon's labels by painting states over a shot's window. Times are in seconds."""

from typing import Any

import numpy as np

from ....storage.labels import Label, State
from ....storage.shots.runs import runs

Span = tuple[Any, Any]
"""A start and an end, as Python's or NumPy's floats."""


def spans(time: np.ndarray, mask: np.ndarray, *, bridge: float = 0, shortest: float = 0) -> list[Span]:
    """The stretches in which `mask` holds, each sample standing for the step around it."""
    if len(time) < 2:
        return []
    step = (time[-1] - time[0]) / (len(time) - 1)
    found = runs(mask, bridge=bridge / step, shortest=shortest / step - 1e-6)
    return [(float(time[start] - step / 2), float(time[stop - 1] + step / 2)) for start, stop in found]


def within(times: np.ndarray, stretches: list[Span]) -> np.ndarray:
    """Which times lie in one of the stretches, which are in order and apart."""
    return np.searchsorted(np.ravel(stretches), times, side="right") % 2 == 1


def groups(times: np.ndarray, max_gap: float | np.ndarray) -> list[np.ndarray]:
    """The indices of rising times, split wherever two are further apart than `max_gap`."""
    return np.split(np.arange(len(times)), np.flatnonzero(np.diff(times) > max_gap) + 1) if len(times) else []


def _ms(seconds: float) -> float:
    return round(1e3 * float(seconds), 3)


class Timeline:
    """Later paint covers earlier, so the stretches that result tile the window without overlap."""

    def __init__(self, event: str, window: Span, state: State = State.ABSENT, category: str = "") -> None:
        self._event, self._window = event, window
        self._coats: list[tuple[Span, dict[str, Any]]] = []
        self._marks: list[Label] = []
        self.paint(window, state, category)

    def paint(
        self, span: Span, state: State, category: str = "", crowd: bool | None = None, **attrs: Any
    ) -> None:
        start, end = max(span[0], self._window[0]), min(span[1], self._window[1])
        if _ms(start) < _ms(end):
            fields = {"state": state, "category": category, "iscrowd": crowd, "attrs": attrs}
            self._coats.append(((_ms(start), _ms(end)), fields))

    def mark(self, span: Span, state: State, category: str = "", **attrs: Any) -> None:
        """One countable event, listed beside the stretch that it lies in."""
        if self._window[0] <= span[0] < self._window[1]:
            self._marks.append(
                Label(self._event, state, _ms(span[0]), _ms(span[1]), category, False, None, attrs)
            )

    def blind(self, time: np.ndarray, observable: np.ndarray, reason: str) -> None:
        """Paint as not observable all time but that of the observable samples."""
        edges = [self._window[0], *np.ravel(spans(time, observable)), self._window[1]]
        for gap in zip(edges[::2], edges[1::2], strict=True):
            self.paint(gap, State.NOT_OBSERVABLE, reason=reason)

    def labels(self) -> list[Label]:
        edges = np.unique([span for span, _ in self._coats])
        top = np.zeros(max(len(edges) - 1, 0), int)
        for index, (span, _) in enumerate(self._coats):
            top[slice(*np.searchsorted(edges, span))] = index
        starts = np.flatnonzero(np.diff(top, prepend=-1))
        stretches = [
            Label(self._event, t_start_ms=float(edges[a]), t_end_ms=float(edges[b]), **self._coats[top[a]][1])
            for a, b in zip(starts, [*starts[1:], len(top)], strict=False)
        ]
        return sorted(stretches + self._marks, key=lambda label: label.t_start_ms)


def not_observable(event: str, window: Span, reason: str) -> list[Label]:
    timeline = Timeline(event, window)
    timeline.paint(window, State.NOT_OBSERVABLE, reason=reason)
    return timeline.labels()
