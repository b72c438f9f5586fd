"""`correlate`, beside SciPy scripts and the time just to read. All data is synthetic."""

import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from filament_tracer import flows
from filament_tracer.storage.corpus.reader import open_corpus
from filament_tracer.storage.store import open_store
from filament_tracer.storage.synthetic import SyntheticRun, write_run
from filament_tracer.tasks.connection.peaks import surfaces
from filament_tracer.tasks.connection.plan import make_plan
from filament_tracer.tasks.connection.records import Record
from filament_tracer.tasks.connection.settings import CorrelateSettings
from filament_tracer.tasks.connection.survey import survey
from filament_tracer.tasks.connection.sweep import Job, sweep
from filament_tracer.tasks.connection.tiling import Tiling

from . import connection_peers as peers
from .data import study_corpus
from .harness import Result, run_command, timed

CORES = len(os.sched_getaffinity(0))
UNTUNED = SyntheticRun(nx=44, ny=24, nz=67, frames=1100, fields=("Ne", "Te", "phi"), dtype="float32", seed=3)
LONG = SyntheticRun(nx=64, ny=8, nz=81, frames=20_000, fields=("Te",), dtype="float32")
PEER_PLANES = max(16, 2 * CORES)
TOLERANCE = 1e-4


def measure(work, quick):
    corpus = open_corpus(study_corpus(work, quick))
    yield from _whole_command(corpus, work, 4 if quick else PEER_PLANES)
    yield from _one_plane(corpus, 20 if quick else 120)
    run = replace(UNTUNED, nx=12, ny=8, nz=13, frames=150) if quick else UNTUNED
    with _ingested(run, work) as untuned:
        yield from _whole_command(untuned, work, 4 if quick else PEER_PLANES)
    yield from _longer_record(replace(LONG, nx=12, nz=13, frames=3000) if quick else LONG, work)


@contextmanager
def _ingested(run, work):
    with tempfile.TemporaryDirectory(dir=work) as folder:
        source, corpus = Path(folder, "run"), Path(folder, "corpus.zarr")
        flows.ingest(write_run(source, run), corpus, fields=run.fields)
        shutil.rmtree(source)
        yield open_corpus(corpus)


def _correlate(corpus, work, *options):
    with tempfile.TemporaryDirectory(dir=work) as out:
        usage = run_command("correlate", corpus.path, "--out", out, *options)
        return usage, open_store(Path(out, "connection.zarr"), "connection").load()


def _read(corpus, fields):
    """The seconds to read and decode every plane on all cores, without start-up."""
    planes = [(field, y) for field in fields for y in corpus.planes]
    with ThreadPoolExecutor(CORES) as pool:
        return timed(lambda: list(pool.map(lambda plane: corpus.read(*plane).size, planes)))[0]


def _peer(corpus, plan, lags, method):
    """What gives the curves of one plane of Te. The reference's bands are made here, outside any timing."""
    bands, geometry = list(plan.bands.values()), plan.geometry
    source = peers.modes(corpus.path, "Te", plan.reference, plan.rows)
    references = [peers.band_passed(source, band, geometry.nz) for band in bands]

    def curves(y):
        spectrum = peers.modes(corpus.path, "Te", y, plan.rows, plan.shift[plan.rows, y] / geometry.dz)
        return peers.curves(method, references, spectrum, bands, lags)

    return curves


def _whole_command(corpus, work, sample):
    plan = make_plan(corpus, CorrelateSettings())
    _read(corpus, plan.fields)  # fills the page cache
    floor = _read(corpus, plan.fields)
    usage, store = _correlate(corpus, work)

    planes, total = plan.planes[:sample], len(plan.planes) * len(plan.fields)
    curves = _peer(corpus, plan, store.lag.values[-1], peers.by_fftconvolve)
    with ThreadPoolExecutor(CORES) as pool:  # the transforms release Python's lock
        seconds, found = timed(lambda: list(pool.map(curves, planes)))
    np.testing.assert_allclose(store.band_correlation.sel(field="Te", y=planes), found, atol=TOLERANCE)

    peer, grid = seconds * total / len(planes), plan.geometry
    shape = f"{grid.nx} × {grid.ny} × {grid.nz}"
    job = f"`correlate`, {len(corpus.time)} frames of {shape}, {len(plan.fields)} fields"
    name = f"`fftconvolve` per band, surfaces only (timed on {len(planes)} of {total} planes, and scaled)"
    yield Result(job, usage.wall, "s", name, peer, floor, "15× the peer (aim: 40×)", peer >= 15 * usage.wall)
    over = usage.wall / floor
    yield Result("The same, over the time to read", over, "×", target="10× at most (aim: 4×)", met=over <= 10)
    size = usage.peak_bytes / 1e9
    job = f"The same, memory of the one process that holds all {CORES} workers"
    yield Result(job, size, "GB", target="under 1.5 GB per worker", met=size < 1.5 * CORES)


def _one_plane(corpus, lags):
    """Ours is a job of eight planes, so it includes an eighth of the reference's transform."""
    plan = make_plan(corpus, CorrelateSettings(fields=["Te"]))
    reference, planes = Record(corpus, "Te", plan.reference), plan.planes[1:9]
    records = [Record(corpus, "Te", y) for y in planes]
    job = Job(plan, Tiling(corpus.frames, lags), survey(reference, plan), reference, records)
    ours, found = timed(
        lambda: [surfaces(sums.pattern.lagged(0), sums.pattern.bands) for sums in sweep(job)],
        clock=time.process_time,
    )
    floor, _ = timed(corpus.read, "Te", planes[0], clock=time.process_time)
    pattern = replace(plan, bands=dict(list(plan.bands.items())[:-1]))
    for name, method in (("`fftconvolve` per band", peers.by_fftconvolve), ("loop over lags", peers.by_loop)):
        peer, expected = timed(_peer(corpus, pattern, lags, method), planes[0], clock=time.process_time)
        # The loop's dot products are totalled in single precision.
        np.testing.assert_allclose(found[0], expected, atol=10 * TOLERANCE)
        about = f"One plane, {len(pattern.bands)} bands, ±{lags} lags, reading included, CPU time"
        yield Result(about, ours / len(planes), "s", name, peer, floor)


def _longer_record(run, work):
    """With few planes start-up flatters the ratio, so it is also given net of the command on 20 frames."""
    with _ingested(run, work) as corpus:
        _read(corpus, run.fields)
        start, short, long = (
            _correlate(corpus, work, "--frames", f":{count}")[0]
            for count in (20, run.frames // 10, run.frames)
        )
    job = f"One field of {run.nx} × {run.ny} × {run.nz}, {run.frames} frames over {run.frames // 10}"
    ratio = long.wall / short.wall
    yield Result(f"{job}: time of `correlate`", ratio, "×", target="11× at most", met=ratio <= 11)
    ratio = (long.cpu - start.cpu) / (short.cpu - start.cpu)
    yield Result("The same: CPU time, net of start-up", ratio, "×")
    ratio = long.peak_bytes / short.peak_bytes
    yield Result("The same: memory", ratio, "×", target="the same (here: 1.1× at most)", met=ratio <= 1.1)
