"""The `events` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter, validators

from ...tasks.events.catalog_settings import (
    ApplySettings,
    ImportSettings,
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
for name, order, summary in (
    ("label", 0, "Label shots by rule."),
    ("example", 7, "Write synthetic shots with planted events, to try these commands on."),
    ("profile", 8, "Copy a shipped machine profile, to edit it."),
):
    app.command(f"{__package__}.events_label:{name}", name=name, help=summary, sort_key=order)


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


def _show_scores(scores: "pd.DataFrame") -> None:
    from ...tasks.events.summaries import score_tables
    from ..console import show_table, warn

    for table in score_tables(scores):
        show_table(table)
    for warning in scores.attrs["warnings"]:
        warn(warning)
