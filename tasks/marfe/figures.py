"""Pictures of the image steps, of the fitted prior, and of a replayed shot."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...storage.shots.marfe_profile import REGIONS, MarfeProfile
from ...storage.shots.runs import runs
from ..report.charts import Figure, Image, Line, Panel, Rule, Span
from .image import FrameAnalyser, grey, region_map
from .inputs import Cleaner
from .refinement import COLUMNS

if TYPE_CHECKING:
    import pandas as pd

_FEATURE_AXES = (("n_e (10¹⁹ m⁻³)", 1e-19), ("T_e (eV)", 1), ("Greenwald fraction", 1), ("time (ms)", 1e3))


def _picture(values: np.ndarray, title: str, lines: Sequence[Line] = ()) -> Panel:
    height, width = values.shape
    image = Image(np.arange(width), np.arange(height), values, "brightness / full scale", "grey", (0, 1))
    return Panel(
        [image, *lines], "x (pixel)", "y (pixel)", title, y_range=(height - 0.5, -0.5), equal_aspect=True
    )


def plain_frames(frames: Sequence[tuple[str, np.ndarray]]) -> Figure:
    """Frames on pixel axes, to read the corners of regions from."""
    panels = [_picture((light := grey(frame)) / (np.nanmax(light) or 1), title) for title, frame in frames]
    rows = [panels[start : start + 3] for start in range(0, len(panels), 3)]
    return Figure("marfe_frames", "Frames, each scaled to its brightest pixel", "", rows)


def image_steps(frames: Sequence[tuple[str, np.ndarray]], camera: MarfeProfile) -> Figure:
    """A row for each titled frame: the regions, then each step."""
    analyser, inside = FrameAnalyser(camera), region_map(camera) > 0
    polygons = [(name, getattr(camera.regions, name)) for name in REGIONS]
    outlines = [
        Line([x for x, _ in (*corners, corners[0])], [y for _, y in (*corners, corners[0])], name)
        for name, corners in (*polygons, *(("excluded", corners) for corners in camera.exclude))
    ]
    rows = []
    for title, frame in frames:
        features, light = analyser.measure(frame), grey(analyser.fitted(frame)) / analyser.full_scale(frame)
        bright, opened = np.zeros_like(light), np.zeros_like(light)
        bright[analyser.box], opened[analyser.box] = features.bright, features.opened
        areas = " / ".join(f"{area:.0%}" for area in features.areas)
        rows.append(
            [
                _picture(light, title, outlines),
                _picture(np.where(inside, light, np.nan), "masked"),
                _picture(np.where(inside, bright, np.nan), f"at least {camera.threshold:g}"),
                _picture(np.where(inside, opened, np.nan), f"opened: {areas}"),
            ]
        )
    return Figure("marfe_steps", "From a frame to its upper / middle / lower areas", "", rows)


def prior_figure(observations: np.ndarray, cleaner: Cleaner) -> Figure:
    """Each feature's distribution in dark, kept and vetoed cycles, with the prior's threshold."""
    assert cleaner.refinement
    bright, kept = cleaner.bright(observations), cleaner.label(observations)
    groups = {"dark": ~bright, "bright, kept as MARFE": kept, "bright, vetoed": bright & ~kept}
    panels = []
    for column, threshold, (label, unit) in zip(
        COLUMNS, cleaner.refinement.thresholds, _FEATURE_AXES, strict=False
    ):
        values = observations[:, column] * unit
        edges = np.histogram_bin_edges(values, 30)
        lines = [
            Line((edges[1:] + edges[:-1]) / 2, np.histogram(values[mask], edges)[0] / mask.sum(), name)
            for name, mask in groups.items()
            if mask.any()
        ]
        panels.append(
            Panel([*lines, Rule(x=threshold * unit, label="prior's threshold")], label, "share of cycles")
        )
    return Figure("marfe_prior", "What the refinement keeps and vetoes", "", [panels[:2], panels[2:]])


def replay_figure(readings: "pd.DataFrame", threshold: float, cycle_ms: float, title: str) -> Figure:
    time, states = readings["time_ms"].tolist(), readings["alarm"].to_numpy()

    def stretches(state: str) -> list[tuple[float, float]]:
        return [(time[start], time[stop - 1] + cycle_ms) for start, stop in runs(states == state).tolist()]

    shading = [Span(stretches("not observable"), "not observable"), Span(stretches("alarm"), "alarm", 3)]

    def panel(column: str, label: str, *extra: Line | Rule) -> Panel:
        line = Line(time, readings[column].to_numpy(), colour=0)
        limits = (-0.03, 1.03) if column == "risk" else None
        return Panel(
            [*shading, *extra, line],
            "time (ms)",
            label,
            x_range=(time[0], time[-1] + cycle_ms),
            y_range=limits,
        )

    rows = [
        [
            panel("risk", "risk of worsening", Rule(y=threshold, label="alarm threshold")),
            panel(
                "area",
                "cleaned bright fraction",
                Line(time, readings["raw_area"].to_numpy(), "before the veto", colour=2),
            ),
        ],
        [panel("greenwald_fraction", "Greenwald fraction"), panel("temperature", "T_e (eV)")],
    ]
    return Figure("marfe_replay", title, "", rows)
