"""Keeps the pilot's clock while its jobs run, and shows their loss curves and the time left."""

import contextvars
import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...tasks.neural.pilot.budget import TICK, Clock, command_started
from ...tasks.neural.pilot.jobs import Job
from ..clusters.workers import Workers
from ..console import note, progress_listener

CHARGED_WAIT = 20.0
"""Seconds without any worker that count as start-up. The rest is a batch queue, which is not charged."""
CLOSING = 5.0
"""Seconds kept for writing the verdict and stopping the workers and Prefect."""
BARS = "▁▂▃▄▅▆▇█"


def clock_text(seconds: float) -> str:
    whole = max(round(seconds), 0)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"


def sparkline(values: Sequence[float]) -> str:
    heights = np.interp(values, [min(values), max(values) + 1e-12], [0, len(BARS) - 1])
    return "".join(BARS[round(height)] for height in heights)


class Timekeeper:
    """Spent time reaches the disk every second, so a killed attempt is charged too."""

    def __init__(self, work: Path, budget: float, started: float) -> None:
        earlier = Clock.read(work)
        self.work, self.budget = work, budget
        self.clock = Clock(
            earlier.spent + (TICK if earlier.running else 0), earlier.attempt + 1, running=True
        )
        self.jobs: Sequence[Job] = ()
        self.pending: list[Job] = []
        """The jobs that have neither finished training nor failed."""
        self.workers: Workers | None = None
        self._ticked = self._saw_worker = command_started.get() or started
        self._shown = time.monotonic()
        self._stop, self._lock = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=contextvars.copy_context().run, args=[self._keep], daemon=True)
        command_started.set(None)

    def __enter__(self) -> Self:
        self.tick()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self.workers, self.clock = None, replace(self.clock, running=False)
        self.tick()

    def _keep(self) -> None:
        while not self._stop.wait(TICK):
            with suppress(OSError):  # if it lasts, the jobs stop and the last tick reports it
                self.tick()
            if self.pending and time.monotonic() - self._shown > min(max(self.budget / 20, 5), 120):
                self._show()

    def tick(self) -> None:
        with self._lock:
            live, now = self._live_workers(), time.monotonic()
            if live:
                self._saw_worker = now
            charged = max(min(now, self._saw_worker + CHARGED_WAIT) - self._ticked, 0)
            waiting = sum(not job.is_running() and not job.weights.exists() for job in list(self.pending))
            # Each job times its own reading and validation. Those yet to start are taken to be the slowest.
            known = [seconds for job in self.jobs if (seconds := job.status.scoring_seconds)]
            scoring = sum(known) + (len(self.jobs) - len(known)) * max(known, default=0)
            self._ticked = now
            self.clock = replace(
                self.clock,
                spent=self.clock.spent + charged,
                reserved=CLOSING + min(0.03 * self.budget, 60) + 2 * scoring,
                rounds_waiting=math.ceil(waiting / max(live, 1)),
            )
            self.clock.write(self.work)

    def _live_workers(self) -> int:
        if not (workers := self.workers):
            return 1
        try:
            threads: Any = workers.client.nthreads()
            return min(workers.count, sum(threads.values()))
        except OSError, RuntimeError:  # the cluster has gone, which `Workers.map` reports
            return 0

    def _show(self) -> None:
        self._shown = time.monotonic()
        left = f"{clock_text(self.budget - self.clock.spent)} of the budget left"
        lines = [f"{left}; {len(self.pending)} job(s) to finish."]
        for job in list(self.pending):
            if (status := job.status).steps and job.is_running():
                training = f"{status.training_loss[-1]:.3g}" if len(status.training_loss) > 1 else "–"
                lines.append(
                    f"  {job.label}: {status.progress:.0%}, epoch {status.epochs:.0f}, loss {training}, "
                    f"validation {status.validation_loss[-1]:.3g} {sparkline(status.validation_loss)}"
                )
        note("\n".join(lines))
        if listener := progress_listener.get():
            listener(left, float(np.mean([job.status.progress for job in self.jobs if job.is_challenger])))
