"""The store writer that every stage shares."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from filament_tracer.storage.errors import DamagedStoreError, InputError
from filament_tracer.storage.files import BusyError, results_folder
from filament_tracer.storage.store import Provenance, open_store, remove_store, store_writer


def write(path, value, settings=None):
    """Returns whether the store was reused."""
    with store_writer(path, Provenance("test", settings or {"value": value}, "input")) as writer:
        if writer.is_current():
            return True
        writer.write(xr.Dataset({"a": ("x", np.full(3, value), {"units": "1"})}))
        writer.commit()
    return False


def test_zeros_survive_and_plain_xarray_opens_the_store(tmp_path):
    write(tmp_path / "s.zarr", 0)
    store = xr.open_zarr(tmp_path / "s.zarr")
    assert store.a.values.tolist() == [0, 0, 0]
    assert (store.format_version, store.settings, store.input_fingerprint) == (1, {"value": 0}, "input")


def test_only_equal_provenance_is_reused(tmp_path):
    assert [write(tmp_path / "s.zarr", value) for value in (1, 1, 2, 1)] == [False, True, False, False]


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[::-1])])
def test_damage_is_an_error_to_readers_and_is_repaired_by_a_rerun(tmp_path, harm):
    write(tmp_path / "s.zarr", 5)
    harm(tmp_path / "s.zarr/a/0")
    with pytest.raises(DamagedStoreError, match="a/0"):
        open_store(tmp_path / "s.zarr")
    assert not write(tmp_path / "s.zarr", 5)
    assert open_store(tmp_path / "s.zarr").a[0] == 5


@pytest.mark.parametrize("renames", [0, 1])
def test_a_writer_that_dies_during_the_swap_leaves_the_old_store_readable(tmp_path, monkeypatch, renames):
    write(tmp_path / "s.zarr", 1)
    calls, rename = itertools.count(), Path.rename
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", lambda old, new: rename(old, new) if next(calls) < renames else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            write(tmp_path / "s.zarr", 2)
    assert open_store(tmp_path / "s.zarr").a[0] == 1
    write(tmp_path / "s.zarr", 2)
    assert open_store(tmp_path / "s.zarr").a[0] == 2
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["s.zarr"]


def test_a_second_writer_is_refused(tmp_path):
    with store_writer(tmp_path / "s.zarr", Provenance("test", {}, "")), pytest.raises(BusyError):
        write(tmp_path / "s.zarr", 1)


@pytest.mark.parametrize(
    "claim", [lambda path: write(path, 1), results_folder, lambda path: remove_store(path, "test")]
)
def test_other_files_are_refused_and_left_untouched(tmp_path, claim):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/thesis.tex").write_text("irreplaceable")
    with pytest.raises(InputError, match="mine"):
        claim(tmp_path / "mine")
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "thesis.tex"]
