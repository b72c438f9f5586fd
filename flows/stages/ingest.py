"""The ingest stage: from BOUT++ output to a corpus, reading only what the corpus does not have yet."""

from functools import partial
from pathlib import Path
from typing import Any

from ...storage.bout.overview import overview
from ...storage.bout.run import open_run
from ...storage.bout.sources import Paths, locate
from ...storage.corpus.build import build
from ...storage.corpus.existing import damaged_files, examine
from ...storage.corpus.jobs import Block, Job, Outcome, make_jobs, run_job
from ...storage.corpus.plan import make_plan, widened
from ...storage.corpus.reader import KIND
from ...storage.corpus.settings import IngestSettings, RunSettings
from ...storage.files import Location
from ...storage.store import Provenance, fingerprint, store_exists, store_writer
from ..clusters.connection import ClusterChoice, connect
from ..console import note

PROCESSES_FROM_VALUES = 5e7
"""Below this, starting worker processes takes longer than threads lose to Python's lock."""


def ingest(runs: Paths, out: Location, *, cluster: ClusterChoice = None, **options: Any) -> Path:
    """Write, extend or repair the corpus `out` from one run or its restart segments, and return its path.

    The options are those of `IngestSettings`. An unchanged run is recognised without opening its dumps.
    """
    settings = IngestSettings.parse(**options)
    sources = locate(runs, settings)
    provenance = Provenance(
        KIND,
        settings.model_dump(mode="json", exclude={"grid", "stage_dir", "verify"}),
        fingerprint([source.signature for source in sources]),
    )
    run = None if store_exists(Path(out).expanduser()) else open_run(sources, settings)
    with store_writer(out, provenance) as writer:
        damaged = damaged_files(writer.existing, settings.verify) if writer.existing else frozenset()
        if writer.existing and writer.existing.provenance.key == provenance.key and not damaged:
            note(f"Reusing {writer.path}: the run and the settings are unchanged.")
            return writer.path
        if damaged:
            note(f"Repairing {len(damaged)} damaged files of {writer.path}.")
        existing, old = examine(writer.existing, damaged)
        settings = widened(settings, old)
        if run is None or old:
            run = open_run(sources, settings)
        plan = make_plan(run, settings, existing, old)
        for text in plan.notes:
            note(text)
        stage_dir = settings.stage_dir and settings.stage_dir.expanduser().absolute()
        metadata = build(writer, run, plan, partial(_run_jobs, cluster=cluster), stage_dir)
    for text in metadata.about.notes:
        note(text)
    return writer.path


def _run_jobs(rows: list[list[Block]], template: Job, cluster: ClusterChoice) -> Outcome:
    frames = sum(len(block.series) * len(block.time) for row in rows for block in row)
    large = frames * template.layout.nx * template.layout.nz > PROCESSES_FROM_VALUES
    with connect(cluster, processes=large and any(d.holds_the_gil for d in template.dumps)) as workers:
        results = workers.map(run_job, make_jobs(rows, template, workers.count), "Ingesting")
        return sum((outcome for _, outcome in results), Outcome({}, [], []))


def inspect(runs: Paths, **options: Any) -> dict[str, Any]:
    """What a run holds, from its headers alone. The options are those of `RunSettings`."""
    settings = IngestSettings.parse(**RunSettings.parse(**options).given())
    return overview(open_run(locate(runs, settings), settings, thorough=True))
