"""Stacks of planes, held as toroidal modes so that fitting and scoring need no further transforms."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


def mode_weights(nz: int) -> np.ndarray:
    """Factors on the orthonormal `rfft` after which the modes' squares add up to the cells' squares."""
    k = np.arange(nz // 2 + 1)
    return np.where((k == 0) | (2 * k == nz), 1, np.sqrt(2)).astype(np.float32)


def to_modes(values: np.ndarray) -> np.ndarray:
    """Real planes (frame, ..., z) as modes (frame, k, ...)."""
    from scipy import fft

    modes = np.asarray(fft.rfft(values, norm="ortho"))
    modes *= mode_weights(values.shape[-1])
    return np.ascontiguousarray(np.moveaxis(modes, -1, 1))


def to_values(modes: np.ndarray, nz: int) -> np.ndarray:
    """Modes (frame, k, ...) as real planes (frame, ..., z)."""
    from scipy import fft

    scaled = np.divide(np.moveaxis(modes, 1, -1), mode_weights(nz), order="C")
    return np.asarray(fft.irfft(scaled, nz, norm="ortho"))


@dataclass(frozen=True)
class Planes:
    """Standardised fluctuations of several channels on the SOL rows, in the midplane's frame."""

    modes: np.ndarray
    """Complex (frame, k, channel, x), scaled so that the sum of |modes|² is that of values²."""
    frames: np.ndarray
    """Each frame's rising place on the cadence grid; holes skip numbers."""
    names: tuple[str, ...]
    """Of the channels: `Te` at the midplane, `outer_Te` on a plate."""
    nz: int

    @classmethod
    def of(cls, values: np.ndarray, names: tuple[str, ...], frames: np.ndarray | None = None) -> Self:
        """From real planes (frame, channel, x, z)."""
        frames = np.arange(len(values)) if frames is None else frames
        return cls(to_modes(np.asarray(values, np.float32)), frames, tuple(names), values.shape[-1])

    @property
    def values(self) -> np.ndarray:
        """Real (frame, channel, x, z); each use transforms anew."""
        return to_values(self.modes, self.nz)

    @property
    def by_mode(self) -> np.ndarray:
        """One matrix for each mode: (k, frame, channel × x)."""
        return self.modes.reshape(*self.modes.shape[:2], -1).swapaxes(0, 1)

    @property
    def flat(self) -> np.ndarray:
        """One real vector for each frame, with the same lengths and angles as the flattened values."""
        modes = np.ascontiguousarray(self.modes)
        return modes.reshape(len(self), -1).view(np.real(modes).dtype)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, samples: slice | np.ndarray) -> Self:
        return replace(self, modes=self.modes[samples], frames=self.frames[samples])

    def at(self, frames: np.ndarray) -> Self:
        """The planes of these existing frames; a view, unless they skip some."""
        index = np.searchsorted(self.frames, frames)
        whole = len(index) and index[-1] - index[0] == len(index) - 1
        return self[slice(index[0], index[-1] + 1) if whole else index]

    def channels(self, names: tuple[str, ...]) -> Self:
        if names == self.names:
            return self
        index = [self.names.index(name) for name in names]
        return replace(self, modes=self.modes.take(index, axis=2), names=names)

    def rolled(self, cells: int) -> Self:
        """As `np.roll` of the values along z."""
        turn = np.exp(-2j * np.pi * cells * np.arange(self.modes.shape[1]) / self.nz)
        return replace(self, modes=self.modes * turn.astype(self.modes.dtype)[:, None, None])
