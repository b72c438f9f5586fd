"""The shape that every model shares."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from ....storage.errors import InputError
from ...arrays import Device
from ..data import GAP, paired_frames
from ..planes import Planes

if TYPE_CHECKING:
    from ....storage.corpus.geometry import Geometry

Criterion = Literal["error", "correlation"]
Source = Literal["midplane", "plate"]


@dataclass(frozen=True)
class Context:
    """What a fit may use besides the planes."""

    gap: int = GAP
    criterion: Criterion = "error"
    """What a penalty is chosen on."""
    seed: int = 0
    device: Device = "cpu"
    geometry: "Geometry | None" = None


@dataclass(frozen=True)
class Training:
    """Samples of the training block: `targets[i]` follows `inputs[i]` by `lag` frames."""

    inputs: Planes
    targets: Planes
    context: Context

    @property
    def lag(self) -> int:
        return int(self.targets.frames[0] - self.inputs.frames[0])

    def inner_split(self) -> tuple[slice, slice]:
        """The samples that fit and those that validate a choice."""
        return inner_split(self.inputs.frames, self.lag, self.context.gap)


def inner_split(frames: np.ndarray, lag: int, gap: int) -> tuple[slice, slice]:
    """The last 20 % of the samples validate. Those that fit end, targets included, a gap earlier.

    The gap is no longer than the validation slice, so that a short record keeps samples to fit.
    """
    length = max(len(frames) // 5, 1)
    start = len(frames) - length
    stop = int(np.searchsorted(frames + lag, frames[start - min(gap, length)]))
    return slice(0, stop), slice(start, len(frames))


def pair(inputs: Planes, targets: Planes, lags: Sequence[int], context: Context) -> list[Training]:
    """One `Training` for each lag. All have the same inputs, so that they can share a factorisation."""
    frames = paired_frames(inputs.frames, lags)
    shared = inputs.at(frames)
    return [Training(shared, targets.at(frames + lag), context) for lag in lags]


class Model(ABC):
    """A predictor of the plates. Subclass it, set `name`, and write `fit` and `predict`."""

    name: str = ""
    source: Source = "midplane"
    """Where the inputs come from. A model of the plates' own past is scored only at positive lags."""
    history: int = 1
    """How many frames, up to and including the present one, a prediction uses."""

    @abstractmethod
    def fit(self, training: Training) -> object:
        """Learn from the training samples, in place."""

    @abstractmethod
    def predict(self, inputs: Planes) -> np.ndarray:
        """One prediction for each input frame, from that frame and earlier ones.

        Either real values (frame, target, x, z), or complex modes laid out as `Planes.modes`.
        """

    def residuals(self) -> np.ndarray | None:
        """Modes (sample, k, target, x) of errors on unseen training frames. They give a distribution."""
        return None

    def fit_lags(self, trainings: Sequence[Training]) -> list[Self]:
        """A fitted copy for each lag. Override this to share work between lags, whose inputs are equal."""
        models = [copy.deepcopy(self) for _ in trainings]
        for model, training in zip(models, trainings, strict=True):
            model.fit(training)
        return models


class SharedFitModel(Model):
    """A model that fits all lags at once, and whose fitted state is a few arrays that can be saved."""

    state: dict[str, np.ndarray]
    by_mode: bool = False
    """Whether each toroidal mode is fitted on its own, along the first axis of every array of the state."""

    @abstractmethod
    def learn(self, trainings: Sequence[Training]) -> list[dict[str, np.ndarray]]:
        """The state for each lag."""

    def fit(self, training: Training) -> Self:
        (self.state,) = self.learn([training])
        return self

    def fit_lags(self, trainings: Sequence[Training]) -> list[Self]:
        return [self.with_state(state) for state in self.learn(trainings)]

    def with_state(self, state: dict[str, np.ndarray]) -> Self:
        model = copy.copy(self)
        model.state = state
        return model


def predict_planes(model: Model, inputs: Planes, names: tuple[str, ...]) -> Planes:
    """The model's prediction of the targets `names`, labelled with the frames of the inputs."""
    output = np.asarray(model.predict(inputs))
    frames, modes, _, rows = inputs.modes.shape
    in_modes = np.iscomplexobj(output)
    expected = (frames, modes, len(names), rows) if in_modes else (frames, len(names), rows, inputs.nz)
    if output.shape != expected:
        axes = "frame, k, target, x" if in_modes else "frame, target, x, z"
        raise InputError(
            f"Model {model.name} predicted an array of shape {output.shape}. Return ({axes}) = {expected}."
        )
    if in_modes:
        return Planes(np.ascontiguousarray(output, np.complex64), inputs.frames, names, inputs.nz)
    return Planes.of(output, names, inputs.frames)
