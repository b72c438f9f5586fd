"""Which part of the domain each file holds, and reading that part quickly."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..corpus.chunks import as_slice
from ..errors import InputError
from .files import DataFile

NETCDF_FILL = 9.969209968386869e36
BUFFER_BYTES = 2**21
SLAB_BYTES = 2**25
PREFETCH_GAP = 2**17
"""Bytes that are cheaper to read through than to seek over."""
PREFETCH_STEP = 2**20
"""Linux cuts a longer request short."""


@dataclass(frozen=True)
class Variable:
    """A field as a dump stores it."""

    name: str
    conversion: float
    """To SI."""
    axes: str = "txyz"
    aligned: bool = False
    fill: float | None = None
    compressed: bool = False

    def clean(self, values: np.ndarray) -> None:
        """Turn converted infinities and fill values into NaN, in place."""
        low, high = float(values.min()), float(values.max())
        limit = min(0.99 * NETCDF_FILL * abs(self.conversion), float(np.finfo(np.float32).max))
        if not -limit < low <= high < limit:
            values[~(np.abs(values) < limit)] = np.nan
        if self.fill is not None and abs(fill := self.fill * self.conversion) < limit:
            values[values == np.float32(fill)] = np.nan


@dataclass(frozen=True)
class Tile:
    """One file's cells."""

    path: Path
    shape: tuple[int, int, int]
    """Its x, y and z, guards included."""
    x: slice
    """Its interior rows, in the whole domain."""
    x_guards: int
    rows: dict[int, int]
    """Where each of its interior y lies in the file."""
    place: tuple[int, int] | None = None
    """PE_XIND and PE_YIND, for a rank file."""

    @property
    def inner_x(self) -> slice:
        return slice(self.x_guards, self.x_guards + self.x.stop - self.x.start)

    def interior(self, plane: np.ndarray) -> np.ndarray:
        """The interior of one of the file's (x, y) variables."""
        return np.broadcast_to(plane, self.shape[:2])[self.inner_x, list(self.rows.values())]

    def length(self, file: DataFile, name: str, axes: str = "t") -> int:
        """How many frames of a variable were written. Squashing leaves BOUT++'s own count stale."""
        length = file[name].shape[axes.index("t")]
        return (
            min(length, round(file.attribute("current_time_index", name, length))) if self.place else length
        )


@dataclass(frozen=True)
class Request:
    """Some planes of one variable, to be read into `out`, which is float32 (y, time, x, z)."""

    variable: Variable
    planes: list[int]
    out: np.ndarray


class TileReader:
    """Reads a tile's frames. Frames that the file lacks come back as NaN."""

    def __init__(self, tile: Tile, file: DataFile, frames_wanted: int) -> None:
        self.tile, self.file, self._wanted = tile, file, frames_wanted
        self._lengths: dict[Variable, int] = {}
        self._offsets: dict[Variable, np.ndarray | None] = {}

    def read(self, requests: list[Request], frames: np.ndarray) -> None:
        """Fill this tile's part of each request. `frames` ascend."""
        direct: dict[np.dtype, list[_Part]] = {}
        for part in self._parts(requests, frames):
            part.out[:, len(part.frames) :] = np.nan
            if part.offsets is None:
                self._read_slabs(part)
            else:
                direct.setdefault(self.file[part.variable.name].dtype, []).append(part)
        for dtype, parts in direct.items():
            self._read_at_offsets(parts, dtype)

    def prefetch(self, requests: list[Request], frames: np.ndarray, most: int) -> None:
        """Have the system start on the first `most` bytes of `read`, in long requests in file order."""
        parts = [part for part in self._parts(requests, frames) if part.offsets is not None]
        if not parts or not hasattr(os, "posix_fadvise"):
            return
        size = int(np.prod(self.tile.shape)) * self.file[parts[0].variable.name].dtype.itemsize
        starts = np.sort(np.concatenate([part.offsets for part in parts]))  # pyright: ignore
        starts = starts[starts >= 0][: most // size]
        for run in np.split(starts, np.flatnonzero(np.diff(starts) > size + PREFETCH_GAP) + 1):
            for start in range(run[0], run[-1] + size, PREFETCH_STEP) if len(run) else ():
                length = min(PREFETCH_STEP, run[-1] + size - start)
                os.posix_fadvise(self.file.descriptor, start, length, os.POSIX_FADV_WILLNEED)

    def _parts(self, requests: list[Request], frames: np.ndarray) -> Iterator[_Part]:
        for request in requests:
            variable, rows = request.variable, self.tile.rows
            if not (mine := [index for index, y in enumerate(request.planes) if y in rows]):
                continue
            if variable not in self._lengths:
                self._lengths[variable] = self._checked_length(variable)
                self._offsets[variable] = self._frame_offsets(variable)
            written, offsets = frames[frames < self._lengths[variable]], self._offsets[variable]
            yield _Part(
                variable,
                np.array([rows[request.planes[index]] for index in mine]),
                written,
                None if offsets is None else offsets[written],
                request.out[mine[0] : mine[-1] + 1, :, self.tile.x],
            )

    def _checked_length(self, variable: Variable) -> int:
        sizes = dict(zip(variable.axes, self.file[variable.name].shape, strict=True))
        if tuple(sizes[axis] for axis in "xyz") != self.tile.shape:
            raise InputError(
                f"{variable.name} in {self.tile.path} is not {' × '.join(map(str, self.tile.shape))} "
                "like the rest of the run. Restore the file."
            )
        return self.tile.length(self.file, variable.name, variable.axes)

    def _frame_offsets(self, variable: Variable) -> np.ndarray | None:
        """Where each frame starts in the file (−1 if nowhere), if frames are stored whole and unfiltered."""
        dataset: Any = self.file[variable.name]
        if not self.file.is_addressable(variable.name) or not variable.axes.endswith("txyz"):
            return None
        frames, layout = dataset.shape[-4], dataset.id.get_create_plist()
        frame_bytes = int(np.prod(self.tile.shape)) * dataset.dtype.itemsize
        # Listing every frame of a small tile costs more than asking the library for a few of them.
        if layout.get_nfilters() or (self._wanted * 8 < frames and frame_bytes < BUFFER_BYTES // 8):
            return None
        if dataset.chunks is None:
            start = dataset.id.get_offset()
            return None if start is None else start + frame_bytes * np.arange(frames)
        if dataset.chunks[-3:] != self.tile.shape or not hasattr(dataset.id, "chunk_iter"):
            return None
        chunks: list[Any] = []
        dataset.id.chunk_iter(chunks.append)
        step = dataset.chunks[-4]
        starts = np.full(max([frames, *(chunk.chunk_offset[-4] for chunk in chunks[-1:])]) // step + 1, -1)
        starts[[chunk.chunk_offset[-4] // step for chunk in chunks]] = [chunk.byte_offset for chunk in chunks]
        chunk, within = np.divmod(np.arange(frames), step)
        return np.where(starts[chunk] < 0, -1, starts[chunk] + within * frame_bytes)

    def _read_slabs(self, part: _Part) -> None:
        """Through the file's library, in slabs that end where its chunks do, so that each is decoded once."""
        dataset, axes = self.file[part.variable.name], part.variable.axes
        chunk = (getattr(dataset, "chunks", None) or [1] * len(axes))[axes.index("t")]
        step = chunk * max(1, SLAB_BYTES // (8 * chunk * int(np.prod(self.tile.shape))))
        breaks = (np.diff(part.frames) > chunk) | (np.diff(part.frames // step) > 0)
        y = slice(int(part.rows[0]), int(part.rows[-1]) + 1)
        order = [axes.lstrip("1").index(axis) for axis in "txyz"]
        for places in np.split(np.arange(len(part.frames)), np.flatnonzero(breaks) + 1):
            if len(frames := part.frames[places]):
                t = slice(int(frames[0]), int(frames[-1]) + 1)
                index = {"1": 0, "t": t, "x": self.tile.inner_x, "y": y, "z": slice(None)}
                slab = dataset[tuple(index[axis] for axis in axes)].transpose(order)
                part.store(slab[as_slice(frames - t.start)], y.start, places)

    def _read_at_offsets(self, parts: list[_Part], dtype: np.dtype) -> None:
        """One system call a frame, for the span from the first wanted cell to the last, in file order."""
        (_, ny, nz), x = self.tile.shape, self.tile.inner_x
        low, high = min(part.rows[0] for part in parts), max(part.rows[-1] for part in parts) + 1
        line, width = nz * dtype.itemsize, x.stop - x.start
        skip, span = int(x.start * ny + low) * line, int((width - 1) * ny + high - low) * line

        offsets = np.concatenate([part.offsets for part in parts])  # pyright: ignore
        owners = np.repeat(np.arange(len(parts)), [len(part.frames) for part in parts])
        places = np.concatenate([np.arange(len(part.frames)) for part in parts])
        for absent in np.flatnonzero(offsets < 0):
            parts[owners[absent]].out[:, places[absent]] = np.nan
        order = np.argsort(offsets)[np.count_nonzero(offsets < 0) :]

        # Small enough to stay in the processor's cache between the read and the conversion.
        buffer = np.empty((max(1, min(len(order), BUFFER_BYTES // span)), span), np.uint8)
        shape, strides = (len(buffer), width, high - low, nz), (span, ny * line, line, dtype.itemsize)
        cells = np.ndarray(shape, dtype, buffer, strides=strides)
        slots, descriptor, read = [[slot.data] for slot in buffer], self.file.descriptor, os.preadv
        for first in range(0, len(order), len(buffer)):
            in_file = order[first : first + len(buffer)]
            in_buffer = np.sort(in_file)
            reads = zip(np.searchsorted(in_buffer, in_file).tolist(), (offsets[in_file] + skip).tolist())  # noqa: B905
            if sum([read(descriptor, slots[slot], offset) for slot, offset in reads]) < span * len(in_file):
                raise InputError(f"{self.tile.path} was cut short while being read. Rerun.")
            ends = np.searchsorted(owners[in_buffer], np.arange(len(parts) + 1)).tolist()
            for part, start, stop in zip(parts, ends, ends[1:], strict=False):
                if stop > start:
                    part.store(cells[start:stop], low, places[in_buffer[start:stop]])


@dataclass(frozen=True)
class _Part:
    """A tile's share of a request."""

    variable: Variable
    rows: np.ndarray
    frames: np.ndarray
    offsets: np.ndarray | None
    out: np.ndarray

    def store(self, cells: np.ndarray, first_row: int, places: np.ndarray) -> None:
        """Convert (time, x, y, z) cells, whose y starts at `first_row`, into the frames `places` of `out`."""
        values, target = cells[:, :, as_slice(self.rows - first_row)].transpose(2, 0, 1, 3), as_slice(places)
        conversion = np.float64(self.variable.conversion)
        with np.errstate(over="ignore", invalid="ignore"):
            if isinstance(target, slice):
                np.multiply(values, conversion, out=self.out[:, target], casting="same_kind")
            else:
                self.out[:, target] = values * conversion


def rank_tile(path: Path, place: tuple[int, int], sizes: Mapping[str, int]) -> Tile:
    (column, row), width, height = place, sizes["MXSUB"], sizes["MYSUB"]
    shape = (width + 2 * sizes["MXG"], height + 2 * sizes["MYG"], sizes["nz"])
    rows = {row * height + y: sizes["MYG"] + y for y in range(height)}
    return Tile(path, shape, slice(column * width, (column + 1) * width), sizes["MXG"], rows, place)
