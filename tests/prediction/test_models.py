"""Each model on a transfer whose answer is known."""

import numpy as np
import pytest
from connection_support import noise
from filament_tracer.tasks.prediction.components import principal_directions
from filament_tracer.tasks.prediction.controls import equivariance_error
from filament_tracer.tasks.prediction.models.registry import MODELS, named_model
from prediction_support import (
    MemoryCorpus,
    analyse,
    as_inputs,
    direct_skill,
    fitted,
    pattern,
    planted,
    predicted,
)

EQUIVARIANT = ("mode_ridge", "n0_only", "identity", "tracer", "tracer_one_frame")


@pytest.mark.parametrize("nz", [7, 8])
@pytest.mark.parametrize("name", EQUIVARIANT)
def test_rolling_the_inputs_rolls_the_prediction(name, nz):
    inputs = noise(0, (80, 3, 5, nz), drift=1)
    model = fitted(named_model(name), inputs, np.roll(inputs[:, 1:2], 1, -1) + inputs[:, 1:2])
    new = noise(1, (20, 3, 5, nz))
    expected = np.roll(predicted(model, new), 3, -1)
    assert np.std(expected) > 0.1
    assert np.abs(predicted(model, np.roll(new, 3, -1)) - expected).max() < 1e-5 * np.abs(expected).max()
    assert equivariance_error(model, as_inputs(new), ("outer_Ne",)) < 1e-5


def test_identity_finds_each_rows_gain_on_the_targets_own_field():
    inputs, gain = noise(0, (30, 2, 4, 8)), np.array([[2, -1, 0.5, 0], [1, 3, 0, -2]])
    model = fitted(named_model("identity"), inputs, inputs * gain[..., None])
    np.testing.assert_allclose(model.state["gain"], gain, atol=1e-5)


def test_n0_only_predicts_the_toroidal_mean_and_nothing_else():
    inputs = noise(0, (100, 1, 4, 9))
    found = predicted(fitted(named_model("n0_only"), inputs, 2 * inputs), inputs)
    np.testing.assert_allclose(found, 2 * (inputs - pattern(inputs)), atol=1e-3)


def test_pca_ridge_learns_a_map_that_breaks_the_toroidal_symmetry():
    inputs, new = noise(0, (200, 1, 3, 8), 0), noise(1, (20, 1, 3, 8))
    model = fitted(named_model("pca_ridge"), inputs, inputs[..., ::-1])
    assert direct_skill(new[..., ::-1], predicted(model, new)) > 0.999
    rolled, expected = predicted(model, np.roll(new[:16], 3, -1)), np.roll(predicted(model, new[:16]), 3, -1)
    error = np.linalg.norm(rolled - expected) / np.linalg.norm(expected)
    assert equivariance_error(model, as_inputs(new), ("outer_Ne",)) == pytest.approx([error], 1e-4)
    assert error > 1


@pytest.mark.parametrize("features", [12, 60])
def test_principal_directions_span_those_of_an_svd(features):
    samples = (noise(0, (20, features), 0) * np.geomspace(1, 0.1, features)).astype(np.float32)
    found, expected = principal_directions(samples, 4), np.linalg.svd(samples)[2][:4]
    np.testing.assert_allclose(found @ found.T, expected.T @ expected, atol=1e-4)


def test_the_atlas_finds_the_planted_skill_at_the_planted_lag():
    store = analyse(planted(frames=700, share=0.8, delay=2, memory=0.5), lags="1,2", camera=False)
    skill = store.part_skill.sel(part="pattern").mean("target")
    for lag in range(3):
        best = (0.8 * 0.5 ** (2 - lag)) ** 2
        for model in ("identity", "mode_ridge", "tracer_one_frame"):
            assert skill.sel(model=model, lag=lag) == pytest.approx(best, abs=0.03)
        assert skill.sel(model="tracer", lag=lag) == pytest.approx(0.64, abs=0.03)
    assert 0.45 < skill.sel(model="pca_ridge", lag=2) < 0.64
    assert abs(skill.sel(model="n0_only")).max() < 1e-6
    # The plate is a first-order process of memory 0.5.
    assert skill.sel(model="persistence", lag=[1, 2]).values == pytest.approx([0, -0.5], abs=0.04)
    assert 0.1 < skill.sel(model="self_ridge", lag=1) < 0.25
    assert store.skill.sel(model=["persistence", "self_ridge"], lag=0).isnull().all()


def test_no_model_has_skill_on_independent_noise():
    store = analyse(planted(frames=300, share=0, memory=0.8), lags="0,2")
    from_midplane = store.sel(model=[name for name, model in MODELS.items() if model().source == "midplane"])
    assert from_midplane.skill.max() < 0.01
    assert from_midplane.skill.sel(model=["tracer", "mode_ridge", "pca_ridge"]).min() > -0.06
    assert max(store.camera_skill.sel(band="all").max(), store.winner_skill.sel(band="all").max()) < 0.01
    assert from_midplane.null_p_value.sel(part="pattern").median() > 0.15


def test_the_wrong_sign_of_the_map_loses_the_identitys_skill():
    corpus = planted(share=0.9)
    mirrored = MemoryCorpus(
        {name: values[..., ::-1] for name, values in corpus.values.items()}, corpus.geometry
    )
    right, wrong = (analyse(one, models="identity", lags="0") for one in (corpus, mirrored))
    assert right.part_skill.sel(part="pattern").min() > 0.78
    assert wrong.part_skill.sel(part="pattern").max() < 0.25
