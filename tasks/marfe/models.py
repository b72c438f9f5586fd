"""All trained networks and baselines together, run over whole shots."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ..neural.weights import load_tensors
from .baselines import NETWORKS, baseline_scores
from .inputs import Cleaner
from .labelled import Shots
from .network import Forecaster
from .training import batch_risk


@dataclass(frozen=True)
class Models:
    networks: dict[str, Forecaster]
    cleaner: Cleaner
    logistic: list[float]

    @classmethod
    def load(cls, folder: Path, names: Iterable[str], cleaner: Cleaner, logistic: list[float]) -> Self:
        networks = {name: Forecaster(NETWORKS[name].ode, NETWORKS[name].gated).eval() for name in names}
        for name, network in networks.items():
            network.load_state_dict(load_tensors(folder / f"{name}.safetensors")[0])
        return cls(networks, cleaner, logistic)

    def scores(self, shots: Shots) -> dict[str, dict[int, np.ndarray]]:
        """Per model, shot and cycle; NaN where no forecast is given."""
        scores: dict[str, dict[int, np.ndarray]] = {}
        for shot, observations in shots.items():
            risks = {
                name: batch_risk(network, NETWORKS[name].cleaner(self.cleaner).inputs(observations))
                for name, network in self.networks.items()
            }
            for name, score in (risks | baseline_scores(observations, self.cleaner, self.logistic)).items():
                scores.setdefault(name, {})[shot] = score.astype(np.float64)
        return scores
