"""The corpus's chunk files: one field, one plane and one block of frames each, as Zarr v2 lays them out."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numcodecs import Blosc, blosc  # pyright: ignore[reportAttributeAccessIssue]

from ..errors import DamagedStoreError
from ..store import digest

# Workers are the parallelism; Blosc's own threads would also make the bytes differ from run to run.
blosc.use_threads = False

CODEC = Blosc("lz4", clevel=5, shuffle=Blosc.SHUFFLE)
HEAT_FLUX = "q"
UNITS = {
    "Ne": "m^-3",
    "Te": "eV",
    "Ti": "eV",
    "Pe": "Pa",
    "Pi": "Pa",
    "phi": "V",
    "Vi": "m/s",
    "NVi": "kg/m^2/s",
    HEAT_FLUX: "W/m^2",
}

type Entries = dict[str, tuple[int, str]]
"""The size and digest of files, by their path within a store."""


@dataclass(frozen=True)
class Layout:
    """Which chunks a corpus has for each block of frames."""

    fields: tuple[str, ...]
    planes: tuple[int, ...]
    plates: tuple[int, ...]
    chunk_frames: int
    nx: int
    nz: int

    @property
    def chunk_shape(self) -> tuple[int, int, int]:
        return self.chunk_frames, self.nx, self.nz

    def planes_of(self, field: str) -> tuple[int, ...]:
        return self.plates if field == HEAT_FLUX else self.planes

    @property
    def series(self) -> list[tuple[str, int]]:
        """Every stored pair of field and y."""
        return [(field, y) for field in self.fields for y in self.planes_of(field)]

    def name(self, field: str, y: int, block: int) -> str:
        return f"{field}/{block}.0.{self.planes_of(field).index(y)}.0"

    def blocks(self, frames: int) -> list[slice]:
        step = self.chunk_frames
        return [slice(start, min(start + step, frames)) for start in range(0, frames, step)]


def write_chunk(path: Path, values: np.ndarray, chunk_frames: int) -> tuple[int, str]:
    """Write (time, x, z) values, padded to a whole chunk, and return the file's size and digest."""
    if len(values) < chunk_frames:
        padded = np.zeros((chunk_frames, *values.shape[1:]), "<f4")
        padded[: len(values)] = values
        values = padded
    content = CODEC.encode(np.ascontiguousarray(values, "<f4"))
    path.parent.mkdir(parents=True, exist_ok=True)
    # By rename, as the name may be a hard link into the corpus in use, or a block may be running twice.
    temporary = path.with_name(f".tmp-{os.urandom(6).hex()}")
    with temporary.open("wb") as file:
        file.write(content)
        file.flush()
        if hasattr(os, "posix_fadvise"):
            # Starts the disk writing now, so that the sync before the commit has little to wait for.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    temporary.replace(path)
    return len(content), digest(content)


def is_intact(path: Path, entry: tuple[int, str]) -> bool:
    return path.is_file() and digest(path.read_bytes()) == entry[1]


@dataclass(frozen=True)
class StoredChunks:
    """Chunks on disk, read only after their digest has been checked."""

    root: Path
    layout: Layout
    entries: Entries

    def read(self, field: str, y: int, frames: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """The (time, x, z) values of the stored frames numbered `frames`."""
        length, nx, nz = self.layout.chunk_shape
        result = np.empty((len(frames), len(range(nx)[rows]), nz), np.float32)
        blocks, within = np.divmod(frames, length)
        for block in np.unique(blocks):
            content = self._content(self.layout.name(field, y, int(block)))
            places = np.flatnonzero(blocks == block)
            target, source = as_slice(places), as_slice(within[places])
            whole = isinstance(target, slice) and isinstance(source, slice) and len(places) == length
            if whole and rows.indices(nx) == (0, nx, 1):
                CODEC.decode(content, out=result[target])
            else:
                chunk = np.frombuffer(CODEC.decode(content), "<f4").reshape(length, nx, nz)
                result[target] = chunk[source, rows]
        return result

    def _content(self, name: str) -> bytes:
        try:
            content = (self.root / name).read_bytes()
        except FileNotFoundError:
            content = None
        if content is None or digest(content) != self.entries[name][1]:
            raise DamagedStoreError(
                f"{self.root} is damaged, or was extended while being read: {name} "
                f"{'is missing' if content is None else 'has changed'}. "
                "Rerun; if this persists, restore the corpus or repair it with `ingest --verify`."
            )
        return content


def as_slice(indices: np.ndarray) -> slice | np.ndarray:
    """Consecutive indices as a slice, which NumPy serves without a copy."""
    if len(indices) and indices.tolist() == list(range(indices[0], indices[0] + len(indices))):
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return indices
