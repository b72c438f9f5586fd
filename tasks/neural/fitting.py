"""Training a network on planes that stay on its device, with the same random roll on inputs and targets."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .options import FitOptions
from .trainer import History, Recipe, train

CELLS_AT_ONCE = {"cpu": 2**14, "cuda": 2**18}


def fit_network(
    network: nn.Module,
    inputs: np.ndarray,
    targets: np.ndarray,
    split: tuple[slice, slice],
    options: FitOptions,
    *,
    seed: int = 0,
    compiled: bool = False,
    **supervision: Any,
) -> History:
    """Fit (frame, channel, x, z) planes on the first slice, keeping the weights that do best on the second.

    `supervision` goes to `train`: a time limit, a checkpoint and a watcher.
    """
    device, channels, nz = _device(network), inputs.shape[1], inputs.shape[-1]
    fitting, validating = (
        torch.from_numpy(np.concatenate([inputs[part], targets[part]], 1, dtype="f4")).to(device)
        for part in split
    )
    half_precision = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)

    def error(pairs: Tensor, columns: Tensor) -> Tensor:
        rolled = pairs.gather(-1, columns[:, None, None].expand_as(pairs))
        with torch.autocast(device.type, torch.bfloat16, enabled=half_precision):
            prediction = network(rolled[:, :channels])
        return (prediction.float() - rolled[:, channels:]).square().mean()

    measure = _compile(error) if compiled else error

    def loss(_: nn.Module, batch: np.ndarray, draws: np.random.Generator) -> Tensor:
        columns = (np.arange(nz) + draws.integers(nz, size=(len(batch), 1))) % nz
        return measure(fitting[torch.from_numpy(batch).to(device)], torch.from_numpy(columns).to(device))

    def validate(_: nn.Module) -> float:
        return (_forward(network, validating[:, :channels]) - validating[:, channels:]).square().mean().item()

    recipe = Recipe(
        len(fitting),
        options.epochs,
        options.batch_size,
        options.learning_rate,
        seed=seed,
        checks=min(40, 2 * options.epochs),
        patience=options.patience,
    )
    return train(network, loss, recipe, validate=validate, **supervision)


def _compile(function: Any) -> Any:
    from torch import _dynamo

    _dynamo.config.suppress_errors = True  # a node without a C compiler still trains, eagerly
    return torch.compile(function, dynamic=False)


def apply_network(network: nn.Module, inputs: np.ndarray) -> np.ndarray:
    """The prediction for (frame, channel, x, z) planes, in float32 on any device."""
    with torch.no_grad():
        return _forward(network.eval(), torch.from_numpy(inputs).float()).numpy()


def _forward(network: nn.Module, inputs: Tensor) -> Tensor:
    device = _device(network)
    frames = max(CELLS_AT_ONCE[device.type] // inputs[0, 0].numel(), 1)
    return torch.cat([network(part.to(device)).to(inputs.device) for part in inputs.split(frames)])


def _device(network: nn.Module) -> torch.device:
    return next(network.parameters()).device
