"""The one-pass results equal the definitions, computed slowly in float64."""

import subprocess
import sys
import threading
from importlib.util import find_spec

import numpy as np
import pytest
import xarray as xr
from connection_support import (
    SerialWorkers,
    analyse,
    coherent,
    direct_correlation,
    fluctuations,
    native,
    turned,
)
from corpus_support import simple_geometry
from filament_tracer.flows.clusters.workers import count_gpus
from filament_tracer.tasks.connection import sweep
from filament_tracer.tasks.connection.records import read_ahead

HOLES = np.r_[0:20, 21:47, 60:90, 400:424]


def planted(nz, sign=1, frames=100, **changes):
    x, y = np.meshgrid(np.arange(6), np.arange(4), indexing="ij")
    geometry = simple_geometry(6, 4, nz, zShift=sign * 0.83 * y * (1 + 0.3 * x), **changes)
    aligned = coherent(nz, frames, geometry, 0.7, delay=[2, 1, 0, -1], memory=0.6, drift=0.4)
    rising = np.linspace(0, 2, frames)[:, None, None, None] * np.arange(nz) / nz
    return 1e19 * (30 + native(aligned, geometry) + rising), geometry


@pytest.mark.parametrize(
    ("nz", "sign", "frames", "options"),
    [
        (9, 1, np.arange(100), {}),
        (8, -1, np.arange(100), {}),
        (11, -1, HOLES, {"detrend": True, "rows": "2:-1"}),
        (10, 1, HOLES, {"alignment": "cell", "reference_plane": 1}),
        (7, 1, np.arange(520), {"lag_window": 60}),
        (2, 1, np.arange(0, 200, 2), {}),
    ],
)
def test_every_correlation_equals_its_definition(nz, sign, frames, options):
    values, geometry = planted(nz, sign, len(frames))
    store = analyse(values, geometry, frames, **{"lag_window": 15} | options).sel(field="Ne")
    reference, rows, lags = store.reference_plane, store.row.values, store.lag.values[::3]
    store, pattern = store.sel(lag=lags), range(1, nz // 2 + 1)

    def direct(y, modes=pattern, factor=1, further=0, axis=None):
        cells = factor * (geometry.shift[rows, y] - geometry.shift[rows, reference]) / geometry.dz
        cells = cells.round() if options.get("alignment") == "cell" else cells
        u, v = (
            fluctuations(values, plane, frames, rows, modes, shift, options.get("detrend"))
            for plane, shift in ((reference, 0), (y, cells))
        )
        return direct_correlation(u, np.roll(v, -further, -1), frames, lags, axis)

    def same(found, expected):
        np.testing.assert_allclose(found, expected, atol=1e-5)

    for y in (0, 3):
        at = store.sel(y=y, panel=y, plate="inner" if y == 0 else "outer")
        same(at.correlation, direct(y))
        same(at.unaligned_correlation, direct(y, factor=0))
        for band, (first, last) in zip(store.band.values, store.band_n.values // 5, strict=True):
            same(at.band_correlation.sel(band=band), direct(y, range(first, last + 1)))
        same(at.radius_lag.sel(part="n>0").T, direct(y, axis=(0, 2)))
        same(at.radius_lag.sel(part="n=0").T, direct(y, [0], axis=(0, 2)))
        same(at.shift_map.sel(alignment="aligned", dz=-1), direct(y, further=-1))
        same(at.shift_map.sel(alignment="unaligned", dz=-1), direct(y, factor=0, further=-1))
        zero = len(lags) // 2
        same(at.row_correlation.sel(map="aligned", x=rows), direct(y, axis=(0, 2))[zero])
        same(at.control_zero_lag.sel(control="wrong_sign"), direct(y, factor=-1)[zero])
        same(at.control_zero_lag.sel(control="low_pass"), direct(y, [1, 2, 3])[zero])
        same(at.convergence[-1], direct(y)[zero])
        own = fluctuations(values, y, frames, rows, pattern, detrend=options.get("detrend"))
        same(at.row_rms.sel(part="n>0", x=rows) / own.std(axis=(0, 2)), 1)


def test_envelope_and_coherence_equal_their_definitions():
    values, geometry = planted(9)
    store = analyse(values, geometry, lag_window=4).sel(field="Ne", y=0)
    frames, rows, modes = np.arange(100), store.row.values, range(1, 5)
    u = np.fft.rfft(fluctuations(values, 2, frames, rows, modes))[..., 1:]
    v = np.fft.rfft(fluctuations(values, 0, frames, rows, modes, geometry.shift[rows, 0] / geometry.dz))[
        ..., 1:
    ]
    early, late = u[:-3], v[3:]
    envelope = abs(np.sum(early.conj() * late, (0, 1))).sum() / np.linalg.norm(early) / np.linalg.norm(late)
    assert store.envelope.sel(band="n>0", lag=3) == pytest.approx(envelope, abs=1e-5)
    powers = [np.sum(abs(own) ** 2, (0, 1)) for own in (u, v)]
    coherence = abs(np.sum(u.conj() * v, (0, 1))) / np.sqrt(powers[0] * powers[1])
    np.testing.assert_allclose(store.mode_coherence[1:], coherence, atol=1e-5)
    assert store.variance_share.sel(band="n=5-10") == pytest.approx(
        powers[1][:2].sum() / powers[1].sum(), 1e-5
    )


@pytest.mark.parametrize("level", [1e19, 1e-20])
def test_a_large_mean_under_small_fluctuations_costs_no_precision(level):
    geometry = simple_geometry(4, 3, 9)
    values = level * (1 + 2e-5 * native(coherent(0, 300, geometry, 0.6), geometry))
    store = analyse(values, geometry, lag_window=2).sel(field="Ne", y=0)
    frames, rows = np.arange(300), store.row.values
    for band, modes in (("n>0", range(1, 5)), ("n=0", [0])):
        u = fluctuations(values, 1, frames, rows, modes)
        v = fluctuations(values, 0, frames, rows, modes, geometry.shift[rows, 0] / geometry.dz)
        expected = direct_correlation(u, v, frames, range(-2, 3))
        np.testing.assert_allclose(store.band_correlation.sel(band=band), expected, atol=2e-5)


def test_rows_outside_the_wall_are_left_out_of_a_second_headline():
    mask = np.zeros((6, 4))
    mask[4:, 0] = [0.3, 1]
    geometry = simple_geometry(6, 4, 9, penalty_mask=mask)
    values = 30 + native(coherent(0, 100, geometry, 0.7, memory=0.6), geometry)
    values[:, 4:, 0] = turned(values[::-1, 4:, 0], 3)
    store = analyse(values, geometry).sel(field="Ne", control="inside_wall")
    cut = analyse(values, geometry, rows=":4").sel(field="Ne", band="n>0", y=0)
    inner, outer = store.sel(plate="inner"), store.sel(plate="outer")
    np.testing.assert_allclose(inner.control_zero_lag, cut.zero_lag, atol=1e-5)
    np.testing.assert_allclose(inner.control_zero_lag_interval, cut.zero_lag_interval, atol=1e-3)
    assert inner.control_zero_lag - store.zero_lag.sel(band="n>0", y=0) > 0.2
    assert outer.control_zero_lag == store.zero_lag.sel(band="n>0", y=3)


def assert_same_study(found, expected):
    # A draw of a null or a shift can swap places with its neighbour on rounding alone.
    stepped = [name for name in expected.data_vars if name.endswith("_p")]
    xr.testing.assert_allclose(found.drop_vars(stepped), expected.drop_vars(stepped), rtol=2e-3, atol=2e-4)
    xr.testing.assert_allclose(found[stepped], expected[stepped], atol=0.006)


@pytest.mark.parametrize("frames", [HOLES, np.r_[0:300, 330:630]])
def test_results_do_not_depend_on_how_much_is_in_memory(monkeypatch, frames):
    values, geometry = planted(8, frames=len(frames))
    whole = analyse(values, geometry, frames, detrend=True)
    monkeypatch.setattr(sweep, "block_bytes", lambda device: 60_000)
    monkeypatch.setattr(sweep, "CACHE_BYTES", 1)
    assert_same_study(analyse(values, geometry, frames, detrend=True, workers=SerialWorkers(count=3)), whole)


ON_A_GPU = pytest.mark.skipif(not (count_gpus() and find_spec("cupy")), reason="needs a GPU and CuPy")


@pytest.mark.parametrize("device", ["strict", pytest.param("cuda", marks=ON_A_GPU)])
@pytest.mark.parametrize("budget", [200_000, 2**28])
def test_the_kernels_give_the_same_study_on_another_array_library(monkeypatch, device, budget):
    values, geometry = planted(8)
    expected = analyse(values, geometry, HOLES, detrend=True)
    monkeypatch.setattr(sweep, "block_bytes", lambda device: budget)
    assert_same_study(analyse(values, geometry, HOLES, detrend=True, workers=SerialWorkers(device)), expected)


def test_off_the_cpu_the_next_plane_is_read_while_this_one_is_held():
    second_read = threading.Event()

    def reads():
        yield 1
        second_read.set()
        yield 2

    ahead = read_ahead(reads(), "strict")
    assert next(ahead) == 1
    assert second_read.wait(60)
    assert list(ahead) == [2]


def test_the_kernels_import_without_the_storage_and_cluster_libraries():
    absent = "dask", "distributed", "zarr", "prefect", "pydantic", "xxhash", "filelock", "numcodecs"
    block = f"import sys; sys.modules.update(dict.fromkeys({absent}))"
    imports = "from filament_tracer.tasks.connection import planes, study"
    subprocess.run([sys.executable, "-c", f"{block}; {imports}"], check=True)
