"""The event rules on one core: time per shot, growth with length, and ELM scores beside the peak rule."""

import os
import time
from pathlib import Path

import h5py
import numpy as np
import xarray as xr
from filament_tracer.flows import events
from filament_tracer.storage.labels import PEAK_RULE, RULE
from filament_tracer.storage.shots.profile import load_profile
from filament_tracer.storage.shots.shot import open_shot
from filament_tracer.tasks.events.rules.registry import Rules
from filament_tracer.tasks.events.settings import PHENOMENA
from filament_tracer.tasks.events.synthetic.shots import write_shot

from .harness import Result, timed

TARGET_S = 0.5


def cpu_seconds(function, *arguments):
    """The best of three, so that imports and a cold disk do not count."""
    return min(timed(function, *arguments, clock=time.process_time)[0] for _ in range(3))


def all_rules(path, profile):
    rules = Rules(open_shot(path, profile))
    return [rules.label(event) for event in PHENOMENA]


def read_only(path, profile):
    shot = open_shot(path, profile)
    return [shot.raw(name) for name in profile.signals]


def per_shot(job, path, profile):
    ours = cpu_seconds(all_rules, path, profile)
    floor = cpu_seconds(read_only, path, profile)
    return Result(f"{job} (CPU time)", ours, floor=floor, target=f"under {TARGET_S} s", met=ours < TARGET_S)


def stretched(source, path, times):
    """The flat top of a synthetic shot, repeated."""
    with h5py.File(source) as short, h5py.File(path, "w") as long:
        for name, group in short.items():
            clock, values = group["xdata"][:], group["ydata"][:]
            start, stop = np.searchsorted(clock, (0.2, 1.85))
            values = np.hstack([values[:, :start], np.tile(values[:, start:stop], times), values[:, stop:]])
            long[f"{name}/ydata"] = values
            long[f"{name}/xdata"] = clock[0] + (clock[1] - clock[0]) * np.arange(values.shape[1])
    return path, values.shape[1] / len(clock)


def at_archive_rates(source, path):
    """A reduced MAST shot with today's names, three probes, and its soft X-rays back at 500 kHz."""
    for group in ("summary", "dalpha"):
        xr.open_zarr(source, group=group, chunks=None).drop_encoding().to_zarr(
            path, group=group, mode="a", zarr_format=2
        )
    probe = xr.open_zarr(source, group="mirnov", chunks=None)["omv_210"]
    probes = {"b_field_pol_probe_omv_voltage": (("channel", "time_mirnov"), np.tile(probe.values, (3, 1)))}
    xr.Dataset(probes, {"time_mirnov": probe.time.values}).to_zarr(
        path, group="magnetics", mode="a", zarr_format=2
    )
    slow = xr.open_zarr(source, group="soft_x_rays", chunks=None)
    names = {"hcam_u": "horizontal_cam_upper", "hcam_l": "horizontal_cam_lower", "tcam": "tangential_cam"}
    cameras = {
        new: (("chord", "time"), np.repeat(slow[old].values, 25, axis=1)) for old, new in names.items()
    }
    clock = slow.time.values[0] + 2e-6 * np.arange(25 * slow.sizes["time"])
    xr.Dataset(cameras, {"time": clock}).to_zarr(path, group="soft_x_rays", mode="a", zarr_format=2)
    return path


def elm_scores(job, results, machine, shots, table):
    """Label the shots and score both ELM rules against a table, as the commands do."""
    events.label(shots, results, machine=machine, events="elm")
    events.import_labels(table, results, source="reference", event="elm")
    scores = events.score(results, reference="reference", unmarked="absent")
    f1 = scores[scores.uncertain == "left out"].set_index("source").f1
    ours, peaks = float(f1[RULE]), float(f1[PEAK_RULE])
    return Result(
        job, ours, "F1", "the published peak rule", peaks, target="above the peer", met=ours > peaks
    )


def measure_mast(folder, work, quick):
    profile = load_profile("mast")
    for number in (30421,) if quick else (23341, 30421, 30430):
        yield per_shot(f"Read, screen and label MAST {number}", folder / f"zarr/{number}.zarr", profile)
    if not quick:
        if not (path := work / "30421.zarr").exists():
            at_archive_rates(folder / "zarr/30421.zarr", path)
        yield per_shot("The same for 30421 with its 54 X-ray chords repeated up to 500 kHz", path, profile)
    job = "ELM spans of MAST 30421 and 30430, on which the rule was developed"
    shots = [folder / f"zarr/{number}.zarr" for number in (30421, 30430)]
    yield elm_scores(job, work / "mast", "mast", shots, folder / "labels/elm_spans.csv")


def measure(work: Path, quick: bool):
    work = work / "event_rules"
    profile = load_profile("synthetic")
    short = write_shot(work, 2).path
    long, ratio = stretched(short, work / "3_processed.h5", 2 if quick else 8)
    growth = cpu_seconds(all_rules, long, profile) / cpu_seconds(all_rules, short, profile)
    job = f"CPU time of all rules on a synthetic shot {ratio:.1f} times as long, as a multiple"
    yield Result(job, growth, "x", target="linear, within 30 %", met=growth < 1.3 * ratio)

    count = 5 if quick else 20
    shots = events.example(work / f"planted-{count}", shots=count, first=1000, events="elm")
    job = f"ELM spans of {count} synthetic shots with look-alikes"
    yield elm_scores(job, work / f"labels-{count}", "synthetic", shots, shots.with_name("planted.csv"))
    if data := os.environ.get("FILAMENT_TRACER_TEST_DATA"):
        yield from measure_mast(Path(data) / "mast", work, quick)
