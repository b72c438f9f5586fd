"""The `events train` and `events apply` stages."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ....storage.catalog import Catalog, catalog_rows
from ....storage.errors import InputError
from ....storage.files import Location, exclusive, write_atomically
from ....storage.labels import MODEL, REVIEWED, RULE, Labelling, split_of
from ....storage.store import Manifest, Provenance, fingerprint, read_manifest, store_writer
from ....storage.tables import write_csv
from ....tasks.events.comparison import Rows, compare
from ....tasks.events.learning import gate
from ....tasks.events.learning.features import LEARNED
from ....tasks.events.learning.folds import (
    Labeller,
    fit_fold,
    make_folds,
    prepare,
    training_record,
    weights_file,
)
from ....tasks.events.lexicon import parse_term
from ....tasks.events.settings import ApplySettings, LabellerChoice, TrainSettings
from ....tasks.neural.requirement import require_torch
from ...clusters.connection import ClusterChoice, connect
from ...clusters.workers import Workers
from ...console import note, warn
from .choices import check_sources, choose_machine
from .scoring import source_rows

KIND = "event labeller"
_RECORD_FILE = "training.json"
_SHOTS_PER_BLOCK = 8


def train(results: Location, *, cluster: ClusterChoice = None, **options: Any) -> pd.DataFrame:
    """Fit a labeller in shot-grouped folds, and put its labels in the catalog if it passes the gate.

    Options are those of `TrainSettings`. Returns its scores on unseen shots, against the training
    labels and the reviewed ones; `attrs` holds "released", "verdict" and "warnings".
    """
    settings = TrainSettings.parse(**options)
    catalog = Catalog.open(results)
    job = _Job(catalog, settings, catalog.folder)
    check_sources(
        catalog, [settings.labels], catalog.sources(event=job.event, machine=job.machine), "--labels"
    )
    if settings.labels == MODEL:
        raise InputError("A model cannot learn from its own labels. Give --labels another source.")
    # The test split stays unseen by both training and the gate, for `score --split test`.
    wanted = {"event": job.event, "machine": job.machine, "split": ["train", "val"]}
    sources = {name: source_rows(catalog, name, **wanted) for name in (settings.labels, REVIEWED, RULE)}
    if unknown := sorted(shot for _, shot in sources[settings.labels] if shot not in job.shots):
        warn(
            f"{len(unknown)} labelled shots, such as {unknown[0]}, are excluded or unknown to `events label`."
        )
    job.path.parent.mkdir(exist_ok=True)
    with exclusive(job.verdict_file), connect(cluster, processes=True) as workers:
        manifest = _fit(job, settings, sources[settings.labels], workers)
        judged = {shot for name in (settings.labels, REVIEWED) for _, shot in sources[name]}
        labellings = job.label(manifest, judged, workers)
        scores = _judge(job, settings, labellings, sources)
        released = scores.attrs["released"]
        if released:
            labellings += job.label(manifest, set(job.shots) - judged, workers)
        write_csv(
            job.path.with_name(f"{job.path.name}.scores.csv"),
            list(scores.columns),
            scores.itertuples(index=False),
        )
        verdict = {"model": manifest.fingerprint, "settings": settings.model_dump(), **scores.attrs}
        write_atomically(job.verdict_file, json.dumps(verdict, indent=1))
        nothing = [Labelling(job.machine, 0, job.event, [])]
        if catalog.replace(MODEL, "model", labellings if released else nothing, whole=True) and not released:
            note(f"The earlier model's {job.event} labels are withdrawn with it.")
    return scores


def apply(results: Location, *, cluster: ClusterChoice = None, **options: Any) -> Path:
    """Label every shot of the catalog with a released model. Options are those of `ApplySettings`."""
    settings = ApplySettings.parse(**options)
    catalog = Catalog.open(results)
    job = _Job(
        catalog, settings, Catalog(settings.trained_in).folder if settings.trained_in else catalog.folder
    )
    if not job.verdict_file.exists():
        raise InputError(
            f"{job.path.parent} has no {job.event} model for {job.machine}. Run `events train` first."
        )
    manifest, verdict = read_manifest(job.path, KIND), json.loads(job.verdict_file.read_bytes())
    manifest.verify()
    if verdict["model"] != manifest.fingerprint:
        raise InputError(f"{job.path} has not been through the gate. Run `events train` again.")
    if not verdict["released"]:
        raise InputError(f"{job.path} cannot be applied. {verdict['verdict']}")
    with connect(cluster, processes=True) as workers:
        labellings = job.label(manifest, set(job.shots), workers)
    if read_manifest(job.path, KIND).fingerprint != manifest.fingerprint:
        raise InputError(f"{job.path} was trained again meanwhile. Rerun this command.")
    catalog.replace(MODEL, "model", labellings)
    note(f"Labelled {job.event} in {len(labellings)} shots as '{MODEL}'.")
    return catalog.path


class _Job:
    """One phenomenon on one machine: its shots, and where its model is kept."""

    def __init__(self, catalog: Catalog, choice: LabellerChoice, folder: Path) -> None:
        self.event, self.machine = parse_term(choice.event).event, choose_machine(catalog, choice.machine)
        if self.event not in LEARNED:
            raise InputError(
                f"There is no learned labeller of {self.event}. Choose from {', '.join(LEARNED)}."
            )
        if self.event != "rwm":
            require_torch(f"The {self.event} labeller")
        self.shots = {
            r.shot: r for r in catalog.shots().values() if r.machine == self.machine and not r.excluded
        }
        self.path = folder / "labellers" / f"{self.machine}-{self.event}"
        self.verdict_file = self.path.with_name(f"{self.path.name}.gate.json")

    def label(self, manifest: Manifest, shots: set[int], workers: Workers) -> list[Labelling]:
        labeller = Labeller(self.event, manifest.root, **json.loads(manifest.read(_RECORD_FILE)))
        records = [self.shots[shot] for shot in sorted(shots & set(self.shots))]
        blocks = [
            records[start : start + _SHOTS_PER_BLOCK] for start in range(0, len(records), _SHOTS_PER_BLOCK)
        ]
        labellings = []
        for _, results in workers.map(labeller.label, blocks, "Labelling shots") if blocks else ():
            for result in results:
                if isinstance(result, Labelling):
                    labellings.append(result)
                else:
                    warn(f"Left out: {result}")
        return labellings


def _fit(job: _Job, settings: TrainSettings, labels: Rows, workers: Workers) -> Manifest:
    """Finished folds are kept, so a killed run resumes, and new reviews of other shots need no new fit."""
    blocks = [
        (job.shots[shot], rows) for (machine, shot), rows in labels.items()
        if shot in job.shots and split_of(machine, shot) == "train"
    ]  # fmt: skip
    with _emptied(job.path.with_name(f".{job.path.name}.examples")) as folder:
        read = partial(prepare, job.event, folder, settings.unmarked == "absent")
        shots = [shot for _, shot in workers.map(read, blocks, "Reading shots") if shot] if blocks else []
        folds = make_folds(shots, settings.folds, settings.seed)
        decisive = settings.model_dump(include={"folds", "steps", "seed"}) | {"event": job.event}
        provenance = Provenance(
            KIND, decisive, fingerprint(sorted((shot.shot, shot.digest) for shot in shots))
        )
        with store_writer(job.path, provenance) as writer:
            if writer.existing and writer.is_current():
                note(f"Reusing {job.path}: its shots, labels and settings are unchanged.")
                return writer.existing
            waiting = [fold for fold in folds if not weights_file(writer.staging, fold.index).exists()]
            fit = partial(fit_fold, job.event, writer.staging, settings.steps, settings.seed)
            list(workers.map(fit, waiting, "Training folds"))
            write_atomically(writer.staging / _RECORD_FILE, json.dumps(training_record(folds)))
            return writer.commit()


@contextmanager
def _emptied(folder: Path) -> Iterator[Path]:
    folder.mkdir(exist_ok=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _judge(
    job: _Job, settings: TrainSettings, labellings: list[Labelling], sources: dict[str, Rows]
) -> pd.DataFrame:
    ours = {(p.machine, p.shot): list(catalog_rows([p], MODEL, "model")) for p in labellings if p.labels}
    records = {(job.machine, shot): record for shot, record in job.shots.items()}
    scores, warnings = {}, []
    for reference in dict.fromkeys((settings.labels, REVIEWED)):
        rivals = {MODEL: ours} | ({RULE: sources[RULE]} if reference != RULE else {})
        # --unmarked describes the training labels; it says nothing of what a reviewer left unmarked.
        grading = (
            settings
            if reference == settings.labels
            else settings.model_copy(update={"unmarked": "unassessed"})
        )
        scores[reference], cautions = compare(
            job.event, reference, sources[reference], rivals, records, grading
        )
        warnings += cautions if sources[reference] else []
    has_rule = any(record["source"] == RULE for record in scores[REVIEWED])
    missed = list(gate.failures(scores[REVIEWED], settings, has_rule))
    table = pd.DataFrame([record for found in scores.values() for record in found])
    verdict = (
        f"Not released: {'; '.join(missed)}."
        if missed
        else f"Released: its labels are in the catalog as '{MODEL}'."
    )
    table.attrs = {"released": not missed, "verdict": verdict, "warnings": list(dict.fromkeys(warnings))}
    return table
