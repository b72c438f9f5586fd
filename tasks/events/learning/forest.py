"""The balanced random forest for resistive wall modes, saved as plain arrays so that loading runs no code."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import logit

from ....storage.files import atomic
from .examples import Example, best_shift
from .features import Features

TREES = 200
_MISSING = -1e30

Forest = dict[str, np.ndarray]
"""All trees' nodes in one set of arrays. A leaf points to itself."""


def fit(
    event: str, fitting: Sequence[Example], inner: Sequence[Example], path: Path, steps: int, seed: int
) -> None:
    """Each tree gets a bootstrap of the rarer class's bins, and as many of the other's."""
    from sklearn.tree import DecisionTreeClassifier

    inputs = np.concatenate([_inputs(example.features) for example in fitting])
    truth = np.concatenate([example.targets[0] for example in fitting])
    classes = [np.flatnonzero(truth == value) for value in (0, 1)]
    draws, size, trees = np.random.default_rng(seed), min(map(len, classes)), []
    for _ in range(TREES):
        rows = np.concatenate([draws.choice(members, size) for members in classes])
        tree = DecisionTreeClassifier(max_features="sqrt", random_state=draws.integers(2**31))
        trees.append(tree.fit(inputs[rows], truth[rows]).tree_)
    forest = flatten(trees)
    forest["shift"] = np.array(best_shift([_run(forest, example.features) for example in inner], inner))
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **forest)


def load(event: str, path: Path) -> Callable[[Features], np.ndarray]:
    with np.load(path) as arrays:
        return partial(_run, dict(arrays))


def flatten(trees: Sequence) -> Forest:
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1]
    forest = {
        name: np.concatenate([getattr(tree, name) for tree in trees]) for name in ("feature", "threshold")
    }
    for side in ("children_left", "children_right"):
        children = [
            np.where(tree.feature < 0, np.arange(tree.node_count), getattr(tree, side)) for tree in trees
        ]
        forest[side] = np.concatenate([nodes + root for nodes, root in zip(children, roots, strict=True)])
    share = np.concatenate([tree.value[:, 0, -1] for tree in trees])
    return forest | {"roots": roots, "share": share, "shift": np.array(0.0)}


def votes(forest: Forest, inputs: np.ndarray) -> np.ndarray:
    """The mean share of present bins in the leaves that each row reaches."""
    nodes, rows = np.tile(forest["roots"], (len(inputs), 1)), np.arange(len(inputs))[:, None]
    while (forest["feature"][nodes] >= 0).any():
        left = inputs[rows, forest["feature"][nodes].clip(0)] <= forest["threshold"][nodes]
        nodes = np.where(left, forest["children_left"][nodes], forest["children_right"][nodes])
    return forest["share"][nodes].mean(axis=1)


def _inputs(features: Features) -> np.ndarray:
    """Scaled up, since the trees take values within 1e-7 as equal, and fields are in tesla."""
    return np.nan_to_num(1e4 * features.values.T, nan=_MISSING)


def _run(forest: Forest, features: Features) -> np.ndarray:
    odds = logit(votes(forest, _inputs(features)).clip(1e-3, 1 - 1e-3)) - forest["shift"]
    return np.stack([odds, np.full_like(odds, -np.inf)])
