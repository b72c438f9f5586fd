"""Reading a corpus plane by plane, with every chunk checked against the manifest."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..files import Location
from ..store import Manifest, fingerprint, read_manifest, store_exists
from .chunks import UNITS, StoredChunks
from .metadata import Metadata, read_metadata
from .settings import time_bounds

KIND = "corpus"


class Corpus:
    """A corpus, or a stretch of its frames. Safe to share between threads; pickles as a path."""

    def __init__(self, chunks: StoredChunks, metadata: Metadata, key: str, span: range | None = None) -> None:
        whole = range(len(metadata.time))
        self.chunks, self.metadata, self._key = chunks, metadata, key
        self._span = span = whole if span is None else span
        self.path = chunks.root
        self.fingerprint = key if span == whole else fingerprint([key, span.start, span.stop])

        about, layout = metadata.about, metadata.layout
        self.name, self.description, self.synthetic = about.name, about.description, about.synthetic
        self.notes, self.origins, self.q_is_proxy = about.notes, about.origins, about.q_is_proxy
        self.fields, self.planes, self.chunk_frames = layout.fields, layout.planes, layout.chunk_frames
        self.units = {field: UNITS.get(field, "1") for field in self.fields}
        self.geometry, self.cadence = metadata.geometry, metadata.cadence
        self.time = metadata.time[span.start : span.stop]
        self.frames = metadata.frames[span.start : span.stop] - metadata.frames[span.start]
        """Each frame's position on the uniform cadence, from 0; a hole skips numbers."""

    def select(self, frames: str | None = None, time_range: str | None = None) -> Corpus:
        """The frames START:STOP, as Python slices them, that lie in the times START:STOP (µs, inclusive)."""
        kept = np.arange(len(self.time))
        if frames:
            kept = kept[slice(*(int(end) if end else None for end in frames.split(":")))]
        start, stop = time_bounds(time_range, self.cadence)
        kept = kept[(self.time[kept] >= start) & (self.time[kept] <= stop)]
        if not len(kept):
            raise InputError(
                f"No frame of {self.path} is selected: it has {len(self.time)} frames, from "
                f"{self.time[0] * 1e6:.6g} to {self.time[-1] * 1e6:.6g} µs. Change --frames or --time-range."
            )
        return Corpus(self.chunks, self.metadata, self._key, self._span[kept[0] : kept[-1] + 1])

    def blocks(self) -> list[slice]:
        """Slices of `time` that each lie in one chunk, so that reading them all decodes nothing twice."""
        first, count = self._span.start, len(self._span)
        starts = range(-(first % self.chunk_frames), count, self.chunk_frames)
        return [slice(max(start, 0), min(start + self.chunk_frames, count)) for start in starts]

    def read(
        self, field: str, y: int, frames: slice | np.ndarray = slice(None), rows: slice = slice(None)
    ) -> np.ndarray:
        """One plane as a new float32 (time, x, z) array in SI. `frames` index `time`; q is on plates only."""
        if field not in self.fields:
            raise InputError(
                f"{self.path} has no field {field}; it has {', '.join(self.fields)}. "
                "Choose among those, or ingest it with --fields."
            )
        if y not in (planes := self.metadata.layout.planes_of(field)):
            raise InputError(
                f"{self.path} holds {field} only at y = {', '.join(map(str, planes))}, not at y = {y}."
            )
        return self.chunks.read(field, y, np.arange(self._span.start, self._span.stop)[frames], rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.path, self._key, self._span)

    def __repr__(self) -> str:
        return f"<Corpus {self.path}: {len(self.time)} frames of {', '.join(self.fields)}>"


def corpus_from(manifest: Manifest) -> Corpus:
    metadata, key = read_metadata(manifest)
    return Corpus(StoredChunks(manifest.root, metadata.layout, manifest.files), metadata, key)


def open_corpus(path: Location) -> Corpus:
    """Open a finished corpus, having checked that every file is there at its size."""
    path = Path(path).expanduser()
    if store_exists(inside := path / "corpus.zarr"):
        raise InputError(f"{path} is a results folder, not a corpus. Give {inside}.")
    if path.suffix == ".nc" or any(path.glob("BOUT.*")):
        raise InputError(f"{path} is a run, not a corpus. Make one from it with `filament-tracer ingest`.")
    manifest = read_manifest(path, KIND)
    manifest.verify(contents=False)
    return corpus_from(manifest)


@lru_cache(maxsize=8)
def _reopened(path: Path, key: str) -> Corpus:
    corpus = corpus_from(read_manifest(path, KIND))
    if corpus.fingerprint != key:
        raise InputError(f"{path} was changed by another command while being read. Rerun.")
    return corpus


def _restore(path: Path, key: str, span: range) -> Corpus:
    whole = _reopened(path, key)
    return Corpus(whole.chunks, whole.metadata, key, span)
