"""Rerunning on a run that is unchanged, grown, restarted or rewritten, and after a kill or damage."""

import errno
import os
import shutil
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from filament_tracer import flows
from filament_tracer.flows import InputError
from filament_tracer.storage.bout.frames import FrameReader
from filament_tracer.storage.corpus import jobs
from filament_tracer.storage.corpus.reader import open_corpus
from filament_tracer.storage.errors import DamagedStoreError
from filament_tracer.storage.files import BusyError, exclusive
from ingest_support import RANKS, SQUASHED, assert_holds, contents, encoded, mentions, whole

FRESH = {"run_id": "first", "run_restart_from": "z" * 36}


def other_values(name, *cell):
    return 1.01 * encoded(name, *cell)


class InOrder:
    """Runs blocks one by one in this thread, so that none is still running after a failure."""

    count = 1

    def map(self, function, blocks, label):
        return ((block, function(block)) for block in blocks)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


@pytest.fixture
def serial(monkeypatch):
    monkeypatch.setattr("filament_tracer.flows.stages.ingest.connect", lambda *_, **__: InOrder())


@pytest.fixture
def frames_read(monkeypatch):
    """Each pair of a plane's y and a frame that was read from the dumps."""
    read, original = set(), FrameReader.planes

    def spy(self, series, frames):
        read.update((y, int(frame)) for _, y in series for frame in frames)
        return original(self, series, frames)

    monkeypatch.setattr(FrameReader, "planes", spy)
    return read


@pytest.fixture
def writes(monkeypatch, serial):
    """Counts the chunks written, and stops the ingest once `limit` have been."""
    state, original = SimpleNamespace(count=0, limit=None), jobs.write_chunk

    def write(*arguments):
        if state.count == state.limit:
            raise KeyboardInterrupt
        state.count += 1
        return original(*arguments)

    monkeypatch.setattr(jobs, "write_chunk", write)
    return state


def test_an_unchanged_run_is_recognised_without_opening_a_dump(ingest, opened, tmp_path):
    first = ingest(SQUASHED)
    before = contents(first.path)
    opened.clear()
    ingest(tmp_path / "run")
    assert not opened and contents(first.path) == before


def test_touching_or_moving_the_run_or_the_corpus_keeps_the_fingerprint(ingest, tmp_path):
    first = ingest(SQUASHED)
    (tmp_path / "run/BOUT.dmp.nc").touch()
    assert ingest(tmp_path / "run").fingerprint == first.fingerprint
    assert ingest((tmp_path / "run").rename(tmp_path / "moved")).fingerprint == first.fingerprint
    shutil.rmtree(tmp_path / "moved")
    moved = open_corpus(first.path.rename(tmp_path / "elsewhere.zarr"))
    assert moved.fingerprint == first.fingerprint
    assert_holds(moved, SQUASHED)


def test_one_edited_cell_is_noticed_even_with_its_modification_time_put_back(ingest, tmp_path):
    first, dump = ingest(RANKS, chunk_frames=2), tmp_path / "run/BOUT.dmp.3.nc"
    stat = dump.stat()
    with h5py.File(dump, "r+") as file:
        file["Te"][1, 2, 2, 0] = 7
    os.utime(dump, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    second = ingest(tmp_path / "run")
    assert second.read("Te", 2)[1, 4, 0] == 350 and second.fingerprint != first.fingerprint


@pytest.mark.parametrize("frames", [6, 9])
def test_a_simulation_run_again_in_place_replaces_the_corpus(ingest, frames):
    ingest(SQUASHED)
    case = SQUASHED.but(values=other_values, frames=range(frames))
    assert_holds(ingest(case), case)


@pytest.mark.parametrize("links", [True, False])
def test_a_grown_run_gives_only_its_new_frames(ingest, frames_read, monkeypatch, links):
    def no_link(*_):
        raise OSError(errno.EPERM, "no links here")

    case = RANKS.but(ranks=(1, 2), frames=range(21))
    chunk = ingest(case.but(frames=range(19)), chunk_frames=4).path / "Ne/0.0.0.0"
    inode = chunk.stat().st_ino
    frames_read.clear()
    if not links:
        monkeypatch.setattr(os, "link", no_link)
    grown = ingest(case)
    assert frames_read == {(y, t) for y in range(8) for t in (19, 20)} | {(4, 0), (4, 9), (4, 18)}
    assert (chunk.stat().st_ino == inode) == links
    assert grown.fingerprint == ingest(case, chunk_frames=4, out="fresh").fingerprint
    assert_holds(grown, case)


@pytest.mark.parametrize("restarted", [range(5, 9), range(8, 11)], ids=["once", "twice"])
def test_a_restart_that_overwrites_the_dumps_extends_the_corpus(ingest, restarted):
    ingest(SQUASHED.but(scalars=FRESH), chunk_frames=4)
    scalars = {"run_id": "third", "run_restart_from": "second"}
    corpus = ingest(
        SQUASHED.but(frames=restarted, scalars=scalars, options="[i]\nAA = 2\ncharge = 1\nnew = 1\n")
    )
    assert_holds(corpus, SQUASHED.but(frames=sorted({*range(6), *restarted})))
    assert mentions(corpus, "i:new: unset → 1")


def test_segments_may_arrive_one_by_one_in_any_order(ingest, tmp_path):
    later = SQUASHED.but(frames=range(8, 11), scalars={"run_id": "second", "run_restart_from": "first"})
    ingest(later.write(tmp_path / "later"), chunk_frames=2)
    shutil.rmtree(tmp_path / "later")
    assert_holds(ingest(SQUASHED.but(scalars=FRESH)), SQUASHED.but(frames=(*range(6), 8, 9, 10)))


def test_asking_for_less_never_shrinks_and_asking_for_more_adds(ingest, tmp_path):
    ingest(SQUASHED, fields="Te", planes="plates-and-midplane", chunk_frames=4)
    assert_holds(ingest(tmp_path / "run", fields="Ne"), SQUASHED)
    assert_holds(
        ingest(tmp_path / "run", fields="Ne", planes="plates-and-midplane", time_window="1:"), SQUASHED
    )
    rechunked = ingest(SQUASHED.but(frames=range(2)), chunk_frames=5)
    assert rechunked.chunk_frames == 5
    assert_holds(rechunked, SQUASHED)


RESTART = SQUASHED.but(frames=range(5, 9))


@pytest.mark.parametrize(
    ("case", "folder", "options", "message"),
    [
        (SQUASHED.but(frames=range(4), values=other_values), "run", {}, "2 of its frames are no longer"),
        (RESTART.but(values=other_values), "run", {}, "other values"),
        (SQUASHED.but(values=other_values), "another", {}, "the corpus was made from"),
        (SQUASHED.but(frames=range(20, 24)), "another", {}, "nothing shows"),
        (SQUASHED.but(frames=range(20, 24), scalars=FRESH | {"run_id": "new"}), "run", {}, "nothing shows"),
        (RESTART.but(fields=("Ne",)), "run", {}, "it holds Te"),
        (RESTART.but(fields=("Ne", "Te", "phi")), "run", {"fields": "phi"}, "it lacks phi"),
        (RESTART, "run", {"planes": "all"}, "only the plates and the midplane"),
        (RESTART.but(nz=8), "run", {}, "another grid"),
        (RESTART.but(frames=(5, 7, 9)), "run", {}, "share one cadence"),
    ],
)
def test_what_would_lose_or_mix_frames_is_refused(ingest, tmp_path, case, folder, options, message):
    path = ingest(SQUASHED, planes="plates-and-midplane").path
    before = contents(path)
    with pytest.raises(InputError, match=message):
        ingest(case.write(tmp_path / folder), **{"planes": "plates-and-midplane"} | options)
    assert contents(path) == before


def poisoned(*frames):
    return lambda name, t, *cell: np.where(np.isin(t, frames), np.nan, encoded(name, t, *cell))


def test_old_holes_stay_and_a_half_written_last_frame_is_tried_again(ingest, frames_read):
    ingest(SQUASHED.but(values=poisoned(1, 5)), chunk_frames=2)
    frames_read.clear()
    corpus = ingest(SQUASHED.but(values=poisoned(1), frames=range(8)))
    assert_holds(corpus, SQUASHED.but(frames=(0, *range(2, 8))))
    assert (0, 1) not in frames_read and mentions(corpus, "Dropped 1 frame", "frame 1 of run")
    mended = ingest(SQUASHED.but(frames=range(8)))
    assert len(mended.time) == 8 and not mentions(mended, "Dropped")


def test_a_frame_since_spoilt_in_the_dumps_is_kept(ingest):
    ingest(SQUASHED)
    corpus = ingest(SQUASHED.but(values=poisoned(2)))
    assert_holds(corpus, SQUASHED)
    assert mentions(corpus, "frame 2 of run", "kept its own")


@pytest.mark.parametrize("limit", [0, 24, 47, 55])
def test_a_stopped_ingest_is_refused_then_finishes_only_what_is_missing(ingest, writes, tmp_path, limit):
    run = RANKS.but(ranks=(1, 4), frames=range(7), values=poisoned(4)).write(tmp_path / "run")
    clean = contents(ingest(run, chunk_frames=3, out="clean").path)
    total, writes.count, writes.limit = writes.count, 0, limit
    with pytest.raises(KeyboardInterrupt):
        ingest(run, chunk_frames=3)
    with pytest.raises(DamagedStoreError, match="unfinished"):
        open_corpus(tmp_path / "corpus.zarr")
    for chunk in sorted(tmp_path.glob(".corpus.zarr.partial-*/Ne/*"))[:1]:
        chunk.write_bytes(bytes(chunk.stat().st_size))  # as a power cut may leave it
    writes.limit = None
    assert contents(ingest(run, chunk_frames=3).path) == clean
    assert writes.count < total + 2 * 4


def test_a_stopped_append_leaves_the_earlier_corpus_whole(ingest, writes, tmp_path):
    path = ingest(SQUASHED, chunk_frames=4).path
    before, writes.limit = contents(path), writes.count + 20
    with pytest.raises(KeyboardInterrupt):
        ingest(SQUASHED.but(frames=range(5, 12)))
    assert contents(path) == before
    writes.limit = None
    assert_holds(ingest(tmp_path / "run"), SQUASHED.but(frames=range(12)))


def test_a_disk_that_fills_midway_leaves_the_earlier_corpus_and_a_rerun_is_clean(ingest, serial, tmp_path):
    def fill_up(path, *_):
        (path.parent / ".tmp-half").write_bytes(b"half a chunk")
        raise OSError(errno.ENOSPC, "No space left on device")

    path, grown = ingest(SQUASHED, chunk_frames=4).path, SQUASHED.but(frames=range(9))
    before = contents(path)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(jobs, "write_chunk", fill_up)
        ingest(grown)
    assert contents(path) == before
    assert_holds(ingest(tmp_path / "run"), grown)
    assert not list(path.rglob(".tmp-*"))


def test_parallel_workers_write_what_one_does(ingest, tmp_path, request):
    run = RANKS.but(frames=range(7)).write(tmp_path / "run")
    parallel = contents(ingest(run, chunk_frames=3).path)
    request.getfixturevalue("serial")
    assert contents(ingest(run, chunk_frames=3, out="serial").path) == parallel


def flip(path, keep_time=False):
    stat, content = path.stat(), bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    if keep_time:
        os.utime(path, ns=(stat.st_atime_ns, 0))


@pytest.mark.parametrize(
    "damage", [os.unlink, flip, lambda path: flip(path, True)], ids=["lost", "edit", "rot"]
)
@pytest.mark.parametrize("name", ["Te/1.0.3.0", "zShift/0.0"])
def test_damage_is_an_error_until_a_rerun_repairs_it(ingest, tmp_path, damage, name):
    path = ingest(SQUASHED, chunk_frames=4).path
    before = open_corpus(path).fingerprint
    damage(path / name)
    with pytest.raises(DamagedStoreError, match=name):
        whole(open_corpus(path), "Te")
    repaired = ingest(tmp_path / "run", chunk_frames=4, verify=damage not in (os.unlink, flip))
    assert repaired.fingerprint == before
    assert_holds(repaired, SQUASHED)


@pytest.mark.parametrize("name", ["Te/0.0.3.0", ".zmetadata"])
def test_damage_to_the_only_copy_is_never_papered_over(ingest, name):
    path = ingest(SQUASHED, chunk_frames=4).path
    (path / name).unlink()
    before = contents(path)
    with pytest.raises(InputError, match=r"damaged.*backup"):
        ingest(RESTART)
    assert contents(path) == before


def test_an_output_that_is_foreign_busy_or_too_small_is_refused(ingest, tmp_path, monkeypatch):
    run = SQUASHED.write(tmp_path / "run")
    before = contents(run)
    with pytest.raises(InputError, match="something other than a corpus"):
        flows.ingest(run, run)
    assert contents(run) == before
    with exclusive(tmp_path / "corpus.zarr"), pytest.raises(BusyError):
        ingest(run)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=20_000))
    with pytest.raises(InputError, match=r"needs up to .* free"):
        ingest(run)
    assert not list(tmp_path.glob("*corpus.zarr*/*"))
