"""The training samples of some toroidal modes, at every lag."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .folds import Folds
from .stencil import Stencil


@dataclass(frozen=True)
class Band:
    inputs: np.ndarray
    """(sample, k, field, x)."""
    derived: np.ndarray
    """Likewise, the fields made from those."""
    targets: Sequence[np.ndarray]
    """For each lag, (sample, k, target, x)."""
    lags: Sequence[int]
    frames: np.ndarray
    step: np.ndarray
    """(k, x), from `frame_to_frame`."""
    stencil: Stencil
    folds: Folds

    def features(self, k: int) -> np.ndarray:
        """(x, feature, sample)."""
        return self.stencil.gather((self.inputs[:, k], self.derived[:, k]), self.frames, self.step[k])

    def outputs(self, k: int) -> np.ndarray:
        """(x, column, sample), where the columns are every lag's targets."""
        return np.concatenate([target[:, k].T for target in self.targets], axis=1)

    @property
    def column_lags(self) -> np.ndarray:
        return np.repeat(self.lags, self.targets[0].shape[2])
