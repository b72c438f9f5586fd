from dataclasses import replace

import pandas as pd
import pytest
import xarray as xr
from filament_tracer import flows
from filament_tracer.flows.campaigns import load_campaign
from filament_tracer.storage.files import exclusive
from filament_tracer.storage.synthetic import write_run
from flows_support import LIGHT, TINY

CAMPAIGN = """\
settings: {models: mode_ridge, lags: 0, camera: no}
shots:
  - name: 085604
    runs: [late, early]
  - name: 85606
    runs: other
    reserved: yes
    settings: {lag-window: 7}
"""


def test_a_campaign_file_is_read_from_its_own_folder(tmp_path):
    (tmp_path / "shots.yaml").write_text(CAMPAIGN)
    first, second = load_campaign(tmp_path / "shots.yaml")
    assert (first.name, first.runs, first.reserved) == (
        "085604",
        [tmp_path / "late", tmp_path / "early"],
        False,
    )
    assert (second.reserved, second.settings.lag_window, second.settings.camera) == (True, 7, False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("85606", "085604", "is taken"),
        ("85606", "../up", "shots.1.name"),
        ("reserved", "reserve", "did you mean 'reserved'"),
        ("runs: other", "runs: early", "is reserved, yet another shot uses"),
    ],
)
def test_mistakes_in_a_campaign_file_are_named(tmp_path, old, new, message):
    (tmp_path / "shots.yaml").write_text(CAMPAIGN.replace(old, new))
    with pytest.raises(flows.InputError, match=rf"shots\.yaml.*{message}"):
        load_campaign(tmp_path / "shots.yaml")


@pytest.mark.system
def test_a_campaign_joins_segments_compares_shots_and_fits_nothing_on_a_reserved_one(tmp_path):
    write_run(tmp_path / "early", replace(TINY, frames=80))
    write_run(tmp_path / "late", replace(TINY, first_frame=79, frames=71))
    write_run(tmp_path / "other", replace(TINY, seed=1))
    (tmp_path / "shots.yaml").write_text(CAMPAIGN)
    out = tmp_path / "out"
    assert flows.campaign(tmp_path / "shots.yaml", out) == out / "comparison/report.html"
    assert all(name in (out / "comparison/summary.json").read_text() for name in ("085604", "85606"))
    assert xr.open_zarr(out / "085604/corpus.zarr").sizes["time"] == 150
    reserved = xr.open_zarr(out / "85606/prediction.zarr", chunks=None)
    assert reserved.applied == dict.fromkeys(reserved.model.values.tolist(), "085604")
    assert reserved.skill.sel(target="outer_Te", lag=0).item() > 0.3
    with pytest.raises(flows.InputError, match="reserved"):
        flows.predict(out / "85606/corpus.zarr", tmp_path / "elsewhere")


@pytest.mark.system
def test_watch_analyses_what_is_new_or_grown_and_survives_bad_and_busy_shots(tmp_path):
    shots, out = tmp_path / "shots", tmp_path / "out"
    short = replace(TINY, frames=12)
    write_run(shots / "good", short)
    (write_run(shots / "bad", short) / "BOUT.dmp.2.nc").unlink()
    (shots / "notes").mkdir()
    with pytest.raises(flows.InputError, match=r"1 of 2 shots failed.*bad"):
        flows.watch(shots, out, **LIGHT)
    assert (out / "good/report.html").exists()

    write_run(shots / "bad", short)
    with exclusive(out / "bad/results"):
        outcomes = flows.watch(shots, out, **LIGHT)
    assert outcomes == {"bad": "left to the command that is writing it", "good": "unchanged"}

    write_run(shots / "good", replace(short, frames=16))
    assert flows.watch(shots, out, **LIGHT) == {"bad": "new", "good": "updated"}
    assert xr.open_zarr(out / "good/corpus.zarr").sizes["time"] == 16


@pytest.mark.system
def test_the_labelling_flow_saves_good_shots_and_fails_for_a_bad_one(tmp_path):
    from filament_tracer.flows.orchestration import api
    from filament_tracer.flows.orchestration.flows import label_events

    flows.events.example(tmp_path / "example", shots=1)
    (tmp_path / "example/shots/99.h5").write_text("not a shot")
    with api.prefect_api(), pytest.raises(flows.InputError, match=r"1 of the files.*99\.h5"):
        label_events([str(tmp_path / "example/shots")], str(tmp_path / "out"), "synthetic")
    assert pd.read_parquet(tmp_path / "out/events.parquet").shot.nunique() == 1
