import os
import subprocess
import sys
from pathlib import Path

import pytest
from filament_tracer.flows import connect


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
