"""The models that are compared, and the scores of those that need no network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .examples import Examples
from .inputs import INPUT_AREA_CHANGES, INPUT_AREAS, INPUT_GREENWALD, INPUT_TEMPERATURE, Cleaner, is_ready
from .observer import TIME

FORECAST = "forecast"


@dataclass(frozen=True)
class Variant:
    ode: bool = True
    gated: bool = True
    refined: bool = True

    def cleaner(self, fitted: Cleaner) -> Cleaner:
        return fitted if self.refined else Cleaner(fitted.camera, None)


NETWORKS = {
    FORECAST: Variant(),
    "encoder_alone": Variant(ode=False),
    "no_gate": Variant(gated=False),
    "raw_labels": Variant(refined=False),
}


def fit_logistic(shots: Sequence[Examples]) -> list[float]:
    """Weights on the forecaster's own inputs."""
    from sklearn.linear_model import LogisticRegression

    inputs = np.concatenate([shot.inputs for shot in shots]).astype(np.float64)
    target = np.concatenate([shot.target for shot in shots])
    inputs, target = inputs[np.isfinite(target)], target[np.isfinite(target)]
    scale = np.where(inputs.std(0) > 0, inputs.std(0), 1)
    fit = LogisticRegression(class_weight="balanced", max_iter=500).fit(
        (inputs - inputs.mean(0)) / scale, target
    )
    return (np.ravel(fit.coef_) / scale).tolist()


def baseline_scores(
    observations: np.ndarray, cleaner: Cleaner, logistic: list[float]
) -> dict[str, np.ndarray]:
    """Higher means riskier; NaN wherever the forecaster gives no answer either."""
    inputs = cleaner.inputs(observations).astype(np.float64)
    scores = {
        "logistic": inputs @ logistic,
        "greenwald": inputs[:, INPUT_GREENWALD],
        "temperature": -inputs[:, INPUT_TEMPERATURE],
        "area_slope": inputs[:, INPUT_AREA_CHANGES] @ cleaner.weights,
        "area": inputs[:, INPUT_AREAS] @ cleaner.weights,
        "time": observations[:, TIME],
        "constant": np.zeros(len(inputs)),
    }
    return {name: np.where(is_ready(inputs), score, np.nan) for name, score in scores.items()}
