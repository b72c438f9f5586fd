"""Reading one field on one plane through time."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Device, to_device
from .fluctuations import Baseline

if TYPE_CHECKING:
    from ...storage.corpus.reader import Corpus


@dataclass(frozen=True)
class Record:
    corpus: "Corpus"
    field: str
    y: int
    roll: int = 0
    """Turns the record round in time by this many frames, for a null."""

    def read(self, which: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Planes (time, x, z), and the frames that they were taken at."""
        count = len(self.corpus.frames)
        source = (np.arange(count)[which] + self.roll) % count
        return self.corpus.read(self.field, self.y, source), self.corpus.frames[source]

    def baseline(self, detrend: bool, device: Device = "cpu") -> Baseline:
        """From a pass of its own, for a record that is not held whole."""
        pieces = read_ahead(map(self.read, self.corpus.blocks()), device)
        on_device = ((to_device(planes, device), frames) for planes, frames in pieces)
        return Baseline.fit(on_device, self.corpus.frames, detrend)


def read_ahead[Item](items: Iterable[Item], device: Device) -> Iterator[Item]:
    """Off the CPU, read the next item while the caller computes on this one. On it, the core is busy."""
    items = iter(items)
    if device == "cpu":
        yield from items
        return
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item
