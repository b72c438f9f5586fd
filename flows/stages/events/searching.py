"""The `events search` stage."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ....storage.catalog import Catalog
from ....storage.errors import InputError
from ....storage.files import Location
from ....storage.labels import PEAK_RULE, split_of
from ....tasks.events.search.evidence import COLUMNS, EventLabels, Shots, by_text
from ....tasks.events.search.finder import find
from ....tasks.events.search.query import parse_query
from ....tasks.events.settings import SearchSettings
from ...console import note
from .choices import check_sources, choose_machine, machines_of


def search(results: Location, query: str, **options: Any) -> pd.DataFrame:
    """Find where a query such as "tearing during H-mode" holds: one row per interval, best shot first.

    Options are those of `SearchSettings`. Rows whose evidence is "mention" are logbook text, untimed.
    """
    settings = SearchSettings.parse(**options)
    parsed = parse_query(query)
    catalog = Catalog.open(results)
    logbook = catalog.logbook()
    if settings.sources:
        known = [*catalog.sources(), *logbook["source"].unique().to_pylist()]
        check_sources(catalog, settings.sources, known, "--sources")
        logbook = logbook.filter(by_text(logbook["source"], settings.sources.__contains__))

    def searched(source: str) -> bool:
        return source in settings.sources if settings.sources else source != PEAK_RULE

    names = sorted({parsed.subject.event, *(part.term.event for part in parsed.conditions)})
    tables = {event: catalog.around(event, COLUMNS) for event in names}
    shots, events = Shots([*tables.values(), logbook]), {}
    for event, table in tables.items():
        chosen = by_text(table["event"], event.__eq__) & by_text(table["method"], searched)
        events[event] = EventLabels(table, chosen, shots)
        if not chosen.any():
            note(f"No {event} labels are among those searched, so finding nothing says nothing.")
    return _of_chosen_shots(find(parsed, events, logbook, shots, settings.weakest), catalog, settings)


def _of_chosen_shots(hits: pd.DataFrame, catalog: Catalog, settings: SearchSettings) -> pd.DataFrame:
    keep = np.ones(len(hits), bool)
    if settings.machine:
        machine, known = choose_machine(catalog, settings.machine), machines_of(catalog)
        if machine not in known:
            raise InputError(
                f"{catalog.path} has no {machine} shots. Give --machine one of: {', '.join(known)}."
            )
        keep &= hits["machine"].to_numpy() == machine
    if settings.split:
        splits = map(cache(split_of), hits["machine"], hits["shot"], strict=True)
        keep &= np.array([split == settings.split for split in splits], bool)
    return hits.loc[keep].reset_index(drop=True)
