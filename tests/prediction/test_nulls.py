"""The nulls and bands of the atlas, on records with a long memory."""

import numpy as np
import pytest
from connection_support import native, noise
from corpus_support import simple_geometry
from filament_tracer.tasks.connection.nulls import p_value
from filament_tracer.tasks.prediction.controls import null_shifts
from prediction_support import MemoryCorpus, analyse, planted


@pytest.mark.parametrize(("frames", "memory"), [(54, 0.8), (75, 0.9), (300, 0.5)])
def test_the_five_percent_test_fires_in_five_percent_of_independent_records(frames, memory):
    first, second = (noise(seed, (frames, 1500, 8), memory) for seed in range(2))
    shifts, far = null_shifts(frames, -1 / np.log(memory), lag=0, study=False)
    overlaps = np.array([(first * np.roll(second, shift, 0)).sum(axis=(0, 2)) for shift in (0, *shifts)])
    assert far.any()
    assert np.mean(p_value(overlaps[0], overlaps[1:]) <= 0.05) == pytest.approx(0.05, abs=0.025)


def test_no_null_shift_undoes_the_lag():
    store = analyse(planted(frames=400), models="persistence", lags="8", targets="Te")
    assert store.null_highest.sel(part="pattern").max() < 0.1


def test_the_studys_shift_is_dropped_where_it_comes_round_to_the_true_pairing():
    store = analyse(planted(frames=520, memory=0.9), models="identity", lags="0", preset="study")
    assert store.sizes["time"] == 152
    assert abs(store.null_correlation.sel(part="pattern")).max() < 0.15


def test_fast_noise_on_a_plate_does_not_hide_the_memory_of_what_is_predicted():
    geometry = simple_geometry(8, 5, 9)
    slow = noise(0, (400, 8, 1, 9), 0.9)
    aligned = 0.55 * slow + 0.84 * noise(1, (400, 8, 5, 9), 0)
    aligned[:, :, [2]] = slow
    corpus = MemoryCorpus({"Te": 30 + native(aligned, geometry)}, geometry)
    store = analyse(corpus, models="identity", lags="0").sel(part="pattern")
    assert store.decorrelation.values == pytest.approx(-1 / np.log(0.9), rel=0.2)
    assert store.blocks.max() <= 6
    assert abs(store.null_correlation).max() < 0.08
