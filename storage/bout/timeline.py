"""Frames' times: the order within a segment, and one cadence across segments."""

from collections.abc import Mapping

import numpy as np

from ..corpus.settings import time_bounds
from ..errors import InputError
from .sources import Source

SLACK = 0.02
"""The share of a step by which a frame may miss the cadence, as times may have been stored in float32."""
MAX_SPAN = 10**7
"""Steps from the first frame to the last."""


def microseconds(seconds: float | np.ndarray) -> str:
    return f"{seconds * 1e6:.7g} µs"


def usable_frames(source: Source, time: np.ndarray, window: str | None) -> tuple[np.ndarray, list[str]]:
    """The frames to read, ascending in time, and notes. Where time steps back, the later frames stand."""
    frames, notes = np.flatnonzero(_written(time)), []
    if blank := len(time) - len(frames):
        notes.append(f"{source.name}: dropped {blank} frame{'s' * (blank > 1)} whose time was never written.")
    if not len(frames):
        raise InputError(
            f"{source.path} has no complete frame yet. Rerun once the simulation has written one."
        )
    step = float(np.median(np.abs(np.diff(time[frames])))) if len(frames) > 1 else 0.0
    earliest_after = np.minimum.accumulate(np.append(time[frames], np.inf)[::-1])[::-1][1:]
    stands = time[frames] < earliest_after - 1e-6 * step
    if not stands.all():
        notes.append(
            f"{source.name}: time repeats or steps back at {microseconds(time[frames[~stands][0]])}, "
            f"as after an appended restart; {np.count_nonzero(~stands)} superseded frames were dropped."
        )
    start, stop = time_bounds(window, step)
    return frames[stands & (time[frames] >= start) & (time[frames] <= stop)], notes


def _written(time: np.ndarray) -> np.ndarray:
    """A crash leaves fill values or zeros. Time is truly back at zero only if it then goes on from there."""
    known = np.abs(time) < 1e15
    reached, following = np.maximum.accumulate(np.where(known, time, 0)), np.append(time[1:], 0)
    return known & ((time != 0) | (reached == 0) | ((following > 0) & (following <= reached)))


def cadence_of(name: object, time: np.ndarray) -> float:
    """The step between ascending times, which may have holes; 0 for a single frame."""
    if len(time) < 2:
        return 0.0
    steps = np.diff(time)
    ratios = steps / np.median(steps[steps < steps.min() * (1 + 2 * SLACK)])
    whole = np.rint(ratios)
    uneven = np.abs(ratios - whole) > SLACK * whole
    # Three equal holes in a row are another cadence.
    uneven[:-2] |= (whole[:-2] > 1) & (whole[:-2] == whole[1:-1]) & (whole[:-2] == whole[2:])
    if uneven.any():
        at = max(1, int(np.argmax(uneven)) or int(np.argmax(np.abs(steps / steps[0] - 1) > SLACK)))
        raise InputError(
            f"The cadence of {name} changes from {microseconds(steps[at - 1])} to {microseconds(steps[at])} "
            f"at {microseconds(time[at])}. Choose one stretch with --time-window START:STOP."
        )
    return float((time[-1] - time[0]) / whole.sum())


def on_one_cadence[Key](
    times: Mapping[Key, np.ndarray], cadences: Mapping[Key, float]
) -> tuple[float, dict[Key, np.ndarray]]:
    """The common cadence, and each frame's position on it, counted from the earliest. Keys name the parts."""
    longest = max(times, key=lambda key: times[key][-1] - times[key][0])
    starts = np.unique([time[0] for time in times.values()])
    cadence = cadences[longest] or (float(np.diff(starts).min()) if len(starts) > 1 else 0.0)
    positions = {}
    for key, time in times.items():
        if cadences[key] and abs(cadences[key] / cadence - 1) > SLACK / min(len(time) - 1, 20):
            raise InputError(
                f"{longest} has a frame every {microseconds(cadence)}, but {key} every "
                f"{microseconds(cadences[key])}. Segments must share one cadence; ingest them separately."
            )
        steps = (time - times[longest][0]) / (cadence or 1)
        if np.abs(steps).max() > MAX_SPAN:
            raise InputError(f"{key} and {longest} span over {MAX_SPAN:,} steps. Ingest them separately.")
        positions[key] = np.rint(steps).astype(np.int64)
        if np.abs(steps - positions[key]).max() > 5 * SLACK:
            raise InputError(
                f"The frames of {key} fall between those of {longest}, which has one every "
                f"{microseconds(cadence)}. Ingest them separately, or choose a stretch with --time-window."
            )
    first = min(position[0] for position in positions.values())
    return cadence, {key: position - first for key, position in positions.items()}


def hole_notes(time: np.ndarray, positions: np.ndarray) -> list[str]:
    missing = np.diff(positions) - 1
    holes = np.flatnonzero(missing)
    places = ", ".join(f"{missing[at]} after {microseconds(time[at])}" for at in holes[:8])
    more = f" and {len(holes) - 8} more holes" if len(holes) > 8 else ""
    return (
        [f"Frames are missing ({places}{more}); lags span each hole at its true length."]
        if len(holes)
        else []
    )
