"""Labels, scores and search results, cut down for a terminal."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ...storage.labels import State
from ..report.charts import Table

_SHOWN_INTERVALS = 3
_SCORE_NAMES = {
    "f1": "bin F1",
    "precision": "precision",
    "recall": "recall",
    "event_f1": "event F1",
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "f1_minus_always": "F1 − always",
    "f1_minus_rule": "F1 − rule",
    "coverage": "coverage",
}


def label_table(rows: Any) -> Table:
    """From a DataFrame of labels: the shots that show each phenomenon, its events, and its time by state."""
    table, shots = [], rows["shot"].nunique()
    for event, labels in rows.groupby("event"):
        state = labels["state"].mask(labels["category_name"].eq("L"), State.ABSENT)
        single, present = labels["iscrowd"].eq(False).fillna(False), state.eq(State.PRESENT)
        length = (labels["t_end_ms"] - labels["t_start_ms"]).mask(single, 0)
        total = (labels.groupby("shot")["t_end_ms"].max() - labels.groupby("shot")["t_start_ms"].min()).sum()
        shares = {kind: length[state.eq(kind)].sum() / total for kind in State}
        shares[State.PRESENT] += 1 - sum(shares.values())  # events that stand outside any span
        order = (State.PRESENT, State.ABSENT, State.UNCERTAIN, State.NOT_OBSERVABLE)
        name = "H-mode" if event == "confinement" else event
        counts = labels["shot"][present].nunique(), int((single & present).sum())
        table.append([name, *counts, *(f"{abs(shares[kind]):.0%}" for kind in order)])
    return Table(
        "labels",
        f"Rule labels of {_shots(shots, f'{rows.machine.iloc[0]} ')}",
        "Events are ELMs, crashes, wall modes and regime changes. Percentages are of the time with a plasma.",
        ["phenomenon", "in shots", "events", "present", "absent", "uncertain", "not observable"],
        table,
    )


def score_tables(scores: pd.DataFrame) -> Iterator[Table]:
    """One table per phenomenon and reference, and a second where uncertain time makes a difference."""
    groups: dict[tuple[str, str], dict[str, list[dict[Any, Any]]]] = {}
    for row in scores.to_dict("records"):
        name = f"{row['event']} {row['regime']}".strip()
        groups.setdefault((name, row["reference"]), {}).setdefault(row["uncertain"], []).append(row)
    for (name, reference), treatments in groups.items():
        differ = len({rows[0]["bins"] for rows in treatments.values()}) > 1
        for treatment, rows in list(treatments.items())[: 2 if differ else 1]:
            title = f"{name} against '{reference}': {_shots(rows[0]['shots'])}, {rows[0]['bins']} bins"
            title += f", uncertain time {treatment}" if differ or treatment == "as absent" else ""
            columns = ["score", *(row["source"] + " (circular)" * row["circular"] for row in rows)]
            names = _SCORE_NAMES | {"event_f1": f"F1 of {rows[0]['event_kind']}"}
            body = [[text, *(_with_interval(row, score) for row in rows)] for score, text in names.items()]
            yield Table("event_scores", title, "Brackets are 95 % intervals over shots.", columns, body)


def _with_interval(row: dict[str, Any], score: str) -> str | None:
    value, low, high = (row.get(score + end, math.nan) for end in ("", "_low", "_high"))
    if math.isnan(value):
        return None
    return f"{value:.3f}" + ("" if math.isnan(low) else f"\n[{low:.2f}, {high:.2f}]")


def search_table(query: str, hits: pd.DataFrame, limit: int) -> Table:
    """The best shots, with one line for each kind of evidence."""
    shots = hits[["machine", "shot"]].drop_duplicates()
    rows = []
    best = hits.merge(shots.head(limit))
    for _, found in best.groupby(["machine", "shot", "evidence"], sort=False, observed=True):
        first = found.iloc[0]
        if first["evidence"] == "mention":
            total, where = (
                None,
                " | ".join(f"“{_short(text)}”" for text in found["mention"][:_SHOWN_INTERVALS]),
            )
        else:
            times = list(zip(found["t_start_ms"], found["t_end_ms"], strict=True))
            total = f"{sum(end - start for start, end in times):.0f}"
            where = ", ".join(
                f"{a:.1f}" if a == b else f"{a:.1f}–{b:.1f}" for a, b in times[:_SHOWN_INTERVALS]
            )
        more = f" and {len(found) - _SHOWN_INTERVALS} more" if len(found) > _SHOWN_INTERVALS else ""
        rows.append([first["machine"], int(first["shot"]), first["evidence"], total, where + more])
    title = f"{query}: {_shots(len(shots))}" + (f", the best {limit} shown" if len(shots) > limit else "")
    columns = ["machine", "shot", "evidence", "total (ms)", "times (ms), or the logbook's words"]
    return Table("event_search", title, "A mention is a word in a logbook, not an event.", columns, rows)


def _shots(count: int, kind: str = "") -> str:
    return f"{count} {kind}shot{'s' * (count != 1)}"


def _short(text: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= 120 else f"{text[:119]}…"
