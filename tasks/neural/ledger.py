"""A record of every use of held-out frames, so that retrying until a model wins shows in the verdict.

Frames are recognised by their content, so an entry still counts after the corpus has been moved, renamed,
grown or ingested again. Each entry is one small file, kept both in the results folder and in the user's
ledger, which is shared by all results folders.
"""

import json
import os
import uuid
import warnings
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...storage.errors import InputError
from ...storage.files import write_atomically
from ...storage.store import digest

if TYPE_CHECKING:
    from ...storage.corpus.reader import Corpus

LOCAL_LEDGER = ".ledger"


@dataclass(frozen=True)
class Entry:
    name: str
    when: str
    what: str
    folder: str
    held_out_time_range: tuple[float, float]
    marks: list[str]
    """Short digests of the held-out midplane frames."""


def user_ledger() -> Path:
    """`FILAMENT_TRACER_LEDGER` names a folder that a whole group can share."""
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return Path(os.environ.get("FILAMENT_TRACER_LEDGER") or state / "filament-tracer" / "ledger")


def frame_marks(corpus: "Corpus", time_range: tuple[float, float]) -> list[str]:
    """A digest of each midplane frame from the first time to the last, in seconds, both included."""
    start, stop = np.searchsorted(corpus.time, np.add(time_range, np.array([-0.25, 0.25]) * corpus.cadence))
    fields = [name for name in ("Ne", "Te") if name in corpus.fields] or corpus.fields[:1]
    planes = (corpus.read(name, corpus.geometry.y_midplane, slice(int(start), int(stop))) for name in fields)
    return [digest(frame.tobytes())[:16] for plane in planes for frame in plane if frame.min() < frame.max()]


def record_scoring(corpus: "Corpus", out: Path, held_out_time_range: tuple[float, float], what: str) -> Entry:
    """Note that `what` used the frames from the first held-out time to the last, in seconds."""
    now = datetime.now(UTC)
    span = (float(held_out_time_range[0]), float(held_out_time_range[1]))
    name = f"{now:%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:8]}.json"
    entry = Entry(name, f"{now:%Y-%m-%d %H:%M:%S} UTC", what, str(out), span, frame_marks(corpus, span))
    _write(Path(out) / LOCAL_LEDGER, entry)
    try:
        _write(user_ledger(), entry)
    except OSError as error:
        warnings.warn(
            f"This scoring is recorded only in {out}, as the ledger cannot be written ({error}). "
            "Set FILAMENT_TRACER_LEDGER to a folder that can.",
            stacklevel=2,
        )
    return entry


def _write(folder: Path, entry: Entry) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / entry.name, json.dumps(asdict(entry)))


def _read(*ledgers: Path) -> list[Entry]:
    files = {path.name: path for ledger in ledgers for path in ledger.glob("[0-9]*T*.json")}
    return [_entry(files[name]) for name in sorted(files)]


def _entry(path: Path) -> Entry:
    try:
        return Entry(**json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{path} is not a readable ledger entry. Restore it, or move it away.") from None


def own_entries(out: Path) -> list[Entry]:
    """Those recorded for one results folder, oldest first."""
    return _read(out / LOCAL_LEDGER)


def uses_of(marks: Iterable[str], results_folders: Iterable[Path]) -> list[Entry]:
    """The entries, oldest first, that held out any of these frames."""
    wanted = set(marks)
    entries = _read(user_ledger(), *(folder / LOCAL_LEDGER for folder in results_folders))
    return [entry for entry in entries if not wanted.isdisjoint(entry.marks)]
