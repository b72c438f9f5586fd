"""Ridge on the leading principal components of whole planes, which knows nothing of the torus."""

from collections.abc import Sequence

import numpy as np

from ..components import expand, fit_planes, principal_directions
from ..planes import Planes
from .base import SharedFitModel, Training

COMPONENTS = 256


class PCARidge(SharedFitModel):
    name = "pca_ridge"

    def learn(self, trainings: Sequence[Training]) -> list[dict[str, np.ndarray]]:
        latest = max(trainings, key=lambda training: training.lag)
        features = latest.inputs.flat
        directions = principal_directions(features, COMPONENTS)
        targets = [training.targets for training in trainings]
        fits = fit_planes(features @ directions, targets, latest.inner_split(), latest.context.criterion)
        return [{"directions": directions, "weights": fit.weights} for fit in fits]

    def predict(self, inputs: Planes) -> np.ndarray:
        return expand(inputs.flat @ self.state["directions"], self.state["weights"])


class SelfRidge(SharedFitModel):
    """PCA ridge from each target's own earlier plane: the bar for what the midplane adds."""

    name = "self_ridge"
    source = "plate"

    def learn(self, trainings: Sequence[Training]) -> list[dict[str, np.ndarray]]:
        latest = max(trainings, key=lambda training: training.lag)
        states: list[dict[str, np.ndarray]] = [{} for _ in trainings]
        for name in latest.targets.names:
            features = latest.inputs.channels((name,)).flat
            directions = principal_directions(features, COMPONENTS)
            targets = [training.targets.channels((name,)) for training in trainings]
            fits = fit_planes(features @ directions, targets, latest.inner_split(), latest.context.criterion)
            for state, fit in zip(states, fits, strict=True):
                state |= {f"{name}.directions": directions, f"{name}.weights": fit.weights}
        return states

    def predict(self, inputs: Planes) -> np.ndarray:
        parts = [
            expand(
                inputs.channels((name,)).flat @ self.state[f"{name}.directions"],
                self.state[f"{name}.weights"],
            )
            for name in inputs.names
        ]
        return np.concatenate(parts, axis=2)
