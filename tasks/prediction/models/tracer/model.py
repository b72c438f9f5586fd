"""`tracer`: a local, pooled transfer with history, plus whatever a per-mode ridge clearly adds to it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...planes import Planes
from ..base import SharedFitModel, Training
from ..mode_ridge import apply_weights
from .advection import advection
from .band import Band
from .folds import Folds
from .local import ZONE_SHARING, fit_local
from .remote import complete
from .stacking import harmless_gain, zone_weights
from .stencil import Stencil, frame_to_frame

RESIDUAL_PLANES = 256


def mean_gain(truth: np.ndarray, predicted: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(column, x): how far to believe the n = 0 prediction, from out-of-fold values (sample, column, x)."""
    zones = zone_weights(truth.shape[-1])
    sums = (
        np.add.reduceat(part, starts) @ (zones + ZONE_SHARING).T for part in (truth * predicted, predicted**2)
    )
    return (harmless_gain(*sums) @ zones).astype(np.float32)


def value_range(planes: Planes) -> np.ndarray:
    """(2, channel, x): the lowest and highest n = 0 value of each row."""
    means = np.real(planes.modes[:, 0])
    return np.stack([means.min(axis=0), means.max(axis=0)])


class Tracer(SharedFitModel):
    """Every choice is cross-validated inside the training block; docs/prediction.md gives the method."""

    name = "tracer"
    history = 12

    def learn(self, trainings: Sequence[Training]) -> list[dict[str, np.ndarray]]:
        inputs, lags = trainings[0].inputs, [training.lag for training in trainings]
        derived, largest = advection(inputs)
        stencil, step = Stencil(len(inputs.names), derived.shape[2], self.history), frame_to_frame(inputs)
        folds = Folds(len(inputs), max(lags))
        kept = np.linspace(0, len(inputs) - 1, min(len(inputs), RESIDUAL_PLANES)).round().astype(int)

        # Two drifting profiles always seem related, so n = 0 learns only from what a trend cannot explain.
        transfers = []
        for modes, detrend in ((slice(0, 1), True), (slice(1, None), False)):
            targets = [training.targets.modes[:, modes] for training in trainings]
            if targets[0].size:
                band = Band(
                    inputs.modes[:, modes],
                    derived[:, modes],
                    targets,
                    lags,
                    inputs.frames,
                    step[modes],
                    stencil,
                    replace(folds, detrend=detrend),
                )
                by_mode = fit_local(band).swapaxes(0, 1)
                transfers += [complete(band, k, weights, kept) for k, weights in enumerate(by_mode)]
        local, remote, unseen = (np.stack(part) for part in zip(*transfers, strict=True))
        del transfers

        states = []
        by_lag = (np.split(array, len(lags), axis) for array, axis in ((local, 3), (remote, 2), (unseen, 2)))
        starts = np.searchsorted(kept, [fold.start for fold in folds.slices])
        for training, near, far, predicted in zip(trainings, *by_lag, strict=True):
            residuals = training.targets.modes[kept]
            gain = mean_gain(residuals[:, 0].real, predicted[0].real, starts)
            predicted[0] *= gain
            residuals -= predicted.swapaxes(0, 1)
            for fold in np.split(residuals, starts[1:]):
                fold[:] = folds.about_the_rest(fold.reshape(len(fold), -1).T).T.reshape(fold.shape)
            states.append(
                {
                    "step": step,
                    "local": near,
                    "remote": far,
                    "mean_gain": gain,
                    "residuals": residuals,
                    "input_range": value_range(inputs),
                    "target_range": value_range(training.targets),
                    "advection_limit": largest,
                }
            )
        return states

    def predict(self, inputs: Planes) -> np.ndarray:
        state = self.state
        derived, _ = advection(inputs, state["advection_limit"])
        stencil = Stencil(len(inputs.names), derived.shape[2], self.history)
        # Where a profile has drifted past anything seen in training, the edge of that range stands for it.
        mean = np.clip(np.real(inputs.modes[:, :1]), *state["input_range"]).astype(np.complex64)
        output = apply_weights(state["remote"], inputs)
        output[:, :1] = apply_weights(state["remote"][:1], replace(inputs, modes=mean))
        for k, (weights, step) in enumerate(zip(state["local"], state["step"], strict=True)):
            features = stencil.gather(
                (inputs.modes[:, k] if k else mean[:, 0], derived[:, k]), inputs.frames, step
            )
            output[:, k] += (weights.mT @ features).T
        output[:, 0] = np.clip(np.real(output[:, 0]) * state["mean_gain"], *state["target_range"])
        if inputs.nz % 2 == 0:
            output[:, -1].imag = 0
        return output

    def residuals(self) -> np.ndarray:
        return self.state["residuals"]


class TracerOneFrame(Tracer):
    """Without history, so that it sees just what the per-mode ridge sees."""

    name = "tracer_one_frame"
    history = 1
