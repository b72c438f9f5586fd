"""Real Hermes-3 output, against independent readers."""

import shutil

import netCDF4
import numpy as np
import pytest
from filament_tracer import flows
from filament_tracer.storage.corpus.settings import FIELD_NAMES
from ingest_support import mentions, whole

pytestmark = pytest.mark.system


def collected(run, name):
    from boutdata import collect

    values = collect(name, path=str(run), xguards=False, info=False)
    return (np.asarray(values, float) * values.attributes["conversion"]).astype("f4")


@pytest.mark.parametrize("name", ["multirank", "multirank-restart", "multirank-append", "sheath-simple"])
def test_rank_files_equal_collect(ingest, real_data, name):
    run = real_data / f"hermes/tiny-{name}"
    corpus = ingest(run)
    for field in FIELD_NAMES[:-1]:
        np.testing.assert_array_equal(whole(corpus, field), collected(run, field))
    geometry = corpus.geometry
    assert (geometry.x_separatrix, geometry.y_midplane, geometry.plates) == (4, 9, {"inner": 0, "outer": 15})
    assert not corpus.synthetic and not corpus.notes


def test_squashed_runs_equal_their_independent_readers(ingest, real_data):
    run = real_data / "hermes/filaments"
    corpus = ingest(run)
    for field in ("Ne", "Te", "Pi", "NVi", "phi"):
        np.testing.assert_array_equal(whole(corpus, field), collected(run, field))
    assert corpus.cadence == pytest.approx(2.088e-6, rel=1e-3) and not mentions(corpus, "contradicts")
    corpus = ingest(real_data / "hermes/example", out="example")
    with netCDF4.Dataset(real_data / "hermes/example/BOUT.dmp.nc") as file:
        for field in corpus.fields:
            np.testing.assert_array_equal(
                whole(corpus, field), (file[field][:] * file[field].conversion).astype("f4")
            )
    assert (corpus.geometry.x_separatrix, corpus.geometry.y_midplane) == (10, 18)


@pytest.mark.parametrize("tool", ["squashoutput", "squashoutput without guards", "xBOUT"])
def test_files_that_the_usual_tools_write_equal_their_rank_files(ingest, real_data, tmp_path, tool):
    from boutdata.squashoutput import squashoutput
    from xbout import open_boutdataset

    run = real_data / "hermes/tiny-sheath-simple"
    folder = shutil.copytree(run, tmp_path / "saved", ignore=shutil.ignore_patterns("BOUT.dmp.*"))
    folder.chmod(0o755)
    if tool == "xBOUT":
        names = ["Ne", "Te", "phi", "efe_tot_ylow", "efi_tot_ylow"]
        open_boutdataset(run / "BOUT.dmp.*.nc", info=False).bout.save(
            str(folder / "boutdata.nc"), variables=names
        )
    else:
        guards = {"xguards": False, "yguards": False, "compress": True} if "without" in tool else {}
        squashoutput(str(run), outputname=str(folder / "BOUT.dmp.nc"), quiet=True, **guards)
    saved, ranks = ingest(folder), ingest(run, out="ranks")
    np.testing.assert_array_equal(saved.time, ranks.time)
    for field in ("Ne", "Te", "phi", "q"):
        np.testing.assert_array_equal(whole(saved, field), whole(ranks, field))


def test_a_restart_joined_equals_the_same_restart_appended(ingest, real_data, tmp_path):
    runs = real_data / "hermes"
    appended = ingest(runs / "tiny-multirank-append", out="appended")
    joined = ingest(runs / "tiny-multirank-restart", runs / "tiny-multirank", out="joined")
    for name in ("tiny-multirank", "tiny-multirank-restart"):
        shutil.copytree(runs / name, tmp_path / "run", dirs_exist_ok=True, copy_function=shutil.copyfile)
        overwritten = ingest(tmp_path / "run")
    for field in FIELD_NAMES:
        np.testing.assert_array_equal(whole(joined, field), whole(appended, field))
        np.testing.assert_array_equal(whole(overwritten, field), whole(appended, field))


def test_derived_fields_equal_those_that_hermes_wrote(ingest, real_data, tmp_path):
    import h5py

    run = real_data / "hermes/tiny-multirank"
    bare = shutil.copytree(run, tmp_path / "bare", copy_function=shutil.copyfile)
    for dump in bare.glob("BOUT.dmp.*.nc"):
        with h5py.File(dump, "r+") as file:
            for name in ("Te", "Ti", "Vi", "Ni"):
                del file[name]
            for name in ("Ne", "Pe", "Pi", "NVi", "phi", "efe_tot_ylow", "efi_tot_ylow"):
                del file[name].attrs["conversion"]
    written, derived = ingest(run, out="written"), ingest(bare)
    for field in FIELD_NAMES:
        np.testing.assert_allclose(whole(derived, field), whole(written, field), rtol=1e-6)


def test_heat_flux_carries_the_dumped_power_and_follows_the_plates_temperature(ingest, real_data):
    run = real_data / "hermes/tiny-multirank-append"
    corpus = ingest(run)
    watts = collected(run, "efe_tot_ylow") + collected(run, "efi_tot_ylow")
    for y, face, sign in ((0, 1, -1), (15, 15, 1)):
        q, sol = corpus.read("q", y)[-1], corpus.geometry.sol
        power = (q * corpus.geometry.area[:, [y]]).sum()
        assert power > 0 and power == pytest.approx(sign * watts[-1, :, face].sum(), rel=0.05)
        patterns = [(v - v.mean(axis=1, keepdims=True))[sol].ravel() for v in (q, corpus.read("Te", y)[-1])]
        assert np.corrcoef(*patterns)[0, 1] > 0.7


@pytest.mark.parametrize(
    ("grid", "shape", "separatrix", "midplanes", "plates"),
    [
        ("tcvlike_68x32.nc", (64, 32), 16, [18], {"inner": 0, "outer": 31}),
        ("double_null_16x32.nc", (12, 32), 4, [23, 24], {"upper": 16, "lower": 31}),
    ],
)
def test_hypnotoad_grids(real_data, tmp_path, grid, shape, separatrix, midplanes, plates):
    import h5py

    with h5py.File(tmp_path / "export.h5", "w") as file:
        file["dimensions/time"], file["t0_fields/Ne"] = [0.0, 1.0], np.ones((1, 2, *shape, 4), "f4")
    options = "hermes:Nnorm=1e19,hermes:Tnorm=50,hermes:Bnorm=1,zperiod=5"
    found = flows.inspect(
        tmp_path / "export.h5", grid=real_data / "hermes/grids" / grid, bout_options=options
    )
    assert (found["x_separatrix"], found["plates"]) == (separatrix, plates)
    assert found["y_midplane"] in midplanes and found["needs_shift"]
