"""The release gate: what a model must show on reviewed shots before its labels enter the catalog."""

from collections.abc import Iterator, Sequence
from typing import Any

from ....storage.labels import MODEL
from ...bootstrap import MIN_UNITS
from ..settings import TrainSettings


def failures(records: Sequence[dict[str, Any]], settings: TrainSettings, has_rule: bool) -> Iterator[str]:
    """Each criterion that the scores on reviewed shots miss, in any regime. An undefined score misses."""
    ours = [record for record in records if record["source"] == MODEL and record["uncertain"] == "left out"]
    if (shots := min((record["shots"] for record in ours), default=0)) < MIN_UNITS:
        yield f"it needs {MIN_UNITS} reviewed shots outside the test split, and there are {shots}"
        return
    for record in ours:
        regime = f" for {record['regime']}-mode" if record["regime"] else ""
        least = {
            "precision": ("precision", settings.min_precision),
            "recall": ("recall", settings.min_recall),
            "f1_minus_always_low": ("the lower end of F1 − always", 0),
        }
        if has_rule:
            least["f1_minus_rule_low"] = ("the lower end of F1 − rule", -settings.rule_margin)
        for score, (name, limit) in least.items():
            value = record[score]
            # A tie with always-present is no sign of skill.
            if not (value > limit if score == "f1_minus_always_low" else value >= limit):
                found = f"{value:.3f}" if value == value else "undefined"
                yield f"{name}{regime} is {found}, against a limit of {limit:g}"
