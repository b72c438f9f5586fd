import errno
import json
from dataclasses import replace

import pytest
import xarray as xr
from filament_tracer import flows
from filament_tracer.flows.orchestration import api, steps
from filament_tracer.flows.settings import FlowSettings
from filament_tracer.storage.synthetic import write_run
from filament_tracer.tasks.connection.settings import CorrelateSettings
from filament_tracer.tasks.prediction.settings import PredictSettings
from filament_tracer.tasks.report.kinds import section
from flows_support import LIGHT, TINY

OUTPUTS = (
    "corpus.zarr/.manifest.json",
    "connection.zarr/.manifest.json",
    "prediction.zarr/.manifest.json",
    "report.html",
)


def test_each_stage_gets_only_what_was_asked_of_it():
    form = FlowSettings.model_validate(FlowSettings.parse(gap=5, alignment="cell").model_dump(mode="json"))
    assert form.of(CorrelateSettings) == {"alignment": "cell"}
    assert form.of(PredictSettings) == {"alignment": "cell", "gap": 5}


@pytest.mark.parametrize("synthetic", [True, False])
def test_headline_tables_say_when_the_data_is_synthetic(tmp_path, workers, synthetic):
    run, out = write_run(tmp_path / "shot", TINY), tmp_path / "out"
    corpus = flows.ingest(run, out / "corpus.zarr", cluster=workers)
    stores = {
        "connection": flows.correlate(corpus, out, cluster=workers),
        "prediction": flows.predict(corpus, out, cluster=workers, **LIGHT),
    }
    for kind, store in stores.items():
        summary = section(kind).summarise(store if synthetic else store.assign_attrs(synthetic=False))
        assert summary.table.title.endswith("(synthetic)") == synthetic


@pytest.mark.system
def test_a_rerun_redoes_exactly_the_stages_that_changed(tmp_path):
    run, out = write_run(tmp_path / "shot", TINY), tmp_path / "out"

    def rewritten(**options):
        def stamps():
            return [(out / name).exists() and (out / name).stat().st_mtime_ns for name in OUTPUTS]

        before = stamps()
        assert flows.run(run, out, **LIGHT, **options) == out / "report.html"
        return [
            name.split(".")[0] for name, old, new in zip(OUTPUTS, before, stamps(), strict=True) if old != new
        ]

    assert rewritten() == ["corpus", "connection", "prediction", "report"]
    assert rewritten() == []
    assert rewritten(gap=10) == ["prediction", "report"]
    write_run(run, replace(TINY, frames=170))
    assert rewritten(gap=10) == ["corpus", "connection", "prediction", "report"]
    assert xr.open_zarr(out / "corpus.zarr").sizes["time"] == 170


@pytest.mark.system
def test_a_short_record_gets_its_correlations_and_no_stale_prediction(tmp_path, capsys):
    run, out = write_run(tmp_path / "shot", TINY), tmp_path / "out"
    flows.predict(flows.ingest(run, out / "corpus.zarr"), out, **LIGHT)
    flows.run(run, out, frames=":20", **LIGHT)
    assert "Prediction was skipped" in capsys.readouterr().err
    assert not (out / "prediction.zarr").exists()
    assert "20 frames" in json.dumps(json.loads((out / "summary.json").read_text())["skipped"])
    midplane = xr.open_zarr(out / "connection.zarr").correlation.sel(
        field="Te", y=TINY.grid.y_midplane, lag=0
    )
    assert float(midplane) == pytest.approx(1)


@pytest.mark.system
@pytest.mark.parametrize(
    ("harm", "message"),
    [("*", "holds no"), ("synthetic_grid.nc", "--grid")],
)
def test_bad_input_is_one_clear_error(tmp_path, command, harm, message):
    run = write_run(tmp_path / "shot", replace(TINY, frames=3))
    for path in run.glob(harm):
        path.unlink()
    finished = command("run", run, "--out", tmp_path / "out")
    assert finished.returncode == 1
    (line,) = finished.stderr.splitlines()
    assert line.startswith("Error: ") and str(run) in line and message in line


def test_a_wrong_path_is_refused_before_anything_starts(tmp_path, command):
    finished = command("run", tmp_path / "typo", "--out", tmp_path / "out")
    assert (finished.returncode, finished.stderr.count("\n")) == (1, 1)
    assert "typo does not exist" in finished.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.system
@pytest.mark.parametrize(
    ("error", "attempts"),
    [(OSError(errno.ESTALE, "stale"), 2), (flows.InputError("bad"), 1), (KeyError(), 1)],
)
def test_only_passing_faults_are_retried(monkeypatch, error, attempts):
    from prefect import flow

    monkeypatch.setattr(steps, "RETRY_DELAYS", [0.0])
    calls = []

    def stage():
        calls.append(1)
        raise error

    with api.prefect_api(), pytest.raises(type(error)):
        flow(name="test")(lambda: steps.step("stage", stage))()
    assert len(calls) == attempts
