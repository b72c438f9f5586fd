import pickle

import numpy as np
import pytest
from corpus_support import simple_geometry
from filament_tracer.flows import InputError
from filament_tracer.storage.corpus.metadata import layout_of
from filament_tracer.storage.corpus.reader import open_corpus
from filament_tracer.storage.corpus.settings import CHUNK_FRAMES, FIELD_NAMES
from filament_tracer.storage.corpus.writer import write_corpus

VALUES = np.random.default_rng(0).random((20, 8, 8, 9), np.float32)
TIME = np.delete(np.arange(21), 4) * 1e-6


@pytest.fixture
def corpus(tmp_path):
    fields = {"Ne": VALUES, "q": VALUES[:, :, [0, 7]]}
    return open_corpus(
        write_corpus(tmp_path / "corpus.zarr", fields, simple_geometry(), TIME, chunk_frames=7)
    )


@pytest.mark.parametrize(
    "frames", [slice(None), slice(5, 16), slice(None, None, -3), slice(0), [9, 0, 19, 8]]
)
@pytest.mark.parametrize("rows", [slice(None), slice(2, 5)])
def test_read_indexes_like_numpy(corpus, frames, rows):
    np.testing.assert_array_equal(corpus.read("Ne", 3, frames, rows), VALUES[frames, rows, 3])
    np.testing.assert_array_equal(corpus.read("q", 7, frames, rows), VALUES[frames, rows, 7])


def test_a_selection_is_a_view_that_pickles_small(corpus):
    view = corpus.select("2:", ":17")
    copy = pickle.loads(pickle.dumps(view))
    assert len(pickle.dumps(view)) < 1000 and copy.fingerprint == view.fingerprint != corpus.fingerprint
    assert list(copy.frames[:4]) == [0, 1, 3, 4] and copy.blocks() == [
        slice(0, 5),
        slice(5, 12),
        slice(12, 15),
    ]
    np.testing.assert_array_equal(copy.select("-3:").read("Ne", 0), VALUES[14:17, :, 0])
    assert corpus.select("0:").fingerprint == corpus.fingerprint
    with pytest.raises(InputError, match="No frame"):
        corpus.select(time_range="30:")


def test_a_corpus_replaced_under_its_reader_is_an_error(corpus):
    write_corpus(corpus.path, {"Ne": VALUES + 1}, simple_geometry(), TIME, chunk_frames=7)
    with pytest.raises(InputError, match="being read"):
        corpus.read("Ne", 0)
    with pytest.raises(InputError, match="being read"):
        pickle.loads(pickle.dumps(corpus))


def test_the_longest_study_corpus_is_under_5000_files():
    layout = layout_of(simple_geometry(64, 32, 81), FIELD_NAMES, range(32), CHUNK_FRAMES)
    assert len(layout.series) * len(layout.blocks(2726)) < 4900
