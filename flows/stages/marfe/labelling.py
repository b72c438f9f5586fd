"""`marfe label`: frames and signals to areas, refined labels and catalog intervals."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ....storage.camera import open_recording
from ....storage.errors import InputError
from ....storage.files import Location, results_folder
from ....storage.labels import Labelling, ShotRecord, split_of
from ....storage.shots.profile import load_profile, profile_text
from ....storage.store import Provenance, fingerprint, open_store, store_writer
from ....tasks.marfe.figures import image_steps, prior_figure
from ....tasks.marfe.image import Status, region_map
from ....tasks.marfe.inputs import Cleaner, is_observed
from ....tasks.marfe.labelled import Shots, catalog_labels, from_dataset, to_dataset
from ....tasks.marfe.observer import AREAS, STATUS, TIME, observe
from ....tasks.marfe.playback import latest
from ....tasks.marfe.refinement import NotFittableError, fit_refinement
from ....tasks.marfe.settings import LabelSettings
from ...clusters.connection import ClusterChoice, connect
from ...console import note, warn
from .pictures import save_figure
from .sources import Source, find_sources
from .stores import FIT_FILE, LABELS, PROFILE_FILE, Fitted, camera_of, cleaner_of, store_path

if TYPE_CHECKING:
    import xarray as xr

METHOD = "marfe_em"
"""The source's name in the catalog."""


def label(
    shots: Location | Iterable[Location],
    out: Location,
    *,
    machine: Location,
    cluster: ClusterChoice = None,
    **options: Any,
) -> "xr.Dataset":
    """Label the shots' cycles in `out`/marfe-labels.zarr and the event catalog, and draw the steps."""
    settings, profile = LabelSettings.parse(**options), load_profile(machine)
    camera = camera_of(profile)
    region_map(camera)
    sources = {source.number: source for source in find_sources(shots, profile, settings.camera)}
    given = None
    if settings.refinement:
        earlier = Fitted.open(settings.refinement, LABELS)
        earlier.require_camera(profile)
        earlier.require_refinement()
        given = earlier.fit
    inputs = fingerprint([profile_text(profile), given, [source.stamps() for source in sources.values()]])
    provenance = Provenance(LABELS, settings.model_dump(mode="json"), inputs)
    folder = results_folder(out)
    with store_writer(store_path(folder, LABELS), provenance) as writer:
        if writer.is_current():
            note(f"{writer.path} is up to date.")
        else:
            observed, warnings = _observe_all(sources.values(), cluster)
            splits = {shot: split_of(profile.name, shot) for shot in observed}
            training = {shot: observed[shot] for shot in observed if splits[shot] == "train"}
            fit = given or _fit(training, Cleaner(camera, None), settings)
            if fit["refinement"] is None:
                warnings.append(
                    f"Labels are not refined, as {fit['unfitted']}. Bright frames count as uncertain. "
                    "Label more shots together, or give --refinement a folder where that was done."
                )
            dataset = to_dataset(observed, splits, cleaner_of(camera, fit))
            writer.write(
                dataset.assign_attrs(machine=profile.name, synthetic=camera.synthetic, warnings=warnings)
            )
            (writer.staging / PROFILE_FILE).write_text(profile_text(profile), encoding="utf-8")
            (writer.staging / FIT_FILE).write_text(json.dumps(fit))
            writer.commit()
        dataset = open_store(writer.path).load()
        observed, cleaner = from_dataset(dataset), Fitted.open(folder, LABELS).cleaner
        _catalogue(folder, observed, sources, cleaner, machine)
        _draw(folder, observed, sources, cleaner)
    for warning in dataset.attrs["warnings"]:
        warn(warning)
    return dataset


def _observe(source: Source) -> np.ndarray | str:
    """The shot's observations, or why it cannot be read."""
    try:
        return observe(source.cycles(), camera_of(source.profile))
    except InputError as error:
        return f"Shot {source.number}: {error}"


def _observe_all(
    sources: Iterable[Source], cluster: ClusterChoice
) -> tuple[dict[int, np.ndarray], list[str]]:
    """A shot that cannot be read is left unassessed, and does not stop the others."""
    with connect(cluster, processes=True) as workers:
        results = {
            source.number: result for source, result in workers.map(_observe, sources, "Measuring frames")
        }
    observed = {shot: result for shot, result in sorted(results.items()) if isinstance(result, np.ndarray)}
    failures = [result for _, result in sorted(results.items()) if isinstance(result, str)]
    if not observed:
        raise InputError(failures[0])
    warnings = [f"{failure} The shot is left out." for failure in failures]
    for shot, observations in observed.items():
        if not is_observed(observations).any():
            reason = Status(np.bincount(observations[:, STATUS].astype(int)).argmax()).text
            warnings.append(
                f"Shot {shot} is never observable ({reason}). Check its times and the profile's limits."
            )
    return observed, warnings


def _fit(training: Shots, raw: Cleaner, settings: LabelSettings) -> dict[str, Any]:
    table = np.concatenate([np.empty((0, STATUS + 1)), *training.values()])
    table = table[is_observed(table)]
    try:
        refinement = fit_refinement(table, raw.bright(table), settings.use_time, settings.anchored)
    except NotFittableError as error:
        return {"refinement": None, "unfitted": str(error)}
    return {"refinement": refinement.to_json(), "seen": list(training)}


def _catalogue(
    folder: Path, observed: Shots, sources: dict[int, Source], cleaner: Cleaner, machine: Location
) -> None:
    from ....storage.catalog import Catalog

    catalog, camera = Catalog(folder), cleaner.camera
    registered, records, labellings = catalog.shots(), [], []
    profile = str(path.resolve() if (path := Path(machine).expanduser()).is_file() else machine)
    signals = ("camera", "plasma_current", camera.density, "core_temperature", "minor_radius")
    for shot, observations in observed.items():
        source, labels = sources[shot], list(catalog_labels(observations, cleaner))
        name = source.profile.name
        labellings.append(Labelling(name, shot, "marfe", labels, signals, source.recording.name))
        if (name, shot) not in registered:
            window = min(part.t_start_ms for part in labels), max(part.t_end_ms for part in labels)
            records.append(
                ShotRecord(name, shot, str(source.signals), profile, *window, synthetic=camera.synthetic)
            )
    catalog.register(records)
    catalog.replace(METHOD, "rule", labellings)


def _telling_frames(
    observed: Shots, sources: dict[int, Source], cleaner: Cleaner
) -> Iterator[tuple[str, np.ndarray]]:
    """The frame of median area among those kept, vetoed, rejected as a flash, and dark."""
    table = np.concatenate(list(observed.values()))
    shots = np.repeat(list(observed), [len(part) for part in observed.values()])
    seen, bright, kept = is_observed(table), cleaner.bright(table), cleaner.label(table)
    kinds = {
        "MARFE" if cleaner.refinement else "bright": seen & kept,
        "vetoed": seen & bright & ~kept,
        "flash": table[:, STATUS] == Status.FLASH,
        "dark": seen & ~bright,
    }
    for kind, mask in kinds.items():
        if len(cycles := np.flatnonzero(mask)):
            cycle = cycles[
                np.argsort(table[cycles, AREAS] @ cleaner.weights, kind="stable")[len(cycles) // 2]
            ]
            recording = open_recording(sources[shots.item(cycle)].recording)
            frame = next(recording.read(latest(recording.times(cleaner.camera), table[[cycle], TIME])))
            if frame is not None:
                yield f"{kind}: {shots[cycle]}, {1e3 * table[cycle, TIME]:g} ms", frame


def _draw(folder: Path, observed: Shots, sources: dict[int, Source], cleaner: Cleaner) -> None:
    table = np.concatenate([part[is_observed(part)] for part in observed.values()])
    frames = list(_telling_frames(observed, sources, cleaner))
    figures = {
        "marfe-steps.png": image_steps(frames, cleaner.camera) if frames else None,
        "marfe-prior.png": prior_figure(table, cleaner) if cleaner.refinement and len(table) else None,
    }
    for name, figure in figures.items():
        if figure:
            save_figure(figure, folder / name, cleaner.camera.synthetic)
        else:
            (folder / name).unlink(missing_ok=True)
