import numpy as np
import pytest
from shots_support import clock, noise, plasma, shot_of

TIME = clock(1e4)
HISS = 0.01 * noise(len(TIME))
LIGHT = plasma(TIME) * (1 + 0.5 * np.sin(5 * TIME)) + HISS
PHASE = TIME % 0.025 / 0.025


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        (np.full_like(TIME, 0.3), "stuck"),
        (np.full_like(TIME, np.nan), "missing"),
        (HISS, "dead"),
        (0.7 + HISS, "dead"),
        (np.round(0.6 * noise(len(TIME)) + TIME) * 3e-4, "dead"),
        (2 - LIGHT, "negative"),
        ((PHASE < 0.5) + HISS, "square wave"),
        (LIGHT * (PHASE < 0.85) + HISS, "chopped"),
    ],
)
def test_a_faulty_channel_is_blanked_and_its_neighbour_kept(tmp_path, values, fault):
    signal = shot_of(tmp_path, filterscopes=(TIME, [values, LIGHT])).signal("dalpha")
    assert signal.faults == {"filterscopes 0": fault}
    assert np.isnan(signal.values[0]).all()
    np.testing.assert_allclose(signal.trace, LIGHT, atol=1e-6)


@pytest.mark.parametrize(
    "values",
    [
        plasma(TIME) * (1 + PHASE) + HISS,
        plasma(TIME) * (0.05 + 3 * np.exp(-PHASE / 0.05)) + HISS,
        plasma(TIME) * (0.2 + 9 * np.exp(-PHASE / 0.03)).clip(max=4) + HISS.clip(max=0),
        plasma(TIME) * (1 + 0.3 * np.sin(2 * np.pi * PHASE)) + HISS,
    ],
    ids=["regular sawteeth", "paced ELMs", "clipped ELM peaks", "modulated heating"],
)
def test_regular_physics_is_no_fault(tmp_path, values):
    signal = shot_of(tmp_path, filterscopes=(TIME, values)).signal("dalpha")
    assert not signal.faults and signal.observable.all()


@pytest.mark.parametrize(("level", "fault"), [(2.0, "saturated"), (0.5, "stuck")])
def test_a_passing_fault_blanks_only_its_own_time(tmp_path, level, fault):
    bad = (TIME >= 0.4) & (TIME < 0.6)
    shot = shot_of(tmp_path, filterscopes=(TIME, np.where(bad, level, LIGHT)))
    np.testing.assert_array_equal(shot.signal("dalpha").observable, ~bad)
    assert shot.faults == {"filterscopes 0": f"{fault} between 400 and 600 ms"}
    assert np.isfinite(shot.raw("dalpha").values).all()


def test_a_chord_unlike_its_neighbours_is_noise(tmp_path):
    chords = LIGHT + 0.01 * noise(6, len(TIME), seed=1)
    chords[2] = 2 + np.sin(70 * TIME) + HISS
    assert shot_of(tmp_path, ece=(TIME, chords)).signal("ece").faults == {"ece 2": "noise"}
