"""The one way that a Zarr store is written and opened.

A store is built in a hidden folder beside its final place, gets a manifest of every file's size and
digest, and is then renamed into place. So a store is whole or absent, whenever its writer is killed.
"""

import glob
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from .errors import DamagedStoreError, InputError
from .files import MANIFEST, Location, exclusive, write_atomically

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1
PACKAGE_VERSION = version("filament-tracer")


def digest(content: Any) -> str:
    """A digest of bytes, or of any contiguous buffer."""
    return xxhash.xxh3_128_hexdigest(content)


def fingerprint(value: Any) -> str:
    """A digest of anything that JSON can hold."""
    return digest(json.dumps(value, sort_keys=True, default=str).encode())


@dataclass(frozen=True)
class Provenance:
    """All that decides a store's content. Equal provenance is the only ground for reuse."""

    kind: str
    settings: dict[str, Any]
    input_fingerprint: str
    format_version: int = FORMAT_VERSION
    package_version: str = PACKAGE_VERSION

    @property
    def key(self) -> str:
        return fingerprint(asdict(self))


@dataclass(frozen=True)
class Manifest:
    """What a complete store holds: `files` maps each relative path to its size and digest."""

    root: Path
    provenance: Provenance
    files: dict[str, tuple[int, str]] = field(repr=False)

    @property
    def fingerprint(self) -> str:
        """Changes whenever any byte of the store does; unchanged by moving the store."""
        return fingerprint(self.files)

    def read(self, name: str) -> bytes:
        """One file's bytes, checked against the manifest."""
        try:
            content = (self.root / name).read_bytes()
        except FileNotFoundError:
            raise damaged(self.root, f"{name} is missing") from None
        if digest(content) != self.files[name][1]:
            raise damaged(self.root, f"{name} has changed since it was written")
        return content

    def verify(self, contents: bool = True) -> None:
        """Check every file's digest or, without `contents`, only that it is there at its size."""
        for name, (size, _) in self.files.items():
            if contents:
                self.read(name)
            elif not (path := self.root / name).is_file() or path.stat().st_size != size:
                raise damaged(self.root, f"{name} is missing or cut short")


def damaged(root: Path, reason: str) -> DamagedStoreError:
    return DamagedStoreError(f"{root} is damaged: {reason}. Restore it, or rerun the command that wrote it.")


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{suffix}")


def _unfinished(path: Path) -> list[Path]:
    return list(path.parent.glob(f".{glob.escape(path.name)}.partial-*"))


def store_exists(path: Path) -> bool:
    return path.exists() or _beside(path, "previous").exists()


def read_manifest(path: Location, kind: str | None = None) -> Manifest:
    """The manifest of a finished store, whose files are not checked yet."""
    root = Path(path).expanduser().resolve()
    if not root.exists() and _beside(root, "previous").exists():
        root = _beside(root, "previous")  # its writer was killed between the two renames
    if not (root / MANIFEST).is_file():
        if _unfinished(root):
            raise DamagedStoreError(f"{root} is unfinished. Rerun the command that was writing it.")
        state = f"has no {MANIFEST}, so it is not a whole" if root.exists() else "does not exist; expected a"
        raise InputError(f"{root} {state} Filament Tracer {kind or 'result'} store. Check the path.")
    try:
        record = json.loads((root / MANIFEST).read_bytes())
        if record["provenance"]["format_version"] > FORMAT_VERSION:
            raise InputError(f"{root} was written by a newer Filament Tracer. Upgrade to read it.")
        files = {name: (size, checksum) for name, (size, checksum) in record["files"].items()}
        manifest = Manifest(root, Provenance(**record["provenance"]), files)
    except ValueError, KeyError, TypeError:
        raise damaged(root, "its manifest cannot be read") from None
    if kind and manifest.provenance.kind != kind:
        raise InputError(f"{root} is a {manifest.provenance.kind} store, not a {kind} store. Check the path.")
    return manifest


def open_store(path: Location, kind: str | None = None) -> "xr.Dataset":
    """Check a result store against its manifest, and open it; values load on first use."""
    import xarray as xr

    manifest = read_manifest(path, kind)
    manifest.verify()
    return xr.open_zarr(manifest.root, chunks=None, zarr_format=2, decode_timedelta=False)


class StoreWriter:
    """Builds one store in `staging`, which keeps what a killed attempt of equal provenance left."""

    def __init__(self, path: Path, provenance: Provenance, existing: Manifest | None) -> None:
        self.path = path
        self.provenance = provenance
        self.existing = existing
        self._staging = _beside(path, f"partial-{provenance.key[:12]}")
        self._scratch = _beside(path, f"partial-{provenance.key[:12]}-scratch")

    def is_current(self, contents: bool = True) -> bool:
        """Whether the store in place is whole and has this provenance, so that it can be reused."""
        if self.existing is None or self.existing.provenance.key != self.provenance.key:
            return False
        try:
            self.existing.verify(contents)
        except DamagedStoreError:
            return False
        return True

    @property
    def staging(self) -> Path:
        self._staging.mkdir(exist_ok=True)
        return self._staging

    @property
    def scratch(self) -> Path:
        """A folder for work in progress: it survives a kill, and goes at the commit."""
        self._scratch.mkdir(exist_ok=True)
        return self._scratch

    def write(self, dataset: "xr.Dataset") -> None:
        """Stage `dataset` in place of any staged before, with the provenance among its attributes."""
        variables = dataset.variables
        unitless = [n for n, v in variables.items() if v.dtype.kind in "fciub" and "units" not in v.attrs]
        if unitless:
            raise ValueError(f"variables without units: {unitless}")
        encoding = {name: {"chunks": _chunks(v.shape, v.dtype.itemsize)} for name, v in variables.items()}
        for name in (*variables, ".zmetadata", ".zattrs", MANIFEST):
            stale = self.staging / str(name)
            shutil.rmtree(stale) if stale.is_dir() else stale.unlink(missing_ok=True)
        dataset.drop_encoding().assign_attrs(asdict(self.provenance)).to_zarr(
            self.staging,
            mode="a",
            zarr_format=2,
            consolidated=True,
            encoding=encoding,
            write_empty_chunks=True,
        )

    def commit(self, known: Mapping[str, tuple[int, str]] | None = None) -> Manifest:
        """Put the staged store in place. `known` spares reading files whose size and digest are known."""
        staging = self.staging
        files = {}
        for path in sorted(path for path in staging.rglob("*") if path.is_file()):
            name = path.relative_to(staging).as_posix()
            if path.name.startswith(".tmp-") or path.suffix == ".partial":
                path.unlink()  # left by a killed write
            elif name != MANIFEST:
                files[name] = (known or {}).get(name) or (path.stat().st_size, digest(path.read_bytes()))
        record = {"provenance": asdict(self.provenance), "files": files}
        write_atomically(staging / MANIFEST, json.dumps(record))
        previous = _beside(self.path, "previous")
        if self.path.exists():
            self.path.rename(previous)
        staging.rename(self.path)
        for leftover in (previous, *_unfinished(self.path)):
            shutil.rmtree(leftover, ignore_errors=True)
        return Manifest(self.path, self.provenance, files)


def _chunks(shape: tuple[int, ...], itemsize: int, limit: int = 2**25) -> tuple[int, ...]:
    """As few chunks as stay under `limit` bytes each, since small files burden shared disks."""
    chunks = []
    for length in reversed(shape):
        chunks.insert(0, max(1, min(length, limit // itemsize)))
        itemsize *= chunks[0]
    return tuple(chunks)


@contextmanager
def store_writer(path: Location, provenance: Provenance) -> Iterator[StoreWriter]:
    """Take the lock on a store. A path that holds anything but a store of this kind is refused."""
    path = Path(path).expanduser().resolve()
    if path.exists() and not (path / MANIFEST).exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(
            f"{path} holds something other than a {provenance.kind} store. Choose another --out."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    with exclusive(path):
        previous = _beside(path, "previous")
        if previous.exists() and not path.exists():
            previous.rename(path)
        shutil.rmtree(previous, ignore_errors=True)
        existing = read_manifest(path, provenance.kind) if (path / MANIFEST).exists() else None
        writer = StoreWriter(path, provenance, existing)
        for stale in set(_unfinished(path)) - {writer._staging, writer._scratch}:
            shutil.rmtree(stale, ignore_errors=True)
        yield writer


def remove_store(path: Path, kind: str) -> None:
    """Delete an outdated result store, which first stops being visible under its name."""
    if not store_exists(path):
        return
    with store_writer(path, Provenance(kind, {}, "")) as writer:
        if writer.existing:
            outdated = _beside(writer.path, "partial-removed")
            writer.path.rename(outdated)
            shutil.rmtree(outdated)
