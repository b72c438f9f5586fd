"""Answers a query from a catalog's rows. A match is only as strong as the weakest label that it needs."""

from collections.abc import Callable, Sequence
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from ....storage.catalog import pc
from ....storage.labels import REGIMES, TIERS, State
from ....storage.tables import key
from ..catalog_settings import Evidence
from ..lexicon import TRANSITIONS, Term, mention_pattern
from .query import Query
from .timeline import NEVER, SHOT_LENGTH, Timeline, milliseconds, position

COLUMNS = ("machine", "shot", "t_start_ms", "t_end_ms", "state", "layer", "category_name")
EVIDENCE = get_args(Evidence)
_REVIEWED, _UNCERTAIN, _MENTION = map(EVIDENCE.index, ("reviewed", "uncertain", "mention"))
_SHOT_NUMBERS = 2**53


def find(query: Query, rows: dict[str, pa.Table], logbook: pa.Table, weakest: Evidence) -> pd.DataFrame:
    """One row per matching interval or mention, best shot first. `rows` holds `COLUMNS` for each event."""
    mentions = _mentions(query, logbook if weakest == "mention" else logbook.slice(0, 0))
    shots = _Shots([*rows.values(), mentions])
    events = {event: _Event(table, shots) for event, table in rows.items()}
    every = np.arange(len(shots.codes))
    window = Timeline(position(every, query.start_ms), position(every, query.end_ms))
    levels = {level for event in events.values() for level in event.levels}
    found, parts = NEVER, []
    for level in sorted(level for level in levels if level <= EVIDENCE.index(weakest)):
        hits = events[query.subject.event].present(query.subject, level)
        # Order is judged on whole intervals, before overlaps cut them.
        for condition in sorted(query.conditions, key=lambda c: c.relation in ("during", "without")):
            event, term = events[condition.term.event], condition.term
            if condition.relation == "without":
                hits &= event.absent(term, level)
            elif condition.relation == "during":
                hits &= event.present(term, level)
            else:
                hits = getattr(hits, condition.relation)(event.present(term, level), condition.within_ms)
        parts.append((level, (hits & window) - found))
        found |= hits
    return _ranked(parts, mentions, shots)


def _by_value(column: pa.ChunkedArray, code: Callable[[str], int]) -> np.ndarray:
    """`code` of every cell of a text column, called once per distinct text."""
    encoded = column.combine_chunks().dictionary_encode()
    return np.array([code(text) for text in encoded.dictionary.to_pylist()], np.int64)[
        encoded.indices.to_numpy()
    ]


class _Shots:
    """Numbers the (machine, shot) pairs of some tables from 0."""

    def __init__(self, tables: Sequence[pa.Table]) -> None:
        self.machines = sorted({name for table in tables for name in pc.unique(table["machine"]).to_pylist()})
        self.codes = np.unique(np.concatenate([pd.unique(self._codes(table)) for table in tables]))

    def _codes(self, table: pa.Table) -> np.ndarray:
        return _by_value(table["machine"], self.machines.index) * _SHOT_NUMBERS + table["shot"].to_numpy()

    def index(self, table: pa.Table) -> np.ndarray:
        return np.searchsorted(self.codes, self._codes(table))


class _Event:
    """One phenomenon's labels. Where a person has assessed a time, no other source counts."""

    def __init__(self, table: pa.Table, shots: _Shots) -> None:
        shot = shots.index(table)
        self.start = position(shot, table["t_start_ms"].to_numpy())
        self.end = position(shot, table["t_end_ms"].to_numpy())
        self.state, self.category = table["state"].to_numpy(), table["category_name"]
        layer = _by_value(table["layer"], list(TIERS).index)  # pyright: ignore[reportArgumentType]
        self.by_person = layer == _REVIEWED
        self.level = np.where(self.state == State.UNCERTAIN, _UNCERTAIN, layer)
        self.levels = np.flatnonzero(np.bincount(self.level)).tolist()
        self.reviewed = Timeline.of(self.start[self.by_person], self.end[self.by_person])

    def present(self, term: Term, level: int) -> Timeline:
        rows = (self.state == State.PRESENT) | (self.state == State.UNCERTAIN)
        found = self._times(rows & self._named(term.category) if term.category else rows, level)
        if term.category in TRANSITIONS:
            old, new = (
                self.present(Term(term.event, regime), level) for regime in TRANSITIONS[term.category]
            )
            changes = new.start[np.isin(new.start, old.end)]
            found |= Timeline.of(changes, changes)
        return found

    def absent(self, term: Term, level: int) -> Timeline:
        """Where it was looked for and not found; time that nobody could assess is not that."""
        rows = self.state == State.ABSENT
        if term.event in REGIMES and term.category:
            rows |= (self.state == State.PRESENT) & ~self._named(term.category)
        return self._times(rows, level) - self.present(term, _UNCERTAIN)

    def _named(self, category: str) -> np.ndarray:
        return _by_value(self.category, lambda name: key(name) == key(category)).astype(bool)

    def _times(self, rows: np.ndarray, level: int) -> Timeline:
        rows = rows & (self.level <= level)
        own, others = (
            Timeline.of(self.start[r], self.end[r]) for r in (rows & self.by_person, rows & ~self.by_person)
        )
        return own | (others - self.reviewed)


def _mentions(query: Query, logbook: pa.Table) -> pa.Table:
    """The entries that name every phenomenon of the query. Words give no times, and may deny the event."""
    for term in (query.subject, *(c.term for c in query.conditions if c.relation != "without")):
        logbook = logbook.filter(
            pc.match_substring_regex(logbook["text"], mention_pattern(term), ignore_case=True)
        )
    return logbook


def _ranked(parts: list[tuple[int, Timeline]], mentions: pa.Table, shots: _Shots) -> pd.DataFrame:
    """Shots go by their best evidence, then by how long that evidence lasts."""
    start = np.concatenate([NEVER.start, *(hits.start for _, hits in parts)])
    end = np.concatenate([NEVER.end, *(hits.end for _, hits in parts)])
    end = np.where(end - start == 1, start, end)
    shot = np.concatenate([start // SHOT_LENGTH, shots.index(mentions)])
    level = np.repeat(
        [*(level for level, _ in parts), _MENTION], [*(len(hits) for _, hits in parts), len(mentions)]
    )
    untimed = np.full(len(mentions), np.nan)
    start_ms, end_ms = (np.concatenate([milliseconds(times), untimed]) for times in (start, end))
    best = np.full(len(shots.codes), _MENTION)
    np.minimum.at(best, shot, level)
    lasting = np.bincount(shot, np.nan_to_num(end_ms - start_ms) * (level == best[shot]), len(best))
    place = np.argsort(np.lexsort((-lasting.round(3), best)))
    order = np.argsort(place[shot] * len(EVIDENCE) + level, kind="stable")
    machine, number = np.divmod(shots.codes[shot[order]], _SHOT_NUMBERS)
    text = pa.concat_arrays([pa.nulls(len(start), pa.string()), mentions["text"].combine_chunks()])
    return pd.DataFrame(
        {
            "machine": pd.Categorical.from_codes(machine, pd.Index(shots.machines)),
            "shot": number,
            "evidence": pd.Categorical.from_codes(level[order], pd.Index(EVIDENCE), ordered=True),
            "t_start_ms": start_ms[order],
            "t_end_ms": end_ms[order],
            "mention": text.take(order).to_pandas(),
        }
    )
