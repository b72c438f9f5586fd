"""How the work divides among workers, and what the scheduler costs."""

import shutil

from filament_tracer import flows

from .data import study_corpus
from .harness import Result, timed

STUDY_BLOCKS = 500
"""More than all the stages of a study-sized run hand to the scheduler."""


def measure(work, quick):
    corpus, seconds = study_corpus(work, quick), {}
    for workers in (2, 2, 1):  # the first pass warms the page cache and the imports
        (config := work / "workers.yaml").write_text(f"kind: local\ncpu:\n  workers: {workers}\n")
        shutil.rmtree(out := work / "scaling", ignore_errors=True)
        with flows.connect(config, processes=True) as pool:
            list(pool.map(abs, range(20), "Starting"))
            seconds[workers], _ = timed(flows.correlate, corpus, out, cluster=pool)
    met = seconds[1] / seconds[2] >= 1.7
    yield Result(
        "`correlate` on 2 worker processes", seconds[2], "s", "1 worker", seconds[1], target="1.7×", met=met
    )

    blocks = 200 if quick else 10 * STUDY_BLOCKS
    with flows.connect(processes=True) as pool:
        list(pool.map(abs, range(20), "Starting"))
        elapsed, total = timed(lambda: sum(value for _, value in pool.map(abs, range(blocks), "Scheduling")))
    assert total == blocks * (blocks - 1) // 2
    yield Result(f"Scheduling one empty block over TLS, of {blocks:,}", 1000 * elapsed / blocks, "ms")
