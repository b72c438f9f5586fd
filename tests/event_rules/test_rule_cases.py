"""Hand-built signals for what the synthetic shots do not hold."""

import h5py
import numpy as np
import pandas as pd
import pytest
from filament_tracer.storage.labels import State
from filament_tracer.storage.shots.shot import open_shot
from filament_tracer.tasks.events.learning.features import extract
from filament_tracer.tasks.events.rules.registry import Rules
from filament_tracer.tasks.events.rules.selection import exclusion
from filament_tracer.tasks.events.settings import PHENOMENA
from filament_tracer.tasks.events.synthetic.shots import write_shot
from shots_support import clock, labels_of, noise, plasma, shot_of, singles, states_at, stretches

SLOW, MEDIUM, FAST = clock(1e3), clock(1e4), clock(1e5)
ANGLES = np.radians([20, 97, 132, 200, 307, 340])[:, None]
DECIDING = {
    "elm": "filterscopes",
    "confinement": "density",
    "tearing": "mirnov",
    "sawtooth": "ece",
    "detachment": "z_emission",
    "rwm": "dusbradial",
    "ae": "co2",
}


def during(time, start, end):
    return (time >= start) & (time < end)


def edited(tmp_path, event, change):
    """The labels of a synthetic shot after `change(time, values)` on the signal that decides the event."""
    path = write_shot(tmp_path, 1, [event]).path
    with h5py.File(path, "r+") as file:
        group = file[DECIDING[event]]
        group["ydata"][:] = change(group["xdata"][:], group["ydata"][:])
    return labels_of(open_shot(path, "synthetic"), event)


@pytest.mark.parametrize("event", PHENOMENA)
@pytest.mark.parametrize("fault", [np.nan, 0.25], ids=["missing", "stuck"])
def test_a_faulty_stretch_is_not_observable(tmp_path, event, fault):
    labels = edited(tmp_path, event, lambda time, values: np.where(during(time, 0.9, 1.2), fault, values))
    assert (states_at(labels, np.arange(910, 1190)) == State.NOT_OBSERVABLE).all()
    assert State.NOT_OBSERVABLE not in states_at(labels, [700, 1400])


@pytest.mark.parametrize("event", PHENOMENA)
def test_a_missing_diagnostic_is_not_observable(tmp_path, event):
    (row,) = labels_of(shot_of(tmp_path), event)
    assert (row.state, row.t_start_ms, row.t_end_ms) == (State.NOT_OBSERVABLE, 1, 999)


@pytest.mark.parametrize(("event", "gain", "offset"), [("elm", 1e18, 0), ("elm", 1e-3, 0.5), ("ae", 1e20, 0)])
def test_gain_and_offset_change_nothing(tmp_path, event, gain, offset):
    plain = stretches(edited(tmp_path, event, lambda _, values: values))
    assert plain
    np.testing.assert_allclose(
        stretches(edited(tmp_path, event, lambda _, v: gain * v + offset)), plain, atol=1
    )


def bursts(starts, height):
    return sum(height * np.exp(-(MEDIUM - start).clip(0) / 5e-4) * (start <= MEDIUM) for start in starts)


@pytest.mark.parametrize(("loss", "state"), [(0.04, State.PRESENT), (0, State.UNCERTAIN)])
def test_bursts_without_a_transition_count_only_if_they_expel_density(tmp_path, loss, state):
    starts = np.arange(0.3, 0.6, 0.03)
    dips = sum(loss * np.exp(-(MEDIUM - start).clip(0) / 0.01) * (start <= MEDIUM) for start in starts)
    shot = shot_of(
        tmp_path,
        filterscopes=(MEDIUM, plasma(MEDIUM) * (1 + bursts(starts, 3)) + 0.01 * noise(len(MEDIUM))),
        density=(MEDIUM, 3e19 * (plasma(MEDIUM) * (1 - dips) + 1e-3 * noise(len(MEDIUM), seed=1))),
    )
    assert states_at(labels_of(shot, "elm"), [200, 440, 800]).tolist() == [State.ABSENT, state, State.ABSENT]


@pytest.mark.parametrize(("megawatts", "state"), [(3, State.PRESENT), (0, State.UNCERTAIN)])
def test_an_h_mode_with_two_elms(tmp_path, megawatts, state):
    light = plasma(MEDIUM) * (1 - 0.6 * (MEDIUM > 0.4) + bursts([0.6, 0.8], 2)) + 0.01 * noise(len(MEDIUM))
    density = 3e19 * (plasma(SLOW) * np.interp(SLOW, (0.4, 0.5), (1, 1.4)) + 1e-3 * noise(len(SLOW)))
    shot = shot_of(
        tmp_path,
        filterscopes=(MEDIUM, light),
        density=(SLOW, density),
        pinj=(SLOW, 1e6 * megawatts * plasma(SLOW)),
    )
    assert np.ravel(stretches(labels_of(shot, "confinement"), state, "H")) == pytest.approx([400, 999], abs=1)
    elms = labels_of(shot, "elm")
    assert singles(elms) == pytest.approx([600, 800], abs=0.5) and not stretches(elms)


def probes(gauss, n, khz=8):
    wave = np.cos(2e3 * np.pi * khz * FAST - n * ANGLES) * during(FAST, 0.4, 0.7)
    return FAST, 1e-4 * gauss * np.sqrt(2) * 2e3 * np.pi * khz * wave + (0.2 + plasma(FAST)) * noise(
        6, len(FAST)
    )


@pytest.mark.parametrize(
    ("gauss", "n", "state"),
    [(14, 1, 1), (14, -1, 1), (10, 1, 2), (7, 2, 1), (30, 3, 2), (30, 0, 0)],
)
def test_a_line_is_tearing_by_its_n_and_field(tmp_path, gauss, n, state):
    labels = labels_of(shot_of(tmp_path, mirnov=probes(gauss, n)), "tearing")
    assert states_at(labels, [300, 550, 800]).tolist() == [0, state, 0]


@pytest.mark.parametrize(
    ("n1", "n2", "line", "state", "n"),
    [(20, 8, True, 1, 1), (2, 8, True, 1, 2), (20, 0, False, 2, 1), (11, 6.1, False, 0, None)],
    ids=["n = 1", "n = 2", "no line", "a harmonic"],
)
def test_recorded_amplitudes_stand_in_for_a_probe_array(tmp_path, n1, n2, line, state, n):
    on, hiss = during(SLOW, 0.4, 0.7), 0.01 * noise(len(SLOW))
    one_probe = {"signals": {"mirnov": {"path": "mirnov", "rows": [0]}}}
    shot = shot_of(
        tmp_path,
        one_probe,
        mirnov=probes(line, 1),
        n1rms=(SLOW, n1 * on + hiss),
        n2rms=(SLOW, n2 * on + hiss),
    )
    (row,) = (row for row in labels_of(shot, "tearing") if row.t_start_ms <= 550 < row.t_end_ms)
    assert (row.state, row.attrs.get("n")) == (state, n)


@pytest.mark.parametrize(("first_khz", "last_khz", "period", "state"), [(7, 2, 0.04, 2), (35, 25, 0.008, 0)])
def test_a_slowing_mode_is_no_chirp(tmp_path, first_khz, last_khz, period, state):
    hertz = 1e3 * np.interp((FAST - 0.4) % period, (0, period), (first_khz, last_khz))
    wave = np.cos(2 * np.pi * np.cumsum(hertz) / 1e5) * during(FAST, 0.4, 0.44)
    probe = wave + 0.01 * (0.2 + plasma(FAST)) * noise(len(FAST))
    shot = shot_of(tmp_path, {"based_on": "mast"}, mirnov=(FAST, probe))
    assert states_at(labels_of(shot, "tearing"), [300, 420]).tolist() == [0, state]


def test_a_slow_probe_cannot_see_alfven_modes(tmp_path):
    assert {row.state for row in labels_of(shot_of(tmp_path, mirnov=probes(1, 1)), "ae")} == {
        State.NOT_OBSERVABLE
    }


@pytest.mark.parametrize("event", ["elm", "confinement", "sawtooth", "rwm"])
def test_a_signal_too_slow_to_show_it_is_not_observable(tmp_path, event):
    time = clock(100)
    values = plasma(time) * (2 + np.sin(5 * time)) + 0.01 * noise(4, len(time))
    shot = shot_of(
        tmp_path, **dict.fromkeys(("filterscopes", "density", "ece", "dusbradial"), (time, values))
    )
    (row,) = labels_of(shot, event)
    assert not shot.faults and row.state == State.NOT_OBSERVABLE and "kHz" in row.attrs["reason"]
    assert not extract(shot, event).observable.any()  # nor to a learned labeller


@pytest.mark.parametrize("event", ["elm", "confinement"])
@pytest.mark.parametrize(("scatter", "state"), [(0.02, State.ABSENT), (0.6, State.UNCERTAIN)])
def test_noisy_light_cannot_rule_anything_out(tmp_path, event, scatter, state):
    shot = shot_of(
        tmp_path,
        filterscopes=(MEDIUM, plasma(MEDIUM) + scatter * noise(len(MEDIUM))),
        density=(SLOW, 3e19 * (plasma(SLOW) + 1e-3 * noise(len(SLOW)))),
    )
    assert states_at(labels_of(shot, event), [300, 700]).tolist() == [state, state]


def test_an_amplitude_without_a_seed_field_cannot_rule_tearing_out(tmp_path):
    n1 = SLOW, 50 * during(SLOW, 0.4, 0.7) + 0.01 * noise(len(SLOW))
    (row,) = labels_of(shot_of(tmp_path, {"tearing": {"seed_gauss": None}}, n1rms=n1), "tearing")
    assert row.state == State.NOT_OBSERVABLE


def test_a_growing_field_without_beta_is_uncertain(tmp_path):
    field = np.exp(((SLOW - 0.5) / 0.005).clip(max=3)) * (SLOW < 0.55) + 0.1 * noise(len(SLOW))
    labels = labels_of(shot_of(tmp_path, dusbradial=(SLOW, field)), "rwm")
    assert states_at(labels, [400, 495, 530, 600]).tolist() == [0, 2, 2, 0]


@pytest.mark.parametrize(
    ("front", "leg", "density", "state", "category"),
    [
        (0.8, 0.2, 3, 1, ""),
        (0.4, 0.2, 3, 2, ""),
        (1.5, 0.2, 3, 2, ""),
        (1.5, 0.2, 8, 1, "MARFE"),
        (0.8, 0.05, 3, 3, ""),
    ],
)
def test_the_front_decides_detachment(tmp_path, front, leg, density, state, category):
    hiss = 1e-3 * noise(len(SLOW))
    shot = shot_of(
        tmp_path,
        z_emission=(SLOW, -1 + leg * front * during(SLOW, 0.4, 0.7) + hiss),
        z_strike=(SLOW, -1 + 0 * SLOW),
        z_xpoint=(SLOW, -1 + leg + 0 * SLOW),
        density=(SLOW, 1e19 * (density + hiss)),  # the Greenwald density is 8.8e19
        aminor=(SLOW, 0.6 + 0 * SLOW),
    )
    (row,) = (row for row in labels_of(shot, "detachment") if row.t_start_ms <= 550 < row.t_end_ms)
    assert (row.state, row.category) == (state, category)


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ({}, ""),
        ({"min_duration_ms": 2000}, "the plasma lasts 998 ms, under 2000"),
        ({"min_peak_current_ka": 1500}, "the current peaks at 1000 kA, too low for a plasma"),
        ({"min_flat_top_ms": 990}, "the flat top lasts 983 ms, under 990"),
        ({"min_beam_power_mw": 1}, "its beams do not reach 1 MW"),
        ({"required_signals": "dalpha"}, "it has no working dalpha"),
    ],
)
def test_selection_rules(tmp_path, rule, reason):
    assert exclusion(shot_of(tmp_path, {"selection": rule})) == reason


@pytest.mark.parametrize("seed", range(15))
def test_odd_records_never_break_a_rule(tmp_path, seed):
    rng = np.random.default_rng(seed)
    groups = {}
    for name in (*DECIDING.values(), "z_strike", "z_xpoint", "jsat", "n1rms", "n2rms", "pinj", "betan", "li"):
        count = rng.choice([2, 3, 9, 70, 4000])
        time = rng.uniform(-0.2, 1.1) + np.arange(count) / rng.choice([100, 4e3, 5e5])
        values = rng.choice([0, 1, 1e3]) + np.cumsum(rng.standard_cauchy((6, count)), axis=1)
        values[:, rng.random(count) < rng.choice([0, 0.1, 0.9])] = rng.choice([np.nan, np.inf])
        groups[name] = time, values
    rules = Rules(shot_of(tmp_path, **groups))
    for labelling in (*map(rules.label, PHENOMENA), rules.peak_baseline()):
        assert (states_at(labelling.labels, np.arange(2, 998)) >= 0).all()


def test_a_sawtooth_train_does_not_reach_across_a_gap(tmp_path):
    crashes = write_shot(tmp_path, 1, ["sawtooth"]).plan.crashes
    gap = crashes[3] + 0.003, crashes[3] + 0.018
    labels = edited(tmp_path, "sawtooth", lambda time, values: np.where(during(time, *gap), np.nan, values))
    assert states_at(labels, 1e3 * np.array([crashes[2], np.mean(gap), crashes[5]])).tolist() == [1, 3, 1]


@pytest.mark.parametrize("hertz", [100, 300, 700, 1000])
def test_rapid_elms_in_a_mast_table(tmp_path, hertz):
    time = clock(5e4, end=0.55)
    on, h_mode = plasma(2 * time), time > 0.2
    elms = np.exp(-(time % (1 / hertz)) / 2e-4) * during(time, 0.25, 0.4)
    light = on * (1 - 0.5 * h_mode + elms) + 0.01 * noise(len(time))
    density = 1e20 * (on * np.interp(time, (0.2, 0.25), (1, 1.4)) + 1e-3 * noise(len(time), seed=1))
    pd.DataFrame({"time": time, "ip": 6e5 * on, "dalpha": light, "n_e_line": density}).to_parquet(
        tmp_path / "1.parquet"
    )
    labels = labels_of(open_shot(tmp_path / "1.parquet", "mast"), "elm")
    assert np.ravel(stretches(labels)) == pytest.approx([250, 400], abs=8)
    assert len(singles(labels)) == pytest.approx(0.15 * hertz, rel=0.05)
