import signal
import subprocess

import pytest
import xarray as xr
from filament_tracer import flows
from filament_tracer.storage.synthetic import write_run
from flows_support import LIGHT, LIGHT_WORDS, TINY, assert_same_results, started
from slurm_support import queued, wait_until

pytestmark = [pytest.mark.slurm, pytest.mark.usefixtures("slurm")]

DUMMY_GPUS = {"partition": "gpu", "walltime": 20, "jobs": 2, "device": "cpu"}


def test_the_flow_survives_a_killed_driver_and_a_cancelled_worker_and_equals_a_local_run(
    tmp_path, cluster_file
):
    run, out, log = write_run(tmp_path / "shot", TINY), tmp_path / "slurm", tmp_path / "log"
    line = (
        "run",
        run,
        "--out",
        out,
        "--cluster",
        cluster_file({"jobs": 1}),
        "--chunk-frames=2",
        *LIGHT_WORDS,
    )
    with started(*line, log=log) as driver:
        wait_until(
            lambda: list(out.glob(".corpus.zarr.partial-*/Te/[0-9]*")) or (out / "corpus.zarr").exists()
        )
        driver.kill()
    wait_until(lambda: not queued())

    with started(*line, log=log) as driver:
        wait_until(lambda: list(out.glob(".report*/figures/*.png")) or driver.poll() is not None)
        assert subprocess.run(["scancel", *queued()]).returncode == 0, log.read_text()
        assert driver.wait() == 0, log.read_text()
    assert not queued()

    corpus = flows.ingest(run, tmp_path / "local/corpus.zarr", chunk_frames=2)
    flows.correlate(corpus, corpus.parent)
    flows.predict(corpus, corpus.parent, **LIGHT)
    assert_same_results(out, corpus.parent)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_no_job_outlives_an_interrupted_flow(tmp_path, cluster_file, stop):
    run, log = write_run(tmp_path / "shots/one", TINY), tmp_path / "log"
    waiting = cluster_file({"directives": ["--begin=now+600"]})
    command = ("run", run) if stop == signal.SIGINT else ("watch", run.parent)
    restore_ctrl_c = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.default_int_handler)}
    with started(
        *command, "--out", tmp_path / "out", "--cluster", waiting, log=log, **restore_ctrl_c
    ) as driver:
        wait_until(lambda: len(queued()) == 2)
        driver.send_signal(stop)
        assert driver.wait(120) != 0, log.read_text()
    assert not queued()
    assert "Traceback" not in log.read_text()


def test_the_pilot_runs_on_the_gpu_partition_and_equals_a_local_run(tmp_path, cluster_file):
    pytest.importorskip("torch")
    corpus = flows.ingest(write_run(tmp_path / "shot", TINY), tmp_path / "corpus.zarr")
    options = {"size": "small", "epochs": 2, "budget": "30m", "models": "cnn_small"}
    for name in ("slurm", "local"):
        flows.pilot.register(corpus, tmp_path / name, **options)
    log = tmp_path / "log"
    with started(
        "pilot", "run", tmp_path / "slurm", "--cluster", cluster_file(gpu=DUMMY_GPUS), log=log
    ) as driver:
        wait_until(lambda: queued("--partition=gpu") or driver.poll() is not None)
        assert not queued("--partition=cpu")
        assert driver.wait() == 0, log.read_text()
    assert "Submitting 2 Slurm job" in log.read_text()
    assert not queued()
    local = flows.pilot.run(tmp_path / "local")
    xr.testing.assert_allclose(xr.open_zarr(tmp_path / "slurm/pilot.zarr").correlation, local.correlation)
