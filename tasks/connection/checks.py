"""Self-checks: reasons to doubt a study's numbers, each as a sentence that says what to do."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from .plan import MEAN, PATTERN, band_name

if TYPE_CHECKING:
    import xarray as xr

BATCHES = 20
POSITIVE_FIELDS = ("Ne", "Te", "Ti", "Pe", "Pi")
MEAN_CHANGE, RMS_CHANGE = 1.1, 1.5
"""The factors by which a mean and an rms must change to matter."""
BOUNDARY_ROWS = 2


def self_checks(store: "xr.Dataset") -> dict[str, str]:
    """The warning of each check that fails, by the check's name."""
    found = {
        "geometry": _geometry(store),
        "outlier": _outlier(store),
        "transient": (transient := _transient(store)),
        "drift": None if transient else _drift(store),
        "boundary_rows": _boundary_rows(store),
        "record_length": _record_length(store),
        "lag_window": _lag_window(store),
        "sound_speed": _sound_speed(store),
    }
    return {name: warning for name, warning in found.items() if warning}


def _geometry(store: "xr.Dataset") -> str | None:
    free = store.free_shift_held_out.values
    # A true delay moves a drifting pattern too, so the map gets its best lag.
    mapped = np.fmax(np.fmax.reduce(store.correlation.values, axis=-1), store.map_held_out.values)
    margin = np.maximum(2 * store.zero_lag_null.sel(band=PATTERN).values, (0.3 * mapped).clip(0.1))
    # A wrong map is wrong for every field, so each plane's most coherent field speaks for it.
    fields, planes = np.nan_to_num(np.fmax(free, mapped)).argmax(axis=0), np.arange(store.sizes["y"])
    excess = np.nan_to_num(free - mapped - margin)[fields, planes]
    if excess.max() <= 0:
        return None
    at = fields[excess.argmax()], excess.argmax()
    return (
        f"The data prefers other toroidal shifts than the field-line map: {store.field.values[at[0]]} on "
        f"{_plane(store, store.y.values[at[1]])} correlates at {free[at]:.2f} with shifts fitted "
        f"on the other half of the record, and at {mapped[at]:.2f} at best with the map. Check that "
        "the grid is this run's, and its parallel transform; see the shift_check figure."
    )


def _watched(store: "xr.Dataset") -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    """Each field on the reference and the plates: its name, the plane's, and its mean and rms in time."""
    if store.sizes["time"] < 2 * BATCHES:
        return
    watched = store[["plane_mean", "plane_rms"]].sel(panel=[store.reference_plane, *store.plate_y.values])
    for field in store.field.values:
        own = watched.sel(field=field)
        for y, mean, rms in zip(own.panel.values, own.plane_mean.values, own.plane_rms.values, strict=True):
            yield field, _plane(store, y), mean.astype(float), rms.astype(float)


def _outlier(store: "xr.Dataset") -> str | None:
    found = []
    for field, plane, mean, rms in _watched(store):
        for part, power in ((PATTERN, rms**2), (MEAN, (mean - mean.mean()) ** 2)):
            if 0 < power.sum() < 2 * power.max():
                found.append((power.max() / power.sum(), int(power.argmax()), band_name(part), field, plane))
    if not found:
        return None
    share, frame, part, field, plane = max(found)
    first, stored = store.first_frame, store.first_frame + frame
    rest = (
        f"{first}:{stored}"
        if 2 * frame > store.sizes["time"]
        else f"{stored + 1}:{first + store.sizes['time']}"
    )
    return (
        f"One frame decides the result: frame {stored}, at {store.time.values[frame] * 1e6:.7g} µs, holds "
        f"{100 * share:.0f} % of the {part} variance of {field} on {plane}, as when a run blows up or its "
        f"file is damaged. To leave it out, give '--frames {rest}'."
    )


def _histories(store: "xr.Dataset") -> Iterator[tuple[str, np.ndarray, float]]:
    """Each series that should be steady: its name, its log batch means, and the change that matters."""
    for field, plane, mean, rms in _watched(store):
        series = [("fluctuation level", rms, 2, RMS_CHANGE)]
        series += [("mean", mean, 1, MEAN_CHANGE)] * (field in POSITIVE_FIELDS)
        for name, values, power, change in series:
            means = np.array([np.mean(batch**power) for batch in np.array_split(values, BATCHES)])
            if means[BATCHES // 2 :].min() > 0:
                logs = np.log(means.clip(1e-12 * means.max())) / power
                yield f"the {name} of {field} on {plane}", logs, np.log(change)


def _transient(store: "xr.Dataset") -> str | None:
    found = []
    for name, logs, change in _histories(store):
        settled = logs[BATCHES // 2 :]
        offset, spread = np.abs(logs - np.median(settled)), settled.std(ddof=1)
        if offset[0] > max(6 * spread, change):
            unsettled = int(np.cumprod(offset > max(3 * spread, change / 2)).sum())
            found.append((unsettled, offset[0], name, np.exp(logs[0] - np.median(settled))))
    if not found:
        return None
    unsettled, _, name, ratio = max(found)
    cut = sum(map(len, np.array_split(store.time.values, BATCHES)[:unsettled]))
    start = (store.time.values[cut] - store.cadence / 2) * 1e6
    return (
        f"The run is still in its start-up transient: {name} starts at {ratio:.3g} times its later value. "
        f"To cut it, give '--frames {store.first_frame + cut}:' or '--time-range {start:.6g}:'."
    )


def _drift(store: "xr.Dataset") -> str | None:
    found, steps = [], np.arange(BATCHES)
    for name, logs, change in _histories(store):
        step = logs[BATCHES // 2 :].mean() - logs[: BATCHES // 2].mean()
        scatter = np.std(logs - np.polyval(np.polyfit(steps, logs, 1), steps), ddof=2)
        if abs(step) > max(3 * scatter, change):
            found.append((abs(step) / change, name, np.expm1(step)))
    if not found:
        return None
    _, name, step = max(found)
    return (
        f"The run is not steady: {name} {'rises' if step > 0 else 'falls'} by {100 * abs(step):.0f} % "
        "between the halves of the record. A shared trend correlates at every lag; compare with --detrend, "
        "or cut with --frames."
    )


def _boundary_rows(store: "xr.Dataset") -> str | None:
    first = store.sizes["x"] - BOUNDARY_ROWS
    planes = [store.reference_plane, *store.plate_y.values]
    variance = store.row_rms.sel(y=planes, x=store.row.values).astype(float) ** 2
    at_wall = variance.x >= first
    share = variance.where(at_wall).sum("x") / variance.sum("x")
    if not (share > max(0.5, 3 * float(at_wall.mean()))).any():
        return None
    worst = share.isel(share.argmax(...))
    return (
        f"Boundary rows dominate: x ≥ {first} holds {100 * worst.item():.0f} % of the "
        f"{band_name(worst.part.item())} variance of {worst.field.item()} on "
        f"{_plane(store, worst.y.item())}, and is tied to the wall's boundary condition. Leave it out with "
        f"--rows {store.row.values[0]}:{first}."
    )


def _record_length(store: "xr.Dataset") -> str | None:
    short, frames = (store.blocks == 0) & store.zero_lag.notnull().any("y"), store.sizes["time"]
    if not short.any():
        return None
    which = "; ".join(
        f"{field} ({', '.join(map(band_name, store.band.values[bands]))})" if not bands.all() else str(field)
        for field, bands in zip(store.field.values, short.values, strict=True)
        if bands.any()
    )
    unchecked = ", but so few frames may be all transient, which gives either sign" * (frames < 2 * BATCHES)
    return (
        f"The record of {frames} frames is too short for error bars, nulls and verdicts on {which}. "
        f"They need ten decorrelation times. The correlations themselves are given{unchecked}."
    )


def _lag_window(store: "xr.Dataset") -> str | None:
    window = store.lag_time.values[-1] * 1e6
    transit = store.transit_time.sel(row=store.middle_row).values.max() * 1e6
    if window < transit and store.blocks.any():
        return (
            f"The lag window, ±{window:.0f} µs, is shorter than the sound transit of {transit:.0f} µs, so a "
            "pulse at the sound speed can read as not connected. That needs a wider --lag-window or a "
            "longer record."
        )
    if store.peak_at_edge.sel(y=store.plate_y).sel(band=PATTERN).any():
        return f"A plate's peak is at the edge of the lag window, ±{window:.0f} µs. Widen --lag-window."
    return None


def _sound_speed(store: "xr.Dataset") -> str | None:
    if store.sound_speed_from != "Te" or store.preset == "study":
        return None
    return (
        "The corpus has no Ti, so c_s is from Te alone. If the ions are as hot as the electrons, the true "
        "c_s is 1.4 times as large. Ingest Ti too, if the run has it."
    )


def _plane(store: "xr.Dataset", y: int) -> str:
    names = {
        int(y): f"the {name} plate" for name, y in zip(store.plate.values, store.plate_y.values, strict=True)
    }
    return (names | {store.y_midplane: "the midplane"}).get(int(y), f"plane y = {y}")
