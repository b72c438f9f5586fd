"""Answers a query from a catalog's rows. A match is only as strong as the weakest label that it needs."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from ....storage.catalog import pc
from ..lexicon import mention_pattern
from ..settings import Evidence
from .evidence import EVIDENCE, MENTION, EventLabels, Shots
from .query import Query
from .time_sets import NEVER, SHOT_LENGTH, TimeSet, milliseconds, position


def find(
    query: Query, events: Mapping[str, EventLabels], logbook: pa.Table, shots: Shots, weakest: Evidence
) -> pd.DataFrame:
    """One row per matching interval or mention, best shot first."""
    mentions = _mentions(query, logbook) if weakest == "mention" and len(logbook) else logbook.slice(0, 0)
    every = np.arange(len(shots))
    window = TimeSet(position(every, query.start_ms), position(every, query.end_ms))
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


def _mentions(query: Query, logbook: pa.Table) -> pa.Table:
    """The entries that name every phenomenon of the query. Words give no times, and may deny the event."""
    for term in (query.subject, *(c.term for c in query.conditions if c.relation != "without")):
        logbook = logbook.filter(
            pc.match_substring_regex(logbook["text"], mention_pattern(term), ignore_case=True)
        )
    return logbook


def _ranked(parts: list[tuple[int, TimeSet]], mentions: pa.Table, shots: Shots) -> pd.DataFrame:
    """Shots go by their best evidence, then by how long that evidence lasts."""
    start = np.concatenate([NEVER.start, *(hits.start for _, hits in parts)])
    end = np.concatenate([NEVER.end, *(hits.end for _, hits in parts)])
    end = np.where(end - start == 1, start, end)
    shot = np.concatenate([start // SHOT_LENGTH, shots.index(mentions)])
    level = np.repeat(
        [*(level for level, _ in parts), MENTION], [*(len(hits) for _, hits in parts), len(mentions)]
    )
    untimed = np.full(len(mentions), np.nan)
    start_ms, end_ms = (np.concatenate([milliseconds(times), untimed]) for times in (start, end))
    best = np.full(len(shots), MENTION)
    np.minimum.at(best, shot, level)
    lasting = np.bincount(shot, np.nan_to_num(end_ms - start_ms) * (level == best[shot]), len(best))
    place = np.argsort(np.lexsort((-lasting.round(3), best)))
    order = np.argsort(place[shot] * len(EVIDENCE) + level, kind="stable")
    machine, number = shots.machine_and_number(shot[order])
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
