"""Slips in options, and damage, that must not pass for a clean result."""

import netCDF4
import numpy as np
import pytest
from filament_tracer import flows
from filament_tracer.storage.corpus.reader import open_corpus
from filament_tracer.storage.errors import InputError
from ingest_support import PROTON, Case, encoded, mentions, whole

CASE = Case(ranks=None)


@pytest.mark.parametrize("less", [{"fields": "Ne"}, {"planes": "plates-and-midplane"}])
def test_asking_for_more_never_takes_frames_from_a_corpus(ingest, tmp_path, less):
    def values(name, t, x, y, z):
        return np.where((name == "Te") & (t == 3) & (y == 2), np.nan, encoded(name, t, x, y, z))

    before = ingest(CASE.but(values=values), **less)
    with pytest.raises(InputError, match=r"would lose 1 of its frames.* Te is not finite"):
        ingest(tmp_path / "run")
    after = open_corpus(before.path)
    assert len(after.time) == 6 and after.fingerprint == before.fingerprint


@pytest.mark.parametrize(
    ("frames", "kept"),
    [((1, 2, 3, 0), [1, 2, 3]), ((1, 2, 0, 0, 5, 6), [1, 2, 5, 6]), ((0, 1, 2, 0, 1), [0, 1])],
)
def test_a_stray_zero_time_supersedes_nothing_but_a_fresh_start_does(ingest, frames, kept):
    corpus = ingest(CASE.but(frames=frames))
    np.testing.assert_array_equal(whole(corpus, "Te"), CASE.but(frames=kept).expected("Te"))


def test_times_copied_as_printed_include_their_frames(ingest):
    case = CASE.but(frames=range(1000, 1012))
    start, stop = case.time[[1, -2]] * 1e6
    window = f"{start + 4e-5}:{stop - 4e-5}"  # as far off as seven digits can be
    assert len(ingest(case, time_window=window).time) == 10
    assert len(ingest(case, out="whole.zarr").select(time_range=window).time) == 10


def test_options_without_effect_are_named(ingest):
    corpus = ingest(CASE, bout_options="zperiod=10,hermes:Tnorm=1,d:AA=5,i:AA=x:m,x:m=3")
    assert corpus.geometry.zperiod == 5 and corpus.geometry.ion_mass / PROTON == pytest.approx(3)
    assert mentions(corpus, "--bout-options d:aa, hermes:tnorm, zperiod had no effect")


def test_the_options_give_the_ion_of_a_dump_that_kept_only_electrons(ingest):
    options = "[hermes]\ncomponents = (e, h, h+,\n sheath)\n[h+]\ncharge = 1\nAA = 1\n[d+]\ncharge = 1\n"
    corpus = ingest(CASE.but(options=options))
    assert corpus.geometry.ion_mass / PROTON == pytest.approx(1) and not mentions(corpus, "deuterium")


def test_quasineutrality_counts_the_ions_that_the_dump_left_out(ingest):
    options = "[hermes]\ncomponents = e, d+, ne+\n[d+]\ncharge = 1\n[ne+]\ncharge = 1\n"
    assert "Ti" not in ingest(CASE.but(fields=("Ne", "Pd+"), options=options)).fields


@pytest.mark.parametrize("options", [{"ion": "e"}, {"bout_options": "i:charge=0"}])
def test_the_ion_must_be_one(ingest, options):
    with pytest.raises(InputError, match="is not a positive ion"):
        ingest(CASE, **options)


@pytest.mark.parametrize("step", [0, -0.1, np.nan])
def test_a_wedge_must_have_a_size(tmp_path, step):
    with netCDF4.Dataset(CASE.write(tmp_path) / "BOUT.dmp.nc", "a") as file:
        file["dz"][...] = step
    with pytest.raises(InputError, match="rad toroidally"):
        flows.inspect(tmp_path)


def test_a_grid_without_lengths_is_refused(tmp_path):
    case = CASE.but(change_grid=lambda planes: planes | {"g_22": 0 * planes["g_22"]})
    with pytest.raises(InputError, match="g_22 is zero"):
        flows.inspect(case.write(tmp_path))


def test_a_link_to_a_purged_file_is_named(ingest, tmp_path):
    link = Case().write(tmp_path / "run") / "BOUT.dmp.5.nc"
    link.unlink()
    link.symlink_to(tmp_path / "purged")
    with pytest.raises(InputError, match=r"BOUT\.dmp\.5\.nc is gone"):
        ingest(tmp_path / "run")


def test_a_run_or_a_results_folder_is_told_from_a_corpus(ingest, tmp_path):
    ingest(CASE)
    for path, message in ((tmp_path, "is a results folder"), (tmp_path / "run", "is a run")):
        with pytest.raises(InputError, match=message):
            flows.correlate(path, tmp_path / "out")


def test_a_bare_minus_is_not_a_row(tmp_path):
    with pytest.raises(InputError, match="rows"):
        flows.correlate(tmp_path, tmp_path / "out", rows="-:")
