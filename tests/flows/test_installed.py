"""The package, installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr
from filament_tracer.storage.synthetic import write_run
from flows_support import LIGHT_WORDS, TINY

ROOT = Path(__file__).parents[2]


def uv(*arguments, **options):
    environment = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    line = [ROOT / "uvw", "--no-config", "--quiet", *arguments]
    subprocess.run(line, check=True, env=environment, **options)


@pytest.mark.system
def test_demo_and_run_work_from_a_wheel_and_from_a_git_url(tmp_path):
    source = tmp_path / "source"
    subprocess.run(["git", "clone", "--quiet", ROOT, source], check=True)
    uv("build", "--wheel", "--out-dir", tmp_path, cwd=source)
    uv(
        "export",
        "--frozen",
        "--no-dev",
        "--no-hashes",
        "--no-emit-project",
        "-o",
        tmp_path / "pins.txt",
        cwd=source,
    )
    uv("venv", "--python", sys.executable, tmp_path / "venv", cwd=tmp_path)
    install = ("pip", "install", "--python", tmp_path / "venv", "--constraint", tmp_path / "pins.txt")
    program = tmp_path / "venv/bin/filament-tracer"

    uv(*install, f"git+file://{source}", cwd=tmp_path)
    shutil.rmtree(source)
    subprocess.run(
        [program, "run", write_run(tmp_path / "shot", TINY), "--out", "out", *LIGHT_WORDS],
        cwd=tmp_path,
        check=True,
    )
    assert json.loads((tmp_path / "out/summary.json").read_text())["key_figures"]

    uv(*install, "--reinstall-package", "filament-tracer", *tmp_path.glob("*.whl"), cwd=tmp_path)
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    assert not any((site / name).exists() for name in ("flows", "tasks", "storage", "cluster_configs"))
    finished = subprocess.run([program, "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert "real Hermes-3 turbulence" in finished.stderr
    # From a direct float64 computation on the example.
    correlation = xr.open_zarr(tmp_path / "demo/connection.zarr").correlation.sel(
        field="Te", lag=0, y=[0, 31]
    )
    assert correlation.values == pytest.approx([0.4857, 0.3525], abs=1e-4)
