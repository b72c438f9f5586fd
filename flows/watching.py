"""Which shots of a watched folder are new, have changed, or can be skipped."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..storage.bout.sources import is_run
from ..storage.errors import InputError
from ..storage.files import results_folder, write_atomically
from ..storage.store import PACKAGE_VERSION, fingerprint
from .settings import FlowSettings

SEEN = ".watched"
_INPUT_SUFFIXES = (".nc", ".h5", ".hdf5", ".inp", ".settings")


@dataclass(frozen=True)
class WatchedShot:
    path: Path
    out: Path
    signature: str
    """Taken before the shot is read, so that frames written meanwhile bring it back next time."""
    state: Literal["new", "updated", "unchanged"]

    @property
    def name(self) -> str:
        return self.out.name

    def remember(self) -> None:
        write_atomically(self.out / SEEN, self.signature)


def scan(folder: Path, out: Path, settings: FlowSettings) -> list[WatchedShot]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the shots.")
    if settings.name:
        raise InputError("Watched shots are named after their folders. Leave out the name option.")
    runs = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".") and is_run(path)]
    if any(path.name.startswith("BOUT.dmp.") for path in runs):
        raise InputError(f"{folder} is itself a run. Watch the folder above it, or use `run`.")
    out, shots = results_folder(out), []
    for path in runs:
        results, signature = (
            out / path.name,
            fingerprint([_listing(path), settings.model_dump(), PACKAGE_VERSION]),
        )
        if not (results / SEEN).exists():
            state = "new"
        elif (results / SEEN).read_text() == signature and (results / "report.html").exists():
            state = "unchanged"
        else:
            state = "updated"
        shots.append(WatchedShot(path.resolve(), results, signature, state))
    return shots


def _listing(run: Path) -> list[tuple[str, int, int]]:
    listing = []
    for path in sorted(run.rglob("*")) if run.is_dir() else [run]:
        if path.suffix.lower() in _INPUT_SUFFIXES and ".restart." not in path.name:
            with suppress(OSError):  # a running job may have just removed it
                status = path.stat()
                listing.append((path.name, status.st_size, status.st_mtime_ns))
    return listing
