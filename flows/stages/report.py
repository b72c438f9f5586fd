"""The report stage: report.html, summary.json and the figures, from one results folder or several."""

import json
import operator
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ...storage.errors import InputError
from ...storage.files import Location, exclusive, results_folder
from ...storage.store import PACKAGE_VERSION, fingerprint
from ...tasks.report.charts import Summary
from ...tasks.report.document import Part, report_html
from ...tasks.report.jobs import Job, comparison_jobs, file_names, file_stems, run_jobs
from ...tasks.report.kinds import KINDS
from ...tasks.report.outputs import FIGURES, is_current, replacing
from ...tasks.report.results import Results, by_label, open_results
from ...tasks.report.settings import ReportSettings
from ..clusters.connection import ClusterChoice, connect
from ..clusters.workers import Workers
from ..console import note

PAGE, SUMMARY = "report.html", "summary.json"
MOST_RUNS = 100
KEY_FIGURES_OF_A_KIND = 3


def report(
    folders: Location | Iterable[Location],
    out: Location | None = None,
    *,
    cluster: ClusterChoice = None,
    **options: Any,
) -> Path:
    """Draw the report of one results folder, or compare several, and return the page's path.

    It goes into `out`: by default the folder itself or, for several, `comparison` inside the first.
    `options` are those of `ReportSettings`.
    """
    settings = ReportSettings.parse(**options)
    runs = by_label([open_results(folder) for folder in _distinct(folders)])
    inputs = [
        (label, run.folder, run.provenance, run.skipped, run.corpus and run.corpus.fingerprint)
        for label, run in runs.items()
    ]
    key, key_of_export = (
        fingerprint([inputs, settings.model_dump() | {"export": export}, PACKAGE_VERSION])
        for export in (settings.export, True)
    )
    first = next(iter(runs.values())).folder
    target = results_folder(out if out is not None else first if len(runs) == 1 else first / "comparison")
    with exclusive(target / PAGE):
        if is_current(target, key, key_of_export):  # an export holds all that a plain report would
            note(f"Reusing {target / PAGE}: its results and settings are unchanged.")
            return target / PAGE
        with replacing(target, key) as staging:
            with connect(cluster, processes=True) as workers:
                parts = _draw(runs, staging / FIGURES, settings.export, workers)
            (staging / PAGE).write_bytes(report_html(parts, settings.page_megabytes).encode())
            (staging / SUMMARY).write_bytes(_summary_json(runs, _key_figures(parts[0])).encode())
    return target / PAGE


def summaries(folder: Location) -> dict[str, Summary]:
    """The headline of each store in a results folder: `connection`, `prediction` and `pilot`."""
    return open_results(folder).summaries


def key_figures(folder: Location) -> dict[str, Path]:
    """The PNG of the leading figures of the report in `folder`, by title."""
    folder = Path(folder).expanduser().resolve()
    figures = json.loads((folder / SUMMARY).read_bytes())["key_figures"]
    return {title: folder / name for title, name in figures.items()}


def _distinct(folders: Location | Iterable[Location]) -> list[Path]:
    given = [folders] if isinstance(folders, str | os.PathLike) else folders
    paths = list(dict.fromkeys(Path(folder).expanduser().resolve() for folder in given))
    if not 1 <= len(paths) <= MOST_RUNS:
        raise InputError(f"A report takes 1 to {MOST_RUNS} results folders, and {len(paths)} were given.")
    return paths


def _draw(runs: dict[str, Results], figures: Path, export: bool, workers: Workers) -> list[Part]:
    """With several runs, the files are those of the comparison; an export adds a folder for each run."""
    parts = []
    if len(runs) > 1:
        parts.append(_fill(Part("All runs"), comparison_jobs(runs, figures, export), workers))
    for (label, run), name in zip(runs.items(), file_names(runs), strict=True):
        folder = figures if len(runs) == 1 else figures / f"run_{name}" if export else None
        parts.append(_fill(Part(label, run), run_jobs(label, run, folder, export), workers))
    return parts


def _fill(part: Part, batches: dict[str, Callable[[], list[Job]]], workers: Workers) -> Part:
    """Each batch is described here while the workers draw the one before."""
    with ThreadPoolExecutor(1) as describer:
        described = describer.map(lambda describe: describe(), batches.values())
        for name, jobs in zip(batches, described, strict=True):
            done = dict(workers.map(operator.call, jobs, f"Drawing the {name}")) if jobs else {}
            for job in jobs:
                part.add(name, done[job])
    return part


def _key_figures(part: Part) -> dict[str, str]:
    """The first few figures of each kind of result."""
    figures = {}
    for kind in KINDS:
        drawn = [card for card in part.of(kind) if card.views[0].scene][:KEY_FIGURES_OF_A_KIND]
        figures |= {card.title: f"{FIGURES}/{file_stems(kind, card)[0]}.png" for card in drawn}
    return figures


def _summary_json(runs: dict[str, Results], figures: dict[str, str]) -> str:
    records = {label: run.record() for label, run in runs.items()}
    summary = {"runs": records} if len(runs) > 1 else next(iter(records.values()))
    return (
        json.dumps(summary | {"key_figures": figures}, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    )
