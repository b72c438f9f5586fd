"""Whole commands, start-up included, and the stages of `run` on grids that nothing was tuned to."""

import shutil
import subprocess
import sys
from dataclasses import replace
from statistics import median

from filament_tracer import flows

from .data import FIELDS, SMALL, STUDY, study_run, written
from .harness import Result, run_command, timed

OTHER_RUNS = {
    "300 frames of 16 × 16 × 27, 6 fields": SMALL,
    "600 frames of 40 × 24 × 61, 8 fields": replace(
        STUDY, nx=40, ny=24, nz=61, frames=600, fields=(*FIELDS, "Ti", "Pi")
    ),
    "8,000 frames of 24 × 16 × 32, 1 field": replace(STUDY, nx=24, ny=16, nz=32, frames=8000, fields=("Te",)),
}


def fresh(folder):
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def answer_time(*arguments):
    line = [sys.executable, "-m", "filament_tracer.flows", *arguments]
    return median(timed(subprocess.run, line, capture_output=True)[0] for _ in range(5))


def measure(work, quick):
    for words in ("--help", "run --help", "correlate --no-such-option"):
        seconds = answer_time(*words.split())
        yield Result(f"`{words}`", seconds, target="under 0.3 s", met=seconds < 0.3)
    seconds = run_command("demo", "--out", fresh(work / "demo")).wall
    yield Result("`demo`", seconds, target="under 60 s", met=seconds < 60)

    run, out = study_run(work, quick), fresh(work / "run")
    seconds = run_command("run", run, "--out", out).wall
    yield Result(
        "`run` at the study's size, from an 18 GB squashed file",
        seconds,
        target="under 120 s",
        met=seconds < 120,
    )
    yield Result("The same again, reusing every stage", run_command("run", run, "--out", out).wall)
    fresh(out)

    for label, other in () if quick else OTHER_RUNS.items():
        run, corpus = written(work / "other", other), fresh(out) / "corpus.zarr"
        calls = {
            "ingest": (run, corpus),
            "correlate": (corpus, out),
            "predict": (corpus, out),
            "report": (out,),
        }
        stages = {name: timed(getattr(flows, name), *arguments)[0] for name, arguments in calls.items()}
        split = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in stages.items())
        yield Result(
            f"`run` on {label} (from Python: {split})", run_command("run", run, "--out", fresh(out)).wall
        )
