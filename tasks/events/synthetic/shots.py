"""Synthetic shots with planted events and look-alikes, as files for the `synthetic` machine profile."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from ....storage.files import atomic
from ....storage.labels import Label, Labelling
from ..settings import PHENOMENA
from .diagnostics import DIAGNOSTICS
from .plan import Plan, draw_plan, planted_labels

MACHINE = "synthetic"


@dataclass(frozen=True)
class SyntheticShot:
    number: int
    path: Path
    plan: Plan
    labels: list[Label]

    def truth(self, event: str) -> Labelling:
        return Labelling(MACHINE, self.number, event, [row for row in self.labels if row.event == event])


def write_shot(folder: Path, number: int, events: Collection[str] = PHENOMENA) -> SyntheticShot:
    """Write the shot that `number` seeds, with only the diagnostics that `events` need."""
    plan = draw_plan(np.random.default_rng(number))
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{number}_processed.h5"
    with atomic(path) as temporary, h5py.File(temporary, "w") as file:
        file.attrs["synthetic"] = True
        for stream, (diagnostic, serves) in enumerate(DIAGNOSTICS.items(), 1):
            if set(serves) & set(events):
                for name, (time, values) in diagnostic(plan, np.random.default_rng([number, stream])).items():
                    file[f"{name}/xdata"], file[f"{name}/ydata"] = time, values.astype(np.float32)
    return SyntheticShot(number, path, plan, [row for row in planted_labels(plan) if row.event in events])
