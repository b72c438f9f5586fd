"""The camera window, and where to point it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...charts import Figure, Line, Panel, Rule, Table
from .common import LOWEST_SKILL, RIDGE, SCORES, by_plate, cells, score_range, targets, title

if TYPE_CHECKING:
    import xarray as xr


def span_text(ends: np.ndarray) -> str:
    return f"{ends[0]}–{ends[1]}"


def winner_text(store: "xr.Dataset") -> str:
    winner = store.isel(window=store.attrs["winner"])
    return (
        f"y = {span_text(winner.window_planes.values)}, x = {span_text(winner.window_rows.values)} "
        f"({winner.window_distance.item():+.1f} m along B)"
    )


def history(store: "xr.Dataset") -> Iterator[Figure]:
    if "camera_skill" not in store:
        return
    microseconds = 1e6 * store.attrs["cadence"]
    ago, chosen = (
        (store.history.values - 1) * microseconds,
        (store.attrs["camera_history"] - 1) * microseconds,
    )
    for score in SCORES:
        window, pair = store[f"camera_{score}"], store[f"camera_pair_{score}"]
        whole = store[f"band_{score}"].sel(model=RIDGE, lag=0) if RIDGE in store.model else pair * np.nan
        limits = score_range(np.concatenate([np.ravel(values) for values in (window, pair, whole)]), score)
        panels = []
        for target in targets(store):
            layers: list[Line | Rule] = []
            for colour, band in enumerate(store.band.values):
                place = {"target": target, "band": band}
                layers.append(Line(ago, window.sel(place).values, band, colour=colour))
                layers.append(Line([chosen], [pair.sel(place).item()], style="points", colour=colour))
                if np.isfinite(level := whole.sel(place).item()):
                    layers.append(Rule(y=level, style="dashed", colour=colour))
            panels.append(Panel(layers, "History (µs)", score.capitalize(), title(target), y_range=limits))
        yield Figure(
            "camera_history",
            "Predicting the plates from a camera window",
            f"Held-out scores from the planes y = {span_text(store.attrs['camera_planes'])} at one toroidal "
            f"angle. Points add a second window {store.attrs['camera_pair_angle']:.0f}° away, and dashed "
            f"lines are {RIDGE} on the whole midplane. Skill below {LOWEST_SKILL} is off the scale.",
            by_plate(store, panels),
            {"score": score},
        )


def ranking(store: "xr.Dataset") -> Iterator[Figure]:
    if "window_validation" not in store:
        return
    tall = np.diff(store.window_planes.values)[:, 0] + 1
    sizes = np.array(
        [f"{n} planes, x = {span_text(rows)}" for n, rows in zip(tall, store.window_rows.values, strict=True)]
    )
    distance, limits = store.window_distance.values, score_range(store.window_validation, "skill")
    panels = []
    for target in targets(store):
        skill = store.window_validation.sel(target=target).values
        lines = [
            Line(distance[sizes == size], skill[sizes == size], size)
            for size in dict.fromkeys(sizes.tolist())
        ]
        panels.append(
            Panel(
                [*lines, Rule(x=0)], "Distance along B (m)", "Validation skill", title(target), y_range=limits
            )
        )
    yield Figure(
        "camera_ranking",
        "Where to point a camera",
        "All-mode skill from one frame of each window, on validation frames inside the training block. "
        f"The best on average is {winner_text(store)}; only it is scored on held-out frames.",
        by_plate(store, panels),
    )


def windows(store: "xr.Dataset") -> Iterator[Table]:
    if "window_validation" not in store:
        return
    skill = store.window_validation.values
    mean = np.nan_to_num(skill).mean(axis=1)
    places = np.transpose([store.window_distance, store.window_R, store.window_Z])
    rows = [
        [
            span_text(store.window_planes.values[i]),
            span_text(store.window_rows.values[i]),
            *cells([*places[i], mean[i], *skill[i]]),
        ]
        for i in np.argsort(-mean, kind="stable")
    ]
    yield Table(
        "camera_windows",
        "Windows, from best to worst",
        "Validation skill, which is optimistic: it also chose each penalty and the order.",
        ["y", "x", "along B (m)", "R (m)", "Z (m)", "mean", *map(title, targets(store))],
        rows,
    )


def scores(store: "xr.Dataset") -> Iterator[Table]:
    if "camera_skill" not in store:
        return
    frames = store.attrs["camera_history"]
    for score in SCORES:
        views = {
            f"midplane window, history {frames}": store[f"camera_{score}"].sel(history=frames),
            f"two midplane windows, history {frames}": store[f"camera_pair_{score}"],
            f"best window, history {frames}: {winner_text(store)}": store[f"winner_{score}"],
        }
        if RIDGE in store.model:
            views[f"whole midplane, {RIDGE}"] = store[f"band_{score}"].sel(model=RIDGE, lag=0)
        yield Table(
            "camera_scores",
            "Camera windows on the held-out block",
            "The history, in frames, and the best window were chosen on validation frames.",
            ["modes", "input", *map(title, targets(store))],
            [
                [band, view, *cells(values.sel(band=band))]
                for band in store.band.values
                for view, values in views.items()
            ],
            {"score": score},
            shade=(-1, 1),
        )
