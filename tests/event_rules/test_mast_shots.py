"""Real MAST shots. ELM spans were entered by a person (TokTagger); the other times are model-labelled."""

import csv

import numpy as np
import pytest
from filament_tracer.storage.labels import State
from filament_tracer.storage.shots.shot import open_shot
from filament_tracer.tasks.events.rules.registry import Rules
from shots_support import singles, states_at, stretches

FILES = (
    "zarr/23341.zarr",
    "zarr/30421.zarr",
    "zarr/30430.zarr",
    "parquet/17737.parquet",
    "parquet/30421.parquet",
)


@pytest.fixture(scope="module")
def mast(real_data):
    return {name.split("/")[1]: Rules(open_shot(real_data / "mast" / name, "mast")) for name in FILES}


def test_elm_spans_beat_the_peak_rule(mast, real_data):
    with (real_data / "mast/labels/elm_spans.csv").open() as file:
        marked = list(csv.DictReader(file))
    truth, ours, peaks = [], [], []
    for number in ("30421", "30430"):
        rules = mast[f"{number}.zarr"]
        start, end = (1e3 * edge for edge in rules.shot.window)
        frames = np.arange(np.ceil(start / 10), np.floor(end / 10)) * 10
        spans = [
            (float(row["t_start_ms"]), float(row["t_end_ms"])) for row in marked if row["shot"] == number
        ]
        sources = spans, stretches(rules.label("elm").labels), stretches(rules.peak_baseline().labels)
        for touched, found in zip((truth, ours, peaks), sources, strict=True):
            touched += [any(a < frame + 10 and b > frame for a, b in found) for frame in frames]

    def f1(found):
        return 2 * np.logical_and(truth, found).sum() / (sum(truth) + sum(found))

    assert f1(ours) > f1(peaks) > 0.8


def test_chopped_light_gives_no_elms_though_the_peak_rule_fires(mast):
    rules = mast["23341.zarr"]
    assert not [row for row in rules.label("elm").labels if row.state == State.PRESENT]
    assert len(singles(rules.peak_baseline().labels)) == 11
    assert rules.shot.faults["dalpha_mid_plane_wide"] == "chopped"


def test_sawtooth_crashes(mast):
    labels = mast["23341.zarr"].label("sawtooth").labels
    assert [t for t in singles(labels) if 145 < t < 180] == pytest.approx([150.2, 159.1, 170.2, 178.0], abs=1)
    assert any(start < 150 and end > 178 for start, end in stretches(labels))
    later = [t for t in singles(mast["30421.zarr"].label("sawtooth").labels) if t > 400]
    assert len(later) > 10 and 9 <= np.median(np.diff(later)) <= 10


def test_the_7_khz_mode_is_uncertain_in_n(mast):
    labels = mast["30430.zarr"].label("tearing").labels
    (mode,) = (row for row in labels if row.t_start_ms <= 280 and row.t_end_ms >= 345)
    assert (mode.state, mode.category, mode.attrs["n"]) == (State.UNCERTAIN, "rotating mode", None)
    assert mode.attrs["frequency_khz"] == pytest.approx(7, abs=1)
    assert (states_at(labels, np.arange(200, 250)) == State.ABSENT).all()  # chirping bursts


@pytest.mark.parametrize(
    ("name", "times"),
    [("30421.zarr", [285]), ("30421.parquet", [285]), ("17737.parquet", [275]), ("23341.zarr", [])],
)
def test_l_h_transitions(mast, name, times):
    assert singles(mast[name].label("confinement").labels, "L-H") == pytest.approx(times, abs=3)


def test_spikes_in_l_mode_are_not_called_elms(mast):
    assert min(singles(mast["17737.parquet"].label("elm").labels)) > 275


@pytest.mark.parametrize("name", ["30421.zarr", "30430.zarr"])
def test_faulty_channels_are_screened(mast, name):
    shot = mast[name].shot
    faults = shot.signal("sxr").faults | shot.signal("mirnov").faults | shot.signal("dalpha").faults
    known = {
        "hcam_l 11": "stuck",
        "hcam_u 14": "square wave",
        "hcam_u 1": "noise",
        "tcam 7": "stuck",
        "omv_110": "dead",
    }
    assert faults.items() >= known.items()
    assert not {"omv_210", "dalpha_mid_plane_wide", *(f"hcam_u {n}" for n in range(2, 13))} & faults.keys()


def test_saturated_and_missing_signals_are_not_observable(mast):
    saturated = states_at(mast["17737.parquet"].label("sawtooth").labels, np.arange(375, 430))
    assert (saturated == State.NOT_OBSERVABLE).all()
    for event in ("tearing", "ae", "rwm", "detachment"):
        assert {row.state for row in mast["23341.zarr"].label(event).labels} == {State.NOT_OBSERVABLE}
