"""`tracer` beside the per-mode ridge, on planted transfers and on real turbulence."""

import numpy as np
import pytest
from connection_support import noise
from filament_tracer import flows
from filament_tracer.tasks.prediction.models.mode_ridge import ModeRidge
from filament_tracer.tasks.prediction.models.tracer.advection import advection
from filament_tracer.tasks.prediction.models.tracer.model import Tracer, TracerOneFrame
from prediction_support import as_inputs, fitted, held_out_skill, pattern, predicted
from scipy.ndimage import gaussian_filter1d


def with_noise(signal, share, memory=0.0):
    """One target, of whose variance `signal` (frame, x, z) is `share`."""
    signal = signal[:, None] / signal.std()
    return share**0.5 * signal + (1 - share) ** 0.5 * noise(99, signal.shape, memory)


def skills(inputs, targets, training, models=(ModeRidge, TracerOneFrame, Tracer), **options):
    return [held_out_skill(model(), inputs, targets, training, **options) for model in models]


def test_a_local_transfer_with_a_delay_needs_history():
    inputs = noise(0, (600, 3, 16, 9), 0)
    signal = inputs[:, 1] + 0.5 * np.roll(inputs[:, 0], 1, axis=0)
    ridge, one_frame, tracer = skills(inputs, with_noise(signal, 0.6), 390)
    assert one_frame == pytest.approx(0.6 / 1.25, abs=0.02)
    assert tracer == pytest.approx(0.6, abs=0.02)
    assert ridge < one_frame - 0.04


def test_white_errors_are_not_filtered_as_if_they_lasted():
    inputs = noise(0, (400, 3, 8, 9), 0.97)
    ridge, tracer = skills(inputs, with_noise(inputs[:, 1], 0.5), 200, (ModeRidge, Tracer))
    assert tracer > max(ridge, 0.47)


@pytest.mark.parametrize(("training", "memory", "width"), [(390, 0.5, 0.1), (130, 0.95, 2)])
@pytest.mark.parametrize("kind", ["dense", "reversed"])
def test_it_keeps_up_with_ridge_where_the_transfer_is_not_local(kind, training, memory, width):
    inputs = gaussian_filter1d(noise(0, (training + 330, 3, 16, 11), memory, 1), width, axis=2)
    mixing = np.random.default_rng(1).standard_normal((3, 16, 16))
    signal = np.einsum("tfxz,fxr->trz", inputs, mixing) if kind == "dense" else inputs[:, 1, ::-1]
    ridge, tracer = skills(inputs, with_noise(signal, 0.6, memory - 0.05), training, (ModeRidge, Tracer))
    assert ridge > 0.35
    assert tracer > ridge - 0.02


def test_drifting_profiles_are_not_extrapolated():
    """Both drift while it trains; then the plate's drift turns back."""
    time = np.arange(260)[:, None, None, None] / 15
    inputs = noise(0, (260, 3, 8, 9)) + time
    targets = noise(1, (260, 1, 8, 9)) + np.minimum(time, 16 - time)
    ridge, tracer = skills(inputs, targets, 150, (ModeRidge, Tracer), part=np.asarray)
    assert ridge < -3
    assert tracer > -0.2


def test_a_true_n0_transfer_is_still_learnt():
    inputs = noise(0, (600, 3, 8, 9), 0.5)
    (skill,) = skills(inputs, with_noise(inputs[:, 1], 0.7), 390, [Tracer], part=lambda v: v - pattern(v))
    assert skill == pytest.approx(0.7, abs=0.04)


def test_advection_is_the_bracket_of_the_patterns():
    x, z = np.arange(5.0)[:, None], 2 * np.pi * np.arange(11) / 11
    phi, te = x * np.sin(z), (1 + 0 * x) * np.cos(2 * z)
    planes = as_inputs(np.stack([0 * te, te + x**2, phi + 3])[None])
    modes, largest = advection(planes)
    expected = np.tile(np.sin(z) * 2 * np.sin(2 * z) * 2 * np.pi / 11, (5, 1))
    np.testing.assert_allclose(modes, as_inputs(expected[None, None]).modes, atol=1e-5)
    np.testing.assert_allclose(largest, np.abs(expected).max(), 1e-5)
    cut = as_inputs(pattern(np.clip(expected, -0.2, 0.2))[None, None])
    np.testing.assert_allclose(advection(planes, np.full(5, 0.2))[0], cut.modes, atol=1e-5)


def test_a_prediction_uses_only_its_own_history():
    inputs = noise(0, (100, 3, 5, 7))
    model = fitted(Tracer(), inputs, inputs[:, :1] + np.roll(inputs[:, 1:2], 9, axis=0))
    changed = inputs.copy()
    changed[50] += noise(1, inputs.shape[1:])
    moved = np.abs(predicted(model, changed) - predicted(model, inputs)).max(axis=(1, 2, 3))
    assert np.flatnonzero(moved > 1e-5).tolist() == list(range(50, 50 + Tracer.history))


def test_history_counts_time_across_a_hole():
    inputs = noise(0, (100, 3, 5, 7), 0)
    model = fitted(Tracer(), inputs, np.roll(inputs[:, 1:2], 1, axis=0))
    frames = np.delete(np.arange(100), 40)
    found = predicted(model, inputs[frames], frames=frames)[:, 0]
    assert np.std(found[40]) < 0.4  # frame 41 would need frame 40, and frame 39 says nothing of it
    assert np.corrcoef(found[41].ravel(), inputs[41, 1].ravel())[0, 1] > 0.95


def test_on_real_turbulence_it_beats_ridge_and_does_no_harm(real_data, tmp_path, workers):
    flows.ingest(real_data / "hermes" / "filaments", tmp_path / "corpus.zarr", cluster=workers)
    store = flows.predict(
        tmp_path / "corpus.zarr", tmp_path, models="tracer,mode_ridge", lags="0", cluster=workers
    )
    unexplained = 1 - store.part_skill.sel(lag=0, part="pattern")
    tracer, ridge = unexplained.sel(model="tracer"), unexplained.sel(model="mode_ridge")
    te = {"target": ["inner_Te", "outer_Te"]}
    assert ridge.sel(te).values == pytest.approx([0.5, 0.7], abs=0.08)
    assert (tracer / ridge).sel(te).max() < 0.9
    assert tracer.max() < 1.02
    assert store.skill.sel(model="tracer").min() > -0.2
