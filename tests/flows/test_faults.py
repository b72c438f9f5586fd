"""A stage that is killed, or that fills the disk, is rerun to the clean result."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from filament_tracer.storage.store import open_store
from filament_tracer.storage.synthetic import write_run
from flows_support import LIGHT_WORDS, TINY, started

KILLS = int(os.environ.get("FILAMENT_TRACER_KILLS", 1))
"""For each stage."""


def stages(run, out):
    corpus = out / "corpus.zarr"
    return {
        "corpus.zarr": ("ingest", run, "--out", corpus, "--chunk-frames=4"),
        "connection.zarr": ("correlate", corpus, "--out", out),
        "prediction.zarr": ("predict", corpus, "--out", out, *LIGHT_WORDS),
        "report.html": ("report", out),
    }


def visible(out):
    """What a user finds in a results folder: each store's values, and the names of other files."""
    stores = {path.name: open_store(path).load() for path in out.glob("[!.]*.zarr")}
    names = {path.relative_to(out) for pattern in ("[!.]*", "figures/*") for path in out.glob(pattern)}
    return stores, names


def assert_clean(out, clean):
    (stores, names), (expected, expected_names) = visible(out), visible(clean)
    assert names == expected_names
    assert all(store.equals(expected[name]) for name, store in stores.items())
    assert not list(out.glob(".*partial*"))


@pytest.fixture(scope="module")
def clean(tmp_path_factory, command):
    """A run, its undisturbed results, and the seconds that each stage took."""
    folder = tmp_path_factory.mktemp("faults")
    run, seconds = write_run(folder / "shot", TINY), {}
    for output, line in stages(run, folder / "clean").items():
        start = time.monotonic()
        command(*line, check=True)
        seconds[output] = time.monotonic() - start
    return run, folder / "clean", seconds


@pytest.mark.system
@pytest.mark.timeout(600 * KILLS)
def test_stages_killed_at_random_moments_rerun_to_the_clean_result(tmp_path, command, clean):
    (run, expected, seconds), chance = clean, random.Random(KILLS)
    for attempt in range(KILLS):
        out = tmp_path / str(attempt)
        for output, line in stages(run, out).items():
            with started(*line, log=tmp_path / "log") as process:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(chance.uniform(0.3, 0.95) * seconds[output])
                process.kill()
            print("killed" if process.returncode == -signal.SIGKILL else "finished", output)
            if (out / output).is_dir():
                assert open_store(out / output).equals(open_store(expected / output))
            finished = command(*line)
            assert finished.returncode == 0, finished.stderr
        assert_clean(out, expected)


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 100 MB."""
    if sys.platform != "linux" or os.geteuid():
        pytest.skip("mounting a small file system needs root on Linux")
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.system
def test_a_full_disk_is_one_clear_error_and_the_rerun_is_clean(small_disk, command, clean):
    run, expected, _ = clean
    for line in stages(run, small_disk / "out").values():
        room = os.statvfs(small_disk)
        (small_disk / "ballast").write_bytes(bytes(room.f_bavail * room.f_frsize - 40_000))
        failed = command(*line)
        assert failed.returncode == 1 and "Traceback" not in failed.stderr, failed.stderr
        assert "space" in failed.stderr.splitlines()[-1]
        (small_disk / "ballast").unlink()
        command(*line, check=True)
    assert_clean(small_disk / "out", expected)


ABANDONED_WRITE = """
import errno
from filament_tracer.flows import cli
from zarr.core.sync import sync
import asyncio

async def write():
    raise OSError(errno.ENOSPC, "No space left on device")

async def write_two():
    cli.other_write = asyncio.create_task(write())
    await asyncio.sleep(0)
    await write()

cli.app = lambda **_: sync(write_two())
cli.main()
"""


def test_writes_that_fail_beside_the_reported_one_add_no_traceback():
    failed = subprocess.run([sys.executable, "-c", ABANDONED_WRITE], capture_output=True, text=True)
    (line,) = failed.stderr.splitlines()
    assert line.startswith("Error: The disk is full")
