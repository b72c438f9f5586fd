"""Things to start from: synthetic shots, and a copy of a shipped profile."""

from pathlib import Path
from typing import Any

from ....storage.errors import InputError
from ....storage.files import Location, results_folder, write_atomically
from ....storage.shots.profile import shipped_path
from ....storage.tables import write_csv
from ....tasks.events.settings import ExampleSettings
from ...console import progress

TRUTH_FILE = "planted.csv"


def example(out: Location, **options: Any) -> Path:
    """Write synthetic shots to `out`/shots, which is returned, and their events to `out`/planted.csv."""
    from ....tasks.events.synthetic.shots import write_shot

    settings = ExampleSettings.parse(**options)
    folder = results_folder(out)
    rows = []
    with progress("Writing synthetic shots", settings.shots) as advance:
        for number in range(settings.first, settings.first + settings.shots):
            for row in write_shot(folder / "shots", number, settings.phenomena).labels:
                rows.append(
                    (
                        number,
                        row.event,
                        row.state.words,
                        row.t_start_ms,
                        row.t_end_ms,
                        row.category,
                        row.iscrowd,
                    )
                )
            advance()
    write_csv(
        folder / TRUTH_FILE,
        ("shot", "event", "state", "t_start_ms", "t_end_ms", "category_name", "iscrowd"),
        rows,
    )
    return folder / "shots"


def profile(machine: str, out: Location) -> Path:
    """Copy a shipped profile, with its comments, to a new file."""
    source, path = shipped_path(machine), Path(out).expanduser()
    if source is None:
        raise InputError(f"'{machine}' is not a shipped machine. Choose mast or diii-d.")
    if path.exists() or not path.parent.is_dir():
        raise InputError(f"{path} exists already, or its folder does not. Give --out a new file's name.")
    write_atomically(path, source.read_bytes())
    return path
