import array_api_strict
import numpy as np
import pytest
from connection_support import noise
from filament_tracer.tasks.bootstrap import interval, intervals
from filament_tracer.tasks.connection.alignment import align, mode_decorrelation_time, unalign
from filament_tracer.tasks.connection.nulls import circular_shifts, p_value, threshold


@pytest.mark.parametrize("nz", [8, 9])
def test_aligning_evaluates_each_row_at_z_plus_its_shift(nz):
    dz, shift = 0.1, np.array([0.237, -4.1, np.nan])
    z = np.arange(nz) * dz

    def wave(z):
        return np.sin(2 * np.pi * 3 * z / (nz * dz))

    planes = array_api_strict.asarray(np.tile(wave(z), (3, 1)))
    aligned = align(planes, shift, dz)
    np.testing.assert_allclose(np.asarray(aligned), wave(z + np.nan_to_num(shift)[:, None]), atol=1e-12)
    np.testing.assert_allclose(np.asarray(unalign(aligned, shift, dz)), np.asarray(planes), atol=1e-12)
    np.testing.assert_allclose(
        np.asarray(align(planes, shift, dz, True))[0], np.roll(wave(z), -2), atol=1e-12
    )


def test_the_nyquist_mode_keeps_its_real_part():
    zigzag = np.array([[1.0, -1, 1, -1]])
    np.testing.assert_allclose(align(zigzag, np.array([1 / 3]), 1.0), zigzag / 2)


def decorrelation_time(planes, frames=None):
    return mode_decorrelation_time(np.fft.rfft(planes).reshape(len(planes), -1), frames)


@pytest.mark.parametrize("drift", [0, 1.7])
@pytest.mark.parametrize("kept", [np.arange(2000), np.flatnonzero(np.arange(2000) % 7 < 4)])
def test_decorrelation_time_is_the_planted_memory_whatever_the_drift_and_holes(drift, kept):
    planes = noise(0, (2000, 4, 9), np.exp(-1 / 6), drift)
    assert decorrelation_time(planes[kept], kept) == pytest.approx(6, rel=0.12)


def test_an_oscillation_has_not_decorrelated_where_it_passes_through_zero():
    first, second = noise(0, (4000, 2, 30, 1), np.exp(-1 / 40)).swapaxes(0, 1)
    angle = 2 * np.pi * np.arange(4000)[:, None, None] / 14
    assert decorrelation_time(first * np.cos(angle) + second * np.sin(angle)) == pytest.approx(40, abs=7)


def test_null_shifts_keep_their_distance_both_ways_round():
    shifts = circular_shifts(200, 6.5, lags=10)
    assert (shifts.min(), shifts.max(), len(set(shifts))) == (30, 170, 99)
    assert not circular_shifts(30, 6).size


@pytest.mark.parametrize("draws", [19, 199, 999])
def test_the_threshold_is_where_the_p_value_passes_five_percent(draws):
    null = np.random.default_rng(0).normal(size=draws)
    assert p_value(threshold(null) + 1e-9, null) <= 0.05 < p_value(threshold(null), null)


def test_intervals_are_percentiles_widened_to_a_t_interval():
    replicates = np.random.default_rng(0).normal(size=(300, 3))
    replicates[:40, 1] = replicates[:, 2] = np.nan
    low, median, high = np.nanquantile(replicates[:, :2], [0.025, 0.5, 0.975], axis=0)
    widening = (10 / 9) ** 0.5 * 2.262157 / 1.959964
    bands = intervals(replicates, 10)[1]
    np.testing.assert_allclose(
        bands[:, :2], median + widening * np.array([low - median, high - median]), 1e-5
    )
    assert np.isnan(bands[:, 2]).all()
    assert np.isnan(interval(replicates, 4, 0.95)).all()
