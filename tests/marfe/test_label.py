import shutil

import numpy as np
import pytest
from filament_tracer.flows import InputError, marfe
from filament_tracer.storage.catalog import Catalog
from filament_tracer.storage.labels import State
from filament_tracer.tasks.marfe.synthetic import camera_section, synthetic_shot
from marfe_support import frame


@pytest.fixture(scope="module")
def labelled(tmp_path_factory, workers):
    out = tmp_path_factory.mktemp("marfe")
    example = marfe.example(out, shots=14)
    return example, marfe.label(example / "shots", out, machine=example / "profile.yaml", cluster=workers)


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr("filament_tracer.flows.stages.marfe.labelling.save_figure", lambda *_: None)


def states(folder, shot):
    rows = Catalog(folder).read(event="marfe", shot=shot).to_pylist()
    return np.concatenate([np.full(round(row["t_end_ms"] - row["t_start_ms"]), row["state"]) for row in rows])


def test_the_catalog_follows_the_hidden_truth(labelled):
    example, labels = labelled
    shot, state = synthetic_shot(0, 1), states(example.parent, 10001)
    assert len(state) == len(shot.time)
    assert (state[shot.dropped | shot.flash] == State.NOT_OBSERVABLE).all()
    assert set(state[shot.true_area > 0.1]) == {State.PRESENT, State.NOT_OBSERVABLE}
    assert State.PRESENT not in state[shot.true_area == 0]
    assert labels.attrs["synthetic"] and Catalog(example.parent).shots()["synthetic-marfe", 10001].synthetic
    assert {path.name for path in example.parent.glob("*.png")} == {"marfe-steps.png", "marfe-prior.png"}


def test_cleaned_areas_are_raw_areas_less_the_vetoed(labelled):
    labels = labelled[1]
    kept, vetoed = labels["refined_label"] == 1, labels["first_label"] > labels["refined_label"]
    assert kept.any() and vetoed.any()
    np.testing.assert_array_equal(labels["cleaned_area"][kept], labels["raw_area"][kept])
    assert not labels["cleaned_area"][vetoed].any()


def test_only_training_shots_shape_the_refinement(labelled, tmp_path, workers, no_pictures):
    example, labels = labelled
    training = labels["shot"][labels["split"] == "train"].values
    assert len(training) < labels.sizes["shot"]
    files = [example / f"shots/{shot}.parquet" for shot in training]
    alone = marfe.label(files, tmp_path, machine=example / "profile.yaml", cluster=workers)
    np.testing.assert_allclose(alone["posterior"], labels["posterior"][labels["shot_number"].isin(training)])


def test_a_frozen_refinement_labels_one_new_shot_alike(labelled, tmp_path, workers, no_pictures):
    example, _ = labelled
    options = {"refinement": example.parent, "cluster": workers}
    marfe.label(
        example / "shots/10001.parquet", tmp_path / "new", machine=example / "profile.yaml", **options
    )
    np.testing.assert_array_equal(states(tmp_path / "new", 10001), states(example.parent, 10001))
    (other := tmp_path / "other.yaml").write_text(
        (example / "profile.yaml").read_text() + "  threshold: 0.5\n"
    )
    with pytest.raises(InputError, match="another threshold"):
        marfe.label(example / "shots/10001.parquet", tmp_path / "other", machine=other, **options)
    assert not (tmp_path / "other").exists()


def test_light_alone_is_uncertain_and_a_broken_shot_is_left_out_until_mended(
    labelled, tmp_path, workers, no_pictures
):
    example, _ = labelled
    (shots := tmp_path / "shots/camera").mkdir(parents=True)
    for name in ("10007.parquet", "10008.parquet", "camera/10007.npz"):
        shutil.copy(example / "shots" / name, shots.parent / name)
    (shots / "10008.npz").write_bytes(b"cut short")

    def label():
        return marfe.label(shots.parent, tmp_path / "out", machine=example / "profile.yaml", cluster=workers)

    left_out, unrefined = label().attrs["warnings"]
    assert "Shot 10008" in left_out and "not refined" in unrefined
    assert set(states(tmp_path / "out", 10007)) == {State.ABSENT, State.UNCERTAIN, State.NOT_OBSERVABLE}
    shutil.copy(example / "shots/camera/10008.npz", shots)
    assert label()["shot"].values.tolist() == [10007, 10008]


def test_real_mast_signals_give_a_plausible_greenwald_fraction(real_data, tmp_path, workers, no_pictures):
    (profile := tmp_path / "mast.yaml").write_text(
        f"based_on: mast\nmarfe: {camera_section() | {'density': 'line_density'}}"
    )
    np.savez(tmp_path / "frames.npz", frames=[frame() for _ in range(200)], time_ms=150 + np.arange(200))
    shot = real_data / "mast/zarr/30421.zarr"
    labels = marfe.label(
        shot, tmp_path / "out", machine=profile, camera=tmp_path / "frames.npz", cluster=workers
    )
    assert (labels["status"] == 0).mean() > 0.9
    assert 0.3 < labels["greenwald_fraction"].max() < 0.7


def test_mistakes_are_named_before_any_output(labelled, tmp_path):
    shots, profile = labelled[0] / "shots", labelled[0] / "profile.yaml"
    with pytest.raises(InputError, match="no `marfe:` section"):
        marfe.label(shots, tmp_path / "out", machine="mast")
    with pytest.raises(InputError, match="no recording for shot 10000"):
        marfe.label(shots, tmp_path / "out", machine=profile, camera=tmp_path)
    with pytest.raises(InputError, match="Run `marfe train` first"):
        marfe.stream(labelled[0].parent)
    assert not (tmp_path / "out").exists()
