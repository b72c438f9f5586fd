"""One complex ridge per toroidal mode, from the midplane's radial profiles to the plates'."""

from collections.abc import Sequence

import numpy as np

from ...arrays import block_bytes, to_device, to_host
from ..planes import Planes
from ..ridge import fit_ridge
from .base import SharedFitModel, Training

CACHED_BYTES = 2**21


def apply_weights(weights: np.ndarray, inputs: Planes) -> np.ndarray:
    """Modes (frame, k, target, x) from weights (k, input × x, target × x); further modes are zero."""
    frames, modes, _, rows = inputs.modes.shape
    output = np.zeros((frames, modes, weights.shape[-1]), np.complex64)
    np.matmul(inputs.by_mode[: len(weights)], weights, out=output.swapaxes(0, 1)[: len(weights)])
    return output.reshape(frames, modes, -1, rows)


class ModeRidge(SharedFitModel):
    """Nothing mixes modes, so turning the inputs toroidally turns the prediction with them."""

    name = "mode_ridge"
    by_mode = True
    mode_limit: int | None = None

    def learn(self, trainings: Sequence[Training]) -> list[dict[str, np.ndarray]]:
        latest = max(trainings, key=lambda training: training.lag)
        context, split, targets = latest.context, latest.inner_split(), len(latest.targets.names)
        inputs = latest.inputs.by_mode[: self.mode_limit]
        outputs = [training.targets.by_mode[: self.mode_limit] for training in trainings]
        states = [
            {
                "weights": np.empty((len(inputs), inputs.shape[-1], output.shape[-1]), inputs.dtype),
                "penalty": np.empty((len(inputs), targets)),
            }
            for output in outputs
        ]
        # A batch of modes should stay in a CPU's cache, whereas a GPU wants as many as fit.
        mode_bytes = sum(matrices[0].nbytes for matrices in (inputs, *outputs))
        step = max((block_bytes("cuda") if context.device == "cuda" else CACHED_BYTES) // mode_bytes, 1)
        for start in range(0, len(inputs), step):
            batch = slice(start, start + step)
            given, *wanted = (to_device(matrices[batch], context.device) for matrices in (inputs, *outputs))
            fits = fit_ridge(given, wanted, split, targets, context.criterion)
            for state, fit in zip(states, fits, strict=True):
                state["weights"][batch], state["penalty"][batch] = to_host(fit.weights), to_host(fit.penalty)
        return states

    def predict(self, inputs: Planes) -> np.ndarray:
        return apply_weights(self.state["weights"], inputs)


class MeanOnly(ModeRidge):
    """The n = 0 block of the per-mode ridge alone."""

    name = "n0_only"
    by_mode = False
    mode_limit = 1
