"""Checks and benchmarks a GPU node: python benchmarks/gpu_check.py [--device cpu] [--quick] [--json FILE]

It runs from a bare checkout, and needs only numpy, scipy, torch and CuPy. All data are synthetic.
The exit status is 1 if a check fails; a missed speed target is reported and is not a failure.
"""

import argparse
import json
import multiprocessing
import os
import sys
import time
import traceback
import types
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))

import numpy as np

STUDY = {"frames": 1936, "rows": 48, "nz": 81, "lags": 120, "size": "study", "seconds": 3, "samples": 1280}
QUICK = {"frames": 200, "rows": 6, "nz": 9, "lags": 8, "size": "small", "seconds": 0.05, "samples": 48}
TOLERANCE = 1e-3
KERNEL_TARGET = 20
SAMPLES_TARGET = 1000
FULL_PILOT_SAMPLES = 400 * 1258


def use_checkout():
    """Import the package from the folders beside this script, and array-api-compat from scipy if need be."""
    package = sys.modules["filament_tracer"] = types.ModuleType("filament_tracer")
    package.__path__ = [str(Path(__file__).resolve().parents[1])]
    try:
        import_module("array_api_compat")
    except ImportError:
        home = "_lib" if find_spec("scipy._lib.array_api_compat") else "_external"
        sys.modules["array_api_compat"] = import_module(f"scipy.{home}.array_api_compat")


def connection_kernels(case, device):
    from filament_tracer.tasks.arrays import array_namespace, block_bytes, to_device, to_host
    from filament_tracer.tasks.connection import (
        alignment,
        fluctuations,
        peaks,
        resampling,
        spectra,
        sweep,
        tiling,
    )

    count, rows, nz, lags = (case[key] for key in ("frames", "rows", "nz", "lags"))
    noise = np.random.default_rng(0).standard_normal((2, count, rows, nz), np.float32)
    midplane, plate = (
        to_device(10 + planes, device) for planes in (noise[0], np.roll(noise[0], 2, 0) + noise[1])
    )
    frames, xp, modes = np.arange(count), array_namespace(plate), nz // 2 + 1
    cut = tiling.Tiling(frames, lags)
    circles = cut.circles(np.ones(2))
    (stretch,) = cut.stretches(circles, count)
    places, batch = frames - stretch.origin, block_bytes(device) if device == "cuda" else sweep.CACHE_BYTES
    present, bands = np.bincount(places, minlength=stretch.length), np.tril(np.ones((modes, modes)))[::-4]
    phase = alignment.field_line_phase(np.linspace(0, 0.5, rows), nz, 1.0).T[:, None]

    def transformed(planes):
        out = xp.zeros((modes, rows, stretch.length), dtype=xp.complex64)
        baseline = fluctuations.Baseline.fit([(planes, frames)], frames, False)
        fluctuations.toroidal_modes(planes, baseline, 1.0, frames, places, out, batch)
        return out

    reference = spectra.Reference(transformed(midplane), present, stretch.pattern_tiles, circles[0], lags)

    def cross_spectrum():
        views = spectra.Views(np.ones(phase.shape), phase)
        sums = spectra.CrossSpectrum(views, bands, cut.pattern_blocks, lags, False)
        sums.add(reference, transformed(plate), present, batch)
        return sums.lagged(0)

    lagged = cross_spectrum()
    weights = resampling.Resampling(lagged.pairs, lags, cut.pattern_blocks, 1.0, 0).weights
    return {
        "correlation": lambda: to_host(cross_spectrum().total),
        # `total` is cached, so each call gets a fresh copy.
        "surface": lambda: peaks.surfaces(replace(lagged), bands, "envelope"),
        "bootstrap": lambda: peaks.pooled(
            resampling.resampled(lagged.cross[:, : 2 * lags + 1, :], weights), bands, "envelope"
        ),
    }


def ridge_kernel(case, device):
    from filament_tracer.tasks.arrays import to_device, to_host
    from filament_tracer.tasks.prediction.ridge import fit_ridge

    rng, count, modes = np.random.default_rng(1), case["frames"] * 65 // 100, case["nz"] // 2 + 1

    def normal(*shape):
        return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]

    inputs = normal(modes, count, 3 * case["rows"])
    outputs = np.tile(inputs, 2) + normal(modes, count, 6 * case["rows"])
    inputs, outputs = to_device(inputs, device), to_device(outputs, device)
    split = slice(0, count * 3 // 4), slice(count * 4 // 5, count)
    step = modes if device == "cuda" else 1  # as the atlas does: a CPU's cache holds one mode

    def ridge():
        batches = (slice(k, k + step) for k in range(0, modes, step))
        fits = (next(fit_ridge(inputs[batch], [outputs[batch]], split, 6)) for batch in batches)
        return np.concatenate([to_host(fit.weights) for fit in fits])

    return {"ridge": ridge}


def rate(kernel, seconds):
    """Calls per second. Every kernel ends by copying its answer to the host, so the device has finished."""
    start, calls = time.perf_counter(), 0
    while (taken := time.perf_counter() - start) < seconds:
        kernel()
        calls += 1
    return calls / taken


def measure_kernels(case, device, together=None):
    """Each kernel's answer and rate. `together` is a barrier, so that all cores are busy at once."""
    results = {}
    for name, kernel in (connection_kernels(case, device) | ridge_kernel(case, device)).items():
        answer = kernel()
        if together:
            together.wait(600)
        results[name] = answer, rate(kernel, case["seconds"])
    return results


def check_kernels(case, device, cores):
    from concurrent.futures import ProcessPoolExecutor

    fork = multiprocessing.get_context("fork")  # before CUDA starts in this process
    with fork.Manager() as manager, ProcessPoolExecutor(cores, fork) as pool:
        together = manager.Barrier(cores)
        by_core = list(pool.map(measure_kernels, *([value] * cores for value in (case, "cpu", together))))
    for name, (answer, device_rate) in measure_kernels(case, device).items():
        expected, cpu_rate = by_core[0][name][0], sum(core[name][1] for core in by_core)
        error = float(np.linalg.norm(answer - expected) / np.linalg.norm(expected))
        yield {
            "check": f"{name} kernel",
            "passed": error < TOLERANCE,
            "error": error,
            "calls_per_s": device_rate,
            f"calls_per_s_on_{cores}_cores": cpu_rate,
            "speed_up": device_rate / cpu_rate,
            "target_met": device_rate / cpu_rate >= KERNEL_TARGET if device == "cuda" else None,
        }


def check_network(case, device, _):
    import torch
    from filament_tracer.tasks.neural.fitting import apply_network, fit_network
    from filament_tracer.tasks.neural.networks.catalogue import build_network
    from filament_tracer.tasks.neural.networks.layout import Layout
    from filament_tracer.tasks.neural.options import FitOptions

    rng, samples = np.random.default_rng(2), case["samples"] if device == "cuda" else QUICK["samples"]
    layout = Layout(2, case["nz"], (0, 0, 1, 1), rng.normal(size=(2, case["rows"], 6)))
    inputs = rng.standard_normal((samples * 5 // 4, 2, case["rows"], case["nz"]), np.float32)
    targets, split = np.tile(inputs, (1, 2, 1, 1)), (slice(0, samples), slice(samples, None))
    expected = apply_network(network := build_network("gaot_lite", layout, case["size"]), inputs[:2])
    error = float(
        np.linalg.norm(apply_network(network.to(device), inputs[:2]) - expected) / np.linalg.norm(expected)
    )
    name = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    yield {"check": f"GAOT-lite outputs on {name}", "passed": error < 10 * TOLERANCE, "error": error}

    for compiled in (False, True) if device == "cuda" else (False,):
        network, times = build_network("gaot_lite", layout, case["size"]).to(device), []
        options = FitOptions(epochs=10 if device == "cuda" else 2)
        history = fit_network(
            *(network, inputs, targets, split, options),
            compiled=compiled,
            watch=lambda _, times=times: times.append(time.perf_counter()),
        )
        speed = options.batch_size * (len(times) - 3) / (times[-1] - times[2])
        yield {
            "check": f"GAOT-lite training, {'compiled' if compiled else 'eager'}",
            "passed": history.validation_loss[-1] < history.validation_loss[0],
            "samples_per_s": speed,
            "warm_up_s": times[2] - times[0],
            "minutes_for_400_epochs_of_1258_frames": FULL_PILOT_SAMPLES / speed / 60,
            "target_met": speed >= SAMPLES_TARGET if device == "cuda" else None,
        }


def show(row):
    figures = (f"{key} {value:.3g}" for key, value in row.items() if isinstance(value, float))
    target = {True: "; speed target met", False: "; speed target MISSED", None: ""}[row.get("target_met")]
    state = "ok  " if row["passed"] else "FAIL"
    print(f"{state} {row['check']}: {', '.join(figures)}{row.get('cause', '')}{target}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu rehearses the script")
    parser.add_argument("--quick", action="store_true", help="tiny inputs, whose speeds mean nothing")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)), help="about 1 GB each")
    parser.add_argument("--json", type=Path, help="also write the results here")
    options = parser.parse_args()
    use_checkout()
    if options.device == "cpu":
        print("A rehearsal: no GPU is used, so these are not GPU figures.")
    rows = []
    for check in (check_kernels, check_network):
        try:
            for row in check(QUICK if options.quick else STUDY, options.device, options.cores):
                rows.append(row)
                show(row)
        except Exception as error:  # a node without CuPy can still train, and the reverse
            if not isinstance(error, ImportError):
                traceback.print_exc()
            rows.append(
                {"check": check.__name__.removeprefix("check_"), "passed": False, "cause": repr(error)}
            )
            show(rows[-1])
    if options.json:
        options.json.write_text(
            json.dumps({"device": options.device, "quick": options.quick, "rows": rows}, indent=1)
        )
    return int(not all(row["passed"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
