"""One connection study, once the reference has been surveyed: the jobs that it needs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Device, block_bytes
from .plan import Plan, default_lags
from .records import Record
from .survey import Survey
from .sweep import Job
from .tiling import Tiling

if TYPE_CHECKING:
    from ...storage.corpus.reader import Corpus

PLANES_PER_JOB = 32
PLANES_PER_LONG_JOB = 6
"""A record of several stretches keeps the sums of all of a job's planes in memory."""


@dataclass(frozen=True)
class Study:
    corpus: "Corpus"
    plan: Plan
    surveys: dict[str, Survey]
    sound_speed: np.ndarray
    """At the midplane, in m/s for each row; NaN if the corpus has no Te."""
    lag_window: int | None

    def transit(self, plate: int) -> float:
        """The frames that sound takes from the reference to a plate, on the middle row."""
        row = self.plan.middle_row
        return float(abs(self.plan.distance[row, plate]) / self.sound_speed[row] / self.corpus.cadence)

    @cached_property
    def tiling(self) -> Tiling:
        lags = self.lag_window
        if lags is None:
            lags = default_lags(len(self.corpus.frames), max(map(self.transit, self.plan.plates.values())))
        return Tiling(self.corpus.frames, lags)

    def jobs(self, workers: int, device: Device) -> list[Job]:
        """Each field's planes in as few jobs as keep all workers equally busy."""
        planes, jobs = self.plan.planes, []
        unit = workers // math.gcd(workers, len(self.plan.fields))
        for field in self.plan.fields:
            reference, *others = (Record(self.corpus, field, y) for y in (self.plan.reference, *planes))
            job = Job(self.plan, self.tiling, self.surveys[field], reference, others, device)
            # Only a worker can ask its GPU for its memory, so this goes by the host's.
            most = PLANES_PER_JOB if len(job.stretches(block_bytes("cpu"))) == 1 else PLANES_PER_LONG_JOB
            groups = min(unit * math.ceil(len(planes) / most / unit), math.ceil(len(planes) / 2))
            jobs += [replace(job, planes=others[first::groups]) for first in range(groups)]
        return jobs

    def null_jobs(self, other: "Corpus", roll: int, device: Device) -> list[Job]:
        """The plates against the reference plane of `other`, over the time that both records cover."""
        span = min(self.corpus.frames[-1], other.frames[-1]) + 1
        own, other = (run.select(f":{np.searchsorted(run.frames, span)}") for run in (self.corpus, other))
        return [
            Job(
                self.plan,
                Tiling(other.frames, self.tiling.lags),
                self.surveys[field],
                Record(other, field, self.plan.reference, roll),
                [Record(own, field, y) for y in self.plan.plates.values()],
                device,
            )
            for field in self.plan.fields
        ]
