import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from filament_tracer import flows
from filament_tracer.flows.stages import report as stage
from filament_tracer.storage.errors import DamagedStoreError, InputError
from filament_tracer.storage.files import BusyError, exclusive
from filament_tracer.storage.store import open_store
from filament_tracer.tasks.report import outputs
from filament_tracer.tasks.report.torus import still
from report_support import filament_corpus

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture(autouse=True)
def blank_still(monkeypatch):
    monkeypatch.setattr(still, "draw_still", lambda *paths, source: b"")


def read_summary(folder):
    return json.loads((folder / "summary.json").read_bytes(), parse_constant=pytest.fail)


def page_of(*arguments, **options):
    return flows.report(*arguments, **options).read_text("utf-8")


def test_a_report_holds_the_summaries_and_is_reused(results, workers):
    page = flows.report(results, cluster=workers)
    assert page == results / "report.html"
    summary, summaries = read_summary(results), stage.summaries(results)
    assert (summary["run"], summary["synthetic"], summary["skipped"]) == ("shot", True, {})
    assert summary["findings"] == [*summaries["connection"].findings, *summaries["prediction"].findings]
    assert summary["connection"].keys() == summaries["connection"].numbers.keys()
    assert summary["provenance"]["prediction"]["fingerprint"] in page.read_text("utf-8")
    assert "shot (synthetic)" in page.read_text("utf-8")
    figures = stage.key_figures(results)
    assert len(figures) == 6 and all(path.read_text("utf-8") == title for title, path in figures.items())

    written = page.stat().st_ino
    assert flows.report([results, results / "."], cluster="never started").stat().st_ino == written
    title, path = figures.popitem()
    path.write_text("damaged")
    flows.report(results, cluster=workers)
    assert path.read_text("utf-8") == title


def test_a_changed_folder_is_redrawn_and_says_what_is_missing(results, workers):
    flows.report(results, cluster=workers)
    (results / "figures" / "mine.png").write_text("the user's")
    shutil.rmtree(results / "prediction.zarr")
    shutil.rmtree(results / "corpus.zarr")
    (results / "skipped.json").write_text('{"prediction": "Only <40> frames."}')
    page = page_of(results, cluster=workers)
    assert {path.name.split("_")[0] for path in (results / "figures").iterdir()} == {"connection", "mine.png"}
    assert read_summary(results)["skipped"] == {"prediction": "Only <40> frames."}
    assert "Only &lt;40&gt; frames." in page and "moved or changed" in page
    assert all(f"filament-tracer {command} " in page for command in ("predict", "pilot register", "ingest"))


@pytest.mark.system
def test_results_of_different_corpora_are_flagged(results, workers):
    filament_corpus(results / "other.zarr", name="other")
    flows.correlate(results / "other.zarr", results, cluster=workers)
    shutil.rmtree(results / "other.zarr")
    shutil.copytree(results / "corpus.zarr", results / "other.zarr")
    page = page_of(results, cluster=workers)
    assert "from another corpus" in read_summary(results)["warnings"][0]
    assert "data-torus=" not in page


@pytest.mark.system
def test_several_runs_are_compared_without_touching_their_own_reports(results, tmp_path, workers):
    second = shutil.copytree(results, tmp_path / "second")
    assert flows.report([results, second], cluster=workers) == results / "comparison" / "report.html"
    runs = read_summary(results / "comparison")["runs"]
    assert list(runs) == ["shot in results (synthetic)", "shot in second (synthetic)"]
    assert stage.key_figures(results / "comparison") and not (results / "report.html").exists()


@pytest.mark.system
def test_an_export_outlives_a_plain_rerun(results, workers):
    shutil.rmtree(results / "prediction.zarr")
    flows.report(results, cluster=workers, export=True)
    flows.report(results, cluster="never started")
    curves = pd.read_csv(results / "figures" / "csv" / "connection_lag_curves_Ne.csv")
    curve = curves[curves.series == "inner, aligned"].drop_duplicates("x").sort_values("x")
    stored = open_store(results / "connection.zarr").correlation.sel(field="Ne", y=0)
    np.testing.assert_allclose(curve[["x", "y"]].T, [stored.lag_time * 1e6, stored], rtol=1e-6)
    assert list((results / "figures").glob("connection_planes_Ne*.gif"))


@pytest.mark.parametrize("store", ["connection.zarr/correlation", "corpus.zarr/Te"])
def test_a_damaged_store_is_an_error(results, workers, store):
    chunks = [path for path in (results / store).rglob("*") if path.is_file() and path.name[0] != "."]
    for chunk in chunks:
        chunk.write_bytes(chunk.read_bytes()[::-1])
    with pytest.raises(DamagedStoreError, match=store.split("/")[0]):
        flows.report(results, cluster=workers)
    assert not (results / "report.html").exists() and not (results / "figures").exists()


def test_bad_input_gets_one_clear_error(results, tmp_path):
    for folders, message in [
        (tmp_path / "typo", "is not a folder"),
        (results / "corpus.zarr", "holds no connection.zarr"),
        ([], "1 to 100"),
        ([tmp_path / str(number) for number in range(101)], "1 to 100"),
    ]:
        with pytest.raises(InputError, match=message):
            flows.report(folders, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="did you mean 'export'"):
        flows.report(results, exprot=True)
    with pytest.raises(InputError, match="not Filament Tracer results"):
        flows.report(results, tmp_path)
    with exclusive(results / "report.html"), pytest.raises(BusyError):
        flows.report(results)


def test_files_of_an_interrupted_report_do_not_linger(tmp_path, monkeypatch):
    def write(key, *names):
        with outputs.replacing(tmp_path, key) as staging:
            for name in names:
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).write_text(key)

    def fail_at_the_end(folder, key, files, record=outputs._write_record):
        if key:
            raise KeyboardInterrupt
        record(folder, key, files)

    write("first", "page", "figures/csv/a")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(outputs, "_write_record", fail_at_the_end)
        write("second", "page", "figures/b")
    assert not outputs.is_current(tmp_path, "first") and not outputs.is_current(tmp_path, "second")
    write("third", "page")
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["page"] and outputs.is_current(
        tmp_path, "third"
    )


def test_results_plot_themselves(analysed):
    connection = open_store(analysed / "connection.zarr")
    contents = connection.filament.contents()
    assert contents.loc["lag_curves", "choices"]["field"] == ["Te", "Ne"]
    sheet = connection.filament.plot("lag_curves", field="Ne")
    stored = connection.correlation.sel(field="Ne", y=0)
    drawn = [line.get_ydata() for axes in sheet.axes for line in axes.lines]
    assert any(np.shape(curve) == stored.shape and np.allclose(curve, stored) for curve in drawn)
    assert sheet._repr_png_().startswith(b"\x89PNG")
    assert list(connection.filament.table()) == list(connection.filament.summary().table.columns)
    with pytest.raises(InputError, match=r"Choose among .*lag_curves"):
        connection.filament.plot("nothing")
    with pytest.raises(InputError, match="no variant"):
        connection.filament.plot("lag_curves", field="Ti")
    with pytest.raises(InputError, match="not a result"):
        xr.Dataset().filament.plot()
