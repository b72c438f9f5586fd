import pickle
import signal
import sys
import time

import numpy as np
import psutil
import pytest
import xarray as xr

pytest.importorskip("torch")

from filament_tracer.flows import InputError, pilot
from filament_tracer.storage.corpus.reader import Corpus, open_corpus
from filament_tracer.storage.files import exclusive
from filament_tracer.tasks.neural import fitting
from filament_tracer.tasks.neural.atlas import NEURAL_MODELS
from filament_tracer.tasks.neural.ledger import record_scoring
from filament_tracer.tasks.neural.networks.convolutional import CNN
from filament_tracer.tasks.neural.pilot.budget import Clock
from filament_tracer.tasks.neural.pilot.protocol import read_protocol
from filament_tracer.tasks.prediction.models.base import Context, Training
from filament_tracer.tasks.prediction.planes import Planes
from filament_tracer.tasks.report.sections import pilot as section
from neural_support import LINEAR_LIMIT, planted_corpus

pytestmark = pytest.mark.training

QUICK = {"size": "small", "epochs": 2, "models": "cnn_small", "learning_rate": 5e-3}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return planted_corpus(tmp_path_factory.mktemp("pilot") / "shot.zarr", "nonlinear")


@pytest.fixture
def run(tmp_path, workers):
    def register_and_run(corpus, **options):
        return pilot.run(pilot.register(corpus, tmp_path / "out", **QUICK | options).parent, cluster=workers)

    return register_and_run


def test_no_challenger_wins_on_a_linear_transfer(run, tmp_path):
    corpus = planted_corpus(tmp_path / "linear.zarr", "linear", 900)
    store = run(corpus, models="ridge_residual,gaot_lite,cnn_small,unet,vit", epochs=11).isel(run=0)
    scores = store.correlation.sel(segment="whole")
    assert abs(scores.sel(model="mode_ridge") - LINEAR_LIMIT).max() < 0.01
    assert scores.min() > 0.6, "a challenger that learnt nothing proves nothing"
    assert not (store.outcome == "wins").any()
    assert (store.outcome.sel(model="ridge_residual") == "does not win").all()


def test_gaot_and_the_residual_win_on_a_nonlinear_transfer(run, tmp_path):
    corpus = planted_corpus(tmp_path / "nonlinear.zarr", "nonlinear", 500)
    store = run(corpus, models="ridge_residual,gaot_lite", epochs=25).isel(run=0)
    assert (store.outcome.sel(model=["ridge_residual", "gaot_lite"]) == "wins").all()
    assert store.correlation.sel(model="mode_ridge").mean() == pytest.approx(0.6 * LINEAR_LIMIT, abs=0.04)
    assert store.correlation.sel(model="ridge_residual").min() > LINEAR_LIMIT - 0.07
    assert store.null_highest.max() < 0.1
    assert store.equivariance_error.sel(model=["mode_ridge", "ridge_residual"]).max() < 1e-4
    assert "GAOT-lite beats ridge on inner Ne" in (tmp_path / "out" / "verdict.md").read_text()

    store = store.expand_dims("run").copy(deep=True).load()
    store["skill"].loc[{"model": "gaot_lite", "target": "outer_Te"}] = -1
    hollow = [text for text in section.summarise(store).findings if "no skill" in text]
    assert len(hollow) == 1 and hollow[0].startswith("GAOT-lite wins on outer Te with")


def test_runs_on_different_grids_and_seeds_share_one_verdict(run, corpus, tmp_path):
    short = planted_corpus(tmp_path / "short.zarr", frames=130, nx=8, nz=12)
    store = run([corpus, short], seeds=2)
    seeds = store.seed_correlation.sel(model="cnn_small")
    assert (seeds.sel(seed=0) != seeds.sel(seed=1)).all()
    xr.testing.assert_allclose(seeds.mean("seed"), store.correlation.sel(model="cnn_small"))
    assert (store.outcome.sel(model="cnn_small") == "inconclusive").all()
    reasons = store.reason.sel(model="cnn_small", rule="registered", target="outer_Te").values
    assert "has not converged" in reasons[0]
    assert "fewer than 5 independent blocks" in reasons[1]

    # All 40 held-out frames are among the stored ones, so the score can be recomputed from them.
    one = store.sel(run="shot", model="cnn_small", target="outer_Te", segment="whole", seed=0)
    truth, prediction = (one[name].values[one.truth.notnull().values] for name in ("truth", "prediction"))
    assert one.seed_correlation == pytest.approx(np.corrcoef(truth, prediction)[0, 1], abs=1e-5)

    frames = [item for item in section.describe(store) if item.name == "pilot_frames"]
    shapes = {figure.variant["run"]: figure.rows[0][0].layers[0].values.shape for figure in frames}
    assert shapes == {"shot": (9, 4), "short": (12, 6)}
    assert len(list(section.compare({"a": store, "b": store}))[1].rows) == 16


def test_held_out_frames_are_read_only_after_training(corpus, tmp_path, workers, monkeypatch):
    out, events = pilot.register(corpus, tmp_path, **QUICK, seeds=3).parent, []
    read, train = Corpus.read, fitting.train

    def logged_read(self, field, y, frames=slice(None), rows=slice(None)):
        if np.arange(len(self.time))[frames].max() >= 130:
            events.append("read")
        return read(self, field, y, frames, rows)

    monkeypatch.setattr(Corpus, "read", logged_read)
    monkeypatch.setattr(fitting, "train", lambda *a, **k: (train(*a, **k), events.append("trained"))[0])
    pilot.run(out, cluster=workers)
    assert events[:4] == ["trained", "trained", "trained", "read"]


def test_earlier_tries_are_listed_and_a_verdict_is_final(run, tmp_path):
    corpus = planted_corpus(tmp_path / "shot.zarr", seed=77)
    record_scoring(open_corpus(corpus), tmp_path / "elsewhere", (1.32e-3, 1.398e-3), "atlas: tracer")
    assert [use["what"] for use in run(corpus).earlier_uses] == ["atlas: tracer"]
    second = run(corpus, seed=5)
    assert [use["what"].split(":")[0].split()[-1] for use in second.earlier_uses] == [
        "atlas",
        "registered",
        "scored",
    ]
    verdict = (tmp_path / "out" / "verdict.md").read_text()
    assert "registered or scored 3 time(s)" in verdict and second.protocol_hash in verdict
    assert run(corpus, seed=5).attrs == second.attrs


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(lambda x: x * np.nan, "loss became nan"), (lambda x: x.new_empty(2**58), "Memory ran out")],
)
def test_a_failed_job_names_its_cause_and_the_others_are_kept(run, corpus, monkeypatch, fault, cause):
    forward = CNN.forward
    monkeypatch.setattr(CNN, "forward", lambda self, planes: fault(forward(self, planes)))
    store = run(corpus, models="cnn_small,ridge_residual")
    assert (store.outcome.sel(model="cnn_small") == "failed").all()
    assert store.correlation.sel(model="ridge_residual").min() > 0.3
    assert cause in section.summarise(store).warnings[0]
    assert list(section.describe(store))
    with pytest.raises(InputError, match=f"nothing was scored.*{cause}"):
        run(corpus)


def test_queued_jobs_share_what_is_left_of_the_budget_and_all_anneal(corpus, tmp_path, workers):
    pilot.register(corpus, tmp_path, **QUICK | {"epochs": 100_000}, seeds=workers.count + 1, budget="2000s")
    (work := read_protocol(tmp_path).work).mkdir(parents=True)
    Clock(spent=1923, attempt=1).write(work)  # 12 s to train; the 65 s reserve absorbs a busy machine
    store = pilot.run(tmp_path, cluster=workers)
    assert 1929 < store.spent_seconds < 2000
    assert (store.check_progress.sel(model="cnn_small").max("check") > 0.5).all()


def test_a_spent_budget_trains_nothing(corpus, tmp_path, workers):
    pilot.register(corpus, tmp_path, **QUICK, budget="100s")
    (work := read_protocol(tmp_path).work).mkdir(parents=True)
    Clock(spent=100, attempt=1).write(work)
    with pytest.raises(InputError, match="no time to train"):
        pilot.run(tmp_path, cluster=workers)


def test_resuming_after_a_warning_a_kill_and_a_lost_worker_changes_nothing(run, corpus, tmp_path):
    options = QUICK | {"epochs": 900}
    expected, out = run(corpus, **options), pilot.register(corpus, tmp_path / "killed", **options).parent
    work, cluster = read_protocol(out).work, tmp_path / "one.yaml"
    checkpoint = work / "run1-cnn_small-seed0" / "checkpoint.safetensors"
    cluster.write_text("kind: local\ncpu: {workers: 1}\n")
    command = ["-m", "filament_tracer.flows", "pilot", "run", out, "--cluster", cluster]
    script = [
        "-c",
        f"from filament_tracer.flows import pilot; pilot.run({str(out)!r}, cluster={str(cluster)!r})",
    ]

    def interrupt(line, victim, number):
        before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        driver = psutil.Popen([sys.executable, *line])
        while not checkpoint.exists() or checkpoint.stat().st_mtime_ns == before:
            assert driver.poll() is None
            time.sleep(0.02)
        victim(driver).send_signal(number)
        status = driver.wait()
        with exclusive(checkpoint.with_name("weights.npz"), wait=300):  # no worker is left on the job
            return status, Clock.read(work)

    status, warned = interrupt(command, lambda driver: driver, signal.SIGUSR1)
    assert status > 0
    assert not warned.running
    _, killed = interrupt(script, lambda driver: driver, signal.SIGKILL)
    status, finished = interrupt(script, lambda driver: driver.children(recursive=True)[-1], signal.SIGKILL)
    assert status == 0
    assert 1 < warned.spent < killed.spent < finished.spent

    store = pilot.run(out)
    xr.testing.assert_equal(store, expected)
    assert (store.attempts, store.spent_seconds) == (3, finished.spent)


@pytest.mark.parametrize("name", ["unet", "ridge_residual"])
def test_challengers_have_the_atlas_shape(name):
    values = np.random.default_rng(0).normal(size=(60, 1, 4, 6))
    inputs, targets = Planes.of(values, ("Te",)), Planes.of(2 * values, ("outer_Te",))
    (model,) = NEURAL_MODELS[name](epochs=20).fit_lags([Training(inputs, targets, Context(gap=2))])
    prediction = pickle.loads(pickle.dumps(model)).predict(inputs)
    assert np.corrcoef(prediction.ravel(), values.ravel())[0, 1] > 0.8


def test_the_residual_is_not_added_to_a_ridge_that_already_holds_it():
    """A lull silences the ridge of the fitting frames, so the network learns what the whole block's does."""
    values = np.random.default_rng(0).normal(size=(100, 1, 4, 6))
    gain = np.where((np.arange(100) >= 63) & (np.arange(100) < 78), -0.1, 1)[:, None, None, None]
    inputs, targets = Planes.of(values, ("Te",)), Planes.of(gain * values, ("outer_Te",))
    model = NEURAL_MODELS["ridge_residual"](epochs=20).fit(Training(inputs, targets, Context(gap=2)))
    assert np.mean((model.predict(inputs) - values)[80:] ** 2) < 0.15
