"""What a plate row sees of the midplane: its own field line and its neighbours', now and a little earlier."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ...planes import Planes

TAP_STARTS = (0, 1, 2, 3, 6)
TAPS_BY_OFFSET = {0: None, 1: 3, 2: 1}
"""How many of the most recent taps a row this far from the field line contributes."""
RADIAL_DECAY = 3
TIME_DECAY = 16


def frame_to_frame(inputs: Planes) -> np.ndarray:
    """(k, x): each mode's complex correlation with itself one frame earlier. Its phase is the drift."""
    later = np.flatnonzero(np.diff(inputs.frames) == 1) + 1
    step = np.zeros((inputs.modes.shape[1], inputs.modes.shape[-1]), np.complex64)
    for k in range(len(step)):
        now, before = inputs.modes[later, k], inputs.modes[later - 1, k]
        power = (np.abs(now) ** 2 + np.abs(before) ** 2).sum(axis=(0, 1)) / 2
        step[k] = (now * before.conj()).sum(axis=(0, 1)) / np.maximum(power, 1e-30)
    return step


def drift_phase(step: np.ndarray) -> np.ndarray:
    return np.exp(1j * np.angle(step)).astype(np.complex64)


@dataclass(frozen=True)
class Stencil:
    """A feature is one field, on one row, summed over one tap: the frames 0, 1, 2, 3-5 or 6-11 ago."""

    fields: int
    derived: int
    """Further fields, seen on the row's own field line alone."""
    history: int

    @cached_property
    def taps(self) -> list[range]:
        starts = [start for start in TAP_STARTS if start < self.history]
        return [range(*ends) for ends in pairwise([*starts, self.history])]

    @cached_property
    def features(self) -> np.ndarray:
        """(3, feature): each one's radial offset, tap and field."""
        return np.array(
            [
                (offset, tap, field)
                for offset in range(-max(TAPS_BY_OFFSET), max(TAPS_BY_OFFSET) + 1)
                for tap in range(len(self.taps))[: TAPS_BY_OFFSET[abs(offset)]]
                for field in range(self.fields + (0 if offset else self.derived))
            ]
        ).T

    @property
    def remoteness(self) -> np.ndarray:
        """(feature,): the factor on each one's penalty, which grows with distance and age."""
        offset, tap, _ = self.features
        age = np.array([frames.start for frames in self.taps])[tap]
        return np.exp(2 * (np.abs(offset) / RADIAL_DECAY + age / TIME_DECAY)).astype(np.float32)

    def gather(self, fields: Sequence[np.ndarray], frames: np.ndarray, step: np.ndarray) -> np.ndarray:
        """One mode's features (x, feature, sample), from arrays (sample, field, x) and its `step` (x,).

        Earlier frames are carried along the drift to the present, so that their weights vary slowly with
        radius and mode number. A frame that the block lacks is estimated from the one after it.
        """
        rows, reach = len(step), max(TAPS_BY_OFFSET)
        present = np.ascontiguousarray(np.concatenate(fields, axis=1).T)
        phase, memory = drift_phase(step)[:, None, None], np.abs(step)[:, None, None]
        padded = np.zeros((rows + 2 * reach, len(self.taps), *present.shape[1:]), np.complex64)
        past = present
        for tap, ages in enumerate(self.taps):
            for age in ages:
                if age:
                    source = np.searchsorted(frames, frames - age)
                    missing = np.flatnonzero(frames[source] != frames - age)
                    estimate = memory * past[..., missing]
                    past = present.take(source, axis=-1) * phase**age
                    past[..., missing] = estimate
                padded[reach:-reach, tap] += past
        offset, tap, field = self.features
        return padded[np.arange(reach, reach + rows)[:, None] + offset, tap, field]
