"""What a camera sees: a radial × poloidal window at one toroidal angle."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..data import Split
from ..record import map_array, save_array

if TYPE_CHECKING:
    from ....storage.corpus.reader import Corpus

POSITIONS = 7


@dataclass(frozen=True)
class Window:
    planes: range
    rows: range
    """Counted from the first SOL row."""
    history: int = 1
    angles: int = 1
    """With 2, the same window is also seen a third of the wedge further round."""


def visible_planes(corpus: "Corpus") -> range:
    """The stored planes on the midplane's field lines. The plates are the targets, so no window sees them."""
    geometry = corpus.geometry
    between = range(min(geometry.plates.values()) + 1, max(geometry.plates.values()))
    return between if set(between) <= set(corpus.planes) else range(0)


def around(centre: int, size: int, planes: range) -> range:
    """`size` planes as nearly centred as `planes` allow."""
    size = min(size, len(planes))
    start = min(max(centre - size // 2, planes.start), planes.stop - size)
    return range(start, start + size)


def candidates(planes: range, rows: int, midplane: int, size: int) -> list[Window]:
    """Windows to rank: the full poloidal size and a third of it, over all SOL rows and either half."""
    step = -(-len(planes) // POSITIONS)
    centres = [y for y in planes if (y - midplane) % step == 0]
    spans = [span for span in (range(rows), range(rows // 2), range(rows // 2, rows)) if span]
    windows = (
        Window(around(y, tall, planes), span)
        for tall in (size, -(-size // 3))
        for span in spans
        for y in centres
    )
    return list(dict.fromkeys(windows))


@dataclass(frozen=True)
class Footage:
    """Each plane's pixels, standardised on the training block and with the measurement noise, in files."""

    corpus: "Corpus"
    fields: Sequence[str]
    split: Split
    noise: float
    seed: int
    folder: Path

    def film(self, y: int) -> None:
        """Write one plane's pixels, (frame, angle, field, x)."""
        geometry = self.corpus.geometry
        columns = [0, geometry.nz // 3]
        pixels = np.empty(
            (len(self.corpus.frames), 2, len(self.fields), geometry.sol.stop - geometry.sol.start)
        )
        for index, field in enumerate(self.fields):
            for block in self.corpus.blocks():
                pixels[block, :, index] = self.corpus.read(field, y, block, geometry.sol)[..., columns].mT
        pixels -= pixels[self.split.training].mean(axis=0)
        scale = pixels[self.split.training].std(axis=(0, 3), keepdims=True)
        pixels /= np.where(scale > 0, scale, 1)
        if self.noise:
            pixels += self.noise * np.random.default_rng([self.seed, y]).standard_normal(pixels.shape)
        save_array(self.folder / f"camera-{y}.npy", pixels.astype(np.float32))

    def features(self, window: Window, block: slice) -> np.ndarray:
        """(frame, feature) within one block. The nearest later frame stands for one that the block lacks."""
        rows, frames = slice(window.rows.start, window.rows.stop), self.corpus.frames[block]
        planes = (
            map_array(self.folder / f"camera-{y}.npy")[block, : window.angles, :, rows] for y in window.planes
        )
        present = np.concatenate([plane.reshape(len(frames), -1) for plane in planes], axis=1)
        past = np.searchsorted(frames, frames[:, None] - np.arange(window.history))
        return present[past].reshape(len(frames), -1)
