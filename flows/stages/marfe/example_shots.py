"""`marfe example`: synthetic shots, their profile and their hidden truth, as files."""

from pathlib import Path
from typing import Any

import numpy as np

from ....storage.errors import InputError
from ....storage.files import Location, atomic, results_folder, write_atomically
from ....storage.tables import write_csv
from ....tasks.marfe.settings import ExampleSettings
from ....tasks.marfe.synthetic import camera_section, synthetic_shot
from ...console import progress

_SIGNALS = {
    "plasma_current": {"path": "current", "unit": "A"},
    "core_density": {"path": "density", "unit": "m^-3"},
    "core_temperature": {"path": "temperature", "unit": "eV"},
    "minor_radius": {"path": "minor_radius", "unit": "m"},
}


def example(out: Location, **options: Any) -> Path:
    """Write `out`/marfe-example, with shots/, shots/camera/, profile.yaml and truth.csv, and return it."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    import yaml

    settings = ExampleSettings.parse(**options)
    folder = results_folder(out) / "marfe-example"
    numbers = {10_000 * (settings.seed + 1) + index: index for index in range(settings.shots)}
    if others := {path.stem for path in folder.glob("shots/[!.]*.parquet")} - set(map(str, numbers)):
        raise InputError(f"{folder} holds other shots, such as {min(others)}. Choose another --out.")
    (folder / "shots" / "camera").mkdir(parents=True, exist_ok=True)
    truth = []
    with progress("Writing synthetic shots", len(numbers)) as advance:
        for number, index in numbers.items():
            shot = synthetic_shot(settings.seed, index)
            with atomic(folder / "shots" / "camera" / f"{number}.npz") as path:
                np.savez(path, frames=shot.frames, time_s=shot.frame_times)
            with atomic(folder / "shots" / f"{number}.parquet") as path:
                pq.write_table(pa.table({"time": shot.time} | shot.signals), path)
            truth += [(number, ms, area) for ms, area in enumerate(shot.true_area.round(4).tolist())]
            advance()
    write_csv(folder / "truth.csv", ("shot", "time_ms", "area"), truth)
    if not (folder / "profile.yaml").exists():  # it may have been edited
        profile = {"name": "synthetic-marfe", "signals": _SIGNALS, "marfe": camera_section()}
        write_atomically(
            folder / "profile.yaml", yaml.safe_dump(profile, sort_keys=False, default_flow_style=None)
        )
    return folder
