"""Sets of time in many shots at once. Shots are laid end to end on one axis of whole microseconds."""

from dataclasses import dataclass

import numpy as np

SHOT_LENGTH = 2**40
"""Twelve days, with a shot's time zero in the middle."""


def ticks(milliseconds: np.ndarray | float) -> np.ndarray:
    limit = SHOT_LENGTH // 2 - 2
    return np.clip(np.rint(np.multiply(milliseconds, 1000)), -limit, limit).astype(np.int64)


def position(shot: np.ndarray, milliseconds: np.ndarray | float) -> np.ndarray:
    return shot * SHOT_LENGTH + SHOT_LENGTH // 2 + ticks(milliseconds)


def milliseconds(positions: np.ndarray) -> np.ndarray:
    return (positions % SHOT_LENGTH - SHOT_LENGTH // 2) / 1000


@dataclass(frozen=True)
class TimeSet:
    """Sorted, separate, half-open intervals."""

    start: np.ndarray
    end: np.ndarray

    @classmethod
    def of(cls, start: np.ndarray, end: np.ndarray) -> TimeSet:
        """The union of any intervals. An instant lasts one tick."""
        order = np.argsort(start, kind="stable") if (start[1:] < start[:-1]).any() else slice(None)
        start, reach = start[order], np.maximum.accumulate(np.maximum(end, start + 1)[order])
        opens = np.ones(len(start), bool)
        opens[1:] = start[1:] > reach[:-1]
        return cls(start[opens], reach[np.roll(opens, -1)])

    @property
    def shot(self) -> np.ndarray:
        return self.start // SHOT_LENGTH

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, keep: np.ndarray) -> TimeSet:
        return TimeSet(self.start[keep], self.end[keep])

    def __or__(self, other: TimeSet) -> TimeSet:
        return TimeSet.of(np.concatenate([self.start, other.start]), np.concatenate([self.end, other.end]))

    def __and__(self, other: TimeSet) -> TimeSet:
        first = np.searchsorted(other.end, self.start, "right")
        count = np.searchsorted(other.start, self.end, "left") - first
        mine = np.repeat(np.arange(len(self)), count)
        theirs = np.arange(len(mine)) + np.repeat(first - (count.cumsum() - count), count)
        return TimeSet(
            np.maximum(self.start[mine], other.start[theirs]), np.minimum(self.end[mine], other.end[theirs])
        )

    def __sub__(self, other: TimeSet) -> TimeSet:
        return self & TimeSet(np.append(-1, other.end), np.append(other.start, np.iinfo(np.int64).max))

    def before(self, other: TimeSet, within_ms: float) -> TimeSet:
        """Those that start before one of `other` in their shot, and end at most `within_ms` before it."""
        following = np.append(other.start, -1)[np.searchsorted(other.start, self.start, "right")]
        return self[(following // SHOT_LENGTH == self.shot) & (following - self.end <= ticks(within_ms))]

    def after(self, other: TimeSet, within_ms: float) -> TimeSet:
        """Those that start after one of `other` does in their shot, and at most `within_ms` after its end."""
        latest = np.append(-1, other.end)[np.searchsorted(other.start, self.start, "left")]
        return self[(latest // SHOT_LENGTH == self.shot) & (self.start - latest <= ticks(within_ms))]


NEVER = TimeSet(np.zeros(0, np.int64), np.zeros(0, np.int64))
