"""Ingest, as a whole command, beside xBOUT, boutdata and the time just to read. All data is synthetic."""

import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import psutil
import zarr
from filament_tracer import flows
from filament_tracer.storage.corpus.reader import open_corpus
from filament_tracer.storage.synthetic import SyntheticRun, write_run

from .data import SMALL, STUDY, study_run, written
from .harness import Result, run_command, run_process

EIGHT = ("Ne", "Te", "Ti", "Pe", "Pi", "phi", "Vi", "NVi")
RANKS = replace(STUDY, frames=200, ranks=(16, 16), fields=EIGHT)
SQUASHED = SyntheticRun(nx=48, ny=40, nz=67, frames=480)  # a grid that nothing was tuned to
GROWING = SyntheticRun(nx=32, ny=8, nz=81, frames=400, ranks=(4, 2))
PEERS = Path(__file__).with_name("ingest_peers.py")
NEAR_THE_FLOOR = "within 1.5× of reading"


class Trial:
    """Times ways of reading one run. Every output is removed before the next is timed."""

    def __init__(self, folder, run, out):
        self.folder, self.run, self.out = folder, run, out
        self.dumps = list(folder.glob("BOUT.dmp*.nc"))
        self.size = f"{sum(path.stat().st_size for path in self.dumps) / 1e9:.2g} GB"
        self.sample = self.peak_bytes = None

    def _prepare(self, cold):
        shutil.rmtree(self.out, ignore_errors=True)
        os.sync()
        for path in self.dumps:
            with path.open("rb", buffering=0) as file:
                if cold:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                else:
                    buffer = bytearray(2**22)
                    while file.readinto(buffer):
                        pass

    def ours(self, *options, cold=False):
        self._prepare(cold)
        fields = ",".join(self.run.fields)
        usage = run_command("ingest", self.folder, "--out", self.out, "--fields", fields, *options)
        self.sample, self.peak_bytes = open_corpus(self.out).read("Ne", 5), usage.peak_bytes
        return usage.wall

    def peer(self, method, cold=False, fields=None):
        self._prepare(cold)
        fields = ",".join(fields or self.run.fields)
        usage = run_process([sys.executable, PEERS, method, self.folder, self.out, fields, self.run.frames])
        if self.out.exists():
            np.testing.assert_allclose(zarr.open_group(self.out, mode="r")["Ne"][:, :, 5], self.sample, 1e-6)
        return usage.wall

    def floor(self, cold=False, methods=("decode", "skim")):
        """The faster of reading the interior cells with h5py and reading the files straight through."""
        return min(self.peer(method, cold) for method in methods)


def near_the_floor(job, trial, cold, methods=("decode", "skim"), peer=False):
    ours, floor = trial.ours(cold=cold), trial.floor(cold, methods)
    named = {"peer_name": "xBOUT to Zarr", "peer": trial.peer("xbout", cold)} if peer else {}
    return Result(job, ours, **named, floor=floor, target=NEAR_THE_FLOOR, met=ours <= 1.5 * floor)


def rank_files(work, run, out, quick):
    trial = Trial(written(work / f"ranks-{run.frames}", run), run, out)
    job = f"{len(trial.dumps)} rank files, {trial.size}, {len(run.fields)} fields"
    # One run of either can take twice as long as the next, so they take turns.
    peers = ("xbout",) if quick else ("xbout", "xbout-processes")
    rounds = [(trial.ours(), min(map(trial.peer, peers))) for _ in range(1 if quick else 3)]
    ours, lazy = np.median(rounds, axis=0)
    floor = trial.floor(methods=("skim",) if quick else ("decode", "skim"))
    yield Result(
        f"{job}, warm", ours, "s", "xBOUT's lazy loader to Zarr", lazy, floor, "2× (aim 4×)", lazy >= 2 * ours
    )
    if quick:
        return
    collect = trial.peer("collect", fields=["Ne"]) * len(run.fields)
    yield Result(f"{job}, warm", ours, "s", "boutdata.collect to Zarr (one field, scaled)", collect)
    yield near_the_floor(f"{job}, cold", trial, cold=True)
    run_command("ingest", trial.folder, "--out", out.with_name("again.zarr"), "--fields", "Ne")
    again = run_command("ingest", trial.folder, "--out", out.with_name("again.zarr"), "--fields", "Ne").wall
    yield Result("The same command on the unchanged run", again)
    look = run_command("inspect", trial.folder).wall
    yield Result(f"`inspect`, {len(trial.dumps)} rank files", look, target="a second", met=look <= 1)


def compressed_copy(source, folder, fields):
    """As `squashoutput --compress --singleprecision` stores it: float32, shuffled and deflated by frame."""
    if not (folder / "written.txt").exists():
        write_run(folder, replace(SQUASHED, frames=1, fields=fields))
        with h5py.File(source / "BOUT.dmp.nc") as old, h5py.File(folder / "BOUT.dmp.nc", "r+") as new:
            for name in ("t_array", *fields):
                attributes, shape = dict(new[name].attrs), old[name].shape
                del new[name]
                storage = {"chunks": (1, *shape[1:]), "compression": 1, "shuffle": True}
                copy = new.create_dataset(name, shape, "f4", **storage)
                copy.attrs.update({key: attributes[key] for key in attributes.keys() & {"conversion"}})
                for start in range(0, shape[0], 40):
                    copy[start : start + 40] = old[name][start : start + 40]
        (folder / "written.txt").touch()
    return folder


def squashed_files(work, out):
    plain = Trial(written(work / "squashed", SQUASHED), SQUASHED, out)
    yield near_the_floor(
        f"Squashed file, 48 × 40 × 67, {plain.size}, 3 fields, warm", plain, False, peer=True
    )
    run = replace(SQUASHED, fields=("Ne", "Te"))
    packed = Trial(compressed_copy(plain.folder, work / "compressed", run.fields), run, out)
    yield near_the_floor(
        f"Compressed squashed file, {packed.size}, 2 fields, warm", packed, False, ["decode"]
    )


def study_size(work, out, quick):
    run = SMALL if quick else STUDY
    trial = Trial(study_run(work, quick), run, out)
    yield near_the_floor(
        f"Squashed file, {run.frames} frames, {trial.size}, 6 fields, cold", trial, cold=True
    )
    long = trial.peak_bytes / 1e6
    trial.ours("--time-window", f":{199.5 * run.cadence * 1e6:f}", cold=True)
    short = trial.peak_bytes / 1e6
    job = f"Peak memory of one process, {run.frames} frames (200 frames: {short:.0f} MB)"
    yield Result(job, long, "MB", target="flat (within 1.25×)", met=long <= 1.25 * short)


def append(out, run):
    """Counts the bytes that read calls return, from the dumps and the corpus alike."""

    def bytes_read(frames, pool):
        folder = write_run(out.with_name("growing"), replace(run, frames=frames))
        before = psutil.Process().io_counters().read_chars
        flows.ingest(folder, out, cluster=pool)
        return psutil.Process().io_counters().read_chars - before

    with flows.connect() as pool:
        for _ in range(2):  # the first pass also reads Python's modules
            shutil.rmtree(out, ignore_errors=True)
            whole = bytes_read(run.frames, pool)
        share = 100 * bytes_read(round(1.05 * run.frames), pool) / whole
    job = f"Bytes read to append 5 % to {run.frames} frames, as a share of the first ingest's"
    return Result(job, share, "%", target="under 15 %", met=share < 15)


def measure(work, quick):
    scratch = work / "ingest-scratch"
    scratch.mkdir(exist_ok=True)
    out = scratch / "out.zarr"
    try:
        yield from rank_files(work, replace(SMALL, frames=20, ranks=(2, 2)) if quick else RANKS, out, quick)
        if not quick:
            yield from squashed_files(work, out)
        yield from study_size(work, out, quick)
        yield append(out, replace(GROWING, nx=8, nz=27, ranks=(1, 2), frames=180) if quick else GROWING)
    finally:
        shutil.rmtree(scratch)
