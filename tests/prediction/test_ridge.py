"""The ridge kernel and the per-mode ridge, against direct float64 solves."""

import numpy as np
import pytest
from connection_support import noise, turned
from filament_tracer.tasks.arrays import to_device, to_host
from filament_tracer.tasks.prediction import ridge
from filament_tracer.tasks.prediction.models import mode_ridge
from filament_tracer.tasks.prediction.models.base import inner_split
from filament_tracer.tasks.prediction.models.mode_ridge import ModeRidge
from prediction_support import direct_skill, fitted, predicted

SPLIT = slice(0, 50), slice(60, 80)


def problem(dtype):
    """Two problems, whose two groups of outputs have little and much noise."""
    random = np.random.default_rng(0)

    def normal(*shape):
        values = random.standard_normal(shape) + 1j * random.standard_normal(shape)
        return values if np.dtype(dtype).kind == "c" else values.real

    x = normal(2, 80, 12) * np.geomspace(1, 0.05, 12)
    return x.astype(dtype), (x @ normal(2, 12, 6) + normal(2, 80, 6) * np.repeat([0.1, 4], 3)).astype(dtype)


def solve(x, y, penalty):
    x, y = x.astype(complex), y.astype(complex)
    return np.linalg.solve(x.conj().T @ x + penalty * np.eye(x.shape[1]), x.conj().T @ y)


def about_fitting_mean(x, y, split):
    return (values - values[split[0]].mean(axis=0) for values in (x, y))


def direct(given, wanted, split, criterion="error"):
    """The penalty, by trying each on the validation samples, and the weights refitted on all samples."""
    (fitting, validating), (x, y) = split, about_fitting_mean(given, wanted, split)
    penalties = ridge.PENALTIES * np.linalg.norm(x[fitting].astype(complex)) ** 2 / x.shape[1]
    guesses = [x[validating] @ solve(x[fitting], y[fitting], penalty) for penalty in penalties]
    merits = {
        "error": [-np.linalg.norm(guess - y[validating]) for guess in guesses],
        "correlation": [np.vdot(guess, y[validating]).real / np.linalg.norm(guess) for guess in guesses],
    }
    penalty = penalties[np.argmax(merits[criterion])]
    return penalty, solve(given, wanted, penalty)


@pytest.mark.parametrize("device", ["cpu", "strict"])
@pytest.mark.parametrize("criterion", ["error", "correlation"])
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128, np.float32])
def test_the_kernel_equals_a_direct_solve(dtype, criterion, device):
    x, y = problem(dtype)
    (fit,) = ridge.fit_ridge(to_device(x, device), [to_device(y, device)], SPLIT, 2, criterion)
    for batch, group in np.ndindex(2, 2):
        columns = slice(3 * group, 3 * group + 3)
        penalty, weights = direct(x[batch], y[batch, :, columns], SPLIT, criterion)
        assert to_host(fit.penalty)[batch, group] == pytest.approx(penalty, 1e-4)
        np.testing.assert_allclose(to_host(fit.weights)[batch, :, columns], weights, atol=2e-4)
        seen, wanted = about_fitting_mean(x[batch], y[batch, :, columns], SPLIT)
        validated = solve(seen[:50], wanted[:50], penalty)
        np.testing.assert_allclose(to_host(fit.validated_weights())[batch, :, columns], validated, atol=2e-4)
        truth = wanted[60:]
        gain = np.linalg.norm(truth) ** 2 - np.linalg.norm(truth - seen[60:] @ validated) ** 2
        assert to_host(fit.validation_gain)[batch, group] == pytest.approx(gain, 1e-3)


def test_targets_and_lags_share_the_factorisations(monkeypatch):
    calls, eigh = [], ridge.eigh
    monkeypatch.setattr(ridge, "eigh", lambda gram: calls.append(gram) or eigh(gram))
    x, y = problem(np.complex64)
    assert len(list(ridge.fit_ridge(x, [y, 2 * y, y[:, ::-1]], SPLIT, 2))) == 3
    assert len(calls) == 2  # one to validate, one to refit


@pytest.mark.parametrize("device", ["cpu", "strict"])
@pytest.mark.parametrize("nz", [7, 8])
def test_the_model_equals_a_direct_solve_for_each_mode_and_target(nz, device):
    inputs = noise(0, (100, 2, 4, nz))
    targets = np.roll(inputs, (1, 2), (2, 3)) + noise(1, inputs.shape) * np.array([0.3, 2])[:, None, None]
    x, y = np.fft.rfft(inputs).reshape(100, 8, -1), np.fft.rfft(targets)
    expected = np.empty_like(y)
    for target, k in np.ndindex(2, nz // 2 + 1):
        expected[:, target, :, k] = (
            x[..., k] @ direct(x[..., k], y[:, target, :, k], (slice(70), slice(80, 100)))[1]
        )
    model = fitted(ModeRidge(), inputs, targets, gap=10, device=device)
    np.testing.assert_allclose(predicted(model, inputs, 2), np.fft.irfft(expected, nz), atol=1e-4)


def test_modes_batched_as_for_a_gpu_give_the_same_fit(monkeypatch):
    inputs, targets = noise(0, (60, 2, 4, 9)), noise(1, (60, 1, 4, 9))
    alone = fitted(ModeRidge(), inputs, targets + inputs[:, :1]).state
    monkeypatch.setattr(mode_ridge, "block_bytes", lambda device: 12_000)
    monkeypatch.setattr(mode_ridge, "to_device", lambda array, device: to_device(array, "strict"))
    batched = fitted(ModeRidge(), inputs, targets + inputs[:, :1], device="cuda").state
    np.testing.assert_allclose(batched["weights"], alone["weights"], atol=1e-5)


def test_a_planted_transfer_is_recovered():
    mixing = np.random.default_rng(0).standard_normal((3, 5, 5)) / 15**0.5

    def transfer(inputs):
        return turned(np.einsum("tfxz,fxr->trz", inputs, mixing), np.linspace(-2, 1.3, 5))[:, None]

    inputs, new = noise(1, (300, 3, 5, 9), 0.3), noise(2, (40, 3, 5, 9))
    model = fitted(ModeRidge(), inputs, transfer(inputs) + 0.1 * noise(3, (300, 1, 5, 9), 0))
    assert direct_skill(transfer(new), predicted(model, new)) > 0.998


@pytest.mark.parametrize("lag", [0, 5])
def test_no_sample_that_fits_reaches_the_gap_before_validation(lag):
    frames = np.delete(np.arange(260), np.s_[170:180])
    fitting, validating = inner_split(frames, lag, 30)
    assert validating == slice(200, 250)
    assert frames[fitting][-1] + lag < frames[170]
    assert fitting.stop >= 170 - lag
