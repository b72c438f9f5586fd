"""`predict` as a user calls it: stores, reruns, saved models and refusals."""

import shutil

import numpy as np
import pytest
import xarray as xr
from connection_support import SerialWorkers
from corpus_support import simple_geometry
from filament_tracer import flows
from filament_tracer.flows.stages import predict as stage
from filament_tracer.storage.corpus.reader import open_corpus
from filament_tracer.storage.errors import InputError, RecordTooShortError
from filament_tracer.storage.files import results_folder
from filament_tracer.storage.reservation import reserve
from filament_tracer.tasks.prediction.data import NothingToPredictError
from filament_tracer.tasks.prediction.models.base import Model, SharedFitModel
from filament_tracer.tasks.prediction.saved import load_model
from prediction_support import MemoryCorpus, analyse, planted

QUICK = {"models": "tracer,mode_ridge", "lags": "0,1"}


@pytest.fixture(scope="module")
def shot(tmp_path_factory, workers):
    """A results folder, with its corpus and saved models."""
    folder = tmp_path_factory.mktemp("shot")
    flows.predict(planted().written(folder / "corpus.zarr", name="first"), folder, cluster=workers, **QUICK)
    return folder


def test_the_store_opens_with_plain_xarray(shot):
    store = xr.open_zarr(shot / "prediction.zarr")
    assert store.skill.dims == store.correlation.dims == ("model", "target", "lag")
    assert store.target.values.tolist() == ["inner_Ne", "inner_Te", "outer_Ne", "outer_Te"]
    assert store.skill.sel(model="tracer", lag=0).values == pytest.approx(0.64, abs=0.06)
    assert (store.training_frames, store.sizes["time"], store.inputs) == (130, 40, ["Ne", "Te"])


@pytest.mark.parametrize("count", [1, 4])
def test_results_depend_on_neither_chunks_nor_workers(shot, tmp_path, count):
    corpus = open_corpus(planted().written(tmp_path / "corpus.zarr", chunk_frames=7 * count))
    found = analyse(corpus, workers=SerialWorkers(count=count), **QUICK)
    xr.testing.assert_allclose(
        found, xr.open_zarr(shot / "prediction.zarr", decode_timedelta=False), atol=1e-6
    )


def test_the_modes_of_the_ridge_are_fitted_on_every_worker():
    class Counting(SerialWorkers):
        def map(self, function, blocks, label):
            sizes[label] = len(blocks)
            return super().map(function, blocks, label)

    sizes = {}
    analyse(planted(), workers=Counting(count=5), models="mode_ridge", lags="0,1,2")
    assert sizes["Fitting modes"] == 2 * 5 + 1


def test_a_rerun_reuses_only_what_is_unchanged(shot, tmp_path, workers, monkeypatch):
    computed, compute = [], stage._compute
    monkeypatch.setattr(stage, "_compute", lambda *given: computed.append(1) or compute(*given))
    out = shutil.copytree(shot, tmp_path / "moved")

    def recomputes(**options):
        computed.clear()
        flows.predict(out / "corpus.zarr", out, cluster=workers, **QUICK | options)
        return bool(computed)

    assert not recomputes()
    (out / "models" / "tracer.npz").write_bytes(b"damaged")
    assert recomputes()
    assert recomputes(models="mode_ridge")
    assert [path.name for path in (out / "models").iterdir()] == ["mode_ridge.npz"]
    planted(seed=1).written(out / "corpus.zarr")
    assert recomputes(models="mode_ridge")


def test_old_fits_go_at_the_next_save_even_after_a_run_that_saved_none(shot, tmp_path, workers):
    def saved_after(models):
        flows.predict(shot / "corpus.zarr", tmp_path, models=models, lags="0", cluster=workers)
        return {file.stem for file in (tmp_path / "models").iterdir()}

    assert saved_after("tracer,mode_ridge") == saved_after("identity") == {"tracer", "mode_ridge"}
    assert saved_after("mode_ridge") == {"mode_ridge"}


def test_a_saved_model_scores_its_own_shot_as_it_did(shot):
    corpus = planted()
    applied, own = analyse(corpus, apply=[shot]), xr.open_zarr(shot / "prediction.zarr")
    for name in ("tracer", "mode_ridge"):
        expected = own.skill.sel(model=name, lag=[0])
        np.testing.assert_allclose(applied.skill.sel(model=f"saved_{name}"), expected, atol=1e-5)
    np.testing.assert_allclose(
        applied.crps.sel(model="saved_tracer"), own.crps.sel(model="tracer"), atol=1e-5
    )
    corpus.name, corpus.time = "first", corpus.time - 100 * corpus.cadence
    assert any("not held out" in line for line in analyse(corpus, apply=[shot]).warnings)


def test_applying_uses_the_other_shots_map_and_fits_nothing(shot, tmp_path, workers, monkeypatch):
    geometry = simple_geometry(8, 5, 9, zShift=-0.83 * np.outer(np.arange(8), np.arange(5)))
    other = planted(seed=5, geometry=geometry)
    other.values["Te"] *= 2
    corpus = other.written(tmp_path / "corpus.zarr")
    reserve(results_folder(tmp_path))
    for options in ({}, {"apply": [shot], "camera": True}, {"apply": [shot], "models": "identity"}):
        with pytest.raises(InputError, match="is reserved"):
            flows.predict(corpus, tmp_path, cluster=workers, **options)
    store = flows.predict(corpus, tmp_path, apply=[shot], cluster=workers)
    assert store.model.values.tolist() == ["saved_mode_ridge", "saved_tracer"]
    assert store.part_skill.sel(model="saved_tracer", part="pattern").values == pytest.approx(0.64, abs=0.06)
    assert not (tmp_path / "models").exists()
    monkeypatch.delattr(SharedFitModel, "fit_lags")
    monkeypatch.delattr(SharedFitModel, "fit")
    np.testing.assert_allclose(analyse(other, apply=[shot]).skill, store.skill, atol=1e-5)


def slower(corpus):
    corpus.cadence = 2 * corpus.cadence
    return corpus


@pytest.mark.parametrize(
    ("other", "options", "message"),
    [
        (lambda: planted(geometry=simple_geometry(12, 5, 9)), {}, "6 SOL rows × 9 .* has 9 × 9"),
        (lambda: planted(geometry=simple_geometry(8, 5, 7)), {}, "Fit a model on this grid"),
        (lambda: planted(geometry=simple_geometry(8, 5, 9, zperiod=4)), {}, "1/4"),
        (lambda: planted(fields=["Te"]), {}, "predicts from Ne"),
        (lambda: slower(planted()), {}, "µs apart"),
        (planted, {"alignment": "cell"}, "--alignment exact"),
    ],
)
def test_a_model_is_refused_where_it_would_be_meaningless(shot, other, options, message):
    with pytest.raises(InputError, match=message):
        analyse(other(), apply=[shot], **options)


def test_saved_models_hold_no_pickle_and_other_files_are_refused(shot, tmp_path):
    path = shot / "models" / "tracer.npz"
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    np.savez(tmp_path / "pickled.npz", **arrays | {"state.local": np.array([{}])})
    np.savez(tmp_path / "other.npz", values=np.ones(3))
    (tmp_path / "cut.npz").write_bytes(path.read_bytes()[:5000])
    (tmp_path / "empty.npz").touch()
    for wrong in tmp_path.iterdir():
        with pytest.raises(InputError, match="damaged, or is not a model"):
            load_model(wrong)


@pytest.mark.parametrize(
    ("fields", "inputs", "targets"),
    [
        (["Ne"], ["Ne"], ["Ne"]),
        (["Te", "phi", "q"], ["Te", "phi"], ["Te", "q"]),
        (["phi", "q"], ["phi"], ["q"]),
    ],
)
def test_models_run_on_whichever_fields_there_are(fields, inputs, targets):
    store = analyse(planted(frames=120, fields=fields), lags="0,1")
    assert store.inputs == inputs
    assert store.target.values.tolist() == [
        f"{plate}_{name}" for plate in ("inner", "outer") for name in targets
    ]
    assert store.skill.sel(lag=1).notnull().all()


def test_a_constant_field_has_no_score_and_spoils_no_other():
    corpus = planted()
    corpus.values["Ne"][:] = 1e19
    store = analyse(corpus)
    assert store.skill.sel(target="inner_Ne").isnull().all()
    assert store.skill.sel(target="inner_Te", model="tracer", lag=0) > 0.55
    assert any("inner_Ne, outer_Ne never changed" in line for line in store.warnings)


class Misshapen(Model):
    def fit(self, training):
        pass

    def predict(self, inputs):
        return inputs.values


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"models": "ridge"}, InputError, "no model 'ridge'. Choose among tracer"),
        ({"models": [Misshapen]}, InputError, r"Return \(frame, target, x, z\) = \(40, 4, 6, 9\)"),
        ({"models": "persistence", "lags": "0"}, InputError, "only at positive lags"),
        ({"targets": "q"}, InputError, "has no q"),
        ({"lags": "9" * 20}, InputError, "lags"),
        ({"lags": "35"}, RecordTooShortError, "shorter --lags"),
        ({"gap": 65}, RecordTooShortError, "too few"),
        ({"save": "persistence"}, InputError, "cannot be saved"),
        ({"apply": "/nowhere"}, InputError, "not a file"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        analyse(planted(), **options)


def test_a_corpus_without_the_usual_fields_has_nothing_to_predict():
    corpus = planted()
    with pytest.raises(NothingToPredictError, match="--targets"):
        analyse(MemoryCorpus({"Vi": corpus.values["Te"]}, corpus.geometry))


@pytest.mark.system
def test_the_command_prints_its_table_or_one_error(shot, tmp_path, command):
    done = command(
        "predict", shot / "corpus.zarr", "--out", tmp_path, "--models", "Mode-Ridge", "--lags", "0"
    )
    assert done.returncode == 0, done.stderr
    assert "mode_ridge" in done.stdout
    failed = command("predict", shot / "corpus.zarr", "--out", tmp_path, "--frames", ":50")
    assert failed.returncode
    assert "too few" in failed.stderr
    assert "Traceback" not in failed.stderr
