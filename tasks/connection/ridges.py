"""The speed of the best lag along a leg, and the verdict on it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..bootstrap import intervals
from .nulls import LEVEL

SIMULTANEOUS, PROPAGATING, NOT_CONNECTED = "simultaneous", "propagating", "not connected"
UNDECIDED, TOO_SHORT = "undecided", "record too short"

RESOLUTION = 1.0
"""Frames. A shorter delay is not told from none."""
SHORTEST_TRANSIT = 2 * RESOLUTION
"""Frames. Over a shorter sound transit, a pulse at the sound speed could pass for simultaneous."""
FIRM = 0.01
"""The level for claims that rest on one test: a run makes dozens, so some would pass at 5 % by chance."""
SUPPORT = 2 / 3
"""The share of a leg's planes that must show the ridge."""


def fit_ridge(
    planes: Sequence[dict[str, Any]], distance: np.ndarray, units: int, transit: float, cadence: float
) -> dict[str, Any]:
    """Judge one band on one leg. `planes` are its results in order to the plate, at `distance` metres.

    `transit` is the sound transit to the plate in frames, NaN if unknown.
    """
    plate = planes[-1]
    if np.isnan(plate["zero_lag"]):
        return _verdict(UNDECIDED, "the field does not fluctuate on both planes")
    if not units:
        return _verdict(TOO_SHORT, "under five blocks of twice the decorrelation time")
    connected = np.array(["peak_interval" in plane for plane in planes])
    unbroken = int(np.cumprod(connected).sum())
    reach = {"reach": distance[unbroken - 1] if unbroken else 0.0}
    on_ridge = np.array(["best_lag" in plane for plane in planes])
    firm = plate["peak_p"] <= FIRM
    if not connected[-1] or (connected.mean() < SUPPORT and not firm):
        if plate["zero_lag_p"] <= LEVEL:
            return reach | _verdict(
                UNDECIDED, "the plate correlates at zero lag, but no ridge is above the null"
            )
        return reach | _verdict(
            NOT_CONNECTED, "no ridge above the null reaches the plate within the lag window"
        )
    if not on_ridge[-1]:
        return reach | _verdict(UNDECIDED, "the plate's peak is at the edge of the lag window")
    if on_ridge.mean() < SUPPORT:
        return reach | _verdict(UNDECIDED, "the plate has a peak, but too few planes on the way do")
    if not firm:
        return reach | _verdict(UNDECIDED, "the plate's peak is barely above the null")

    # The line goes through the reference, whose lag is zero; its value at the plate is the delay.
    weights = distance[-1] * distance[on_ridge] / np.sum(distance[on_ridge] ** 2)
    ridge = [plane for plane in planes if "best_lag" in plane]
    delay = float(weights @ [plane["best_lag"] for plane in ridge])
    replicates = weights @ np.array([plane["lag_replicates"] for plane in ridge])
    bands = intervals(replicates, units)
    result = reach | {"delay": delay * cadence, "delay_interval": bands * cadence}

    kind = _kind(delay, replicates, units, transit)
    if kind != _kind(plate["best_lag"], plate["lag_replicates"], units, transit):
        return result | _verdict(UNDECIDED, "the plate's own lag disagrees with the ridge along the leg")
    per_frame = distance[-1] / cadence
    if kind == PROPAGATING:
        way = "toward the plate" if delay > 0 else "from the plate toward the reference"
        speeds = {"speed": per_frame / delay, "speed_interval": per_frame / bands[:, ::-1]}
        return result | speeds | _verdict(kind, f"the lag grows with distance, {way}")
    if kind == SIMULTANEOUS and transit < SHORTEST_TRANSIT:
        return result | _verdict(UNDECIDED, "the frames are too far apart to tell sound's delay from none")
    if kind == SIMULTANEOUS:
        bound = per_frame / max(np.abs([bands[1], plate["best_lag_interval"][1]]).max(), RESOLUTION)
        return result | {"speed_lower_bound": bound} | _verdict(kind, "no delay is resolved")
    return result | _verdict(UNDECIDED, "the lag is too uncertain to tell a delay from none")


def _kind(delay: float, replicates: np.ndarray, units: int, transit: float) -> str:
    (low, high), usual = intervals(replicates, units, (1 - FIRM, 1 - LEVEL))
    if abs(delay) >= RESOLUTION and (low > RESOLUTION / 2 or high < -RESOLUTION / 2):
        return PROPAGATING
    # No delay is shown. That means something only if sound would have shown one.
    low, high = usual
    tolerance = max(transit / 4, RESOLUTION) if math.isfinite(transit) else 3 * RESOLUTION
    if low < RESOLUTION and high > -RESOLUTION and max(-low, high) <= tolerance:
        return SIMULTANEOUS
    return UNDECIDED


def _verdict(verdict: str, reason: str) -> dict[str, Any]:
    return {"verdict": verdict, "verdict_reason": reason}
