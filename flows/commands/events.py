"""The `events` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter, validators

from ...storage.errors import InputError
from ...tasks.events.settings import (
    ApplySettings,
    ExampleSettings,
    ImportSettings,
    LabelSettings,
    ReviewSettings,
    ScoreSettings,
    SearchSettings,
    TrainSettings,
)
from .options import FLAT, Cluster, Out

if TYPE_CHECKING:
    import pandas as pd

Results = Annotated[Path, Parameter(help="The folder that holds events.parquet.")]

app = App(name="events", help="Label, review, score and search events in measured shots.")


@app.command(sort_key=0)
def label(
    shots: Annotated[list[Path], Parameter(help="Zarr, HDF5, Parquet or CSV shots, or folders of them.")],
    /,
    *,
    machine: Annotated[str, Parameter(help="mast, diii-d, synthetic, or a YAML profile of your own.")],
    out: Out,
    cluster: Cluster = None,
    settings: Annotated[LabelSettings, FLAT] = LabelSettings(),
) -> None:
    """Label ELMs, confinement, tearing modes, sawteeth, detachment, wall modes and Alfvén modes by rule."""
    from ...tasks.events.summaries import label_table
    from ..console import output, show_table
    from ..stages.events.labelling import label

    rows = label(shots, out, machine=machine, cluster=cluster, **settings.given())
    if len(rows):
        table = label_table(rows)
        show_table(table)
        output.print(table.how_to_read)
    if failed := rows.attrs["failed"]:
        raise InputError(f"{len(failed)} of the files could not be labelled (see above). The rest are saved.")


@app.command(name="import", sort_key=1)
def import_labels(
    files: Annotated[list[Path], Parameter(help="CSV, TSV, Excel or Parquet tables.")],
    /,
    *,
    out: Out,
    settings: Annotated[ImportSettings, FLAT] = ImportSettings(),
) -> None:
    """Add other people's label tables, or a logbook, to the catalog."""
    from ..stages.events.importing import import_labels

    import_labels(files, out, **settings.given())


@app.command(sort_key=2)
def review(results: Results, /, *, settings: Annotated[ReviewSettings, FLAT] = ReviewSettings()) -> None:
    """Correct labels on their traces and spectrograms, in a browser."""
    from ..stages.events.reviewing import review

    review(results, **settings.given())


@app.command(sort_key=3)
def train(results: Results, /, *, settings: Annotated[TrainSettings, FLAT], cluster: Cluster = None) -> None:
    """Train a labeller, and release its labels if it passes the gate on reviewed shots."""
    from ..console import output
    from ..stages.events.training import train

    scores = train(results, cluster=cluster, **settings.given())
    _show_scores(scores)
    output.print(scores.attrs["verdict"], soft_wrap=True)


@app.command(sort_key=4)
def apply(results: Results, /, *, settings: Annotated[ApplySettings, FLAT], cluster: Cluster = None) -> None:
    """Label the catalog's shots with a released model."""
    from ..stages.events.training import apply

    apply(results, cluster=cluster, **settings.given())


@app.command(sort_key=5)
def score(results: Results, /, *, settings: Annotated[ScoreSettings, FLAT] = ScoreSettings()) -> None:
    """Score rules and models against a reference, beside always-present."""
    from ..console import note
    from ..stages.events.scoring import SCORES_FILE, score

    _show_scores(score(results, **settings.given()))
    note(f"All scores and counts are in {SCORES_FILE}, beside the catalog.")


@app.command(sort_key=6)
def search(
    results: Results,
    query: Annotated[list[str], Parameter(help="Such as: tearing during H-mode between 200 and 400 ms.")],
    /,
    *,
    limit: Annotated[int, Parameter(help="How many shots to show.", validator=validators.Number(gte=1))] = 20,
    csv: Annotated[bool, Parameter(help="Print every match as CSV.", negative=())] = False,
    settings: Annotated[SearchSettings, FLAT] = SearchSettings(),
) -> None:
    """Find shots by phenomenon, time, overlap and order, ranked by evidence."""
    from ...storage.tables import csv_text
    from ...tasks.events.summaries import search_table
    from ..console import output, show_table
    from ..stages.events.searching import search

    text = " ".join(query)
    hits = search(results, text, **settings.given())
    if csv:
        print(csv_text(list(hits.columns), hits.itertuples(index=False)), end="")
    elif hits.empty:
        output.print(f"No shot matches '{text}'.")
    else:
        table = search_table(text, hits, limit)
        show_table(table)
        if any(row[2] == "mention" for row in table.rows):
            output.print(table.how_to_read)


@app.command(sort_key=7)
def example(*, out: Out, settings: Annotated[ExampleSettings, FLAT] = ExampleSettings()) -> None:
    """Write synthetic shots with planted events, to try the other commands on."""
    from ..console import output
    from ..stages.events.examples import TRUTH_FILE, example

    shots = example(out, **settings.given())
    output.print(f"Synthetic shots for --machine synthetic: {shots}", soft_wrap=True)
    output.print(f"Their planted events, for `events import`: {shots.with_name(TRUTH_FILE)}", soft_wrap=True)


@app.command(sort_key=8)
def profile(
    machine: Annotated[str, Parameter(help="mast or diii-d.")],
    /,
    *,
    out: Annotated[Path, Parameter(help="The YAML file to write.")],
) -> None:
    """Copy a shipped machine profile, to edit for your own machine."""
    from ..console import output
    from ..stages.events.examples import profile

    output.print(f"Wrote {profile(machine, out)}", soft_wrap=True)


def _show_scores(scores: "pd.DataFrame") -> None:
    from ...tasks.events.summaries import score_tables
    from ..console import show_table, warn

    for table in score_tables(scores):
        show_table(table)
    for warning in scores.attrs["warnings"]:
        warn(warning)
