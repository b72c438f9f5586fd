"""The release gate: what a model must show on reviewed shots before its labels enter the catalog."""

from collections.abc import Iterator, Sequence
from typing import Any

from ....storage.labels import MODEL
from ...bootstrap import MIN_UNITS
from ..catalog_settings import TrainSettings


def failures(records: Sequence[dict[str, Any]], settings: TrainSettings, has_rule: bool) -> Iterator[str]:
    """Each criterion that the scores against reviewed labels miss, in any regime. An undefined score misses."""
    ours = [record for record in records if record["source"] == MODEL and record["uncertain"] == "left out"]
    if (shots := min((record["shots"] for record in ours), default=0)) < MIN_UNITS:
        yield f"it needs {MIN_UNITS} reviewed shots outside the test split, and there are {shots}"
        return
    for record in ours:
        criteria = [
            ("precision", record["precision"], settings.min_precision),
            ("recall", record["recall"], settings.min_recall),
            ("the interval of F1 − always-present", record["f1_minus_always_low"], 0),
            *([("the interval of F1 − rule", record["f1_minus_rule_low"], -settings.rule_margin)] * has_rule),
        ]
        for name, value, least in criteria:
            if not value >= least or (value == 0 and "always" in name):
                found = (
                    "is undefined"
                    if value != value
                    else f"{'reaches' if 'interval' in name else 'is'} {value:.3f}"
                )
                yield f"{record['regime'] and record['regime'] + '-mode '}{name} {found} (the limit is {least:g})"
