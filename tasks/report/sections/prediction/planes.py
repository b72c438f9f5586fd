"""Predicted planes, and maps of what they miss."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...charts import Figure, Image, Line, Panel
from .common import ANGLE, RIDGE, ROW, by_plate, look, main_first, scored, targets, title

if TYPE_CHECKING:
    import xarray as xr

MOVIE_MODELS = 7
STILLS = 3


def _plane(store: "xr.Dataset", values: np.ndarray, name: str, label: str, limit: float) -> Panel:
    """From values ([frame,] x, z)."""
    return Panel(
        [Image(store.x.values, store.angle.values, values.mT, label, limits=(-limit, limit))],
        ROW,
        ANGLE,
        name,
    )


def _scale(one: "xr.Dataset", target: str) -> tuple[str, float]:
    """The colour bar's label and limit for a target's fluctuations."""
    label = f"δ{target.partition('_')[2]} ({one.target_units.item()})"
    return label, float(np.quantile(np.abs(one.truth.values), 0.99)) or 1.0


def movies(store: "xr.Dataset") -> Iterator[Figure]:
    if "prediction" not in store:
        return
    models, time = scored(store.prediction)[:MOVIE_MODELS], store.movie_time.values * 1e6
    for target in main_first(store):
        one = store.sel(target=target, lag=0)
        shown = {"truth": one.truth.values} | {
            model: one.prediction.sel(model=model).values for model in models
        }
        panels = [_plane(store, values, name, *_scale(one, target)) for name, values in shown.items()]
        curves = [
            Line(time, one.frame_correlation.sel(model=m).values[-len(time) :], **look(store, m))
            for m in models
        ]
        trace = Panel(curves, "Time (µs)", "Frame correlation", follows_frames=True)
        yield Figure(
            "prediction_movie",
            "Truth beside prediction",
            "The last held-out frames of a plate, as fluctuations about the training mean, and each model's "
            "prediction from the midplane, on one colour scale.",
            [row for row in (panels[:4], panels[4:], [trace]) if row],
            {"target": title(target)},
            [f"{instant:.1f} µs" for instant in time],
        )


def residual_frames(store: "xr.Dataset") -> Iterator[Figure]:
    if "prediction" not in store:
        return
    models = sorted(scored(store.prediction), key=lambda model: model not in ("tracer", RIDGE))[:2]
    for target in main_first(store):
        one = store.sel(target=target)
        rms = np.sqrt(one.truth_spectrum.sum("n").values)[:, None] * one.target_rms.item()
        rows = []
        for frame in np.unique(np.linspace(0, store.sizes["movie_time"] - 1, STILLS).astype(int)):
            truth = one.truth.values[frame]
            predicted = {model: one.prediction.sel(model=model).values[frame] for model in models}
            shown = {f"truth, {store.movie_time.values[frame] * 1e6:.0f} µs": truth} | predicted
            errors = {
                f"truth − {m}": (truth - p) / np.where(rms > 0, rms, np.nan) for m, p in predicted.items()
            }
            rows.append(
                [_plane(store, values, name, *_scale(one, target)) for name, values in shown.items()]
                + [_plane(store, values, name, "Error / row rms", 3) for name, values in errors.items()]
            )
        yield Figure(
            "prediction_residuals",
            "What the predictions miss",
            "Held-out frames with their predictions and errors. An error of 1 is as large as that row's "
            "typical fluctuation.",
            rows,
            {"target": title(target)},
        )


def _shares(store: "xr.Dataset", shares: "xr.DataArray", y: np.ndarray, y_label: str) -> list[list[Panel]]:
    images = (
        Image(store.x.values, y, shares.sel(target=name).values.T, "Unexplained share", limits=(0, 2))
        for name in targets(store)
    )
    return by_plate(
        store,
        [
            Panel([image], ROW, y_label, title(name))
            for image, name in zip(images, targets(store), strict=True)
        ],
    )


def unexplained(store: "xr.Dataset") -> Iterator[Figure]:
    for model in scored(store.unexplained):
        yield Figure(
            "prediction_unexplained",
            "Where on the plate the prediction fails",
            "Each cell's squared error over its variance, across the held-out block: 0 is perfect, 1 is what "
            "the training mean gives, and more is worse than that.",
            _shares(store, store.unexplained.sel(model=model), store.angle.values, ANGLE),
            {"model": model},
        )


def residual_spectra(store: "xr.Dataset") -> Iterator[Figure]:
    shares = store.residual_spectrum / store.truth_spectrum.where(store.truth_spectrum > 1e-10)
    for model in scored(shares):
        yield Figure(
            "prediction_residual_modes",
            "The residual by radius and mode",
            "The share of each row's and mode's held-out variance that the model leaves unexplained.",
            _shares(store, shares.sel(model=model), store.n.values, "Toroidal mode number n"),
            {"model": model},
        )
