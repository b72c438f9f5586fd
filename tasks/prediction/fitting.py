"""Fitting a model for a group of lags, whole or as runs of toroidal modes on separate workers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...storage.files import atomic
from .models.base import Context, Model, SharedFitModel, pair
from .record import Record


@dataclass(frozen=True)
class Fit:
    """It is given the training block alone."""

    model: Model
    lags: tuple[int, ...]
    source: Record
    targets: Record
    context: Context
    stem: Path
    """Of the files that hold the `parts`."""
    workers: int

    @property
    def parts(self) -> Sequence[range]:
        """The runs of modes that `fit_part` must fit first; none for a model that mixes modes."""
        if not (isinstance(self.model, SharedFitModel) and self.model.by_mode):
            return []
        modes = len(self.targets.scaling.phase)
        step = -(-modes // self.workers)
        return [range(start, start + step) for start in range(0, modes, step)]

    def _file(self, modes: range, lag: int) -> Path:
        return self.stem.with_name(f"{self.stem.name}-{modes.start}-{lag}.npz")

    def _fit(self, modes: slice) -> list[Model]:
        blocks = (record.training for record in (self.source, self.targets))
        inputs, targets = (replace(planes, modes=planes.modes[:, modes]) for planes in blocks)
        return self.model.fit_lags(pair(inputs, targets, self.lags, self.context))

    def fit_part(self, modes: range) -> None:
        for lag, model in zip(self.lags, self._fit(slice(modes.start, modes.stop)), strict=True):
            assert isinstance(model, SharedFitModel)
            with atomic(self._file(modes, lag)) as temporary:
                np.savez(temporary, allow_pickle=False, **model.state)

    def models(self) -> list[Model]:
        """One for each lag."""
        return [self._joined(lag) for lag in self.lags] if self.parts else self._fit(slice(None))

    def _joined(self, lag: int) -> Model:
        assert isinstance(self.model, SharedFitModel)
        states = []
        for modes in self.parts:
            with np.load(self._file(modes, lag)) as file:
                states.append(dict(file))
        return self.model.with_state(
            {name: np.concatenate([one[name] for one in states]) for name in states[0]}
        )
