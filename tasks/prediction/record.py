"""The planes of one analysis, read and transformed once, in files that every worker maps into memory."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import numpy as np

from ...storage.files import atomic
from .controls import training_range
from .data import Channel, Scaling, Split, fit_scaling, read_planes
from .planes import Planes

if TYPE_CHECKING:
    from ...storage.corpus.reader import Corpus

_mapped: WeakValueDictionary[tuple[Path, int], np.ndarray] = WeakValueDictionary()


def save_array(path: Path, array: np.ndarray) -> None:
    with atomic(path) as temporary:
        np.save(temporary, array)


def map_array(path: Path) -> np.ndarray:
    """Read-only. Threads share one mapping, so that its pages count once toward the worker's memory."""
    key = (path, path.stat().st_mtime_ns)
    if (array := _mapped.get(key)) is None:
        array = _mapped[key] = np.load(path, mmap_mode="r")
    return np.asarray(array)


@dataclass(frozen=True)
class Record:
    """The midplane's channels, or the plates'. The two blocks are separate files, without the gap."""

    stem: Path
    scaling: Scaling
    frames: np.ndarray
    split: Split
    range: np.ndarray
    """From `training_range`."""

    @property
    def training(self) -> Planes:
        return self._planes("training", self.split.training)

    @property
    def held_out(self) -> Planes:
        return self._planes("held_out", self.split.held_out)

    def _planes(self, block: str, frames: slice) -> Planes:
        modes = map_array(self.stem.with_suffix(f".{block}.npy"))
        return Planes(modes, self.frames[frames], self.scaling.names, self.scaling.mean.shape[-1])


def prepare(
    corpus: "Corpus", channels: tuple[Channel, ...], split: Split, whole_cells: bool, stem: Path
) -> Record:
    scaling = fit_scaling(corpus, channels, split.training, whole_cells)
    blocks = {
        "training": read_planes(corpus, scaling, split.training),
        "held_out": read_planes(corpus, scaling, split.held_out),
    }
    for name, planes in blocks.items():
        save_array(stem.with_suffix(f".{name}.npy"), planes.modes)
    return Record(stem, scaling, np.asarray(corpus.frames), split, training_range(blocks["training"]))
