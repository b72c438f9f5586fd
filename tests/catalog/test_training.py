import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from catalog_support import ABSENT, PRESENT, UNCERTAIN, intervals, new_catalog, synthetic_catalog
from filament_tracer.flows import InputError, events
from filament_tracer.storage.labels import split_of
from filament_tracer.tasks.events.bins import Grid
from filament_tracer.tasks.events.learning import forest, gate
from filament_tracer.tasks.events.learning.examples import example
from filament_tracer.tasks.events.learning.features import Features
from filament_tracer.tasks.events.learning.folds import Prepared, make_folds
from filament_tracer.tasks.events.settings import TrainSettings


def test_the_saved_forest_votes_as_scikit_learn_does():
    from sklearn.ensemble import RandomForestClassifier

    inputs = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    model = RandomForestClassifier(7, max_depth=5, random_state=0).fit(inputs[:200], inputs[:200].prod(1) > 0)
    arrays = forest.flatten([tree.tree_ for tree in model.estimators_])
    np.testing.assert_allclose(forest.votes(arrays, inputs), model.predict_proba(inputs)[:, 1])


def test_folds_keep_shots_whole_and_share_out_rare_ones():
    shots = [Prepared(n, Path(), "", n < 5, True, "dalpha", []) for n in range(23)]
    folds = make_folds(shots, 5, 0)
    assert folds == make_folds(shots[::-1], 5, 0)
    assert sorted(shot.shot for fold in folds for shot in fold.held_out) == list(range(23))
    for fold in folds:
        assert sorted(shot.shot for shot in (*fold.fitting, *fold.inner, *fold.held_out)) == list(range(23))
        assert sum(shot.has_present for shot in fold.held_out) == 1 and len(fold.inner) == 2
    with pytest.raises(InputError, match="--unmarked absent"):
        make_folds([replace(shot, has_absent=False) for shot in shots], 5, 0)


def test_only_decided_observable_bins_are_targets():
    features = Features(Grid(0, 5, 10), np.zeros((1, 5)), np.array([1, 1, 1, 1, 0], bool), ())
    shared = {"event": "ae", "iscrowd": None, "confidence": None}
    spans = [(PRESENT, 0, 10), (ABSENT, 10, 20), (UNCERTAIN, 20, 30), (ABSENT, 40, 50)]
    rows = [shared | dict(zip(("state", "t_start_ms", "t_end_ms"), span, strict=True)) for span in spans]
    np.testing.assert_equal(example("ae", features, rows, False).targets[0], [1, 0, np.nan, np.nan, np.nan])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, None),
        ({"shots": 4}, "needs 5 reviewed shots"),
        ({"precision": 0.79}, "precision is 0.790"),
        ({"precision": np.nan}, "precision is undefined"),
        ({"recall": 0.79}, "recall"),
        ({"f1_minus_always_low": 0}, "always"),
        ({"f1_minus_rule_low": -0.06}, "rule"),
    ],
)
def test_each_criterion_of_the_gate(change, reason):
    record = {
        "source": "model",
        "uncertain": "left out",
        "regime": "",
        "shots": 5,
        "precision": 0.8,
        "recall": 0.8,
    }
    record |= {"f1_minus_always_low": 0.01, "f1_minus_rule_low": -0.05}
    missed = list(gate.failures([record | change], TrainSettings(event="elm"), has_rule=True))
    assert [reason in text for text in missed] == ([True] if reason else [])


def model_row(table):
    return table[(table.source == "model") & (table.uncertain == "left out")].iloc[0]


def test_from_training_to_release_to_new_shots(tmp_path, workers, capsys):
    catalog, planted = synthetic_catalog(tmp_path, range(1, 25), ["detachment"])
    for record in catalog.shots().values():  # a toy wall mode, which the forest can learn from few shots
        with h5py.File(record.path, "r+") as file:
            file.copy("z_emission", "dusbradial")
            file["dusbradial/ydata"][:] = (
                20 * (file["jsat/ydata"][:] < 0.6) * (file["z_xpoint/ydata"][:] > -1.11)
            )
            file["dusbradial/ydata"][:] += np.random.default_rng(0).random(file["jsat/ydata"].shape)
    truth = [
        replace(p, event="rwm", labels=[replace(row, event="rwm") for row in p.labels])
        for p in planted["detachment"]
    ]
    catalog.replace("planted", "import", truth)
    options = {
        "event": "rwm",
        "labels": "planted",
        "folds": 2,
        "cluster": workers,
        "min_precision": 0.6,
        "min_recall": 0.6,
    }

    unreviewed = events.train(catalog.folder, **options)
    assert model_row(unreviewed).f1 > 0.6 and "needs 5 reviewed shots" in unreviewed.attrs["verdict"]
    assert intervals(catalog, method="model") == []
    with pytest.raises(InputError, match="Not released"):
        events.apply(catalog.folder, event="rwm", cluster=workers)

    catalog.save_reviews(truth, "planted")
    released = events.train(catalog.folder, **options)
    assert released.attrs["released"] and "Reusing" in capsys.readouterr().err
    splits = {shot: split_of("synthetic", shot) for shot in range(1, 25)}
    trained = json.loads((catalog.folder / "labellers/synthetic-rwm/training.json").read_text())["held_out"]
    assert {splits[shot] for fold in trained for shot in fold} == {"train"}
    assert model_row(released).shots == sum(split != "test" for split in splits.values()) < 24
    assert {shot for (shot,) in intervals(catalog, "shot", method="model")} == set(splits)

    # Elsewhere: the same shot gets the same labels, and a copy without beta gets no verdict.
    other, first = new_catalog(tmp_path / "other"), catalog.shots()["synthetic", 1]
    with h5py.File(copy := shutil.copy(first.path, tmp_path / "99.h5"), "r+") as file:
        del file["betan"]
    other.register([first, replace(first, shot=99, path=str(copy))])
    events.apply(other.folder, event="rwm", trained_in=catalog.folder, cluster=workers)
    assert intervals(other, shot=1) == intervals(catalog, method="model", shot=1)
    assert intervals(other, "state", shot=99) == [(3,)]

    assert not events.train(catalog.folder, **options | {"min_precision": 1, "min_recall": 1}).attrs[
        "released"
    ]
    assert intervals(catalog, method="model") == [] and len(intervals(catalog, method="reviewed")) > 24


@pytest.mark.training
@pytest.mark.parametrize(
    ("event", "steps"),
    [("elm", 60), ("confinement", 60), ("sawtooth", 120), ("detachment", 80), ("tearing", 80), ("ae", 80)],
)
def test_networks_recover_planted_events_in_unseen_shots(tmp_path, workers, event, steps):
    pytest.importorskip("torch")
    catalog, planted = synthetic_catalog(tmp_path, range(1, 17), [event])
    catalog.save_reviews(planted[event], "planted")
    scores = model_row(events.train(catalog.folder, event=event, folds=2, steps=steps, cluster=workers))
    assert scores.f1 > 0.6 and scores.f1_minus_always > 0.05 and scores.synthetic
    assert scores.event_kind == "onsets" or scores.event_f1 > 0.6
    shutil.rmtree(tmp_path / "shots")


@pytest.mark.training
def test_a_training_shot_is_labelled_by_a_model_that_never_saw_it(tmp_path, workers):
    """Labels that are noise can be memorised, but not predicted."""
    catalog, planted = synthetic_catalog(tmp_path, range(1, 11), ["rwm"])
    rng, template = np.random.default_rng(0), planted["rwm"][0].labels[0]
    bins = [
        [
            replace(template, state=rng.integers(2), t_start_ms=t, t_end_ms=t + 10)
            for t in range(300, 1700, 10)
        ]
        for _ in range(10)
    ]
    catalog.save_reviews(
        [replace(p, labels=rows) for p, rows in zip(planted["rwm"], bins, strict=True)], "noise"
    )
    scores = events.train(catalog.folder, event="rwm", folds=3, cluster=workers)
    assert model_row(scores).auroc == pytest.approx(0.5, abs=0.06) and not scores.attrs["released"]
