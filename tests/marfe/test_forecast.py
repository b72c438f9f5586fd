import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.training

from filament_tracer.flows import InputError, marfe  # noqa: E402
from filament_tracer.flows.stages.marfe.stores import MODEL, Fitted  # noqa: E402
from filament_tracer.storage.catalog import Catalog  # noqa: E402
from filament_tracer.storage.labels import Label, Labelling, State  # noqa: E402
from filament_tracer.storage.store import open_store  # noqa: E402
from filament_tracer.tasks.marfe import inputs, network  # noqa: E402
from filament_tracer.tasks.marfe.examples import Examples  # noqa: E402
from filament_tracer.tasks.marfe.labelled import from_dataset  # noqa: E402
from filament_tracer.tasks.marfe.models import Models  # noqa: E402
from filament_tracer.tasks.marfe.synthetic import synthetic_shot  # noqa: E402
from filament_tracer.tasks.neural.trainer import seeded  # noqa: E402
from marfe_support import frame, signals  # noqa: E402


@pytest.fixture(scope="module")
def trained(tmp_path_factory, workers):
    out = tmp_path_factory.mktemp("trained")
    example = marfe.example(out, shots=60)
    marfe.label(example / "shots", out, machine=example / "profile.yaml", cluster=workers)
    marfe.train(out, steps=80, cluster=workers)
    return out


@pytest.fixture(scope="module")
def batch(trained):
    """The labelled shots, and the forecast for each as computed over whole shots."""
    model = Fitted.open(trained, MODEL)
    shots = from_dataset(open_store(trained / "marfe-labels.zarr"))
    models = Models.load(model.manifest.root, ["forecast"], model.cleaner, model.fit["logistic"])
    return shots, models.scores(shots)["forecast"]


def risks(stream, cycles):
    stream.reset()
    return np.array([stream.step(*cycle).risk for cycle in cycles])


def test_the_ode_agrees_with_an_adaptive_solver():
    from scipy.integrate import solve_ivp

    with seeded(0):
        model, start = network.Forecaster().double(), torch.randn(1, network.LATENT).double()

    def slope(_, z):
        own, gated = torch.tanh(model.expand(torch.tensor(z))).chunk(2)
        return model.contract(torch.cat([own, 0.3 * gated])).numpy()

    with torch.no_grad():
        expected = solve_ivp(slope, (0, 1), start[0].numpy(), rtol=1e-9, atol=1e-9).y[:, -1]
        assert model.advance(start, torch.tensor([[0.3]]).double())[0].numpy() == pytest.approx(
            expected, abs=1e-5
        )


def test_the_gate_opens_with_density_and_cooling():
    cycles = torch.zeros(3, inputs.INPUTS)
    cycles[1, inputs.INPUT_GREENWALD] = cycles[2, inputs.INPUT_TEMPERATURE] = 1
    base, denser, hotter = network.Forecaster().gate(cycles)
    assert hotter < base < denser


def test_the_forecast_beats_the_baselines_on_an_unseen_seed(trained, tmp_path, workers):
    example = marfe.example(tmp_path, shots=40, seed=21)
    marfe.label(
        example / "shots", tmp_path, machine=example / "profile.yaml", refinement=trained, cluster=workers
    )
    onset = float(np.argmax((shot := synthetic_shot(21, 0)).true_area > 0) or len(shot.time))
    drawn = [Label("marfe", State.ABSENT, 0, onset), Label("marfe", State.PRESENT, onset, len(shot.time))]
    Catalog(tmp_path).replace("drawn", "import", [Labelling("synthetic-marfe", 220000, "marfe", drawn)])
    scores = marfe.score(tmp_path, model=trained, truth=example / "truth.csv")
    assert scores["shots"].to_series().to_dict() == {
        "true": 40,
        "catalog's drawn": 1,
        "raw": 40,
        "refined": 40,
    }
    assert {"encoder_alone", "no_gate", "raw_labels", "logistic"} < set(scores["model"].values)
    true = scores.sel(reference="true")
    assert (
        true["lead"].sel(model=["greenwald", "area_slope"], metric=["auroc", "auprc"], bound="low") > 0
    ).all()
    assert true["label_error"].sel(labels="ratio", bound="value") < 0.5
    row = (tmp_path / "marfe-scores.csv").read_text().splitlines()[1].split(",")
    assert row[:3] == ["true", "forecast", "auroc"]
    assert list(map(float, row[3:6])) == true["score"].sel(model="forecast", metric="auroc").values.tolist()


def test_test_shots_are_unseen_and_the_threshold_comes_from_validation_shots(trained, batch):
    labels, model = open_store(trained / "marfe-labels.zarr"), Fitted.open(trained, MODEL)
    assert model.fit["seen"] == labels["shot"][labels["split"] != "test"].values.tolist()
    shots, risk = batch
    validation = labels["shot"][labels["split"] == "val"].values
    quiet = np.concatenate(
        [risk[s][Examples.of(shots[s], model.cleaner, 40, 0.02).quiet] for s in validation]
    )
    assert (quiet > model.fit["thresholds"]["forecast"]).sum() == len(quiet) // 100


def test_streaming_equals_batch(trained, batch):
    readings = marfe.replay(trained, trained / "marfe-example/shots/10001.parquet")
    expected = batch[1][10001]
    np.testing.assert_allclose(readings["risk"], expected, atol=1e-5)
    known = np.isfinite(expected)
    raised = inputs.alarms(expected[known], marfe.stream(trained).threshold)
    assert raised.any() and (readings["alarm"][known] == np.where(raised, "alarm", "no alarm")).all()
    assert (readings["alarm"][~known] == "not observable").all()
    assert (trained / "marfe-replay-10001.png").exists()


def test_nothing_later_changes_an_output(trained, tmp_path):
    import pandas as pd

    shots = trained / "marfe-example/shots"
    table, recording = pd.read_parquet(shots / "10001.parquet"), dict(np.load(shots / "camera/10001.npz"))
    table.loc[table["time"] > 0.3015, ["density", "temperature", "current"]] *= 3
    table.to_parquet(tmp_path / "10001.parquet")
    recording["frames"][recording["time_s"] > 0.3015] //= 2
    np.savez(tmp_path / "10001.npz", **recording)
    before = marfe.replay(trained, shots / "10001.parquet")
    after = marfe.replay(trained, tmp_path / "10001.parquet", camera=tmp_path)
    pd.testing.assert_frame_equal(before[:302], after[:302], check_exact=True)
    assert before["risk"][302] != after["risk"][302]


def test_faults_are_never_a_quiet_all_clear(trained):
    stream = marfe.stream(trained)

    def step(ms, image, **changes):
        reading = stream.step(ms / 1e3, image, signals(ms / 1e3, **changes))
        assert np.isnan(reading.risk) == (reading.alarm == "not observable") == bool(reading.reason)
        return reading.reason

    assert [step(ms, frame()) for ms in range(11)] == ["warming up"] * 10 + [""]
    assert [step(11, None), step(12, frame(level=120)), step(13, frame())] == ["dropped frame", "flash", ""]
    assert [step(ms, frame(), density=None) for ms in range(14, 27)][-2:] == ["", "stale signal"]
    assert step(500, frame()) == "warming up"
    with pytest.raises(InputError, match="reset"):
        step(0, frame())


def test_missed_cycles_count_as_cycles_without_data(trained):
    stream, cycles = marfe.stream(trained), list(synthetic_shot(0, 1).cycles())
    blank = [cycle._replace(frame=None, signals={}) for cycle in cycles[300:305]]
    skipping = risks(stream, cycles[:300] + cycles[305:])
    np.testing.assert_allclose(
        skipping[300:], risks(stream, cycles[:300] + blank + cycles[305:])[305:], atol=1e-6
    )


def test_the_command_line_replays_without_torch(trained, command):
    shot = trained / "marfe-example/shots/10001.parquet"
    done = command(
        "marfe", "replay", trained, shot, env={"PYTHONPROFILEIMPORTTIME": "1", "HOME": str(trained)}
    )
    assert "First alarm at" in done.stdout and "A MARFE is visible" in done.stdout
    assert " onnxruntime\n" in done.stderr and " torch\n" not in done.stderr


def test_training_is_reused_and_needs_enough_shots(trained, tmp_path, workers, capsys):
    marfe.train(trained, steps=80)
    assert "up to date" in capsys.readouterr().err
    example = trained / "marfe-example"
    options = {"machine": example / "profile.yaml", "refinement": trained, "cluster": workers}
    marfe.label(example / "shots/10001.parquet", tmp_path, **options)
    with pytest.raises(InputError, match="Label more shots"):
        marfe.train(tmp_path)
