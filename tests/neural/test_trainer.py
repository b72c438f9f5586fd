import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from filament_tracer.storage.errors import InputError  # noqa: E402
from filament_tracer.tasks.neural import trainer  # noqa: E402
from filament_tracer.tasks.neural.trainer import Recipe, TrainingError, seeded, train  # noqa: E402
from filament_tracer.tasks.neural.weights import load_tensors  # noqa: E402

pytestmark = pytest.mark.training

INPUTS = torch.from_numpy(np.random.default_rng(0).normal(size=(50, 3)).astype("f4"))
WEIGHTS = torch.tensor([[1.0, -2.0, 0.5]])
RECIPE = Recipe(samples=50, epochs=40, batch_size=8, learning_rate=0.1, weight_decay=0)


def linear():
    with seeded(0):
        return torch.nn.Linear(3, 1, bias=False)


def loss(model, batch, draws):
    inputs = INPUTS[batch] * draws.choice([-1.0, 1.0])
    return (model(inputs) - inputs @ WEIGHTS.T).square().mean()


def test_finds_planted_weights():
    history = train(model := linear(), loss, RECIPE)
    assert torch.allclose(model.weight, WEIGHTS, atol=1e-3)
    assert (history.step, history.progress) == (280, pytest.approx(1))


def test_each_epoch_visits_every_sample_in_batches_of_one_size():
    first, second = ([RECIPE.batch(step) for step in range(start, start + 7)] for start in (0, 7))
    assert np.shape(first) == (7, 8)
    assert set(np.ravel(first)) == set(np.ravel(second)) == set(range(50))
    assert not np.array_equal(first, second)


def test_resuming_is_identical_to_never_stopping(tmp_path):
    def fit(**options):
        with seeded(1):
            model = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Dropout(), torch.nn.Linear(8, 1))
        recipe = replace(RECIPE, epochs=5)
        history = train(model, loss, recipe, validate=lambda m: m(INPUTS).mean().abs(), **options)
        return model.state_dict(), history

    def interrupt(history):
        if history.step == 17:
            raise KeyboardInterrupt

    whole, expected = fit()
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path / "state", checkpoint_every=0, watch=interrupt)
    steps = []
    resumed, history = fit(checkpoint=tmp_path / "state", watch=lambda history: steps.append(history.step))
    assert steps[0] == 17
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)
    np.testing.assert_equal(*(vars(replace(h, check_seconds=0)) for h in (history, expected)))


@pytest.mark.parametrize("slowdown", [1, 3])
def test_a_short_time_limit_is_kept_and_the_schedule_still_anneals(monkeypatch, slowdown):
    clock, rates, one_cycle = [0.0], [], trainer.one_cycle
    monkeypatch.setattr(trainer, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(trainer, "one_cycle", lambda at: rates.append(one_cycle(at)) or rates[-1])

    def slow_loss(*arguments):
        clock[0] += slowdown if clock[0] > 50 else 1
        return loss(*arguments)

    history = train(linear(), slow_loss, RECIPE, seconds_left=lambda: 100 - clock[0])
    assert 95 < clock[0] <= 101
    assert history.step < RECIPE.steps
    assert max(rates) > 0.99
    assert rates[-1] < 0.01


def test_best_weights_are_kept_and_patience_stops_training():
    losses, seen = iter([5, 3, 1, 2, 2, 2, 0]), []

    def validate(model):
        seen.append(model.weight.clone())
        return next(losses)

    history = train(model := linear(), loss, replace(RECIPE, patience=3), validate=validate)
    assert history.validation_loss == [5, 3, 1, 2, 2, 2]
    assert torch.equal(model.weight, seen[2])


def test_failures_name_their_cause():
    with pytest.raises(TrainingError, match="loss became nan at step 0"):
        train(linear(), lambda *arguments: loss(*arguments) * math.nan, RECIPE)
    with pytest.raises(TrainingError, match="Memory ran out"):
        train(linear(), lambda *_: torch.empty(2**60, dtype=torch.uint8), RECIPE)


def test_foreign_checkpoints_are_refused(tmp_path):
    train(linear(), loss, replace(RECIPE, epochs=1), checkpoint=tmp_path / "state")
    with pytest.raises(InputError, match="other training settings"):
        train(linear(), loss, RECIPE, checkpoint=tmp_path / "state")
    (tmp_path / "state").write_bytes(b"cut short")
    with pytest.raises(InputError, match="not a readable weights file"):
        load_tensors(tmp_path / "state")
