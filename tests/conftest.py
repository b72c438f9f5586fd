import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from filament_tracer.flows import connect
from slurm_support import running_slurm

CHROMIUM_FLAGS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-unsafe-swiftshader",  # WebGL without a GPU
]


@pytest.fixture(scope="session", autouse=True)
def private_state(tmp_path_factory):
    """Keeps tests out of the user's ledger, Prefect profile and server."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("FILAMENT_TRACER_LEDGER", "PREFECT_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        patch.delenv("PREFECT_API_URL", raising=False)
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds `hermes/` and `mast/`."""
    folder = os.environ.get("FILAMENT_TRACER_TEST_DATA")
    if not folder:
        pytest.skip("FILAMENT_TRACER_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def workers():
    """One pool for all tests: pass it as `cluster=` to spare each stage its start-up."""
    with connect() as pool:
        yield pool


@pytest.fixture(scope="session")
def command():
    """Runs `filament-tracer` as a user would, and returns the finished process."""

    def run(*arguments, **options):
        line = [sys.executable, "-m", "filament_tracer.flows", *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True, **options)

    return run


@pytest.fixture(scope="session")
def slurm():
    with pytest.MonkeyPatch.context() as patch, running_slurm(patch) as home:
        yield home


@pytest.fixture
def cluster_file(tmp_path):
    """Writes a Slurm configuration whose folder has a name that a careless job script would break on."""

    def write(cpu=(), **sections):
        config = {"kind": "slurm", "interface": "lo", "folder": str(tmp_path / "job logs; 100%")}
        config |= {"cpu": {"jobs": 2, "cores": 1, "walltime": "00:20:00", **dict(cpu)}, **sections}
        (tmp_path / "cluster.yaml").write_text(yaml.safe_dump(config))
        return tmp_path / "cluster.yaml"

    return write


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "the browser tests need Chromium on PATH"
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
