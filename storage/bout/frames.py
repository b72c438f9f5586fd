"""Reading a segment's frames as corpus fields, within a bounded amount of memory."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..store import digest
from .files import DataFile, reading
from .recipes import Recipe
from .tiles import Request, Tile, TileReader, Variable
from .tiling import stored_place

type Series = tuple[str, int]
"""A corpus field and a y."""

BATCH_BYTES = 2**27
"""Variables are read together, in one pass through the file, up to this size."""
PREFETCH_BYTES = 2**26
MAX_OPEN_FILES = 64


@dataclass(frozen=True, eq=False)
class Dumps:
    """All that a worker needs to read a segment."""

    path: Path
    tiles: list[Tile]
    recipes: dict[Series, tuple[int, Recipe]]
    """Each series' recipe, and the y in the dumps that it is made from."""
    run_id: str | None
    clock_name: str
    clock: np.ndarray

    @property
    def holds_the_gil(self) -> bool:
        """Whether reading is mostly HDF5's own work or many small calls, which threads cannot share."""
        return len(self.tiles) > 1 or any(v.compressed for _, r in self.recipes.values() for v in r.variables)

    def only(self, series: Iterable[Series]) -> Dumps:
        recipes = {one: self.recipes[one] for one in series}
        rows = {y for y, _ in recipes.values()}
        return replace(self, recipes=recipes, tiles=[t for t in self.tiles if not rows.isdisjoint(t.rows)])

    def row_of(self, series: Series) -> int:
        """Which row of ranks holds a series."""
        return self.recipes[series][0] // len(self.tiles[0].rows)


class FrameReader:
    """Opens each file when it is first needed, and keeps it open."""

    def __init__(self, dumps: Dumps, frames: np.ndarray, stage: tuple[Path, str] | None = None) -> None:
        """`frames` are all that will be asked for. `stage` is a folder for copies, and this job's name."""
        self.dumps, self._frames, self._stage = dumps, frames, stage
        self._open: dict[Path, TileReader] = {}
        self._files = ExitStack()

    def __enter__(self) -> FrameReader:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.clear()
        self._files.close()

    def planes(self, series: Sequence[Series], frames: np.ndarray) -> Iterator[np.ndarray]:
        """Each series' float32 (time, x, z) values in turn, not finite wherever the dumps' were unusable."""
        recipes = [self.dumps.recipes[one] for one in series]
        needs = [[(variable, y) for variable in recipe.variables] for y, recipe in recipes]
        last_use = {key: index for index, keys in enumerate(needs) for key in keys}
        loaded: dict[tuple[Variable, int], np.ndarray] = {}
        for index, (y, recipe) in enumerate(recipes):
            if not all(key in loaded for key in needs[index]):
                # The plates' planes may be wanted long after the rest; a copy lets the rest go.
                few = {key for key in loaded if sum(other[0] == key[0] for other in loaded) <= 2}
                loaded |= {key: loaded[key].copy() for key in few}
                loaded |= self._load(needs[index:], loaded, frames)
            yield recipe.evaluate(loaded, y)
            for key in set(needs[index]):
                if last_use[key] == index:
                    del loaded[key]

    def _load(
        self,
        needs: list[list[tuple[Variable, int]]],
        loaded: dict[tuple[Variable, int], np.ndarray],
        frames: np.ndarray,
    ) -> dict[tuple[Variable, int], np.ndarray]:
        """Read the variables that the next series needs, and as many of the later ones as fit."""
        wanted: dict[Variable, set[int]] = {}
        for variable, y in (key for keys in needs for key in keys if key not in loaded):
            wanted.setdefault(variable, set()).add(y)
        tiles = self.dumps.tiles
        shape = (len(frames), max(tile.x.stop for tile in tiles), tiles[0].shape[2])
        requests, size = [], 0
        for variable, planes in wanted.items():
            size += 4 * len(planes) * int(np.prod(shape))
            if size > BATCH_BYTES and all(variable != needed for needed, _ in needs[0]):
                break
            requests.append(Request(variable, sorted(planes), np.empty((len(planes), *shape), np.float32)))
        rows = {y for request in requests for y in request.planes}
        holders = [tile for tile in tiles if not rows.isdisjoint(tile.rows)]
        for start in range(0, len(holders), MAX_OPEN_FILES):
            self._read(holders[start : start + MAX_OPEN_FILES], requests, frames)
        result = {}
        for request in requests:
            for y, values in zip(request.planes, request.out, strict=True):
                request.variable.clean(values)
                result[request.variable, y] = values
        return result

    def _read(self, tiles: list[Tile], requests: list[Request], frames: np.ndarray) -> None:
        if len({*self._open, *(tile.path for tile in tiles)}) > MAX_OPEN_FILES and not self._stage:
            self.close()
        # The disk works on the next file while this one is converted.
        for done, tile in zip([None, *tiles], [*tiles, None], strict=True):
            if tile:
                reader = self._reader(tile)
                with reading(tile.path):
                    reader.prefetch(requests, frames, PREFETCH_BYTES if len(tiles) > 1 else 0)
            if done:
                with reading(done.path):
                    self._open[done.path].read(requests, frames)

    def _reader(self, tile: Tile) -> TileReader:
        if tile.path not in self._open:
            file = self._files.enter_context(self._staged(tile.path) if self._stage else DataFile(tile.path))
            dumps, last = self.dumps, int(self._frames.max())
            with reading(tile.path):
                written = last < tile.length(file, dumps.clock_name)
                time = file[dumps.clock_name][last] if written else np.nan
                moved = stored_place(file, tile, dumps.run_id) != tile.place
            if moved or (abs(time) < 1e30 and time != dumps.clock[last]):
                raise InputError(
                    f"{tile.path} differs in its times or its place from the rest of the run. "
                    "If the simulation has just restarted, rerun; otherwise restore the file."
                )
            self._open[tile.path] = TileReader(tile, file, len(self._frames))
        return self._open[tile.path]

    def _staged(self, path: Path) -> DataFile:
        """Open a copy and unlink it, so that its space returns however this process ends."""
        assert self._stage
        folder, job = self._stage
        folder.mkdir(parents=True, exist_ok=True)
        # The name repeats, so a rerun clears what a kill during the copy left.
        copy = folder / f"filament-tracer-{digest(f'{job}{path}'.encode())[:16]}-{path.name}"
        copy.unlink(missing_ok=True)
        if (size := path.stat().st_size) > shutil.disk_usage(folder).free:
            raise InputError(f"{folder} has no room for {path} ({size / 1e9:.3g} GB). Change --stage-dir.")
        try:
            with path.open("rb") as original, copy.open("xb") as staged:
                shutil.copyfileobj(original, staged, 2**24)
            return DataFile(path, copy)
        finally:
            copy.unlink(missing_ok=True)
