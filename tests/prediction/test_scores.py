"""Every score of the store, against its definition on real planes in float64."""

import numpy as np
import pytest
from connection_support import noise, turned
from corpus_support import simple_geometry
from filament_tracer.tasks.prediction.models.base import Model
from filament_tracer.tasks.prediction.scores import paired_difference, score_sums
from prediction_support import MemoryCorpus, analyse, as_targets, direct_skill, pattern, planted

FRAMES, TRAINING, LAG = np.delete(np.arange(402), [100, 350]), 260, 2


class Scaled(Model):
    """A user's own model: 0.7 of the midplane, with a bias that tells correlation from skill."""

    def fit(self, training):
        pass

    def predict(self, inputs):
        return np.repeat(0.7 * inputs.values + 0.2, 2, axis=1)


def pearson(truth, prediction):
    return np.corrcoef(truth.ravel(), prediction.ravel())[0, 1]


MEASURES = {"correlation": pearson, "skill": direct_skill}


@pytest.fixture(scope="module", params=[11, 12], ids=["odd nz", "even nz"])
def case(request):
    """The outer plate's scores of `Scaled`, and its truth and prediction at each lag."""
    nz, mask = request.param, np.zeros((8, 5))
    mask[-1, -1] = 1
    shift = np.outer(np.arange(8), np.arange(5)) * 2 * np.pi / 5 / nz  # whole cells: Nyquist stays exact
    geometry = simple_geometry(8, 5, nz, penalty_mask=mask, zShift=shift)
    values = planted(frames=402, geometry=geometry, fields=["Ne"]).values["Ne"][FRAMES]
    store = analyse(MemoryCorpus({"Ne": values}, geometry, FRAMES), models=[Scaled, "identity"], lags=[LAG])

    def held_out(y):
        plane = values[:, 2:, y].astype(float)
        plane -= plane[:TRAINING].mean(axis=0)
        return turned(plane / plane[:TRAINING].std(), geometry.shift[2:, y] / geometry.dz)[TRAINING + 30 :]

    frames, pairs = FRAMES[TRAINING + 30 :], {}
    for lag in (0, LAG):
        _, before, after = np.intersect1d(frames + lag, frames, return_indices=True)
        pairs[lag] = held_out(4)[after], 0.7 * held_out(2)[before] + 0.2
    return store.sel(model="Scaled", target="outer_Ne"), pairs


def modes_of(values, chosen):
    nz = values.shape[-1]
    return np.fft.irfft(np.fft.rfft(values) * np.isin(np.arange(nz // 2 + 1), chosen), nz)


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("lag", [0, LAG])
@pytest.mark.parametrize("score", MEASURES)
def test_pooled_scores(case, score, lag):
    store, (truth, prediction) = case[0].sel(lag=lag), case[1][lag]

    def of(select):
        return MEASURES[score](select(truth), select(prediction))

    def of_modes(*choices):
        return [of(lambda v, chosen=chosen: modes_of(v, chosen)) for chosen in choices]

    half, every = len(truth) // 2, range(7)
    close(store[score], of(np.asarray))
    close(store[f"part_{score}"], of_modes(every, every[1:], 0))
    close(store[f"band_{score}"], of_modes(every, 0, every[1:5], every[5:]))
    close(store[f"mode_{score}"], of_modes(*range(store.sizes["n"])))
    close(store[f"half_{score}"].sel(part="all"), [of(lambda v: v[:half]), of(lambda v: v[half:])])
    close(store[f"wall_{score}"].sel(part="pattern"), of(lambda v: pattern(v[:, :-1])))
    close(store[f"row_{score}"].sel(part="all"), [of(lambda v, x=x: v[:, x]) for x in range(6)])
    close(store[f"frame_{score}"].dropna("time"), list(map(MEASURES[score], truth, prediction, strict=True)))


def test_load_and_shift_aligned_correlations(case):
    store, (truth, prediction) = case[0].sel(lag=LAG), case[1][LAG]
    area = 1 + np.arange(2, 8) / 8
    close(store.load_correlation, pearson(truth.sum(axis=2) @ area, prediction.sum(axis=2) @ area))
    best = [
        max(pearson(y, np.roll(p, cells, -1)) for cells in range(y.shape[-1]))
        for y, p in zip(truth, prediction, strict=True)
    ]
    close(store.shift_aligned_correlation, np.mean(best))


def test_error_maps_and_row_gains(case):
    store, (truth, prediction) = case[0], case[1][0]
    errors = truth - prediction
    close(store.unexplained, (errors**2).mean(axis=0) / (truth**2).mean(axis=0))
    spectrum = [(modes_of(errors, k) ** 2).mean(axis=(0, 2)) for k in range(store.sizes["n"])]
    close(store.residual_spectrum.T, spectrum)

    def gain(frames):
        return (truth * prediction)[frames].sum(axis=(0, 2)) / (prediction**2)[frames].sum(axis=(0, 2))

    close(store.row_gain, gain(slice(None)))
    close(store.calibrated_skill, direct_skill(truth[55:], gain(slice(55))[:, None] * prediction[55:]))
    close(store.truth / store.target_rms, truth[-store.sizes["movie_time"] :])
    close(store.prediction / store.target_rms, prediction[-store.sizes["movie_time"] :])


def test_the_null_has_no_correlation_and_the_difference_is_paired(case):
    store = case[0].sel(lag=0, part="all")
    assert abs(store.null_correlation) < 0.03
    assert store.null_highest < 0.1
    assert store.null_p_value == pytest.approx(0.05)
    against = store.sel(reference="identity", score="skill", level=0.95)
    low, high = against.difference_interval.values
    assert low < against.difference < high < 0
    assert high - low < 0.7 * np.ptp(against.score_interval.values)


def test_the_study_preset_shifts_its_null_by_150_frames():
    corpus = planted(frames=600, fields=["Ne"], geometry=simple_geometry(4, 5, 7))
    store = analyse(corpus, models=[Scaled], lags="0", preset="study").sel(model="Scaled", target="outer_Ne")
    planes = corpus.values["Ne"][:, 1:].astype(float)
    planes = (planes - planes[:390].mean(axis=0))[420:]
    truth = turned(planes[:, :, 4], np.round(corpus.geometry.shift[1:, 4] / corpus.geometry.dz))
    close(store.correlation, [pearson(truth, planes[:, :, 2])])
    close(store.null_correlation.sel(part="all"), pearson(truth, np.roll(planes[:, :, 2], 150, axis=0)))


def test_bands_cover_the_true_difference_as_often_as_they_claim():
    covered = []
    for seed in range(150):
        truth, first, second = (noise([seed, part], (160, 1, 2, 5), 0.6) for part in range(3))
        moments = [
            score_sums(as_targets(truth), as_targets(truth + size * error)).moments()
            for size, error in ((0.5, first), (0.7, second))
        ]
        _, (low, high), _ = paired_difference(*moments, 2, score="skill", level=0.95, seed=seed)
        covered.append(low < 0.7**2 - 0.5**2 < high)
    assert 0.9 <= np.mean(covered) <= 0.99


def test_inputs_outside_the_training_range_are_reported_for_every_model():
    corpus = planted()
    assert not any("extrapolate" in line for line in analyse(corpus, models="identity").warnings)
    corpus.values["Te"][160:, :, 2] *= 1.5
    store = analyse(corpus, models="identity,mode_ridge,persistence")
    assert store.outside_range.sel(measure="mean").mean("target").values == pytest.approx([1, 1, 0], abs=0.02)
    assert any(line.startswith("identity, mode_ridge must extrapolate") for line in store.warnings)
