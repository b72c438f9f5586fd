"""`marfe score`: every model on the shots that none of them has seen."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ....storage.errors import InputError
from ....storage.files import Location
from ....storage.store import Provenance, digest, fingerprint, open_store, store_writer
from ....storage.tables import write_csv
from ....tasks.marfe.inputs import Cleaner
from ....tasks.marfe.labelled import Shots, from_dataset
from ....tasks.marfe.observer import TIME
from ....tasks.marfe.references import Reference, presence, read_truth
from ....tasks.marfe.settings import ScoreSettings
from ....tasks.neural.requirement import require_torch
from ...console import note
from .stores import LABELS, MODEL, SCORES, Fitted, store_path

if TYPE_CHECKING:
    import xarray as xr


def score(results: Location, **options: Any) -> "xr.Dataset":
    """Write `results`/marfe-scores.zarr, .csv and .html. The most independent reference comes first."""
    settings = ScoreSettings.parse(**options)
    require_torch("Scoring the MARFE forecaster")
    labels, model = Fitted.open(results, LABELS), Fitted.open(settings.model or results, MODEL)
    model.require_camera(labels.profile)
    model.manifest.verify()
    folder, cleaner, seen = labels.manifest.root.parent, model.cleaner, set(model.fit["seen"])
    shots = {
        shot: part
        for shot, part in from_dataset(open_store(labels.manifest.root)).items()
        if shot not in seen
    }
    if not shots:
        raise InputError(
            f"The model has seen every shot in {folder}. Label more: about one in ten is kept for testing."
        )
    references = (
        {"true": Reference(read_truth(settings.truth, shots), independent=True)} if settings.truth else {}
    )
    references |= _catalog_references(folder, labels.profile.name, shots)
    for name, source in (("raw", Cleaner(cleaner.camera, None)), ("refined", cleaner)):
        references[name] = Reference({shot: source.area(part) for shot, part in shots.items()})

    areas = {
        name: {shot: digest(area) for shot, area in part.areas.items()} for name, part in references.items()
    }
    inputs = fingerprint([labels.manifest.fingerprint, model.manifest.fingerprint, areas])
    with store_writer(
        store_path(folder, SCORES), Provenance(SCORES, settings.model_dump(mode="json"), inputs)
    ) as writer:
        if writer.is_current():
            note(f"{writer.path} is up to date.")
        else:
            from ....tasks.marfe.models import Models
            from ....tasks.marfe.scores import Scorer

            models = Models.load(model.manifest.root, model.fit["networks"], cleaner, model.fit["logistic"])
            horizon, rise = (model.manifest.provenance.settings[name] for name in ("horizon_ms", "rise"))
            scorer = Scorer(
                shots, models.scores(shots), model.fit["thresholds"], cleaner, horizon, rise, settings.seed
            )
            about = {
                "machine": labels.profile.name,
                "synthetic": cleaner.camera.synthetic,
                "scored_shots": list(shots),
            }
            writer.write(scorer.dataset(references).assign_attrs(about))
            writer.commit()
        dataset = open_store(writer.path).load()
        _publish(dataset, folder)
    return dataset


def _catalog_references(folder: Path, machine: str, shots: Shots) -> Iterator[tuple[str, Reference]]:
    """Reviewed and imported MARFE labels of these shots, by source."""
    from ....storage.catalog import Catalog, grouped

    catalog, wanted = Catalog(folder), {"event": "marfe", "machine": machine, "shot": list(shots)}
    for method in sorted(set(catalog.read(layer=["review", "import"], **wanted)["method"].to_pylist())):
        rows = grouped(catalog.read(method=method, **wanted))
        areas = {shot: presence(part, shots[shot][:, TIME]) for (_, shot, _), part in rows.items()}
        yield f"catalog's {method}", Reference(areas, independent=True, intervals_only=True)


def _publish(dataset: "xr.Dataset", folder: Path) -> None:
    from ....tasks.marfe.summaries import describe
    from ....tasks.report.page import write_page

    order = ["reference", "model", "metric", "bound"]
    table = dataset[["score", "lead"]].to_dataframe(order)
    bounds = table.to_numpy().reshape(-1, 3, 2).transpose(0, 2, 1).reshape(-1, 6).tolist()
    rows = ((*key[:3], *numbers) for key, numbers in zip(table.index[::3], bounds, strict=True))
    write_csv(
        folder / f"{SCORES}.csv", (*order[:3], "value", "low", "high", "lead", "lead_low", "lead_high"), rows
    )
    title = "MARFE forecast, after Dong et al." + (" (synthetic shots)" if dataset.attrs["synthetic"] else "")
    write_page(folder / f"{SCORES}.html", title, describe(dataset))
    note(f"Wrote {folder / SCORES}.html")
