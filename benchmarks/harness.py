"""What every benchmark shares. A suite is a module with `measure(work, quick)`, which yields `Result`s."""

import resource
import subprocess
import sys
import time
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Result:
    job: str
    ours: float
    unit: str = "s"
    peer_name: str = ""
    peer: float | None = None
    floor: float | None = None
    """The time just to read the data."""
    target: str = ""
    met: bool | None = None


def timed(function, *arguments, clock=time.perf_counter, **options):
    """The seconds that a call took, and what it returned."""
    start = clock()
    value = function(*arguments, **options)
    return clock() - start, value


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    peak_bytes: int
    """The largest resident size of any one process."""


def run_process(line):
    """Run a whole process, start-up included."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([str(word) for word in line], stdout=subprocess.DEVNULL)
    while True:
        try:
            status = process.wait(0.1)
            break
        except psutil.TimeoutExpired:
            try:
                family = (process, *process.children(recursive=True))
                peak = max(peak, *(member.memory_info().rss for member in family))
            except psutil.NoSuchProcess:
                pass
    wall = time.perf_counter() - start
    if status:
        raise subprocess.CalledProcessError(status, line)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Usage(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak)


def run_command(*arguments):
    return run_process([sys.executable, "-m", "filament_tracer.flows", *arguments])
