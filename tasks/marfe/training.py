"""Fitting a forecaster on windows of the training shots, checked on whole validation shots."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..neural.trainer import History, Recipe, seeded, train
from .examples import Examples
from .inputs import INPUT_AREAS, is_ready
from .network import Forecaster, initial_state
from .refinement import FEATURES, Refinement

BURN_IN, SCORED = 40, 40
"""Cycles of a training window that only build the encoder's state, and those that enter the loss."""
BATCH, LOSS_SAMPLES = 32, 384
AREA_WEIGHT = 0.1


@dataclass(frozen=True)
class _Windows:
    inputs: Tensor
    targets: Tensor
    future_areas: Tensor

    @classmethod
    def cut(cls, shots: Sequence[Examples]) -> _Windows:
        parts = []
        for shot in shots:
            table = np.column_stack([shot.target, shot.future_areas, shot.inputs]).astype(np.float32)
            table = np.pad(table, ((0, BURN_IN + SCORED), (0, 0)), constant_values=np.nan)
            for start in range(0, max(len(shot.target) - BURN_IN, 1), SCORED):
                window = table[start : start + BURN_IN + SCORED].copy()
                window[: BURN_IN if start else 0, 0] = np.nan
                if np.isfinite(window[:, 0]).any():
                    parts.append(window)
        windows = torch.from_numpy(np.stack(parts))
        return cls(windows[..., 4:], windows[..., 0], windows[..., 1:4])


def _prepare(network: Forecaster, shots: Sequence[Examples], refinement: Refinement) -> None:
    ready = np.concatenate([shot.inputs[is_ready(shot.inputs)] for shot in shots]).astype(np.float64)
    spread = ready.std(0)
    spread[INPUT_AREAS] = spread[INPUT_AREAS].max()  # a region may hardly light up in training
    gated = [FEATURES.index("greenwald_fraction"), FEATURES.index("temperature")]
    network.centre.copy_(torch.tensor(ready.mean(0)))
    network.scale.copy_(torch.tensor(np.where(spread > 0, spread, 1)))
    network.gate_thresholds.copy_(torch.tensor(refinement.thresholds[gated] * [1, -1]))
    network.gate_widths.copy_(torch.tensor(refinement.widths[gated]))


def _logits(network: Forecaster, shots: Sequence[Examples]) -> tuple[Tensor, Tensor]:
    """Uncalibrated logits and targets of whole shots, read from their first cycle as a stream reads them."""

    def padded(arrays: list[np.ndarray]) -> Tensor:
        tensors = [torch.tensor(array, dtype=torch.float32) for array in arrays]
        return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=math.nan)

    inputs, targets = padded([shot.inputs for shot in shots]), padded([shot.target for shot in shots])
    known = targets.isfinite()
    return network.forecast(network.encode(inputs)[0][known], inputs[known])[:, 0], targets[known]


def fit_forecaster(
    training: Sequence[Examples],
    validation: Sequence[Examples],
    refinement: Refinement,
    steps: int,
    seed: int,
    **structure: bool,
) -> tuple[Forecaster, History]:
    from sklearn.linear_model import LogisticRegression

    with seeded(seed):
        network = Forecaster(**structure)
    _prepare(network, training, refinement)
    windows = _Windows.cut(training)
    # Unweighted: class weights push every cycle with a MARFE toward 1, whether or not it still grows.
    cross_entropy = functional.binary_cross_entropy_with_logits

    def loss(_: Any, batch: np.ndarray, random: np.random.Generator) -> Tensor:
        inputs, targets = windows.inputs[batch], windows.targets[batch]
        # Neighbouring cycles say nearly the same, and the ODE is the costly part.
        picked = tuple(
            torch.from_numpy(random.permutation(targets.isfinite().nonzero().numpy())[:LOSS_SAMPLES]).T
        )
        forecast = network.forecast(network.encode(inputs)[0][picked], inputs[picked])
        areas = windows.future_areas[batch][picked] / network.scale[INPUT_AREAS]
        areas = torch.where(areas.isnan(), forecast[:, 1:].detach(), areas)
        return cross_entropy(forecast[:, 0], targets[picked]) + AREA_WEIGHT * functional.huber_loss(
            forecast[:, 1:], areas
        )

    count = len(windows.inputs)
    epochs = math.ceil(steps / math.ceil(count / BATCH))
    recipe = Recipe(count, epochs, BATCH, learning_rate=5e-3, seed=seed, checks=16, patience=8)
    history = train(
        network, loss, recipe, validate=lambda _: float(cross_entropy(*_logits(network, validation)))
    )
    with torch.no_grad():
        logits, targets = _logits(network, validation)
    platt = LogisticRegression().fit(logits.double().numpy()[:, None], targets.numpy())
    # A negative slope would turn the ranking over.
    network.calibration.copy_(
        torch.tensor([max(np.ravel(platt.coef_)[0], 1e-3), np.ravel(platt.intercept_)[0]])
    )
    return network, history


@torch.no_grad()
def batch_risk(network: Forecaster, inputs: np.ndarray) -> np.ndarray:
    """A whole shot's risks at once; NaN where no forecast may be given."""
    risk = network(torch.from_numpy(inputs), initial_state())[0].numpy()
    return np.where(is_ready(inputs), risk, np.nan)
