"""Planted truths are recovered, and what is not there is not claimed."""

import numpy as np
import pytest
from connection_support import CADENCE, analyse, coherent, native, noise, turned
from corpus_support import simple_geometry

GEOMETRY = simple_geometry(8, 7, 15, cell_length=2.0)
STEPS = np.abs(np.arange(7) - 3)
SOUND = 1 / (6 * CADENCE) * 2.0
"""Six frames from plane to plane."""


def study(aligned, geometry=GEOMETRY, field="Ne", **options):
    temperature = np.full(aligned.shape, SOUND**2 * geometry.ion_mass / 1.602176634e-19 / 2)
    fields = {field: 100 + native(aligned, geometry), "Te": temperature, "Ti": temperature}
    return analyse(fields, geometry, fields=field, **{"bands": "5-10"} | options).sel(field=field)


def toroidal_mean(planes):
    return planes.mean(axis=-1, keepdims=True)


def test_a_sound_pulse_propagates_under_a_simultaneous_pattern():
    pattern, pulse = coherent(0, 400, GEOMETRY, 0.7, drift=1.3), coherent(1, 400, GEOMETRY, 0.8, 6 * STEPS)
    store = study(pattern - toroidal_mean(pattern) + toroidal_mean(pulse))
    assert store.sound_speed.values == pytest.approx(SOUND, 1e-5)
    assert store.lag[-1] >= 1.5 * 18
    assert not store.warnings
    mean, pattern = store.sel(band="n=0"), store.sel(band="n>0")
    assert (mean.verdict == "propagating").all()
    assert mean.speed.values == pytest.approx(SOUND, rel=0.01)
    assert mean.speed_over_sound.values == pytest.approx(1, rel=0.01)
    np.testing.assert_allclose(mean.best_lag, 6 * STEPS, atol=0.2)
    assert (pattern.verdict == "simultaneous").all()
    assert pattern.speed.isnull().all()
    assert pattern.speed_lower_bound.values == pytest.approx(6.0 / CADENCE)


@pytest.mark.parametrize("frames_per_plane", [2, -3])
def test_a_travelling_pattern_gets_its_speed_and_direction(frames_per_plane):
    store = study(coherent(2, 300, GEOMETRY, 0.6, frames_per_plane * STEPS, drift=0.9)).sel(band="n>0")
    speed = 2.0 / (frames_per_plane * CADENCE)
    assert (store.verdict == "propagating").all()
    assert store.speed.values == pytest.approx(speed, rel=0.02)
    low, high = store.speed_interval.sel(level=0.95).transpose("bound", ...)
    assert ((low < store.speed) & (store.speed < high)).all()


def test_a_flow_pulse_is_found_whichever_its_sign():
    pulse = coherent(1, 400, GEOMETRY, 0.8, 6 * STEPS) * np.where(np.arange(7) < 3, -1, 1)[:, None]
    store = study(pulse, field="Vi").sel(band="n=0")
    assert store.speed.values == pytest.approx(SOUND, rel=0.01)
    assert store.best_correlation.sel(y=0) < -0.7


def test_a_drifting_pattern_with_a_toroidal_offset_is_simultaneous():
    smooth = np.fft.irfft(np.fft.rfft(coherent(3, 400, GEOMETRY, 0.9, memory=0.92, drift=1.0))[..., :4], 15)
    store = study(turned(smooth, -STEPS * 1.0)).sel(band="n>0")
    assert store.plain_best_lag.sel(y=[0, 6]).values.tolist() == [-3, -3]
    assert (store.verdict == "simultaneous").all()
    assert abs(store.best_lag).max() < 0.3


def test_a_coherence_length_is_recovered_within_its_bands():
    expected = np.exp(-2.0 * STEPS / 5)
    store = study(coherent(4, 400, GEOMETRY, expected, drift=0.5)).sel(band="n>0")
    np.testing.assert_allclose(store.zero_lag, expected, atol=0.03)
    length = -1 / np.polyfit(abs(store.s), np.log(store.zero_lag), 1)[0]
    assert length == pytest.approx(5, rel=0.06)
    assert abs(store.control_zero_lag.sel(control=["unaligned", "wrong_sign"])).max() < 0.06


def test_row_offsets_are_recovered_to_a_fraction_of_a_cell():
    offsets = np.zeros((8, 7))
    offsets[:, 0] = np.linspace(0.2, 1.0, 8)
    store = study(turned(coherent(5, 300, GEOMETRY, 0.8, memory=0.5), -offsets)).sel(band="n>0")
    inner, outer = store.sel(plate="inner", y=0), store.sel(plate="outer")
    np.testing.assert_allclose(inner.residual_shift, offsets[2:, 0], atol=0.11)
    np.testing.assert_allclose(outer.residual_shift, 0, atol=0.05)
    miss = inner.best_shift - GEOMETRY.shift[2:, 0] / GEOMETRY.dz - offsets[2:, 0]
    np.testing.assert_allclose((miss + 7.5) % 15 - 7.5, 0, atol=0.11)
    assert inner.held_out.sel(correction="subcell_residual") == pytest.approx(0.8, abs=0.03)
    assert inner.held_out.sel(correction="cell_residual") < 0.75
    assert inner.held_out_gain_interval.sel(correction="subcell_residual").min() > 0.2


def test_residual_shifts_are_fitted_on_the_first_half_alone():
    planes = coherent(5, 300, GEOMETRY, 0.8, memory=0.5)
    planes[150:, :, 0] = turned(planes[150:, :, 0], 2.0)
    inner = study(planes).sel(band="n>0", plate="inner")
    np.testing.assert_allclose(inner.residual_shift, 0, atol=0.05)
    assert inner.held_out.sel(correction="subcell_residual") < 0.1


def test_a_peak_beyond_the_window_is_never_a_lag():
    store = study(coherent(6, 400, GEOMETRY, 0.9, 4 * STEPS, memory=0.9), lag_window=10).sel(band="n>0")
    assert store.peak_at_edge.values.tolist() == [1, 0, 0, 0, 0, 0, 1]
    assert store.best_lag.sel(y=[0, 6]).isnull().all()
    assert store.plain_best_lag.sel(y=[0, 6]).isnull().all()
    assert (store.verdict == "undecided").all()
    assert store.speed.isnull().all()
    assert "lag_window" in store.failed_checks


def test_a_pattern_that_fades_on_the_way_is_not_connected():
    store = study(coherent(7, 400, GEOMETRY, [0, 0, 0.8, 1, 0.8, 0.6, 0.5])).sel(band="n>0")
    assert store.verdict.values.tolist() == ["not connected", "simultaneous"]
    assert store.reach.values.tolist() == [2.0, 6.0]
    assert store.best_lag.sel(y=0).isnull()


def test_a_plate_that_disagrees_with_its_leg_is_undecided():
    store = study(coherent(8, 400, GEOMETRY, 0.8, [0, 12, 6, 0, 0, 0, 0])).sel(band="n>0")
    assert store.verdict.values.tolist() == ["undecided", "simultaneous"]


def test_a_long_hole_is_not_a_long_memory():
    geometry, frames = simple_geometry(4, 5, 7), np.r_[0:300, 100_300:100_600]
    store = analyse(native(coherent(0, 600, geometry, 0.7), geometry), geometry, frames)
    assert (store.verdict == "simultaneous").all()


def test_a_long_record_shows_a_memory_that_its_first_frames_hide():
    geometry = simple_geometry(4, 3, 3)
    planes = noise(0, (6000, 4, 3, 3), 0.5) + 3 * noise(1, (6000, 4, 3, 3), np.exp(-1 / 100))
    planes[:2100] = noise(2, (2100, 4, 3, 3), 0.5)
    assert analyse(planes, geometry, lag_window=3).decorrelation.min() > 40


def test_a_shared_trend_gets_no_verdict_of_connection():
    trend = np.linspace(0, 20, 300)[:, None, None, None]
    store = study(coherent(9, 300, GEOMETRY, 0) + trend).sel(band="n=0")
    assert store.zero_lag.min() > 0.9
    assert (store.verdict == "record too short").all()
    detrended = study(coherent(9, 300, GEOMETRY, 0) + trend, detrend=True)
    assert (detrended.verdict.sel(band="n=0") == "not connected").all()
    assert not detrended.warnings


@pytest.mark.parametrize("frames", [2, 3, 6, 30])
def test_a_short_record_gives_correlations_and_says_that_it_is_short(frames):
    store = study(coherent(0, frames, GEOMETRY, 0.9, memory=0.9))
    assert store.correlation.sel(lag=0).values == pytest.approx([0.9, 0.9, 0.9, 1, 0.9, 0.9, 0.9], abs=0.1)
    assert (store.verdict == "record too short").all()
    assert store.best_lag.isnull().all()
    assert store.zero_lag_interval.isnull().all()
    assert store.failed_checks == ["record_length"]
    assert "all transient" in store.warnings[0]


@pytest.mark.parametrize("level", [0.0, 3.3e19])
def test_a_constant_field_has_no_correlation(level):
    store = analyse(np.full((60, 8, 7, 15), level), GEOMETRY)
    assert store.correlation.isnull().all()
    assert (store.verdict == "undecided").all()


def test_an_axisymmetric_field_has_no_pattern():
    planes = np.broadcast_to(toroidal_mean(coherent(0, 300, GEOMETRY, 0.9)), (300, 8, 7, 15))
    store = analyse(30 + planes, GEOMETRY).sel(field="Ne")
    assert store.correlation.isnull().all()
    assert store.verdict.sel(band="n>0").values.tolist() == ["undecided"] * 2
    assert store.verdict.sel(band="n=0").values.tolist() == ["simultaneous"] * 2


def test_a_band_that_a_filter_emptied_has_no_correlation():
    modes = np.fft.rfft(coherent(0, 300, GEOMETRY, 0.9)) * (np.arange(8) <= 2)
    store = study(np.fft.irfft(modes, 15), bands="5-10,15-20")
    assert store.zero_lag.sel(y=0, band="n=5-10") == pytest.approx(0.9, abs=0.03)
    assert store.zero_lag.sel(band="n=15-20").isnull().all()
    assert (store.verdict.sel(band="n=15-20") == "undecided").all()
    assert not store.warnings


def test_a_plate_that_beats_its_zero_lag_null_is_never_called_not_connected():
    geometry, weak = simple_geometry(4, 3, 5), 0
    for seed in range(6):
        store = analyse(native(coherent(seed, 200, geometry, 0.2), geometry), geometry, lag_window=60)
        plates = store.sel(y=store.plate_y)
        assert not ((plates.zero_lag_p <= 0.05) & (store.verdict == "not connected")).any()
        weak += int(((plates.zero_lag_p <= 0.05) & (plates.peak_p > 0.05)).sum())
    assert weak


def test_frames_too_far_apart_to_show_sound_do_not_make_a_pattern_simultaneous():
    geometry = simple_geometry(8, 7, 15, cell_length=0.1)  # sound takes 0.9 frames to a plate
    store = study(coherent(0, 300, geometry, 0.8), geometry).sel(band="n>0")
    assert store.verdict.values.tolist() == ["undecided"] * 2
    assert "too far apart" in store.verdict_reason.values[0]


class TestSelfChecks:
    PLANES = coherent(10, 300, GEOMETRY, 0.7, memory=0.6, drift=0.8)

    @pytest.mark.parametrize("factor", [-1, 0, 1.02])
    def test_a_wrong_map(self, factor):
        wrong = simple_geometry(8, 7, 15, zShift=factor * GEOMETRY.zShift * (1 + 0.2 * (factor > 1)))
        assert "geometry" in analyse(100 + native(self.PLANES, GEOMETRY), wrong).failed_checks

    def test_a_true_delay_is_not_blamed_on_the_map(self):
        assert (
            not study(coherent(2, 300, GEOMETRY, 0.8, 2 * STEPS, memory=0.95, drift=1.0))
            .attrs["failed_checks"]
            .count("geometry")
        )

    def test_a_transient_is_named_with_a_cut_that_ends_it(self):
        growing = self.PLANES * np.minimum(np.exp((np.arange(300) - 58) / 8), 1)[:, None, None, None]
        store = study(growing)
        assert store.failed_checks == ["transient"]
        assert "'--frames 60:' or '--time-range 119:'" in store.warnings[0]
        assert not study(growing[60:]).warnings

    @pytest.mark.parametrize(
        ("cells", "jump", "rest"),
        [
            (np.s_[299, 5, 0, 3], 1e6, "0:299"),
            (np.s_[40, 5, 3, 3], 1e3, "41:300"),
            (np.s_[200], -100, "0:200"),
        ],
    )
    def test_one_wild_frame_is_named_with_a_cut_that_leaves_it_out(self, cells, jump, rest):
        planes = self.PLANES.copy()
        planes[cells] += jump
        store = study(planes)
        assert f"'--frames {rest}'" in store.warnings[store.failed_checks.index("outlier")]

    def test_a_drift(self):
        store = study(self.PLANES + np.linspace(0, 30, 300)[:, None, None, None])
        assert "rises by 14 %" in store.warnings[store.failed_checks.index("drift")]

    def test_a_sound_speed_without_ti_unless_the_study_is_followed(self):
        fields = {"Te": 100 + native(self.PLANES[:20], GEOMETRY)}
        assert "sound_speed" in analyse(fields, GEOMETRY).failed_checks
        assert "sound_speed" not in analyse(fields, GEOMETRY, preset="study").failed_checks

    def test_boundary_rows(self):
        geometry = simple_geometry(20, 3, 7)
        planes = noise(0, (100, 20, 3, 7), 0.5)
        planes[:, -1] *= 8
        assert "--rows 5:18" in study(planes, geometry).warnings[0]
        assert not study(planes, geometry, rows=":-2").warnings
