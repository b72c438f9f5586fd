"""Small runs and light settings for tests of whole flows."""

import subprocess
import sys
from contextlib import contextmanager

import xarray as xr
from filament_tracer.storage.synthetic import SyntheticRun

TINY = SyntheticRun(nx=8, ny=8, nz=9, frames=150, fields=("Te",), ranks=(2, 2))
LIGHT = {"models": "mode_ridge", "lags": "0", "camera": False}
LIGHT_WORDS = ("--models=mode_ridge", "--lags=0", "--no-camera")


@contextmanager
def started(*arguments, log, **options):
    """`filament-tracer` in the background, with its output in the file `log`."""
    line = [sys.executable, "-m", "filament_tracer.flows", *map(str, arguments)]
    with log.open("a") as file, subprocess.Popen(line, stdout=file, stderr=file, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def assert_same_results(first, second):
    for name in ("corpus", "connection", "prediction"):
        xr.testing.assert_equal(*(xr.open_zarr(out / f"{name}.zarr", chunks=None) for out in (first, second)))
