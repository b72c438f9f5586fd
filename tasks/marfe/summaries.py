"""The label, model and score stores in tables and sentences."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from ..report.charts import Figure, Line, Panel, Table
from ..report.kinds import source_label
from .baselines import FORECAST
from .image import Status

HEADINGS = {
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "recall_1": "Recall at 1 %",
    "recall_5": "Recall at 5 %",
    "onset_auroc": "AUROC, onset",
    "growth_auroc": "AUROC, growth",
    "warning_ms": "Warning (ms)",
    "onsets_warned": "Onsets warned",
    "false_alarms": "Alarms per quiet shot",
}
_BRIEF = {
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "recall_1": "Recall\nat 1 %",
    "recall_5": "Recall\nat 5 %",
    "warning_ms": "Warning\n(ms)",
    "false_alarms": "Alarms per\nquiet shot",
}
_CAVEATS = {
    "raw": " Raw labels take every glint for a MARFE.",
    "refined": " Refined labels use the signals that the models read, which can flatter the models.",
}


def _titled(title: str, store: xr.Dataset) -> str:
    return source_label(title, store.attrs["synthetic"])


def label_table(labels: xr.Dataset) -> Table:
    status, first, refined = (labels[name].values for name in ("status", "first_label", "refined_label"))
    counts = {
        "dark": first == 0,
        "bright, kept as MARFE": refined == 1,
        "bright, vetoed": first - refined == 1,
    }
    counts["bright, not refined"] = (first == 1) & np.isnan(refined)
    counts |= {f"not observable: {reason.text}": status == reason for reason in Status if reason}
    rows = [(name, int(mask.sum()), f"{mask.mean():.1%}") for name, mask in counts.items() if mask.any()]
    return Table(
        "labels",
        _titled(f"Shots labelled: {labels.sizes['shot']}", labels),
        "",
        ("", "Cycles", "Share"),
        rows,
    )


def training_table(model: xr.Dataset) -> Table:
    rows = [
        (name, model["threshold"].sel(model=name).item(), model["validation_auroc"].sel(model=name).item())
        for name in model["model"].values.tolist()
    ]
    return Table(
        "training", _titled("On the validation shots", model), "", ("Model", "Threshold", "AUROC"), rows
    )


def _with_interval(bounds: xr.DataArray) -> str:
    decimals = 1 if bounds.coords.get("metric") == "warning_ms" else 3
    value, low, high = (f"{number:z.{decimals}f}" if number == number else "–" for number in bounds.values)
    return f"{value} ({low} to {high})" if np.isfinite(bounds).all() else value


def _caption(part: xr.Dataset) -> str:
    text = (
        f"{part['shots'].item()} unseen shots, {part['marfe_shots'].item()} with a MARFE; "
        f"{part['worsening_cycles'].item()} of {part['cycles'].item()} cycles worsen."
    )
    return text + _CAVEATS.get(part["reference"].item(), "")


def brief_table(scores: xr.Dataset, reference: str) -> Table:
    values = scores["score"].sel(reference=reference, bound="value", metric=list(_BRIEF))
    rows = [
        (model, *values.sel(model=model).values.round(3).tolist())
        for model in scores["model"].values.tolist()
    ]
    title = _titled(f"Against the {reference} labels", scores)
    return Table("scores", title, "", ("Model", *_BRIEF.values()), rows)


def findings(scores: xr.Dataset, reference: str) -> Iterator[str]:
    part = scores.sel(reference=reference)
    yield _caption(part)
    lead = part["lead"].sel(metric="auprc").drop_sel(model=FORECAST)
    low, high, models = lead.sel(bound="low").values, lead.sel(bound="high").values, lead["model"].values
    verdicts = {"ahead of": low > 0, "behind": high < 0, "not told apart from": (low <= 0) & (high >= 0)}
    for verdict, mask in verdicts.items():
        if mask.any():
            yield f"On AUPRC (paired 95 % interval), the forecast is {verdict}: {', '.join(models[mask])}."
    if np.isnan(low).all():
        yield "There is no interval: it takes five shots, some of which worsen."
    if np.isfinite(part["label_error"].sel(labels="first", bound="value")):
        first, refined = part["label_error"].sel(bound="value").values[:2]
        ratio = _with_interval(part["label_error"].sel(labels="ratio"))
        yield f"Label error: {first:.1%} of cycles before refinement and {refined:.1%} after; ratio {ratio}."


def describe(scores: xr.Dataset) -> Iterator[Figure | Table]:
    models = scores["model"].values.tolist()
    columns = ("Model", *(HEADINGS[metric] for metric in scores["metric"].values))
    for reference in scores["reference"].values.tolist():
        part, variant = scores.sel(reference=reference), {"labels": reference}
        tables = (
            (
                "score",
                "Scores, with 95 % intervals over shots",
                " ".join(findings(scores, reference)),
                models,
            ),
            (
                "lead",
                "The forecast less each other model",
                "Both are scored on the same resampled shots.",
                models[1:],
            ),
        )
        for name, title, caption, shown in tables:
            rows = [(model, *map(_with_interval, part[name].sel(model=model))) for model in shown]
            yield Table(name, title, caption, columns, rows, variant)
        lines = [
            Line(part["false_alarm_rate"].values, part["recall"].sel(model=model).values, model)
            for model in models
            if model not in ("area", "time", "constant")
        ]
        panel = Panel(lines, "share of other cycles flagged", "share of worsening cycles flagged", log_x=True)
        yield Figure(
            "recall", "Recall against false alarms", "Control needs the left side.", [[panel]], variant
        )
