"""Nothing outside the training block may reach a fit or a choice."""

import numpy as np
import pytest
import xarray as xr
from filament_tracer.storage.errors import RecordTooShortError
from filament_tracer.tasks.prediction.data import split_frames
from filament_tracer.tasks.prediction.models.base import Model
from prediction_support import INPUTS, analyse, planted

SAVED = "tracer,tracer_one_frame,mode_ridge,pca_ridge,identity,n0_only"


def scrambled(frames):
    """The planted corpus, with other and much larger values in these frames."""
    corpus, other = planted(fields=INPUTS), planted(seed=1, fields=INPUTS)
    for name, values in corpus.values.items():
        values[frames] = 5 * other.values[name][frames]
    return corpus


def test_the_split():
    split = split_frames(1936)
    assert (split.training, split.held_out) == (slice(0, 1258), slice(1288, 1936))
    assert split_frames(112).held_out == slice(102, 112)
    with pytest.raises(RecordTooShortError, match="smaller --gap"):
        split_frames(111)


def test_changing_later_frames_changes_nothing_that_was_fitted_or_chosen(tmp_path):
    stores, fits = [], []
    for name, frames in {
        "same": slice(0),
        "later": slice(130, None),
        "last trained": slice(129, 130),
    }.items():
        (folder := tmp_path / name).mkdir()
        options = {"models": SAVED, "save": SAVED, "save_lags": True, "lags": "0,3", "camera": True}
        stores.append(analyse(scrambled(frames), folder=folder, **options))
        files = [f"{model}{lag}.npz" for model in SAVED.split(",") for lag in ("", "_lag3")]
        fits.append([(folder / file).read_bytes() for file in files])
    same, later, trained = fits
    assert same == later
    assert all(one != other for one, other in zip(same, trained, strict=True))
    chosen = ["camera_validation", "window_validation", "target_rms", "decorrelation"]
    xr.testing.assert_equal(stores[0][chosen], stores[1][chosen])
    assert (stores[0].winner, stores[0].camera_history) == (stores[1].winner, stores[1].camera_history)


def test_no_lag_or_history_reaches_into_the_gap():
    stores = [analyse(scrambled(frames), lags="0,4") for frames in (slice(0), slice(130, 160))]
    xr.testing.assert_identical(*stores)


def test_a_model_is_handed_only_training_frames_at_their_true_lag():
    seen = {}

    class Spy(Model):
        def fit(self, training):
            seen[training.lag] = training.inputs.frames, training.targets.frames

        def predict(self, inputs):
            assert inputs.frames[0] == 161
            return np.zeros((len(inputs), 4, 6, 9))

    corpus = planted()
    corpus.frames[50:] += 1
    analyse(corpus, models=[Spy], lags="0,3")
    assert seen[0][0].tolist() == corpus.frames[:130].tolist()
    assert seen[3][0].tolist() == [frame for frame in range(128) if frame not in (47, 50)]
    assert (seen[3][1] == seen[3][0] + 3).all()
