"""Replaces a report's files, remembering which they are, so that stale ones go and the user's own stay."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...storage.files import write_atomically
from ...storage.store import digest

FIGURES = "figures"
_RECORD = ".report.json"


def is_current(folder: Path, *keys: str) -> bool:
    """Whether the report in place was made from one of `keys`, and every file of it is as it was written."""
    made_from, files = _read_record(folder)
    return made_from in keys and all(
        (folder / name).is_file() and digest((folder / name).read_bytes()) == checksum
        for name, checksum in files.items()
    )


@contextmanager
def replacing(folder: Path, key: str) -> Iterator[Path]:
    """Yield an empty folder, whose files then take the place of the last report's."""
    staging = folder / ".report.partial"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    try:
        yield staging
        paths = sorted(path for path in staging.rglob("*") if path.is_file())
        new = {path.relative_to(staging).as_posix(): digest(path.read_bytes()) for path in paths}
        _, old = _read_record(folder)
        _write_record(folder, None, old | new)  # after a kill from here on, the next report clears up both
        for name in old.keys() - new.keys():
            (folder / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):  # it still holds something
                    (folder / parent).rmdir()
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).replace(folder / name)
        _write_record(folder, key, new)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _read_record(folder: Path) -> tuple[str | None, dict[str, str]]:
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        inside = (name for name in record["files"] if not Path(name).anchor and ".." not in Path(name).parts)
        return record["key"], {name: record["files"][name] for name in inside}
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return None, {}


def _write_record(folder: Path, key: str | None, files: dict[str, str]) -> None:
    write_atomically(folder / _RECORD, json.dumps({"key": key, "files": files}))
