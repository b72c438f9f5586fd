"""The camera window, on runs where it is known what each window can see."""

import numpy as np
import pytest
from connection_support import native, noise
from corpus_support import simple_geometry
from prediction_support import MemoryCorpus, analyse, planted

OPTIONS = {"models": "mode_ridge", "lags": "0", "camera": True}


def turning_wave(frames=400, nz=15):
    """n = 5 drifts past a camera, which sees one phase of it at a time on the one SOL row."""
    amplitude = np.exp(0.1j * noise(0, (frames, 2), 0).cumsum(axis=0))
    turn = np.exp(2j * np.pi * (np.arange(nz) / nz - np.arange(frames)[:, None, None] / 4))
    values = (amplitude[..., None] * turn).real
    return MemoryCorpus(
        {"Te": 30 + np.repeat(values[:, :, None], 5, 2)}, simple_geometry(2, 5, nz, x_separatrix=1, zShift=0)
    )


def test_history_or_a_second_angle_supplies_the_phase_that_one_frame_lacks():
    store = analyse(turning_wave(), camera_history="1,2", **OPTIONS).sel(band="0 < n ≤ 20")
    assert store.camera_skill.sel(history=1).values == pytest.approx(0.5, abs=0.06)
    assert store.camera_skill.sel(history=2).min() > 0.95
    assert store.camera_history == 2
    assert store.band_skill.min() > 0.99
    one_frame = analyse(turning_wave(), camera_history="1", **OPTIONS).sel(band="0 < n ≤ 20")
    assert one_frame.camera_pair_skill.min() > 0.99


def test_noise_on_the_pixels_costs_what_it_should():
    """One pixel of unit variance, with noise σ, explains 1 / (1 + σ²) of the half that it can see."""
    store = analyse(turning_wave(1500), camera_history="1", camera_planes=1, camera_noise=1, **OPTIONS)
    assert store.camera_skill.sel(band="all").values == pytest.approx(0.25, abs=0.05)


def test_the_ranking_finds_the_one_place_that_knows_the_plates():
    geometry = simple_geometry(8, 9, 5)
    aligned = noise(0, (400, 8, 9, 5), 0.3)
    signal = 3 * noise(1, (400, 3, 1, 1), 0.3)
    aligned[:, 5:, [0, 2, 8]] += signal
    corpus = MemoryCorpus({"Te": 30 + native(aligned, geometry)}, geometry)
    store = analyse(corpus, camera_planes=1, camera_history="1", **OPTIONS)
    winner = store.isel(window=store.winner)
    assert winner.window_planes.values.tolist() == [2, 2]
    assert winner.window_rows[1] == 7
    assert winner.window_distance == -2
    assert store.winner_skill.sel(band="all").values == pytest.approx(0.9 * 27 / 33, abs=0.06)
    assert store.camera_skill.sel(band="all").max() < 0.02
    assert not np.isin(store.window_planes, [0, 8]).any()


def test_the_ranking_counts_a_patch_of_plate_at_any_angle():
    """Each plane knows the plates equally well, but its field lines land on another angle."""
    geometry = simple_geometry(4, 9, 48, zShift=(np.arange(9) - 4) * 2 * np.pi / 5 / 48)
    aligned = np.repeat(noise(0, (3000, 4, 1, 48), 0), 9, axis=2)
    corpus = MemoryCorpus({"Te": 30 + native(aligned, geometry)}, geometry)
    store = analyse(corpus, camera_planes=1, camera_history="1", **OPTIONS)
    whole = store.window_validation.values[np.ptp(store.window_rows.values, axis=1) == 2]
    assert whole == pytest.approx(1 / 48, abs=0.004)


def test_slow_independent_noise_has_no_validation_skill():
    corpora = (planted(seed, 240, share=0, memory=0.95) for seed in range(3))
    skills = [analyse(corpus, camera_history="1", **OPTIONS).window_validation.mean() for corpus in corpora]
    assert np.mean(skills) < 0.04


def test_the_winner_is_scored_with_the_same_history_as_the_midplane():
    store = analyse(turning_wave(), camera_history="1,2", **OPTIONS).sel(band="all")
    assert store.winner_skill.values == pytest.approx(store.camera_skill.sel(history=2).values, abs=0.01)
