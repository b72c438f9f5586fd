"""The pilot's figures. Each takes one run of the store."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ....neural.options import RIDGE
from ...charts import Figure, Image, Line, Panel, Rule
from .tables import NAMES, Runs, challengers, spoken

if TYPE_CHECKING:
    import xarray as xr

COLOURS = {name: index for index, name in enumerate(NAMES)}
LOSS_COLOURS: dict[str, Literal["grey", "black"]] = {"training": "grey", "validation": "black"}
MOVIE_VALUES = 2_500_000
PER_ROW = 4


def _variant(run: "xr.Dataset") -> dict[str, str]:
    return {"run": run.run.item()} if len(run.attrs["protocol"]["runs"]) > 1 else {}


def _look(model: str) -> dict[str, Any]:
    """Ridge is dashed, as the residual challenger often lies right under it."""
    return {"colour": "black", "style": "dashed"} if model == RIDGE else {"colour": COLOURS[model]}


def _in_rows(panels: Sequence[Panel]) -> list[Sequence[Panel]]:
    return [panels[start : start + PER_ROW] for start in range(0, len(panels), PER_ROW)]


def curves(run: "xr.Dataset") -> Figure:
    def panel(target: str, name: str, axis: str, label: str, low: float) -> Panel:
        lines = [
            Line(run[axis].values, run[name].loc[model, target].values, NAMES[model], **_look(model))
            for model in (*challengers(run), RIDGE)
        ]
        x_label = "Toroidal mode number n" if axis == "n" else "Radial row"
        return Panel([*lines, Rule(y=0)], x_label, label, spoken(target), y_range=(low, 1))

    views = [
        ("mode_correlation", "n", "Correlation", -1),
        ("mode_skill", "n", "Skill", -1),
        ("row_correlation", "row", "Correlation", -1),
    ]
    return Figure(
        "pilot_curves",
        "Challengers and ridge, by mode and by row",
        "Held-out correlation and skill for each toroidal mode, then correlation for each row from the "
        "separatrix outward. Negative skill means invented structure; below −1 it leaves the panel.",
        [row for view in views for row in _in_rows([panel(target, *view) for target in run.target.values])],
        _variant(run),
    )


def _difference_line(run: "xr.Dataset", model: str, segment: str, label: str, colour: int) -> Line:
    result = run.sel(model=model, segment=segment, rule="registered")
    low, high = result["band"].values
    targets = [spoken(target) for target in run.target.values]
    return Line(targets, result["difference"].values, label, low, high, "bars", colour)


def differences(run: "xr.Dataset") -> Figure:
    shown = run.sel(segment=["early", "late"], rule="registered")
    reach = 1.1 * float(np.fmax(abs(shown["difference"]).max(), abs(shown["band"]).fillna(0).max())) or 0.01

    def panel(half: str) -> Panel:
        lines = [
            _difference_line(run, model, half, NAMES[model], COLOURS[model]) for model in challengers(run)
        ]
        blocks = int(run["blocks"].loc[half])
        title = f"{half.capitalize()} half, {blocks} block{'s' * (blocks != 1)}"
        return Panel(
            [*lines, Rule(y=0)], "Target", "Correlation minus ridge's", title, y_range=(-reach, reach)
        )

    return Figure(
        "pilot_differences",
        "The registered comparison",
        "A challenger wins on a target when its 16–84 % band is above zero on both halves. "
        "A half with under five blocks has no band.",
        [[panel("early"), panel("late")]],
        _variant(run),
    )


def across_runs(runs: Runs) -> Figure:
    def panel(model: str) -> Panel:
        lines = [
            _difference_line(run, model, "whole", run.run.item(), colour)
            for colour, run in enumerate(runs)
            if model in challengers(run)
        ]
        return Panel([*lines, Rule(y=0)], "Target", "Correlation minus ridge's", NAMES[model])

    models = dict.fromkeys(model for run in runs for model in challengers(run))
    return Figure(
        "pilot_across_runs",
        "Challengers against ridge, run by run",
        "The difference over each held-out block, with its 16–84 % band. Above zero, the challenger leads.",
        _in_rows([panel(model) for model in models]),
    )


def losses(run: "xr.Dataset") -> Figure:
    def panel(model: str) -> Panel:
        lines = [
            Line(100 * job["check_progress"].values, job[f"{kind}_loss"].values, kind, colour=colour)
            for job in (run.sel(model=model, seed=seed) for seed in run.seed.values)
            for kind, colour in LOSS_COLOURS.items()
        ]
        return Panel(lines, "Schedule (%)", "Mean squared error", NAMES[model], x_range=(0, 100))

    return Figure(
        "pilot_losses",
        "Loss curves",
        "Errors in units of the training block's variance, one pair of curves for each seed. "
        "The weights at the lowest validation loss are the ones scored.",
        _in_rows([panel(model) for model in challengers(run)]),
        _variant(run),
    )


def _plane_panels(run: "xr.Dataset", model: str, target: str, frames: int | slice, when: str) -> list[Panel]:
    truth = run["truth"].sel(target=target).values
    size = np.sqrt(np.mean(truth**2, axis=(0, 2), keepdims=True))
    predictions = {
        NAMES[name]: run["prediction"].sel(model=name, target=target).values for name in (RIDGE, model)
    }
    residuals = {
        f"truth − {name}": (truth - p) / np.where(size > 0, size, np.nan) for name, p in predictions.items()
    }
    limit = float(np.quantile(np.abs(truth), 0.99)) or 1.0
    groups = [
        ({f"truth{when}": truth, **predictions}, "Fluctuation / training rms", (-limit, limit)),
        (residuals, "Residual / row's rms", (-2, 2)),
    ]
    return [
        Panel(
            [Image(run.row.values, run.z.values, planes[frames].swapaxes(-1, -2), label, limits=limits)],
            "Radial row",
            "Aligned toroidal cell",
            title,
        )
        for images, label, limits in groups
        for title, planes in images.items()
    ]


def residuals(runs: Runs) -> Iterator[Figure]:
    """Three frames of every challenger and target; movies, of each run's best challenger, as size allows."""
    how_to_read = (
        "The plate in the midplane's frame, each prediction (first seed), and what each leaves, "
        "where 1 is as large as that row's typical fluctuation."
    )
    movies = []
    for run in runs:
        labels = [f"{seconds * 1e6:.1f} µs" for seconds in run["time"].values]
        scores = run["correlation"].sel(model=challengers(run), segment="whole").mean("target")
        ranked = scores.dropna("model").sortby(-scores.dropna("model")).model.values
        for model in ranked:
            for target in run.target.values[::-1]:
                variant = _variant(run) | {"challenger": NAMES[model], "target": spoken(target)}
                frames = np.linspace(0, len(labels) - 1, 3).astype(int)
                rows = [_plane_panels(run, model, target, frame, f", {labels[frame]}") for frame in frames]
                yield Figure("pilot_frames", "Predictions and residuals", how_to_read, rows, variant)
                if model == ranked[0]:
                    movies.append((run, model, target, labels, variant))
    step = math.ceil(
        sum(5 * run["truth"].sel(target=target).size for run, _, target, *_ in movies) / MOVIE_VALUES
    )
    for run, model, target, labels, variant in movies:
        row = _plane_panels(run, model, target, slice(None, None, step), "")
        yield Figure(
            "pilot_movie", "The held-out block, playing", how_to_read, [row], variant, labels[::step]
        )
