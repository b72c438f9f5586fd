"""Models that learn next to nothing."""

from collections.abc import Sequence

import numpy as np

from ..planes import Planes
from .base import Model, SharedFitModel, Training


def upstream_field(target: str, inputs: tuple[str, ...]) -> str:
    """The target's own field or, for one that the midplane lacks (such as q), Te or else the first input."""
    return next(name for name in (target.partition("_")[2], "Te", inputs[0]) if name in inputs)


def _row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(x,): Σ left·right over frames and modes, for complex (frame, k, x)."""
    by_frame = np.einsum("tkx,tkx->tx", left.view(np.float32), right.view(np.float32))
    return by_frame.sum(axis=0, dtype=np.float64).reshape(-1, 2).sum(axis=1)


class FieldLineIdentity(SharedFitModel):
    """The midplane, carried along the field lines, times one least-squares gain a row."""

    name = "identity"

    def learn(self, trainings: Sequence[Training]) -> list[dict[str, np.ndarray]]:
        inputs = trainings[0].inputs
        sources = np.array(
            [inputs.names.index(upstream_field(name, inputs.names)) for name in trainings[0].targets.names]
        )
        upstream = [inputs.modes[:, :, source] for source in sources]
        power = np.maximum([_row_products(field, field) for field in upstream], 1e-30)
        states = []
        for training in trainings:
            overlap = [
                _row_products(field, training.targets.modes[:, :, i]) for i, field in enumerate(upstream)
            ]
            states.append({"sources": sources, "gain": (overlap / power).astype(np.float32)})
        return states

    def predict(self, inputs: Planes) -> np.ndarray:
        output = inputs.modes.take(self.state["sources"], axis=2)
        output *= self.state["gain"]
        return output


class Persistence(Model):
    """The plate stays as it is."""

    name = "persistence"
    source = "plate"

    def fit(self, training: Training) -> None:
        """There is nothing to learn."""

    def predict(self, inputs: Planes) -> np.ndarray:
        return inputs.modes
