"""The `events search` stage."""

import os
from typing import Any

import pandas as pd

from ....storage.catalog import Catalog, pc
from ....storage.errors import InputError
from ....storage.labels import PEAK_RULE, split_of
from ....tasks.events.catalog_settings import SearchSettings
from ....tasks.events.search.finder import COLUMNS, find
from ....tasks.events.search.query import parse_query
from ...console import note
from .choices import check_sources, choose_machine, machines_of


def search(results: str | os.PathLike[str], query: str, **options: Any) -> pd.DataFrame:
    """Find where a query such as "tearing during H-mode" holds: one row per interval, best shot first.

    Options are those of `SearchSettings`. Rows whose evidence is "mention" are logbook text, and have no times.
    """
    settings = SearchSettings.parse(**options)
    parsed = parse_query(query)
    catalog = Catalog.open(results)
    condition, logbook = pc.field("method") != PEAK_RULE, catalog.logbook()
    if settings.sources:
        known = [*catalog.sources(), *logbook["source"].unique().to_pylist()]
        check_sources(catalog, settings.sources, known, "--sources")
        condition = pc.field("method").isin(settings.sources)
        logbook = logbook.filter(pc.field("source").isin(settings.sources))
    if settings.machine:
        machine = choose_machine(catalog, settings.machine)
        if machine not in (machines := machines_of(catalog)):
            raise InputError(
                f"{catalog.path} has no {machine} shots. Give --machine one of: {', '.join(machines)}."
            )
        condition &= pc.field("machine") == machine
        logbook = logbook.filter(pc.field("machine") == machine)
    if settings.split:
        condition &= pc.field("split") == settings.split
        pairs = zip(logbook["machine"].to_pylist(), logbook["shot"].to_pylist(), strict=True)
        logbook = (
            logbook.filter([split_of(*pair) == settings.split for pair in pairs]) if len(logbook) else logbook
        )
    events = {parsed.subject.event, *(part.term.event for part in parsed.conditions)}
    rows = {event: catalog.read(COLUMNS, condition, event=event) for event in sorted(events)}
    for event, table in rows.items():
        if not len(table):
            note(f"No {event} labels are among those searched, so finding nothing says nothing.")
    return find(parsed, rows, logbook, settings.weakest)
