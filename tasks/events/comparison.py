"""Lines up sources with a reference, shot by shot, and says what limits their scores."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...storage.labels import ShotRecord
from ..bootstrap import MIN_UNITS
from .bins import Grid, Row, targets, track
from .grading import ALWAYS, grade
from .settings import GradingSettings

ShotKey = tuple[str, int]
Rows = Mapping[ShotKey, Sequence[Row]]
"""One source's rows of one phenomenon, by machine and shot."""


def compare(
    event: str,
    reference_name: str,
    reference: Rows,
    sources: Mapping[str, Rows],
    records: Mapping[ShotKey, ShotRecord],
    settings: GradingSettings,
) -> tuple[list[dict[str, Any]], list[str]]:
    """Score records and warnings. Only shots that every source has labelled count, so scores are paired."""
    sources = {name: rows for name, rows in sources.items() if set(rows) & set(reference)}
    shots = sorted(set(reference).intersection(*sources.values()))
    if not sources or not shots:
        return [], [
            f"{event}: no shot has labels from '{reference_name}' and from every source to be scored."
        ]
    grids = [
        _grid(records.get(shot), [reference, *sources.values()], shot, settings.bin_ms) for shot in shots
    ]
    truth = [row for shot in shots for row in reference[shot]]
    circular = {
        name: _is_circular(truth, [row for shot in shots for row in sources[name][shot]]) for name in sources
    }
    synthetic = any(shot in records and records[shot].synthetic for shot in shots)
    found = []
    for regime in targets(event, truth):
        complete = settings.unmarked == "absent"
        real = [
            track(reference[shot], grid, regime, complete) for shot, grid in zip(shots, grids, strict=True)
        ]
        tracks = {
            name: [track(rows[shot], grid, regime) for shot, grid in zip(shots, grids, strict=True)]
            for name, rows in sources.items()
        }
        shared = {"event": event, "regime": regime, "reference": reference_name}
        for record in grade(real, tracks, settings):
            found.append(
                shared | record | {"circular": circular.get(record["source"], False), "synthetic": synthetic}
            )
    warnings = [f"{event}: {text}" for text in _warnings(found, truth, len(reference) - len(shots))]
    return found, warnings


def _grid(record: ShotRecord | None, sources: Sequence[Rows], shot: ShotKey, width: float) -> Grid:
    """The plasma's window or, for a shot known only by its labels, their extent."""
    if record and record.t_start_ms is not None and record.t_end_ms is not None:
        return Grid.inside(record.t_start_ms, record.t_end_ms, width)
    rows = [row for source in sources for row in source[shot]]
    return Grid.inside(min(row["t_start_ms"] for row in rows), max(row["t_end_ms"] for row in rows), width)


def _is_circular(reference: Sequence[Row], source: Sequence[Row]) -> bool:
    """Whether programs made both from signals that they share, or may share."""
    if set(_attribute(reference, "draft")) == {source[0]["method"]}:
        return True  # a review that changed nothing
    theirs, ours = _signals(reference), _signals(source)
    return _is_derived(reference) and _is_derived(source) and (not theirs or not ours or bool(theirs & ours))


def _signals(rows: Sequence[Row]) -> set[str]:
    return {name for listed in {row["signals"] for row in rows} for name in listed.split(",") if name}


def _attribute(rows: Sequence[Row], name: str) -> Counter[Any]:
    """How many rows have each value in their `attrs`; None counts those without."""
    found: Counter[Any] = Counter()
    for attrs, count in Counter(row["attrs"] for row in rows).items():
        found[json.loads(attrs).get(name)] += count
    return found


def _is_derived(rows: Sequence[Row]) -> bool:
    """By a rule or model here, or elsewhere as `--derived-from` or the imported table's own tier says."""
    if rows[0]["tier"] == "derived" or _signals(rows):
        return True
    return not {"derived", "source"}.isdisjoint(_attribute(rows, "tier"))


def _warnings(found: Sequence[dict[str, Any]], truth: Sequence[Row], unpaired: int) -> Iterator[str]:
    if not found:
        yield "the reference calls no bin of the plasma present or absent. Check its time unit."
        return
    if unpaired:
        yield f"{unpaired} shots of the reference are left out, since some source has not labelled them."
    if any(record["source"] == ALWAYS and record["fp"] == 0 for record in found):
        yield (
            "the reference marks no time as absent, so only recall is defined. "
            "If it lists every occurrence, add --unmarked absent."
        )
    if names := sorted({record["source"] for record in found if record["circular"]}):
        yield (
            f"circular for {', '.join(names)}: the reference was derived from the same signals, "
            "so this measures agreement, not accuracy."
        )
    for name, count in _attribute([row for row in truth if row["layer"] == "review"], "draft").items():
        if name:
            yield f"{count} of {len(truth)} reviewed labels are unchanged from '{name}', which favours it."
    if (shots := min(record["shots"] for record in found)) < MIN_UNITS:
        yield f"no intervals, which need {MIN_UNITS} shots; there are {shots}."
    if found[0]["synthetic"]:
        yield "these scores include synthetic shots."
