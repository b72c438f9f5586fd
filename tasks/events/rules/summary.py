"""The table that `events label` prints."""

from typing import Any

from ....storage.labels import State
from ...report.charts import Table


def summary_table(rows: Any) -> Table:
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
        f"Rule labels of {shots} {rows['machine'].iloc[0]} shot{'s' * (shots != 1)}",
        "The last four columns are shares of the time with a plasma.",
        ["phenomenon", "in shots", "events", "present", "absent", "uncertain", "not observable"],
        table,
    )
