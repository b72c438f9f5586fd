"""A search of 5,000 synthetic shots' labels, beside the same query as a pandas join."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from filament_tracer.flows import events
from filament_tracer.storage.catalog import Catalog
from filament_tracer.storage.files import results_folder
from filament_tracer.storage.labels import COUNTED, EVENTS, RULE, Label, Labelling, State

from .harness import Result, timed

TARGET_S = 0.3
SINGLES = {"elm": 120, "sawtooth": 40}
QUERIES = {"tearing during H-mode": ("tearing", "confinement"), "ELM during sawteeth": ("elm", "sawtooth")}


def _labellings(shots):
    """Each phenomenon alternates with its absence over 5 s, and trains list their ELMs and crashes."""
    rng = np.random.default_rng(0)
    for shot in range(shots):
        for event in EVENTS[:7]:
            edges = np.r_[0, np.sort(rng.choice(4999, 6, replace=False)) + 1, 5000].tolist()
            labels = []
            for index in range(7):
                start, end, on = edges[index], edges[index + 1], index % 2
                if event == "confinement":
                    labels.append(Label(event, State.PRESENT, start, end, "LH"[on]))
                    continue
                labels.append(Label(event, State(on), start, end, iscrowd=True if on else None))
                if on and event in COUNTED:
                    times = rng.uniform(start, end - 0.01, SINGLES[event] // 3).round(3).tolist()
                    labels += [Label(event, State.PRESENT, time, time, iscrowd=False) for time in times]
            yield Labelling("synthetic", shot, event, labels)


def _by_pandas(path, subject, other):
    """The overlap of two phenomena in each shot, reading only the rows and columns that it needs."""
    columns = ["shot", "t_start_ms", "t_end_ms", "category_name"]
    found = [
        pd.read_parquet(path, columns=columns, filters=[("event", "==", e), ("state", "==", 1)])
        for e in (subject, other)
    ]
    ours, theirs = (rows[(rows.t_end_ms > rows.t_start_ms) & (rows.category_name != "L")] for rows in found)
    pairs = ours.merge(theirs, on="shot")
    overlap = np.minimum(pairs.t_end_ms_x, pairs.t_end_ms_y) - np.maximum(
        pairs.t_start_ms_x, pairs.t_start_ms_y
    )
    return overlap[overlap > 0].groupby(pairs.shot).sum().sort_values(ascending=False)


def _best_of_three(function, *arguments):
    return min((timed(function, *arguments) for _ in range(3)), key=lambda result: result[0])


def measure(work, quick):
    shots = 500 if quick else 5000
    catalog = Catalog(results_folder(work / f"event-search-{shots}"))
    if not catalog.path.exists():
        catalog.replace(RULE, "rule", _labellings(shots))
    rows = pq.read_metadata(catalog.path).num_rows
    for query, pair in QUERIES.items():
        ours, hits = _best_of_three(events.search, catalog.folder, query)
        peer, expected = _best_of_three(_by_pandas, catalog.path, *pair)
        floor, _ = _best_of_three(
            lambda pair=pair: [catalog.around(e, ["shot", "t_start_ms", "t_end_ms"]) for e in pair]
        )
        totals = (hits.t_end_ms - hits.t_start_ms).groupby(hits.shot).sum()
        pd.testing.assert_series_equal(totals, expected.sort_index(), check_names=False)
        yield Result(
            f"Search '{query}' in {shots:,} synthetic shots ({rows:,} labels), once started",
            ours,
            peer_name="pandas join for this one query (no evidence tiers)",
            peer=peer,
            floor=floor,
            target=f"under {TARGET_S} s",
            met=ours < TARGET_S,
        )
