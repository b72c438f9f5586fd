"""The corpus already in place: what it can still give."""

from dataclasses import dataclass

import numpy as np

from ..errors import DamagedStoreError
from ..files import MANIFEST
from ..store import Manifest
from .chunks import StoredChunks, is_intact
from .metadata import Metadata, read_metadata


@dataclass(frozen=True, eq=False)
class Existing:
    chunks: StoredChunks
    frames: int
    damaged: frozenset[str] = frozenset()

    def holds(self, series: tuple[str, int], frames: np.ndarray) -> np.ndarray:
        """Whether each stored frame of a field and plane can be read; −1 is no frame."""
        (field, y), layout = series, self.chunks.layout
        if field not in layout.fields or y not in layout.planes_of(field):
            return np.zeros(len(frames), bool)
        held = frames >= 0
        if self.damaged:
            blocks = frames // layout.chunk_frames
            held &= np.isin(blocks, [b for b in set(blocks) if layout.name(field, y, b) not in self.damaged])
        return held


def damaged_files(manifest: Manifest, thorough: bool) -> frozenset[str]:
    """Files that differ from the manifest. Only those touched after it are read, unless `thorough`."""
    committed, damaged = (manifest.root / MANIFEST).stat().st_mtime_ns, set()
    for name, entry in manifest.files.items():
        path = manifest.root / name
        try:
            stat = path.stat()
        except FileNotFoundError:
            damaged.add(name)
            continue
        if stat.st_size != entry[0] or (
            (thorough or stat.st_mtime_ns >= committed) and not is_intact(path, entry)
        ):
            damaged.add(name)
    return frozenset(damaged)


def examine(
    manifest: Manifest | None, damaged: frozenset[str]
) -> tuple[Existing, Metadata] | tuple[None, None]:
    """A corpus's chunks and metadata, unless there is no corpus or its metadata is damaged."""
    if manifest is None:
        return None, None
    try:
        metadata, _ = read_metadata(manifest)
    except DamagedStoreError:
        return None, None
    chunks = StoredChunks(manifest.root, metadata.layout, manifest.files)
    return Existing(chunks, len(metadata.time), damaged), metadata
