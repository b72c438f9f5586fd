"""Safe writing: whole files or none, one writer per output, and never over someone else's files."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import InputError

type Location = str | os.PathLike[str]

RESULTS_MARKER = ".filament-tracer"
MANIFEST = ".manifest.json"
_NO_ROOM_BYTES = 2**16
_LOCKS_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, 524)  # 524: Cray DVS, as at NERSC


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has finished writing it."""
    temporary = path.with_name(f".tmp-{uuid.uuid4().hex[:12]}-{path.name}")
    try:
        yield temporary
        with temporary.open("rb") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except Exception as error:
        # NumPy, torch and others report a short write in their own ways, without its cause.
        if path.parent.is_dir() and shutil.disk_usage(path.parent).free < _NO_ROOM_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def exclusive(path: Path, wait: float = 0) -> Iterator[None]:
    """Hold the right to write `path`. The operating system releases it when the process dies."""
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=wait, fallback_to_soft=False)
    try:
        lock.acquire()
    except Timeout:
        raise BusyError(f"Another command is writing {path}. Wait for it, or choose another --out.") from None
    except OSError as error:
        if error.errno not in _LOCKS_UNSUPPORTED:
            raise
        raise InputError(f"{path} is on a file system without locks. Put --out on scratch space.") from None
    try:
        yield
    finally:
        lock.release()


class BusyError(InputError):
    """Another live process holds the output."""


def results_folder(path: str | os.PathLike[str]) -> Path:
    """Create or recognise a results folder. One that holds only other things is refused, untouched."""
    folder = Path(path).expanduser().resolve()
    if folder.exists() and not (folder / RESULTS_MARKER).exists():
        if not folder.is_dir() or (folder / MANIFEST).exists():
            raise InputError(f"{folder} is not a results folder. Give --out a new or empty folder.")
        foreign = sorted(
            entry.name
            for entry in folder.iterdir()
            if not entry.name.startswith(".") and not (entry / MANIFEST).exists()
        )
        if foreign:
            raise InputError(
                f"{folder} holds files that are not Filament Tracer results, such as {foreign[0]}. "
                "Give --out a new or empty folder."
            )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / RESULTS_MARKER).touch()
    return folder
