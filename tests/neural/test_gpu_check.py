import json
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("torch")
pytestmark = pytest.mark.training

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "gpu_check.py"
ABSENT = (
    "array_api_compat dask distributed matplotlib numcodecs pandas prefect psutil pydantic rich safetensors "
    "sklearn threadpoolctl xarray xxhash yaml zarr"
)


def test_the_rehearsal_runs_on_a_bare_node(tmp_path):
    bare = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({ABSENT.split()}));"
        f"runpy.run_path({str(SCRIPT)!r}, run_name='__main__')"
    )
    options = ["--device", "cpu", "--quick", "--cores", "2", "--json", tmp_path / "rows.json"]
    done = subprocess.run(
        [sys.executable, "-c", bare, *options], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "not GPU figures" in done.stdout
    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    assert [row["check"].split()[0] for row in rows[:4]] == ["correlation", "surface", "bootstrap", "ridge"]
    assert rows[-1]["samples_per_s"] > 0
    assert not any(row.get("target_met") for row in rows)
