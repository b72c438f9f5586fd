"""The verdict in sentences, and as a page of Markdown."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ....neural.options import RIDGE
from ...charts import Summary, cell_text
from .tables import NAMES, all_tables, challengers, number, outcomes, runs_of, spoken

if TYPE_CHECKING:
    import xarray as xr

_PHRASES = {
    "wins": "beats ridge on",
    "does not win": "does not beat ridge on",
    "inconclusive": "against ridge is inconclusive on",
    "failed": "failed on",
}


def _findings(run: "xr.Dataset", prefix: str) -> Iterator[str]:
    for model in challengers(run):
        result, groups = run.sel(model=model), defaultdict(list)
        for target in run.target.values:
            key = tuple(result[name].loc["registered", target].item() for name in ("outcome", "reason"))
            difference = number(result["difference"].loc["whole", target])
            groups[key].append(spoken(target) + ("" if difference is None else f" (Δr = {difference:+z.3f})"))
        name = NAMES[model][0].upper() + NAMES[model][1:]
        for (outcome, reason), targets in groups.items():
            yield f"{prefix}{name} {_PHRASES[outcome]} {', '.join(targets)}: {reason}."
        wins, strict_wins = (result["outcome"] == "wins").sum("target").values
        if wins:
            yield f"{prefix}{name} keeps {strict_wins} of its {wins} win(s) at the corrected 95 %."
        # Correlation ignores amplitude, and one negative correlation can beat another.
        hollow = (result["outcome"].loc["registered"] == "wins") & (result["skill"].loc["whole"] <= 0)
        if hollow.any():
            targets = ", ".join(map(spoken, run.target.values[hollow.values]))
            yield f"{prefix}{name} wins on {targets} with no skill: the training mean has a smaller error."


def _numbers(run: "xr.Dataset") -> dict[str, Any]:
    def cell(model: str, target: str) -> dict[str, Any]:
        result = run.sel(model=model, target=target, segment="whole")
        return {
            "correlation": number(result["correlation"]),
            "ridge_correlation": number(run["correlation"].loc[RIDGE, "whole", target]),
            "outcome": result["outcome"].loc["registered"].item(),
            "outcome_at_95": result["outcome"].loc["strict"].item(),
        }

    return {
        model: {target: cell(model, target) for target in run.target.values} for model in challengers(run)
    }


def summarise(store: "xr.Dataset") -> Summary:
    runs, about = runs_of(store), store.attrs
    findings = [
        text for run in runs for text in _findings(run, f"{run.run.item()}: " if len(runs) > 1 else "")
    ]
    warnings = list(about["warnings"])
    if uses := about["earlier_uses"]:
        warnings.append(
            f"The held-out frames were registered or scored {len(uses)} time(s) before this verdict."
        )
    if about["spent_seconds"] > about["budget_seconds"]:
        warnings.append(
            f"The pilot took {about['spent_seconds']:.0f} s of a {about['budget_seconds']:.0f} s budget."
        )
    numbers = {key: about[key] for key in ("protocol_hash", "budget_seconds", "spent_seconds")}
    numbers |= {"earlier_uses": len(uses), "runs": {run.run.item(): _numbers(run) for run in runs}}
    return Summary(numbers, findings, warnings, outcomes(runs).marked(about["synthetic"]))


def _plain(text: str) -> str:
    """Names and paths stay text in Markdown."""
    return re.sub(r"[\\`*<|]|(?<=\])\(", lambda match: "\\" + match[0], " ".join(text.split()))


def verdict_text(store: "xr.Dataset") -> str:
    about, summary = store.attrs, summarise(store)
    lines = [
        f"# Pilot verdict: {_plain(about['run_name'])}{' (synthetic data)' if about['synthetic'] else ''}\n",
        *(f"- {_plain(text)}" for text in summary.findings),
        *(f"- **Warning:** {_plain(text)}" for text in summary.warnings),
    ]
    if not about["earlier_uses"]:
        lines.append("- The ledger holds no earlier use of the held-out frames.")
    for table in all_tables(store):
        lines.append(f"\n## {table.title}\n\n{table.how_to_read}\n")
        for row in (table.columns, ["---"] * len(table.columns), *table.rows):
            lines.append(f"| {' | '.join(_plain(cell_text(cell)) for cell in row)} |")
    return "\n".join(lines) + "\n"
