"""The `marfe` commands."""

import shlex
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from ...tasks.marfe.settings import (
    CameraSettings,
    ExampleSettings,
    LabelSettings,
    PreviewSettings,
    ScoreSettings,
    TrainSettings,
)
from .options import FLAT, Cluster, Out

app = App(name="marfe", help="Label and forecast MARFEs from camera frames, after Dong et al.")

Results = Annotated[Path, Parameter(help="The folder that `marfe label` wrote.")]
_MACHINE = Parameter(help="A machine profile with a `marfe:` section.")


def _say(text: str) -> None:
    from ..console import output

    output.print(text, soft_wrap=True)


@app.command(sort_key=0)
def example(*, out: Out, settings: Annotated[ExampleSettings, FLAT] = ExampleSettings()) -> None:
    """Write synthetic shots, with their profile and hidden truth."""
    from ..stages import marfe

    marfe.example(out, **settings.given())
    results, folder = shlex.quote(str(out)), shlex.quote(str(out / "marfe-example"))
    _say(
        f"Wrote {settings.shots} synthetic shots. Next:\n"
        f"  filament-tracer marfe label {folder}/shots --machine {folder}/profile.yaml --out {results}\n"
        f"  filament-tracer marfe train {results}\n"
        f"  filament-tracer marfe score {results} --truth {folder}/truth.csv"
    )


@app.command(sort_key=1)
def preview(
    frames: Annotated[
        Path, Parameter(help="A folder of images, one image, a video, or an .npy or .npz array.")
    ],
    /,
    *,
    out: Out,
    machine: Annotated[str | None, _MACHINE] = None,
    settings: Annotated[PreviewSettings, FLAT] = PreviewSettings(),
) -> None:
    """Draw a camera's regions and each image step, on frames alone."""
    from ...tasks.report.charts import Table
    from ..console import show_table
    from ..stages import marfe

    table = marfe.preview(frames, out, machine=machine, **settings.given())
    shown = table[table.pop("shown")]
    show_table(
        Table("preview", f"{len(shown)} of {len(table)} frames", "", list(shown), shown.to_numpy().tolist())
    )


@app.command(sort_key=2)
def label(
    *shots: Annotated[Path, Parameter(help="Files of signals, or folders of them.", required=True)],
    machine: Annotated[str, _MACHINE],
    out: Out,
    cluster: Cluster = None,
    settings: Annotated[LabelSettings, FLAT] = LabelSettings(),
) -> None:
    """Turn frames into areas and refined labels, and add them to the event catalog."""
    from ...tasks.marfe.summaries import label_table
    from ..console import show_table
    from ..stages import marfe

    show_table(label_table(marfe.label(shots, out, machine=machine, cluster=cluster, **settings.given())))


@app.command(sort_key=3)
def train(
    results: Results,
    /,
    *,
    cluster: Cluster = None,
    settings: Annotated[TrainSettings, FLAT] = TrainSettings(),
) -> None:
    """Train the forecaster and its ablations, and choose the alarm threshold."""
    from ...tasks.marfe.summaries import training_table
    from ..console import show_table
    from ..stages import marfe

    show_table(training_table(marfe.train(results, cluster=cluster, **settings.given())))


@app.command(sort_key=4)
def score(results: Results, /, *, settings: Annotated[ScoreSettings, FLAT] = ScoreSettings()) -> None:
    """Score the forecaster, its ablations and the baselines on unseen shots."""
    from ...tasks.marfe.summaries import brief_table, findings
    from ..console import show_table
    from ..stages import marfe

    scores = marfe.score(results, **settings.given())
    for reference in scores["reference"].values.tolist():
        show_table(brief_table(scores, reference))
        _say("\n".join(findings(scores, reference)) + "\n")


@app.command(sort_key=5)
def replay(
    results: Results,
    shot: Annotated[Path, Parameter(help="The shot's file of signals.")],
    /,
    *,
    machine: Annotated[
        str | None, Parameter(help="The machine profile. Default: the one trained with.")
    ] = None,
    settings: Annotated[CameraSettings, FLAT] = CameraSettings(),
) -> None:
    """Stream one shot through the forecaster, and plot its risk and alarms."""
    from ..stages import marfe

    readings = marfe.replay(results, shot, machine=machine, **settings.given())
    alarms = readings.loc[readings["alarm"] == "alarm", "time_ms"]
    blind = readings.loc[readings["alarm"] == "not observable", "reason"].value_counts()
    observable = len(readings) - blind.sum()
    if not observable:
        _say("No cycle was observable, so there is no forecast.")
    elif len(alarms):
        _say(f"First alarm at {alarms.iloc[0]:g} ms; on in {len(alarms)} of {observable} observable cycles.")
    else:
        _say(f"No alarm in the {observable} observable cycles.")
    if len(visible := readings.loc[readings["area"] > 0, "time_ms"]):
        # The alarm is for growth, so a steady MARFE raises none.
        _say(f"A MARFE is visible in {len(visible)} cycles, first at {visible.iloc[0]:g} ms.")
    if len(blind):
        _say(
            "Cycles not observable: "
            + ", ".join(f"{count} {reason}" for reason, count in blind.items())
            + "."
        )
