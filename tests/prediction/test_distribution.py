"""The sampled distribution, and its scores."""

import numpy as np
import pytest
from connection_support import noise
from corpus_support import simple_geometry
from filament_tracer.tasks.prediction.distribution import INTERVALS, Residuals, row_scores
from filament_tracer.tasks.prediction.models.tracer.model import Tracer
from filament_tracer.tasks.prediction.planes import to_values
from filament_tracer.tasks.report.sections.prediction.summary import summarise
from prediction_support import analyse, fitted, planted
from scipy.ndimage import gaussian_filter


def test_crps_and_coverage_equal_their_definitions():
    random = np.random.default_rng(0)
    errors, residuals = np.sort(1.5 * random.standard_normal(900) + 0.3), np.sort(random.gumbel(size=1100))
    crps, coverage = row_scores(errors, residuals)
    apart = (np.abs(np.subtract.outer(residuals, other)).mean() for other in (errors, residuals))
    assert crps == pytest.approx(next(apart) - next(apart) / 2, 2e-3)
    low, high = (np.quantile(residuals, 0.5 + side * np.array(INTERVALS) / 2)[:, None] for side in (-1, 1))
    assert coverage == pytest.approx(((errors >= low) & (errors <= high)).mean(axis=1), abs=5e-3)


def test_sampled_planes_have_the_errors_spectrum_and_radial_covariance():
    inputs = noise(0, (400, 2, 6, 11), 0.3)
    errors = (
        gaussian_filter(noise(1, (400, 1, 6, 11), 0.3), (0, 0, 1, 0.7), mode="wrap")
        * np.arange(1, 7)[:, None]
    )
    model = fitted(Tracer(), inputs, inputs[:, :1] + errors)
    drawn = to_values(Residuals(model.residuals(), 11).draw(600, np.random.default_rng(0)), 11)
    for measure in (
        lambda planes: (np.abs(np.fft.rfft(planes)) ** 2).mean(axis=(0, 1, 2)),
        lambda planes: np.einsum("tgxz,tgrz->xr", planes, planes) / len(planes),
    ):
        assert np.linalg.norm(measure(drawn) - measure(errors)) < 0.08 * np.linalg.norm(measure(errors))


@pytest.mark.parametrize(("frames", "memory"), [(600, 0.5), (260, 0.9)])
def test_intervals_cover_what_they_claim_on_a_stationary_run(frames, memory):
    corpus = planted(frames=frames, memory=memory, geometry=simple_geometry(16, 5, 15))
    store = analyse(corpus, models="tracer", lags="0", camera=True, camera_history="1").sel(model="tracer")
    assert store.coverage.sel(interval=0.9).values == pytest.approx(0.9, abs=0.03)
    assert store.camera_coverage.sel(interval=0.9).mean() == pytest.approx(0.9, abs=0.03)
    assert store.peak_coverage.mean() == pytest.approx(0.9, abs=0.1)  # a few independent peaks
    assert (store.peak_of_mean.mean("peak_time") < store.true_peak.mean("peak_time")).all()
    assert not any("intervals" in line for line in store.warnings)
    # A Gaussian of spread σ has a CRPS of σ/√π, and the errors' spread is 0.6 of the plate's.
    assert (store.crps / store.climate_crps).values == pytest.approx(0.6, abs=0.04)
    plate = corpus.values["Te"][:, 4:, -1]
    assert store.true_peak.sel(target="outer_Te")[-1] == pytest.approx(plate[-1].max(), 1e-5)


def test_intervals_that_a_drift_has_outgrown_are_flagged():
    corpus = planted()
    corpus.values["Te"][160:, :, -1] += 4
    store = analyse(corpus, models="tracer", lags="0")
    assert any("90 % intervals of tracer" in line for line in store.warnings)


def test_a_target_without_a_prediction_has_no_coverage(tmp_path):
    analyse(planted(0), folder=tmp_path, models="tracer", lags="0", targets="Te")
    store = analyse(planted(1), apply=[tmp_path / "tracer.npz"])
    for name in ("crps", "coverage", "row_coverage", "peak_coverage"):
        assert store[name].sel(target="outer_Ne").isnull().all()
        assert store[name].sel(target="outer_Te").notnull().all()


def test_a_target_that_never_changed_in_training_has_no_score():
    corpus = planted()
    corpus.values["Te"][:130, :, 0] = 30
    store = analyse(corpus, models="tracer", lags="0", camera=True, camera_history="1")
    for name in ("skill", "crps", "coverage", "climate_crps", "camera_skill", "camera_coverage"):
        assert store[name].sel(target="inner_Te").isnull().all()
        assert store[name].sel(target="outer_Te").notnull().any()


def test_peaks_and_the_headline_heed_the_wall():
    mask = np.zeros((8, 5))
    mask[7, [0, 4]] = 1
    corpus = planted(geometry=simple_geometry(8, 5, 9, penalty_mask=mask), fields=["Te"])
    corpus.values["Te"][:, 7, [0, 4]] = 30 * (3 + noise(5, (200, 2, 9)))
    store = analyse(corpus, models="tracer", lags="0")
    inside = corpus.values["Te"][160:, corpus.geometry.sol, 4][:, :-1]
    assert store.true_peak.sel(target="outer_Te").values == pytest.approx(inside.max(axis=(1, 2)), 1e-4)
    assert store.peak_coverage.min() > 0.7
    skill = store.wall_skill.sel(target="outer_Te", part="pattern").item()
    assert store.part_skill.sel(target="outer_Te", part="pattern") < 0.1 < 0.5 < skill
    assert f"inside the wall, its skill is {skill:.2f}" in summarise(store).findings[0]
