"""The `events score` stage."""

from typing import Any

import pandas as pd

from ....storage.catalog import Catalog, grouped
from ....storage.errors import InputError
from ....storage.files import Location
from ....storage.labels import EVENTS
from ....storage.tables import write_csv
from ....tasks.events.comparison import Rows, compare
from ....tasks.events.lexicon import parse_term
from ....tasks.events.settings import ScoreSettings
from .choices import check_sources

SCORES_FILE = "event_scores.csv"


def score(results: Location, **options: Any) -> pd.DataFrame:
    """Score the catalog's sources against one of them, and save the table as `event_scores.csv`.

    Options are those of `ScoreSettings`. `attrs["warnings"]` says what limits the scores.
    """
    settings = ScoreSettings.parse(**options)
    catalog = Catalog.open(results)
    wanted: dict[str, Any] = {"event": [parse_term(name).event for name in settings.event] or list(EVENTS)}
    wanted |= {"split": settings.split} if settings.split else {}
    known = catalog.sources(**wanted)
    check_sources(catalog, [settings.reference], known, "--reference")
    check_sources(catalog, settings.sources, known, "--sources")
    names = settings.sources or [name for name, layer in known.items() if layer in ("rule", "model")]
    records, warnings, shots = [], [], catalog.shots()
    for event in dict.fromkeys(wanted["event"]):
        if reference := source_rows(catalog, settings.reference, **wanted | {"event": event}):
            numbers = {shot for _, shot in reference}
            sources = {
                n: source_rows(catalog, n, event=event, shot=numbers)
                for n in names
                if n != settings.reference
            }
            found, cautions = compare(event, settings.reference, reference, sources, shots, settings)
            records, warnings = records + found, warnings + cautions
    if not records:
        raise InputError(" ".join(["Nothing could be scored.", *warnings]))
    table = pd.DataFrame(records)
    table.attrs["warnings"] = list(dict.fromkeys(warnings))
    write_csv(catalog.folder / SCORES_FILE, list(table.columns), table.itertuples(index=False))
    return table


def source_rows(catalog: Catalog, source: str, **wanted: Any) -> Rows:
    """One source's rows of one event, by machine and shot."""
    return {key[:2]: rows for key, rows in grouped(catalog.read(method=source, **wanted)).items()}
