"""`correlate` from a corpus on disk to its store."""

import json
from importlib.resources import files

import numpy as np
import pytest
import xarray as xr
from connection_support import CADENCE, coherent, direct_correlation, fluctuations, native
from corpus_support import simple_geometry
from filament_tracer import flows
from filament_tracer.storage.corpus.writer import write_corpus
from filament_tracer.storage.errors import InputError, RecordTooShortError
from filament_tracer.storage.synthetic import SyntheticRun, write_run
from filament_tracer.tasks.report.sections.connection import summarise

GEOMETRY = simple_geometry(5, 5, 9)
FRAMES = np.r_[0:90, 93:180]

# Te from a direct float64 computation: aligned at lags 0, +2 and −2, unaligned, and with the wrong sign.
REAL = {
    "filaments": [[0.3791, 0.3988, 0.2616, 0.0527, 0.0442], [0.3301, 0.4113, 0.2008, -0.0013, -0.0457]],
    "example": [[0.4857, 0.5010, 0.3189, 0.0433, 0.0577], [0.3525, 0.3975, 0.2218, 0.0400, -0.0660]],
}


def planted(seed, frames=FRAMES):
    return (30 + native(coherent(seed, frames[-1] + 1, GEOMETRY, 0.7, memory=0.5), GEOMETRY))[frames]


def written(path, seed=0, frames=FRAMES, **options):
    values = planted(seed, frames)
    fields = {"Te": values, "Ti": np.full(values.shape, 90.0)}
    return write_corpus(path, fields, GEOMETRY, frames * CADENCE, **options)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return written(tmp_path_factory.mktemp("connection") / "corpus.zarr")


@pytest.fixture(scope="module")
def store(corpus, workers):
    return flows.correlate(corpus, corpus.parent, cluster=workers).load()


def test_the_store_opens_with_plain_xarray(corpus, store):
    plain = xr.open_zarr(corpus.parent / "connection.zarr", decode_timedelta=False)
    assert plain.correlation.dims == ("field", "y", "lag")
    assert plain.field.values.tolist() == ["Te"]
    np.testing.assert_allclose(plain.lag_time, plain.lag * CADENCE)
    assert (corpus.parent / "connection.zarr" / plain.corpus_path).resolve() == corpus
    assert store.sound_speed.values == pytest.approx((120 * 1.6022e-19 / GEOMETRY.ion_mass) ** 0.5, rel=2e-3)
    circuit = 2 * np.pi * GEOMETRY.R[1, 2] * 0.15 / GEOMETRY.B[1, 2]
    assert store.wavelength.sel(band="n=5-10").values == pytest.approx([circuit / 10, circuit / 5])


def test_results_do_not_depend_on_chunks_or_workers(store, tmp_path):
    from connection_support import SerialWorkers
    from filament_tracer.flows.clusters.workers import Workers

    class Several(SerialWorkers, Workers):
        __setattr__ = object.__setattr__

    other = flows.correlate(
        written(tmp_path / "corpus.zarr", chunk_frames=7), tmp_path, cluster=Several(count=3)
    )
    xr.testing.assert_equal(other, store)


def test_a_store_is_reused_only_while_its_input_and_settings_stand(tmp_path, workers, capsys):
    def reused(**options):
        flows.correlate(tmp_path / "corpus.zarr", tmp_path, cluster=workers, **options)
        return "Reusing" in capsys.readouterr().err

    written(tmp_path / "corpus.zarr", frames=np.arange(8))
    assert [reused(), reused(), reused(alignment="cell")] == [False, True, False]
    written(tmp_path / "corpus.zarr", seed=1, frames=np.arange(8))
    assert not reused(alignment="cell")


def test_the_study_preset_a_null_run_and_a_cut(corpus, tmp_path, workers):
    other = written(tmp_path / "other" / "corpus.zarr", seed=1, frames=np.arange(120))
    options = {"preset": "study", "null_run": other.parent, "frames": "10:", "lag_window": 3}
    store = flows.correlate(corpus, tmp_path / "out", cluster=workers, **options).sel(
        field="Te", plate="inner"
    )
    assert store.sound_speed.values == pytest.approx((30 * 1.6022e-19 / GEOMETRY.ion_mass) ** 0.5, rel=5e-3)

    values, frames, rows, modes = planted(0)[10:], FRAMES[10:] - 10, GEOMETRY.sol, range(1, 5)
    cells = (GEOMETRY.shift[rows, 0] / GEOMETRY.dz).round()
    u, v = fluctuations(values, 2, frames, rows, modes), fluctuations(values, 0, frames, rows, modes, cells)
    for found, source in (
        (store.correlation.sel(y=0), u),
        (store.study_null_correlation, np.roll(u, -150, 0)),
    ):
        np.testing.assert_allclose(found, direct_correlation(source, v, frames, range(-3, 4)), atol=1e-5)
    shared = frames[frames < 120]
    u = fluctuations(planted(1, np.arange(120)), 2, None, rows, modes)[shared]
    v = fluctuations(values[: len(shared)], 0, None, rows, modes, cells)
    expected = direct_correlation(u, v, shared, [0])[0]
    assert store.null_run_correlation.sel(lag=0) == pytest.approx(expected, abs=1e-5)


def test_the_study_null_is_left_out_where_a_lag_undoes_its_shift(corpus, tmp_path, workers):
    store = flows.correlate(corpus, tmp_path, cluster=workers, preset="study", lag_window=40)
    assert store.study_null_correlation.sel(lag=-30).isnull().all()
    assert store.study_null_correlation.sel(lag=slice(-20, None)).notnull().all()
    assert abs(store.study_null_correlation).max() < 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fields": "Ne"}, "has no field Ne. Choose among Te, Ti"),
        ({"fields": "q"}, "only on the plates"),
        ({"rows": "0:4"}, "within the rows whose field lines reach the plates, 1:5"),
        ({"rows": "3:3"}, "within the rows"),
        ({"reference_plane": 9}, "one of 0, 1, 2, 3, 4"),
        ({"lag_window": 91}, "at most 90 frames"),
        ({"bands": "6-9"}, "n = 5 to 20 in steps of 5"),
        ({"detrnd": True}, "did you mean 'detrend'"),
        ({"null_run": "nowhere"}, "--null-run takes a corpus"),
    ],
)
def test_a_wrong_option_gets_one_message_and_writes_nothing(corpus, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        flows.correlate(corpus, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_run_is_not_its_own_null_and_one_frame_is_too_few(corpus, tmp_path):
    with pytest.raises(InputError, match="shares frames"):
        flows.correlate(corpus, tmp_path / "out", null_run=written(tmp_path / "again.zarr", chunk_frames=9))
    with pytest.raises(RecordTooShortError):
        flows.correlate(corpus, tmp_path / "out", frames="3:4")


def check_real_run(run, expected, folder, workers):
    corpus = flows.ingest(
        run, folder / "corpus.zarr", cluster=workers, fields="Te", planes="plates-and-midplane"
    )
    store = flows.correlate(corpus, folder, cluster=workers, fields="te").sel(field="Te")
    aligned = store.correlation.sel(y=store.plate_y, lag=[0, 2, -2])
    controls = store.control_zero_lag.sel(control=["unaligned", "wrong_sign"])
    np.testing.assert_allclose(np.hstack([aligned, controls]), expected, atol=1e-4)
    assert store.verdict.sel(band="n>0").values.tolist() == ["simultaneous"] * 2
    assert "geometry" not in store.failed_checks


def test_the_bundled_example_matches_its_reference_values(tmp_path, workers):
    check_real_run(files("filament_tracer.storage") / "example", REAL["example"], tmp_path, workers)


@pytest.mark.parametrize("name", REAL)
def test_real_runs_match_their_reference_values(real_data, name, tmp_path, workers):
    check_real_run(real_data / "hermes" / name, REAL[name], tmp_path, workers)


@pytest.mark.parametrize("name", ["tiny-sheath-simple", "tiny-multirank-append"])
def test_real_runs_of_a_few_frames_get_their_correlations(real_data, name, tmp_path, workers):
    corpus = flows.ingest(real_data / "hermes" / name, tmp_path / "corpus.zarr", cluster=workers)
    store = flows.correlate(corpus, tmp_path, cluster=workers)
    assert store.correlation.sel(field="Te").notnull().all()
    assert (store.verdict.sel(field="Te") == "record too short").all()
    json.dumps(summarise(store).numbers, allow_nan=False)


@pytest.mark.system
@pytest.mark.parametrize("field_sign", [1, -1])
def test_the_command_recovers_a_synthetic_run(field_sign, tmp_path, workers, command):
    run = SyntheticRun(
        nx=12, nz=15, frames=600, fields=("Ne", "Te", "Ti"), field_sign=field_sign, plate_noise=0
    )
    corpus = flows.ingest(write_run(tmp_path / "run", run), tmp_path / "corpus.zarr", cluster=workers)
    done = command("correlate", corpus, "--out", tmp_path / "out", "--fields", "Ne,Te")
    assert done.returncode == 0, done.stderr
    assert "propagating" in done.stdout
    assert "Warning" not in done.stderr
    store = xr.open_zarr(tmp_path / "out" / "connection.zarr", decode_timedelta=False).load()
    for field in ("Ne", "Te"):
        found = store.mode_coherence.sel(field=field).values.T
        np.testing.assert_allclose(found[1:5], run.coherence(field)[1:5], atol=0.08)
    assert store.speed.sel(field="Ne", band="n=0").values == pytest.approx(run.sound_speed, rel=0.01)
    assert (store.verdict.sel(field="Te", band=["n>0", "n=0"]) == "simultaneous").all()
