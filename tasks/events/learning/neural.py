"""Fits, saves and runs the network of one fold."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ....storage.labels import REGIMES
from ...neural.trainer import Recipe, seeded, train
from ...neural.weights import load_tensors, save_tensors
from .examples import Example, best_shift
from .features import Features
from .network import SHAPES, Detector

BATCH = 8
LEARNING_RATE = 3e-3
SINGLE_WEIGHT = 4
"""Extra loss at single events, which fill few steps."""


def fit(
    event: str, fitting: Sequence[Example], inner: Sequence[Example], path: Path, steps: int, seed: int
) -> None:
    """Train on `fitting`; the `inner` shots choose the stopping point and the threshold."""
    shape, first = SHAPES[event], fitting[0]
    sizes = {"features": len(first.features.values), "outputs": len(first.targets)}
    sizes["spectral"] = first.features.values.ndim == 3
    with seeded(seed):
        model = Detector(shape, **sizes)  # pyright: ignore[reportArgumentType]
    mean, scale = _moments(fitting)
    model.mean.view(-1).copy_(torch.from_numpy(mean))
    model.scale.view(-1).copy_(torch.from_numpy(scale))
    # Half of the crops are centred on a present step, or rare phenomena would seldom be seen.
    pools = [_steps_where(fitting, np.isfinite), _steps_where(fitting, lambda targets: targets > 0.5)]

    def loss(model: nn.Module, batch: np.ndarray, draws: np.random.Generator) -> Tensor:
        crops = []
        for pool in (pools[position % 2] if len(pools[1]) else pools[0] for position in range(len(batch))):
            shot, step = pool[draws.integers(len(pool))]
            start, chosen = step - draws.integers(shape.crop), fitting[shot]
            crops.append(
                [_crop(part, start, shape.crop) for part in (chosen.features.values, chosen.targets)]
            )
        values, targets = (torch.from_numpy(np.stack(parts)) for parts in zip(*crops, strict=True))
        return _loss(model(values), targets)

    def validate(model: nn.Module) -> float:
        return float(np.mean([_loss(model(_batch(e.features.values)), _batch(e.targets)) for e in inner]))

    train(
        model, loss, Recipe(steps * BATCH, 1, BATCH, LEARNING_RATE, seed=seed, checks=10), validate=validate
    )
    if event not in REGIMES:
        model.shift[0] = best_shift([_run(model, e.features) for e in inner], inner)
    if not any((e.targets[-1] > 0.5).any() for e in fitting):
        model.shift[-1] = 1e6  # it has never seen a single event, so it must report none
    save_tensors(path, model.state_dict(), sizes)


def load(event: str, path: Path) -> Callable[[Features], np.ndarray]:
    tensors, sizes = load_tensors(path)
    model = Detector(SHAPES[event], **sizes).eval()
    model.load_state_dict(tensors)
    return lambda features: _run(model, features)


@torch.no_grad()
def _run(model: nn.Module, features: Features) -> np.ndarray:
    return model(_batch(features.values))[0].numpy()


def _batch(values: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(values))[None]


def _moments(examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    sums = np.zeros((3, len(examples[0].features.values)))
    for example in examples:
        values = example.features.values.reshape(sums.shape[1], -1).astype(np.float64)
        sums += [np.isfinite(values).sum(1), np.nansum(values, 1), np.nansum(values**2, 1)]
    mean, square = sums[1:] / np.maximum(sums[0], 1)
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    return mean, np.where(spread > 1e-6, spread, 1)


def _steps_where(examples: Sequence[Example], test: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    found = [np.flatnonzero(test(example.targets[:-1]).any(axis=0)) for example in examples]
    return np.stack([np.repeat(np.arange(len(found)), list(map(len, found))), np.concatenate(found)], axis=1)


def _crop(values: np.ndarray, start: int, length: int) -> np.ndarray:
    cut = values[..., max(start, 0) : start + length]
    crop = np.full((*values.shape[:-1], length), np.nan, np.float32)
    crop[..., max(-start, 0) :][..., : cut.shape[-1]] = cut
    return crop


def _loss(odds: Tensor, targets: Tensor) -> Tensor:
    """Each output's mean cross-entropy over the steps that have a target, summed."""
    known, wanted = targets.isfinite(), targets.nan_to_num(0)
    weights = known.float()
    weights[:, -1] *= 1 + SINGLE_WEIGHT * wanted[:, -1]
    errors = functional.binary_cross_entropy_with_logits(odds, wanted, weights, reduction="none")
    return (errors.sum((0, 2)) / known.sum((0, 2)).clamp(min=1)).sum()
