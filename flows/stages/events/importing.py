"""The `events import` stage."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ....storage.catalog import Catalog
from ....storage.errors import InputError
from ....storage.files import Location, results_folder
from ....storage.labels import MODEL, PEAK_RULE, REVIEWED, RULE, Labelling, ShotRecord, State
from ....storage.shots.quantities import QUANTITIES
from ....tasks.events.label_tables import read_labels, read_logbook
from ....tasks.events.settings import ImportSettings
from ...console import note, warn
from .choices import choose_machine

_SHOWN_MEANINGS = 12


def import_labels(files: Location | Iterable[Location], out: Location, **options: Any) -> Path:
    """Add label tables, or logbook entries, to the catalog in `out`. One bad row stops all of them.

    Options are those of `ImportSettings`. Returns the path of `events.parquet`.
    """
    settings = ImportSettings.parse(**options)
    given = [files] if isinstance(files, str | os.PathLike) else files
    paths = list(dict.fromkeys(Path(file).expanduser().absolute() for file in given))
    if not paths:
        raise InputError("Name at least one table to import.")
    catalog = Catalog(out)
    machine = choose_machine(catalog, settings.machine)
    shots = {shot: record for (name, shot), record in catalog.shots().items() if name == machine}
    source = settings.source or (paths[0].parent.name if paths[1:] else paths[0].stem)

    if settings.logbook:
        entries = [entry for path in paths for entry in read_logbook(path, settings, shots)]
        results_folder(out)
        catalog.replace_logbook(source, machine, entries, whole=not settings.add)
        note(f"Kept {len(entries)} logbook entries as '{source}'. They are mentions, not labels.")
        return catalog.path

    if source.casefold() in (REVIEWED, RULE, PEAK_RULE, MODEL) and not settings.reviewer:
        raise InputError(f"'{source}' names labels that Filament Tracer writes. Give another with --source.")
    if unknown := [name for name in settings.derived_from if name not in QUANTITIES]:
        raise InputError(
            f"'{unknown[0]}' is not a signal. Give --derived-from some of: {', '.join(QUANTITIES)}."
        )
    labellings = _read(paths, settings, machine, shots)
    results_folder(out)
    count = (
        f"{sum(len(part.labels) for part in labellings)} labels of {len({p.shot for p in labellings})} shots"
    )
    if settings.reviewer:
        catalog.save_reviews(labellings, settings.reviewer)
        note(f"Saved {count} as reviewed by {settings.reviewer}.")
    else:
        replaced = catalog.replace(source, "import", labellings, whole=not settings.add)
        note(
            f"Imported {count} as '{source}'"
            + (f", in place of its {replaced} earlier ones." if replaced else ".")
        )
    note(f"Read as: {_tally(labellings)}.")
    _warn_of_stray_times(labellings, shots)
    return catalog.path


def _read(
    paths: list[Path], settings: ImportSettings, machine: str, shots: Mapping[int, ShotRecord]
) -> list[Labelling]:
    found: dict[tuple[int, str], Labelling] = {}
    for path in paths:
        imported = read_labels(path, settings, machine, shots)
        for text in imported.notes:
            note(text)
        for (shot, event), labels in imported.labels.items():
            earlier = found.get((shot, event), Labelling(machine, shot, event, []))
            dataset = ", ".join(filter(None, (earlier.dataset, path.name)))
            labels = [*earlier.labels, *labels]
            found[shot, event] = Labelling(machine, shot, event, labels, settings.derived_from, dataset)
    if not found:
        raise InputError(f"{paths[0]} has no rows left to import. Check --event and --rows.")
    return list(found.values())


def _tally(labellings: list[Labelling]) -> str:
    """What the rows were taken to mean, since an unknown word for a kind counts as present."""
    counts = Counter(
        f"{label.event} {label.state.words}" + f" {label.category[:40]!r}" * bool(label.category)
        for labelling in labellings
        for label in labelling.labels
    )
    shown = [f"{count} {meaning}" for meaning, count in counts.most_common(_SHOWN_MEANINGS)]
    return ", ".join(shown) + ", and others" * (len(counts) > len(shown))


def _warn_of_stray_times(labellings: list[Labelling], shots: Mapping[int, ShotRecord]) -> None:
    for labelling in labellings:
        record = shots.get(labelling.shot)
        times = [label.t_end_ms for label in labelling.labels if label.state == State.PRESENT]
        if not times or record is None or record.t_start_ms is None or record.t_end_ms is None:
            continue
        if min(times) > 2 * record.t_end_ms or max(times) < max(record.t_start_ms, record.t_end_ms / 500):
            warn(
                f"The labels of shot {record.shot} end between {min(times):g} and {max(times):g} ms, but its "
                f"plasma is from {record.t_start_ms:.0f} to {record.t_end_ms:.0f} ms. Check the time unit."
            )
            return
