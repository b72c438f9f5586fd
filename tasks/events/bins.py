"""One source's labels of one shot, as time bins and as event times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...storage.labels import COUNTED, REGIMES, State
from .lexicon import TRANSITIONS

UNASSESSED = -1

Row = dict[str, Any]
"""A row of the catalog."""


@dataclass(frozen=True)
class Grid:
    """Bins [k·width, (k + 1)·width) ms for `count` values of k from `first`."""

    first: int
    count: int
    width: float

    @classmethod
    def inside(cls, start_ms: float, end_ms: float, width: float) -> Grid:
        """The bins that lie wholly in a window."""
        first = int(np.ceil(round(start_ms / width, 6)))
        return cls(first, max(int(np.floor(round(end_ms / width, 6))) - first, 0), width)

    @property
    def edges(self) -> np.ndarray:
        return (self.first + np.arange(self.count + 1)) * self.width

    def touched(self, start_ms: float, end_ms: float) -> slice:
        first = int(round(start_ms / self.width, 6) // 1)
        stop = max(-int(-round(end_ms / self.width, 6) // 1), first + 1)
        return slice(max(first - self.first, 0), max(stop - self.first, 0))


@dataclass(frozen=True)
class Track:
    """What a source says of one phenomenon, or one regime, in one shot."""

    grid: Grid
    states: np.ndarray
    ranks: np.ndarray
    """Higher where the source leans more to present: the score behind AUROC and AUPRC."""
    singles: np.ndarray
    """The times of events counted one by one."""
    onsets: np.ndarray
    """The times at which present stretches begin."""
    uncounted: np.ndarray
    """The bins of present stretches whose events are not listed."""


def targets(event: str, rows: Sequence[Row]) -> list[str]:
    """The regimes that the rows name, each scored against the rest; or [""] for a yes-or-no phenomenon."""
    named = {row["category_name"] for row in rows if row["state"] == State.PRESENT}
    return [regime for regime in REGIMES[event] if regime in named] if event in REGIMES else [""]


def track(rows: Sequence[Row], grid: Grid, regime: str = "", unmarked_absent: bool = False) -> Track:
    """A bin takes the highest state that touches it."""
    states, ranks = np.full(grid.count, UNASSESSED, np.int8), np.full(grid.count, 0.5)
    rows = [_for_regime(row, regime) for row in rows if not (regime and is_single(row))]
    for row in sorted(rows, key=lambda row: (row["state"], _rank(row))):
        bins = grid.touched(row["t_start_ms"], row["t_end_ms"])
        states[bins], ranks[bins] = row["state"], _rank(row)
    if unmarked_absent:
        states[states == UNASSESSED] = State.ABSENT
    present = [row for row in rows if row["state"] == State.PRESENT]
    singles = np.unique([row["t_start_ms"] for row in present if is_single(row)])
    onsets, reach, uncounted = [], -np.inf, np.zeros(grid.count, bool)
    for start, end in sorted((row["t_start_ms"], row["t_end_ms"]) for row in present if not is_single(row)):
        if start > reach + 1e-6 and _follows_observed_time(start, grid, states):
            onsets.append(start)
        reach = max(reach, end)
        uncounted[grid.touched(start, end)] |= np.searchsorted(singles, start) == np.searchsorted(
            singles, end
        )
    inside = (singles >= grid.edges[0]) & (singles < grid.edges[-1])
    return Track(grid, states, ranks, singles[inside], np.array(onsets), uncounted)


def is_single(row: Row) -> bool:
    """Whether a row is one ELM, crash or change of regime. One tearing mode is still a stretch."""
    instant = row["t_start_ms"] == row["t_end_ms"]
    if row["event"] in REGIMES:
        return instant or row["category_name"] in TRANSITIONS
    return row["event"] in COUNTED and (instant or row["iscrowd"] is False)


def _for_regime(row: Row, regime: str) -> Row:
    if regime and row["state"] == State.PRESENT and row["category_name"] != regime:
        return row | {"state": State.ABSENT}
    if regime and row["state"] == State.ABSENT and row["category_name"] not in (regime, State.ABSENT.words):
        return row | {"state": State.UNCERTAIN}  # "not H" does not settle L
    return row


def _rank(row: Row) -> float:
    """Absent rows rank from 0 to 0.25, abstentions 0.5, and present rows from 0.75 to 1."""
    confidence = 1 if row["confidence"] is None else row["confidence"]
    return {State.ABSENT: (1 - confidence) / 4, State.PRESENT: (3 + confidence) / 4}.get(row["state"], 0.5)


def _follows_observed_time(start_ms: float, grid: Grid, states: np.ndarray) -> bool:
    """The edge of the window, or of a gap in the data, is not an onset."""
    first = grid.touched(start_ms, start_ms).start
    return 0 < first < grid.count and states.item(first - 1) != State.NOT_OBSERVABLE
