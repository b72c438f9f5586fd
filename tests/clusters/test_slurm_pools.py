import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from filament_tracer.flows import InputError, connect
from filament_tracer.flows.clusters.connection import Pools
from slurm_support import queued, wait_until

pytestmark = [pytest.mark.slurm, pytest.mark.usefixtures("slurm")]


def where(seconds=0.0):
    def block(number):
        time.sleep(seconds)
        return number**2, os.environ["SLURM_JOB_ID"], os.environ.get("CUDA_VISIBLE_DEVICES")

    return block


def test_check_prints_a_script_that_slurm_accepts(command, cluster_file):
    finished = command(
        "cluster", "check", cluster_file(account="m1234", gpu={"partition": "gpu", "walltime": 10})
    )
    assert finished.returncode == 0, finished.stderr
    assert "#SBATCH -A m1234" in finished.stdout
    assert "#SBATCH --gres=gpu:1" in finished.stdout
    assert finished.stdout.count("Slurm accepts it") == 2
    assert not queued()


@pytest.mark.parametrize(
    ("cpu", "words"),
    [({"partition": "nowhere"}, "Invalid partition name"), ({"memory": "900G"}, "is not available")],
)
def test_a_rejected_job_is_an_immediate_error_in_slurms_words(cluster_file, cpu, words):
    with pytest.raises(InputError, match=words):
        Pools(cluster_file(cpu))


def test_a_cancelled_job_is_replaced_and_no_block_is_lost(cluster_file):
    results = {}
    with connect(cluster_file({"jobs": 1, "cores": 2})) as workers:
        assert workers.client.scheduler.address.startswith("tls://127.0.0.1")
        for number, (square, job, _) in workers.map(where(0.1), range(30), "Testing"):
            results[number] = square, job
            if len(results) == 5:
                subprocess.run(["scancel", job], check=True)
    assert {number: square for number, (square, _) in results.items()} == {n: n * n for n in range(30)}
    assert len({job for _, job in results.values()}) == 2
    assert not queued()


def test_workers_retire_before_their_wall_time_and_are_replaced(cluster_file):
    jobs = []
    with connect(cluster_file({"jobs": 1, "walltime": 1})) as workers:
        for number, (square, job, _) in workers.map(where(1), range(100), "Testing"):
            assert square == number**2
            if job not in jobs:
                jobs.append(job)
            if len(jobs) == 2:
                break
    first = subprocess.run(["scontrol", "show", "job", jobs[0]], capture_output=True, text=True).stdout
    assert len(jobs) == 2
    assert "JobState=COMPLETED" in first


def test_each_pool_is_held_only_while_it_is_used(cluster_file):
    config = cluster_file(gpu={"partition": "gpu", "walltime": 10, "jobs": 2, "device": "cpu"})
    with Pools(config) as pools:
        assert not queued()
        with connect(pools) as workers:
            assert [devices for _, (_, _, devices) in workers.map(where(), [1], "Testing")] == [None]
        with connect(pools, gpu=True) as workers:
            assert {devices for _, (_, _, devices) in workers.map(where(), range(4), "Testing")} <= {"0", "1"}
            assert (len(queued("--partition=cpu")), len(queued("--partition=gpu"))) == (0, 2)
    assert not queued()


def test_a_gpu_pool_without_a_real_gpu_is_a_clear_error(cluster_file):
    config = cluster_file(gpu={"partition": "gpu", "walltime": 10})
    with pytest.raises(InputError, match="sees none"), connect(config, gpu=True) as workers:
        list(workers.map(where(), [1], "Testing"))
    assert not queued()


def test_jobs_that_cannot_start_workers_are_reported_with_their_log(cluster_file):
    config = cluster_file({"jobs": 1}, setup=["echo no such module; exit 1"])
    with pytest.raises(InputError, match="ends: no such module"), connect(config) as workers:
        list(workers.map(where(), [1], "Testing"))
    assert not queued()


def test_it_spreads_over_an_existing_allocation(tmp_path):
    (tmp_path / "inside.yaml").write_text(f"kind: allocation\ninterface: lo\nfolder: {tmp_path}\n")
    (tmp_path / "inside.py").write_text(
        "import os\nfrom filament_tracer.flows import connect\n"
        "with connect('inside.yaml') as workers:\n"
        "    steps = {step for _, step in workers.map(os.getenv, ['SLURM_STEP_NUM_TASKS'] * 4, 'Testing')}\n"
        "print(workers.count, *steps)\n"
    )
    line = [
        "sbatch",
        "--ntasks=3",
        "--output=out.txt",
        "--error=err.txt",
        f"--wrap={sys.executable} inside.py",
    ]
    subprocess.run(line, cwd=tmp_path, check=True)
    wait_until(lambda: not queued())
    assert Path(tmp_path / "out.txt").read_text().split() == ["3", "3"], (tmp_path / "err.txt").read_text()
