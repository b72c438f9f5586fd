"""The budget's clock: a file that the driver advances and every job reads, on whichever node it runs."""

import json
import math
import time
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from ....storage.files import write_atomically

TICK = 1.0
SILENCE = 120.0
"""A clock that stands still for this long has lost its driver."""

command_started: ContextVar[float | None] = ContextVar("command_started", default=None)
"""On `time.monotonic`. A command sets it, so that its start-up, Prefect's included, is charged too."""


class AbandonedError(Exception):
    """The driver that submitted this job has gone."""


@dataclass(frozen=True)
class Clock:
    spent: float = 0.0
    """Seconds, over all attempts."""
    attempt: int = 0
    running: bool = False
    reserved: float = 0.0
    """Seconds kept for scoring and for the verdict."""
    rounds_waiting: int = 0
    """How many more jobs each worker has to train after its present one."""

    @classmethod
    def read(cls, work: Path) -> Self:
        path = work / "clock.json"
        return cls(**json.loads(path.read_bytes())) if path.exists() else cls()

    def write(self, work: Path) -> None:
        write_atomically(work / "clock.json", json.dumps(asdict(self)))


class Allowance:
    """One job's share of what is left of the budget."""

    def __init__(self, work: Path, budget: float, attempt: int) -> None:
        self.work, self.budget, self.attempt = work, budget, attempt
        self.clock, self.read_at, self.changed_at = Clock(), -math.inf, 0.0

    def seconds_left(self, progress: float) -> float:
        """For the rest of a schedule that has come this far, leaving each waiting job a whole one."""
        now = time.monotonic()
        if now - self.read_at > TICK / 4:
            clock, self.read_at = Clock.read(self.work), now
            if clock != self.clock:
                self.clock, self.changed_at = clock, now
            if not clock.running or clock.attempt != self.attempt or now - self.changed_at > SILENCE:
                raise AbandonedError
        left = self.budget - self.clock.reserved - self.clock.spent - (now - self.changed_at)
        remaining = max(1 - progress, 1e-9)
        return left * remaining / (remaining + self.clock.rounds_waiting)
