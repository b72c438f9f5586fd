"""Small catalogs, written as rows of (state, start, end[, category[, iscrowd]])."""

from filament_tracer.storage.catalog import Catalog
from filament_tracer.storage.files import results_folder
from filament_tracer.storage.labels import Label, Labelling, ShotRecord, State

ABSENT, PRESENT, UNCERTAIN, BLIND = State


def labelling(shot, event, *rows, machine="mast", signals=()):
    return Labelling(machine, shot, event, [Label(event, *row) for row in rows], signals)


def single(time):
    return PRESENT, time, time, "", False


def new_catalog(folder, shots=(), window=(0, 100)):
    catalog = Catalog(results_folder(folder))
    catalog.register(ShotRecord("mast", shot, f"{shot}.zarr", "mast", *window) for shot in shots)
    return catalog


def intervals(catalog, *columns, **wanted):
    rows = catalog.read(columns or ["state", "t_start_ms", "t_end_ms"], **wanted).to_pylist()
    return [tuple(row.values()) for row in rows]


def synthetic_catalog(folder, numbers, events):
    """Synthetic shots, and their planted events by phenomenon."""
    from filament_tracer.storage.shots.shot import open_shot
    from filament_tracer.tasks.events.synthetic.shots import write_shot

    catalog, shots = (
        new_catalog(folder / "results"),
        [write_shot(folder / "shots", n, events) for n in numbers],
    )
    windows = ([1e3 * time for time in open_shot(shot.path, "synthetic").window] for shot in shots)
    catalog.register(
        ShotRecord("synthetic", shot.number, str(shot.path), "synthetic", *window, synthetic=True)
        for shot, window in zip(shots, windows, strict=True)
    )
    return catalog, {event: [shot.truth(event) for shot in shots] for event in events}
