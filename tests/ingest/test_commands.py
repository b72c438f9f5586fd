"""The commands as whole processes."""

import signal
import subprocess
import sys
import time

import pytest
from filament_tracer import flows
from filament_tracer.flows.cli import app
from filament_tracer.storage.bout.tiles import TileReader
from filament_tracer.storage.corpus.reader import open_corpus
from filament_tracer.storage.synthetic import SyntheticRun, write_run
from ingest_support import RANKS, assert_holds, contents


def test_inspect_reads_no_field_and_says_what_it_found(tmp_path, monkeypatch, capsys):
    monkeypatch.delattr(TileReader, "read")
    app(["inspect", str(RANKS.but(frames=(0, 1, 2, 4)).write(tmp_path / "[bold]shot"))])
    printed = capsys.readouterr().out
    for text in (
        "[bold]shot",
        "4 frames",
        "in 8 files",
        "0.522 µs apart",
        "lower single null",
        "outer at y = 7",
    ):
        assert text in printed
    assert "Ne, Te" in printed and "Frames are missing" in printed


def test_synthetic_runs_stay_marked(ingest, tmp_path):
    corpus = ingest(write_run(tmp_path / "run", SyntheticRun(nx=8, ny=8, nz=9, frames=3)), name="scan 1")
    assert corpus.synthetic and "not a simulation" in corpus.description and corpus.name == "scan 1"


@pytest.mark.system
def test_worker_processes_need_no_prefect(tmp_path):
    run = RANKS.write(tmp_path / "run")
    script = (
        "import sys; from filament_tracer import flows\n"
        "with flows.connect(processes=True) as pool:\n"
        "    flows.ingest(*sys.argv[1:], cluster=pool, chunk_frames=1)\n"
        "assert 'prefect' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, run, tmp_path / "corpus.zarr"], check=True)
    assert_holds(open_corpus(tmp_path / "corpus.zarr"), RANKS)


@pytest.mark.system
def test_killed_again_and_again_and_raced_it_gives_the_clean_store(tmp_path, workers):
    run = write_run(tmp_path / "run", SyntheticRun(nx=8, ny=16, nz=9, frames=120, ranks=(2, 2)))
    clean = contents(flows.ingest(run, tmp_path / "clean", cluster=workers, chunk_frames=3))
    out = tmp_path / "corpus.zarr"
    line = [sys.executable, "-m", "filament_tracer.flows", "ingest", run, "--out", out, "--chunk-frames", "3"]
    for receipts in (1, 50, 110, 160):
        process = subprocess.Popen(line)
        while process.poll() is None and len(list(tmp_path.glob(".corpus.zarr.*-scratch/*"))) < receipts:
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
        process.wait()
        assert not out.exists() or contents(out) == clean
    racers = [subprocess.Popen(line, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    errors = [racer.communicate()[1] for racer in racers]
    assert all(
        racer.returncode == 0 or "Another command" in error
        for racer, error in zip(racers, errors, strict=True)
    )
    assert contents(out) == clean
