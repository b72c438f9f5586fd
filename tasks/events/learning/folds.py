"""Shot-grouped folds, and the blocks of work that fit them and label shots with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ....storage.errors import InputError
from ....storage.files import atomic
from ....storage.labels import Labelling, ShotRecord
from ....storage.shots.shot import open_shot
from ....storage.store import digest
from ..bins import Grid, Row
from .examples import Example, example, to_labels
from .features import BIN_MS, Features, extract, known_bins

MIN_SHOTS = 4
"""Of each kind: enough for every fold to fit on some and to stop on another."""
INNER_SHARE = 0.1
RELIED_ON = 0.95
"""A feature known in this share of the training bins is one that the model cannot do without."""


def learner(event: str) -> Any:
    """The module with `fit` and `load` for a phenomenon. Only the neural one needs torch."""
    return import_module(".forest" if event == "rwm" else ".neural", __package__)


def weights_file(folder: Path, fold: int) -> Path:
    return folder / f"fold-{fold}.weights"


@dataclass(frozen=True)
class Prepared:
    """A training shot whose example waits on the shared disk."""

    shot: int
    path: Path
    digest: str
    has_present: bool
    has_absent: bool
    deciding_signal: str
    known: list[float]
    """For each feature, the share of observable bins in which it is known."""

    def load(self) -> Example:
        with np.load(self.path) as saved:
            grid = Grid(int(saved["bins"][0]), int(saved["bins"][1]), BIN_MS)
            return Example(Features(grid, saved["values"], saved["observable"], ()), saved["targets"])


def prepare(
    event: str, folder: Path, complete: bool, block: tuple[ShotRecord, Sequence[Row]]
) -> Prepared | None:
    """None if the shot has no bin that is both labelled and observable."""
    record, rows = block
    if (features := extract(open_shot(record.path, record.profile), event)) is None:
        return None
    targets = example(event, features, rows, complete).targets
    if not np.isfinite(targets[:-1]).any():
        return None
    path, bins = folder / f"{record.shot}.npz", (features.grid.first, features.grid.count)
    with atomic(path) as temporary:
        np.savez(
            temporary, values=features.values, observable=features.observable, targets=targets, bins=bins
        )
    has_present, has_absent = (bool((targets[:-1] == value).any()) for value in (1, 0))
    known = known_bins(features.values, features.grid)[:, features.observable].mean(axis=1).tolist()
    content = digest(features.values.tobytes() + targets.tobytes())
    return Prepared(record.shot, path, content, has_present, has_absent, features.signals[0], known)


@dataclass(frozen=True)
class Fold:
    """Whole shots, so that no bin is judged by a model that saw its neighbours."""

    index: int
    fitting: Sequence[Prepared]
    inner: Sequence[Prepared]
    held_out: Sequence[Prepared]


def make_folds(shots: Sequence[Prepared], count: int, seed: int) -> list[Fold]:
    """Shots with the phenomenon are dealt first, so that every fold gets its share of them."""
    present, absent = sum(shot.has_present for shot in shots), sum(shot.has_absent for shot in shots)
    if min(present, absent) < MIN_SHOTS or len(shots) < count:
        raise InputError(
            f"Training needs {max(count, MIN_SHOTS)} labelled shots in the train split, with present bins in "
            f"{MIN_SHOTS} and absent bins in {MIN_SHOTS}; there are {len(shots)}, {present} and {absent}. "
            "Label more shots"
            + (
                ", or add --unmarked absent if the labels list every occurrence."
                if absent < MIN_SHOTS
                else "."
            )
        )
    ordered = sorted(shots, key=lambda shot: shot.shot)
    shuffled = [ordered[index] for index in np.random.default_rng(seed).permutation(len(shots))]
    dealt = sorted(shuffled, key=lambda shot: (not shot.has_present, not shot.has_absent))
    folds = []
    for index in range(count):
        rest = [shot for place, shot in enumerate(dealt) if place % count != index]
        inner = rest[index % 2 :: round(1 / INNER_SHARE)]
        folds.append(Fold(index, [shot for shot in rest if shot not in inner], inner, dealt[index::count]))
        if not all(
            any(getattr(s, kind) for s in folds[-1].fitting) for kind in ("has_present", "has_absent")
        ):
            raise InputError("A fold has only present or only absent bins to learn from. Label more shots.")
    return folds


def fit_fold(event: str, folder: Path, steps: int, seed: int, fold: Fold) -> None:
    fitting, inner = ([shot.load() for shot in part] for part in (fold.fitting, fold.inner))
    learner(event).fit(event, fitting, inner, weights_file(folder, fold.index), steps, seed + fold.index)


def training_record(folds: Sequence[Fold]) -> dict[str, Any]:
    """What a `Labeller` must know of its training, as JSON can hold it."""
    shots = [shot for fold in folds for shot in fold.held_out]
    return {
        "held_out": [sorted(shot.shot for shot in fold.held_out) for fold in folds],
        "deciding_signals": sorted({shot.deciding_signal for shot in shots}),
        "relied_on": np.flatnonzero(np.mean([shot.known for shot in shots], axis=0) >= RELIED_ON).tolist(),
    }


@dataclass(frozen=True)
class Labeller:
    """The models of all folds. A training shot is labelled only by the one that never saw it."""

    event: str
    folder: Path
    held_out: list[list[int]]
    deciding_signals: list[str]
    relied_on: list[int]

    def label(self, records: Sequence[ShotRecord]) -> list[Labelling | InputError]:
        model = cache(lambda fold: learner(self.event).load(self.event, weights_file(self.folder, fold)))
        labellings: list[Labelling | InputError] = []
        for record in records:
            try:
                features = extract(open_shot(record.path, record.profile), self.event)
            except InputError as error:
                labellings.append(error)
                continue
            labels, signals = [], ()
            if features:
                features = self._within_experience(features)
                blind = [fold for fold, shots in enumerate(self.held_out) if record.shot in shots]
                folds = blind or range(len(self.held_out))
                outputs = np.stack([model(fold)(features) for fold in folds]).mean(axis=0)
                labels, signals = list(to_labels(self.event, features, outputs)), features.signals
            labellings.append(
                Labelling(record.machine, record.shot, self.event, labels, signals, Path(record.path).name)
            )
        return labellings

    def _within_experience(self, features: Features) -> Features:
        """Without a signal that it always had in training, a model's "absent" would mean nothing."""
        complete = known_bins(features.values, features.grid)[self.relied_on].all(axis=0)
        familiar = bool(features.signals) and features.signals[0] in self.deciding_signals
        return replace(features, observable=features.observable & complete & familiar)
