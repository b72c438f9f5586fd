"""The report stage: report.html, summary.json and the figures, from one results folder or several."""

import json
import operator
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ...storage.errors import InputError
from ...storage.files import exclusive, results_folder
from ...storage.store import PACKAGE_VERSION, fingerprint
from ...tasks.report.accessor import KINDS, section
from ...tasks.report.cards import by_name
from ...tasks.report.charts import Figure, Summary
from ...tasks.report.document import Part, report_html
from ...tasks.report.jobs import CardJob, TorusJob, file_names
from ...tasks.report.outputs import FIGURES, is_current, replacing
from ...tasks.report.results import Results, by_label, open_results
from ...tasks.report.settings import ReportSettings
from ..clusters.connection import ClusterChoice, connect
from ..clusters.workers import Workers
from ..console import note

Folder = str | os.PathLike[str]

PAGE, SUMMARY = "report.html", "summary.json"
MOST_RUNS = 100


def report(
    folders: Folder | Iterable[Folder],
    out: Folder | None = None,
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
    key = fingerprint([inputs, settings.model_dump(), PACKAGE_VERSION])
    first = next(iter(runs.values())).folder
    target = results_folder(out if out is not None else first if len(runs) == 1 else first / "comparison")
    with exclusive(target / PAGE):
        if is_current(target, key):
            note(f"Reusing {target / PAGE}: its results and settings are unchanged.")
            return target / PAGE
        with replacing(target, key) as staging:
            with connect(cluster, processes=True) as workers:
                parts, figures = _draw(runs, staging, settings.export, workers)
            (staging / PAGE).write_bytes(report_html(parts, settings.page_megabytes).encode())
            (staging / SUMMARY).write_bytes(_summary_json(runs, figures).encode())
    return target / PAGE


def summaries(folder: Folder) -> dict[str, Summary]:
    """The headline of each store in a results folder: `connection`, `prediction` and `pilot`."""
    return open_results(folder).summaries


def key_figures(folder: Folder) -> dict[str, Path]:
    """The PNG of the leading figures of the report in `folder`, by title."""
    folder = Path(folder).expanduser().resolve()
    figures = json.loads((folder / SUMMARY).read_bytes())["key_figures"]
    return {title: folder / name for title, name in figures.items()}


def _distinct(folders: Folder | Iterable[Folder]) -> list[Path]:
    given = [folders] if isinstance(folders, str | os.PathLike) else folders
    paths = list(dict.fromkeys(Path(folder).expanduser().resolve() for folder in given))
    if not 1 <= len(paths) <= MOST_RUNS:
        raise InputError(f"A report takes 1 to {MOST_RUNS} results folders, and {len(paths)} were given.")
    return paths


def _draw(
    runs: dict[str, Results], staging: Path, export: bool, workers: Workers
) -> tuple[list[Part], dict[str, str]]:
    """One run at a time, so that only one run's arrays are in memory. Also returns the key figures' files."""
    parts, leading = [], {}
    for part, jobs in _jobs(runs, staging / FIGURES, export):
        done: dict[Any, Any] = dict(workers.map(operator.call, jobs, "Drawing figures"))
        for job in jobs:
            if isinstance(job, TorusJob):
                part.torus = done[job]
                continue
            part.cards.append((job.section, done[job]))
            if job.folder == staging / FIGURES and isinstance(job.variants[0], Figure):
                leading.setdefault(job.section, []).append(
                    (job.variants[0].title, f"{FIGURES}/{job.stems[0]}.png")
                )
        parts.append(part)
    return parts, dict(figure for figures in leading.values() for figure in figures[:3])


def _jobs(
    runs: dict[str, Results], figures: Path, export: bool
) -> Iterator[tuple[Part, list[CardJob | TorusJob]]]:
    """With several runs, the files are those of the comparison; an export adds a folder for each run."""
    if len(runs) > 1:
        jobs: list[CardJob | TorusJob] = []
        for kind in KINDS:
            stores = {label: run.stores[kind] for label, run in runs.items() if kind in run.stores}
            items = section(kind).compare(stores) if len(stores) > 1 else []
            jobs += [CardJob(kind, variants, "", figures, export) for variants in by_name(items)]
        yield Part("All runs"), jobs
    for (label, run), name in zip(runs.items(), file_names(runs), strict=True):
        folder = figures if len(runs) == 1 else figures / f"run_{name}" if export else None
        jobs = [TorusJob(run.corpus, label, folder)] if run.corpus and not run.no_torus else []
        for kind, store in run.stores.items():
            jobs += [
                CardJob(kind, variants, label, folder, export)
                for variants in by_name(section(kind).describe(store))
            ]
        yield Part(label, run), jobs


def _summary_json(runs: dict[str, Results], figures: dict[str, str]) -> str:
    records = {label: run.record() for label, run in runs.items()}
    summary = {"runs": records} if len(runs) > 1 else next(iter(records.values()))
    return (
        json.dumps(summary | {"key_figures": figures}, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    )
