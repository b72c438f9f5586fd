"""The study-sized synthetic run and its corpus, written once into the benchmarks' work folder."""

from filament_tracer import flows
from filament_tracer.storage.synthetic import SyntheticRun, write_run

FIELDS = ("Ne", "Te", "Pe", "phi", "Vi", "NVi")
STUDY = SyntheticRun(nx=64, ny=32, nz=81, frames=1936, fields=FIELDS)
SMALL = SyntheticRun(nx=16, ny=16, nz=27, frames=300, fields=FIELDS)


def written(folder, run):
    """`run`, written into `folder` unless it is already there."""
    done = folder / "written.txt"
    if not (done.exists() and done.read_text() == repr(run)):
        write_run(folder, run)
        done.write_text(repr(run))
    return folder


def study_run(work, quick=False):
    return written(work / ("small" if quick else "study"), SMALL if quick else STUDY)


def study_corpus(work, quick=False):
    corpus = work / ("small.zarr" if quick else "study.zarr")
    if not corpus.exists():
        flows.ingest(study_run(work, quick), corpus, fields=FIELDS)
    return corpus
