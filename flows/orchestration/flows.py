"""The Prefect flows. Their docstrings and parameters are the forms in the UI."""

from pathlib import Path
from typing import Annotated, Any

from prefect import flow
from prefect.runtime import flow_run
from pydantic import Field, StringConstraints

from ...storage.errors import InputError
from ...storage.files import results_folder
from ..campaigns import load_campaign
from ..console import show_table
from ..settings import FlowSettings
from . import shots
from .artifacts import publish, publish_report, publish_table
from .steps import shared_pools, step

Typed = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
"""Text from a box of the form, which takes a pasted space or line end without showing it."""
TypedList = Annotated[list[Typed], Field(min_length=1)]


def _shot_name() -> str:
    parameters = flow_run.parameters or {}
    settings, first = parameters.get("settings") or {}, Path((parameters.get("runs") or ["shot"])[0])
    given = settings.get("name") if isinstance(settings, dict) else settings.name
    return given or (first.parent if first.is_file() else first).name


def _named_after(parameter: str) -> Any:
    return lambda: Path(flow_run.parameters[parameter]).name


@flow(name="analysis", flow_run_name=_shot_name, persist_result=False)
def analysis(
    runs: TypedList,
    out: Typed,
    cluster: Typed | None = None,
    settings: FlowSettings = FlowSettings(),
    reserved: bool = False,
    fitted_on: Typed | None = None,
) -> Path:
    """Ingest, correlate, predict and report on one shot.

    Args:
        runs: The run folder or squashed file. Several are restart segments of one shot.
        out: The folder for results: new, empty, or written by an earlier run.
        cluster: Where to compute: a cluster's name, a YAML file or tcp://HOST:PORT. Default: this machine.
        settings: The options of the four stages.
        reserved: Mark this shot as never used for model selection. Nothing is then fitted on it.
        fitted_on: For a reserved shot, the results folder of the shot whose models predict it.
    """
    with shared_pools(cluster) as pools:
        page = shots.analyse(runs, out, settings, pools, reserved, fitted_on)
    publish_report(page)
    return page


@flow(name="campaign", flow_run_name=_named_after("file"), persist_result=False)
def campaign(file: Typed, out: Typed, cluster: Typed | None = None) -> Path:
    """Analyse the shots of a campaign file side by side, and compare them.

    Args:
        file: The campaign's YAML file.
        out: The folder that gets a results folder for each shot, and their comparison.
        cluster: Where to compute: a cluster's name, a YAML file or tcp://HOST:PORT. Default: this machine.
    """
    from ..stages.report import report

    listed, folder = load_campaign(Path(file).expanduser()), results_folder(out)
    donor = next((str(folder / shot.name) for shot in listed if not shot.reserved), None)
    failures: dict[str, Exception] = {}
    with shared_pools(cluster) as pools:
        for reserved in (False, True):  # reserved shots need the others' models
            arguments = {
                shot.name: (list(map(str, shot.runs)), str(folder / shot.name), cluster, shot.settings)
                for shot in listed
                if shot.reserved == reserved
            }
            options = {"reserved": True, "fitted_on": donor} if reserved else {}
            failures |= shots.side_by_side(analysis, arguments, options, pools)
        finished = [folder / shot.name for shot in listed if shot.name not in failures]
        page = finished and step("compare", report, finished, folder / "comparison", cluster=pools)
    outcomes = {shot.name: "analysed, reserved" if shot.reserved else "analysed" for shot in listed}
    _conclude(outcomes, failures)
    assert isinstance(page, Path)
    publish("Comparison", page, [])
    return page


@flow(name="watch", flow_run_name=_named_after("folder"), persist_result=False)
def watch(
    folder: Typed, out: Typed, cluster: Typed | None = None, settings: FlowSettings = FlowSettings()
) -> dict[str, str]:
    """Scan a folder of shots: analyse the new ones, update those that grew, and skip the rest.

    Args:
        folder: Holds one run folder or squashed file for each shot.
        out: The folder that gets a results folder for each shot.
        cluster: Where to compute: a cluster's name, a YAML file or tcp://HOST:PORT. Default: this machine.
        settings: The options of the four stages, for every shot.
    """
    from ...storage.files import BusyError
    from ..watching import scan

    found = scan(Path(folder).expanduser(), Path(out).expanduser(), settings)
    due = {
        shot.name: ([str(shot.path)], str(shot.out), cluster, settings)
        for shot in found
        if shot.state != "unchanged"
    }
    failures: dict[str, Exception] = {}
    if due:
        with shared_pools(cluster) as pools:
            failures = shots.side_by_side(analysis, due, {}, pools)
    outcomes = {shot.name: shot.state for shot in found}
    for shot in found:
        if isinstance(failures.get(shot.name), BusyError):
            outcomes[shot.name] = "left to the command that is writing it"
            del failures[shot.name]
        elif shot.name in due and shot.name not in failures:
            shot.remember()
    _conclude(outcomes, failures)
    return outcomes


def _conclude(outcomes: dict[str, str], failures: dict[str, Exception]) -> None:
    from ...tasks.report.charts import Table

    rows = [
        (name, f"failed: {failures[name]}" if name in failures else text) for name, text in outcomes.items()
    ]
    table = Table("shots", "Shots", "", ("Shot", "Outcome"), rows)
    show_table(table)
    publish_table(table)
    if failures:
        name, error = next(iter(failures.items()))
        raise InputError(
            f"{len(failures)} of {len(outcomes)} shots failed; the rest are done. {name}: {error}"
        )


@flow(name="pilot", flow_run_name=_named_after("out"), persist_result=False)
def pilot(out: Typed, cluster: Typed | None = None) -> Any:
    """Train and score a registered pilot within its budget, resuming any earlier attempt.

    Args:
        out: The folder that `filament-tracer pilot register` wrote.
        cluster: Where to compute: a cluster's name, a YAML file or tcp://HOST:PORT. Default: this machine.
    """
    from ...tasks.report.sections.pilot import summarise
    from ..stages.pilot import run

    with shared_pools(cluster) as pools:
        store = step("pilot", run, out, cluster=pools)
    publish(f"Pilot on {store.run_name}", Path(out), [summarise(store)])
    return store


@flow(name="label-events", flow_run_name=_named_after("out"), persist_result=False)
def label_events(shots: TypedList, out: Typed, machine: Typed, cluster: Typed | None = None) -> None:
    """Label measured shots with the event rules.

    Args:
        shots: Shot files, or folders of them.
        out: The catalog's folder.
        machine: A shipped profile, such as mast or diii-d, or a profile's YAML file.
        cluster: Where to compute: a cluster's name, a YAML file or tcp://HOST:PORT. Default: this machine.
    """
    from ...tasks.events.summaries import label_table
    from ..stages import events

    with shared_pools(cluster) as pools:
        rows = step("label", events.label, shots, out, machine=machine, cluster=pools)
    if len(rows):
        publish_table(label_table(rows))
    publish("Event catalog", Path(out) / "events.parquet", [])
    if failed := rows.attrs["failed"]:
        reasons = " ".join(list(failed.values())[:10])
        raise InputError(f"{len(failed)} of the files could not be labelled; the rest are saved. {reasons}")
