"""Independent accounts of a shot's MARFE, put on its cycles."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...storage.camera import TIME_NAMES, seconds_column
from ...storage.errors import InputError
from ...storage.labels import State
from ...storage.tables import read_table
from .labelled import Shots
from .observer import TIME, TIME_TOLERANCE
from .playback import latest


@dataclass(frozen=True)
class Reference:
    areas: Mapping[int, np.ndarray]
    """Per shot and cycle; NaN where unknown."""
    independent: bool = False
    """Whether it owes nothing to this pipeline's labels, so that those can be checked against it."""
    intervals_only: bool = False
    """Presence without a size, which tells of onsets but not of growth."""


def read_truth(path: Path, shots: Shots) -> dict[int, np.ndarray]:
    """The true area of those shots that the table holds. A value lasts until the next one is due."""
    table = read_table(path, ["shot", "area", *TIME_NAMES])
    shot_column, area_column = table.find("shot", "shot_number"), table.find("area", "true_area")
    if not (shot_column and area_column):
        raise InputError(f"{table.origin} needs the columns shot, time_ms and area. Add or rename them.")
    numbers, times = table.numbers(shot_column), seconds_column(table)
    areas = table.numbers(area_column) / (100 if table.unit(area_column) == "%" else 1)
    if len(wrong := np.flatnonzero(~np.isfinite(numbers + times) | (areas < 0) | (areas > 1))):
        raise InputError(
            f"{table.where(wrong.item(0))} needs a shot, a time and an area from 0 to 1. Correct it."
        )
    order = np.lexsort((times, numbers))
    clash = (
        (np.diff(numbers[order]) == 0) & (np.diff(times[order]) == 0) & (np.abs(np.diff(areas[order])) > 0)
    )
    if clash.any():
        raise InputError(
            f"{table.where(order.item(clash.argmax() + 1))} gives a second area for one time. Keep one."
        )
    truth, ordered = {}, numbers[order]
    for shot, observations in shots.items():
        rows = order[slice(*np.searchsorted(ordered, [shot, shot + 1]))]
        if len(steps := np.diff(np.unique(times[rows]))):
            row = rows[(before := latest(times[rows], observations[:, TIME]))]
            fresh = (before >= 0) & (observations[:, TIME] - times[row] < np.median(steps) - TIME_TOLERANCE)
            if np.isfinite(areas[row][fresh]).any():
                truth[shot] = np.where(fresh, areas[row], np.nan)
    if not truth:
        raise InputError(
            f"{path} gives an area for none of the scored shots, such as {next(iter(shots))}. "
            "Check its shots, times and areas."
        )
    return truth


def presence(rows: Iterable[dict[str, Any]], times: np.ndarray) -> np.ndarray:
    """Catalog intervals as 1 (present), 0 (absent) or NaN. Where they overlap, the higher state holds."""
    result = np.full(len(times), np.nan)
    for row in sorted(rows, key=lambda row: row["state"]):
        start, stop = np.searchsorted(1e3 * (times + TIME_TOLERANCE), [row["t_start_ms"], row["t_end_ms"]])
        result[start:stop] = row["state"] if row["state"] in (State.ABSENT, State.PRESENT) else np.nan
    return result
