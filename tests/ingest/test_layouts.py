"""Every way that a run may be laid out in files gives the same corpus."""

import shutil
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from filament_tracer import flows
from filament_tracer.flows import InputError
from filament_tracer.storage.bout import frames, tiles, tiling
from filament_tracer.storage.bout.sources import is_run
from ingest_support import RANKS, SQUASHED, assert_holds, mentions, whole

LAYOUTS = {
    "2 × 4 ranks": RANKS,
    "one rank": RANKS.but(ranks=(1, 1)),
    "ranks past 9, one row each": RANKS.but(ranks=(2, 8)),
    "a rank shaped like the whole domain": RANKS.but(ranks=(2, 2)),
    "netCDF-3 ranks": RANKS.but(ranks=(2, 2), format="NETCDF3_64BIT_OFFSET", scalars={"run_id": "abc"}),
    "squashed": SQUASHED,
    "no guards": SQUASHED.but(x_guards=False, y_guards=0),
    "x guards only": SQUASHED.but(y_guards=0),
    "y guards only": SQUASHED.but(x_guards=False),
    "compressed": SQUASHED.but(storage={"zlib": True, "chunksizes": (4, 5, 5, 4)}),
    "long chunks": SQUASHED.but(storage={"chunksizes": (4, 12, 12, 9)}),
    "chunks smaller than a frame": SQUASHED.but(storage={"chunksizes": (1, 6, 6, 9)}),
    "contiguous": SQUASHED.but(fixed_time=True, storage={"contiguous": True}),
    "big-endian": SQUASHED.but(dtype=">f8", storage={"endian": "big"}),
    "float32, indices too": SQUASHED.but(dtype="f4", scalars={"ixseps1": 5.0, "MXG": 2.0, "ny": 8.0}),
    "netCDF-3": SQUASHED.but(format="NETCDF3_CLASSIC"),
    "transposed, with z as long as x and y": SQUASHED.but(axes="tzyx", nz=8, x_guards=False, y_guards=0),
    "transposed netCDF-3": SQUASHED.but(axes="tzxy", format="NETCDF3_CLASSIC"),
    "one frame": SQUASHED.but(frames=(3,)),
}


@pytest.mark.parametrize("case", LAYOUTS.values(), ids=LAYOUTS)
def test_layout_gives_the_interior_in_si(ingest, case):
    assert_holds(ingest(case, chunk_frames=4), case)


def test_small_buffers_and_few_open_files_change_nothing(ingest, monkeypatch):
    monkeypatch.setattr(tiles, "BUFFER_BYTES", 5000)
    monkeypatch.setattr(frames, "BATCH_BYTES", 1)
    monkeypatch.setattr(frames, "MAX_OPEN_FILES", 3)
    case = RANKS.but(ranks=(4, 1))
    assert_holds(ingest(case, chunk_frames=5), case)


def test_plain_xarray_opens_the_corpus_without_warnings(ingest):
    path = ingest(SQUASHED.but(fields=("Ne", "Te", "Pi", "NVi")), chunk_frames=4).path
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        corpus = xr.open_zarr(path).load()
    np.testing.assert_array_equal(corpus.Te, SQUASHED.expected("Te"))
    np.testing.assert_allclose(corpus.time, SQUASHED.time)
    assert corpus.Ne.dims == ("time", "x", "y", "z") and corpus.Ne.dtype == np.float32
    assert corpus.zShift.dims == corpus.R.dims == corpus.Z.dims == ("x", "y")
    assert corpus.q.sel(plate="outer").shape == (6, 8, 9)
    assert (corpus.x_separatrix, corpus.y_midplane, corpus.format_version) == (3, 4, 1)
    assert all("units" in variable.attrs for variable in corpus.variables.values())


def test_ranks_are_placed_by_their_stored_indices(ingest, tmp_path):
    run = RANKS.write(tmp_path / "run")
    for old, new in (("2", "x"), ("5", "2"), ("x", "5")):
        (run / f"BOUT.dmp.{old}.nc").rename(run / f"BOUT.dmp.{new}.nc")
    assert_holds(ingest(run), RANKS)
    shutil.copy(run / "BOUT.dmp.1.nc", run / "BOUT.dmp.3.nc")
    with pytest.raises(InputError, match=r"holds the rank at .*\(1, 1\)"):
        ingest(run, out="other")


@pytest.mark.parametrize("surveyed", [32, 0], ids=["found in the headers", "found while reading"])
def test_a_killed_job_keeps_the_frames_that_every_file_has(ingest, tmp_path, monkeypatch, surveyed):
    monkeypatch.setattr(tiling, "SURVEY_ALL_UP_TO", surveyed)
    run = RANKS.write(tmp_path / "run")
    shutil.copy(RANKS.but(frames=range(4)).write(tmp_path / "short") / "BOUT.dmp.5.nc", run)
    with h5py.File(run / "BOUT.dmp.2.nc", "r+") as file:
        file["Te"].attrs.modify("current_time_index", [5 if surveyed else 3])
    corpus = ingest(run)
    assert_holds(corpus, RANKS.but(frames=range(4 if surveyed else 3)))
    assert mentions(corpus, "BOUT.dmp.5.nc (4)")
    assert mentions(corpus, "BOUT.dmp.2.nc (5 of Te)" if surveyed else "Te in frame 3 of run")


def test_stale_ranks_are_listed_and_a_missing_one_is_named(ingest, tmp_path):
    run = RANKS.but(scalars={"run_id": "new"}).write(tmp_path / "run")
    earlier = RANKS.but(ranks=(2, 8), scalars={"run_id": "old"}).write(tmp_path / "earlier")
    for rank in range(8, 16):
        shutil.copy(earlier / f"BOUT.dmp.{rank}.nc", run)
    corpus = ingest(run)
    assert_holds(corpus, RANKS)
    assert mentions(corpus, "ignored", "BOUT.dmp.8.nc", "BOUT.dmp.15.nc")
    shutil.copy(earlier / "BOUT.dmp.3.nc", run)
    with pytest.raises(InputError, match=r"BOUT.dmp.3.nc is from run old"):
        ingest(run)
    (run / "BOUT.dmp.3.nc").unlink()
    with pytest.raises(InputError, match=r"7 of 8 rank files, without BOUT.dmp.3.nc"):
        ingest(run)
    with pytest.raises(InputError, match="1 of 8 rank files"):
        ingest(run / "BOUT.dmp.0.nc")


def test_a_squashed_file_is_known_by_its_shape_whatever_its_name(ingest, tmp_path):
    run = SQUASHED.write(tmp_path / "run")
    dump = run / "BOUT.dmp.nc"
    for name in ("BOUT.dmp.0.nc", "BOUT.squash.nc", "shot [85604].nc"):
        dump = dump.rename(run / name)
        assert is_run(run) and is_run(dump)
        assert_holds(ingest(run, out=f"{name}.zarr"), SQUASHED)
    assert not any(map(is_run, (run / "grid.nc", run / "BOUT.inp", tmp_path, tmp_path / "nothing")))


def test_a_squashed_file_extended_after_squashing_is_read_whole(ingest, tmp_path):
    run = SQUASHED.write(tmp_path / "run")
    with netCDF4.Dataset(run / "BOUT.dmp.nc", "a") as file:
        file["Ne"].current_time_index = file["t_array"].current_time_index = np.int32(2)
    assert_holds(ingest(run), SQUASHED)


@pytest.mark.parametrize("grid_guards", [0, 2])
@pytest.mark.parametrize("y_guards", [0, 2, 4])
def test_double_null_guard_rows(ingest, y_guards, grid_guards):
    case = SQUASHED.but(topology="double", y_guards=y_guards, grid_guards=grid_guards)
    corpus = ingest(case)
    assert_holds(corpus, case)
    np.testing.assert_array_equal(corpus.geometry.R, case.planes["Rxy"][2:-2])


def test_plates_and_midplane_opens_only_their_ranks(ingest, opened, tmp_path):
    corpus = ingest(RANKS, planes="plates-and-midplane")
    assert corpus.planes == (0, 4, 7)
    assert {int(name.split(".")[2]) for name in opened} == {0, 1, 4, 5, 6, 7}
    np.testing.assert_array_equal(whole(corpus, "Ne"), RANKS.expected("Ne")[:, :, [0, 4, 7]])
    np.testing.assert_array_equal(xr.open_zarr(corpus.path).Te.sel(y=4), RANKS.expected("Te")[:, :, 4])
    with pytest.raises(InputError, match="only at y = 0, 4, 7"):
        corpus.read("Ne", 3)


def test_rank_files_are_opened_once_while_there_are_rows_for_every_worker(opened, workers, tmp_path):
    flows.ingest(
        RANKS.write(tmp_path / "run"), tmp_path / "out", cluster=replace(workers, count=4), chunk_frames=1
    )
    assert Counter(opened) == {f"BOUT.dmp.{rank}.nc": 2 for rank in range(8)}  # the header, then the frames


def test_a_variable_that_several_fields_need_is_read_once(ingest, monkeypatch):
    read, original = [], tiles.TileReader.read

    def spy(self, requests, frames):
        read.extend(request.variable.name for request in requests)
        original(self, requests, frames)

    monkeypatch.setattr(tiles.TileReader, "read", spy)
    case = SQUASHED.but(fields=("Ne", "Pe", "Pi", "NVi", "phi"))
    assert len(ingest(case).fields) == 9 and sorted(read) == sorted(case.fields)


def test_shots_on_one_grid_are_ingested_from_threads_at_once(ingest, tmp_path):
    cases = [
        RANKS.but(ranks=(2, 1)),
        SQUASHED.but(storage={"zlib": True}),
        SQUASHED.but(format="NETCDF3_CLASSIC"),
    ]
    runs = [case.write(tmp_path / f"shot-{number}") for number, case in enumerate(cases)]
    with ThreadPoolExecutor(6) as threads:
        corpora = threads.map(
            lambda n: ingest(runs[n % 3], out=f"{n}.zarr", grid=runs[0] / "grid.nc"), range(6)
        )
        for corpus in corpora:
            assert_holds(corpus, SQUASHED)


def test_a_dump_that_the_caller_holds_open_is_named(tmp_path):
    dump = SQUASHED.write(tmp_path / "run") / "BOUT.dmp.nc"
    with h5py.File(dump, locking=True), pytest.raises(InputError, match="open elsewhere in this Python"):
        flows.inspect(dump)


def test_staging_copies_each_file_once_and_leaves_nothing(ingest, opened, tmp_path, monkeypatch):
    monkeypatch.setattr(tiling, "SURVEY_ALL_UP_TO", 0)
    assert_holds(ingest(RANKS, chunk_frames=2, stage_dir=tmp_path / "node"), RANKS)
    assert sorted(opened[2:]) == [f"BOUT.dmp.{rank}.nc" for rank in range(8)]
    assert list((tmp_path / "node").iterdir()) == []


def test_well_shards_are_joined_and_converted(ingest, tmp_path):
    case = SQUASHED.but(fields=("Ne", "Te", "phi", "Vi"), nz=11, dtype="f4")
    case.but(frames=range(4)).write_well(tmp_path / "well/data/train/shot.hdf5")
    case.but(frames=range(4, 6)).write_well(tmp_path / "well/data/valid/shot.hdf5")
    grid = case.but(grid_attributes={"parallel_transform": "shiftedmetric"}).write_grid(tmp_path / "grid.nc")
    with pytest.raises(InputError, match="--bout-options hermes:Nnorm"):
        ingest(tmp_path / "well", grid=grid)
    options = "hermes:Nnorm=1e19,hermes:Tnorm=50,hermes:Bnorm=2,zperiod=5,i:AA=2"
    corpus = ingest(tmp_path / "well", grid=grid, bout_options=options)
    assert_holds(corpus, case)
    assert (corpus.geometry.zperiod, corpus.geometry.x_separatrix) == (5, 3)
    (tmp_path / "well/BOUT.inp").write_text("zperiod = 5\n[hermes]\ncomponents = e\nTnorm = 50\nBnorm = 2\n")
    assert_holds(ingest(tmp_path / "well", grid=grid, out="from-options"), case)


@pytest.mark.parametrize("file_format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_a_file_cut_short_is_refused_by_name(ingest, tmp_path, file_format):
    dump = SQUASHED.but(format=file_format).write(tmp_path / "run") / "BOUT.dmp.nc"
    dump.write_bytes(dump.read_bytes()[:-3000])
    with pytest.raises(InputError, match=r"BOUT.dmp.nc cannot be read"):
        ingest(dump)


def test_wrong_inputs_get_one_clear_error_and_create_nothing(tmp_path):
    run, out = SQUASHED.write(tmp_path / "shots/run"), tmp_path / "new/corpus.zarr"
    empty = SQUASHED.but(frames=()).write(tmp_path / "empty")
    gridless = SQUASHED.write(tmp_path / "gridless")
    (gridless / "grid.nc").unlink()
    for runs, options, message in [
        (tmp_path / "nowhere", {}, "does not exist"),
        (run.parent, {}, "no BOUT.. dumps. Did you mean .*shots/run"),
        (gridless, {}, "The grid grid.nc, which .*BOUT.inp names, was not found"),
        (run / "grid.nc", {}, "not a BOUT.. dump"),
        (run / "BOUT.inp", {}, "cannot be read as netCDF"),
        (run, {"grid": run / "BOUT.dmp.nc"}, "not a tokamak grid"),
        (run, {"fields": "Ne,phi"}, "does not give phi; it gives Ne, Te"),
        (run, {"fields": "Vort"}, "'Vort' is not one of"),
        (run, {"time_window": "50:60"}, "No frame of"),
        (empty, {}, "no complete frame"),
        ([], {}, "No run was given"),
    ]:
        with pytest.raises(InputError, match=message):
            flows.ingest(runs, out, **options)
    assert not out.parent.exists()
