"""Finding each segment's dumps, options and grid, and telling cheaply whether any has changed."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..corpus.settings import RunSettings
from ..errors import InputError
from ..files import Location
from ..store import fingerprint
from .files import open_file
from .options import Options, read_options

type Paths = Location | Iterable[Location]

WELL_GROUP = "t0_fields"
_WELL_SUFFIXES = (".h5", ".hdf5")
_WELL_SPLITS = ("train", "valid", "test")
_SQUASHED = ("BOUT.dmp.nc", "BOUT.squash.nc", "boutdata.nc")


@dataclass(frozen=True)
class Source:
    """The files of one segment: one file, or rank files in order of their number."""

    files: tuple[Path, ...]
    options: Options
    grid: Path
    notes: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        return self.files[0] if rank_of(self.files[0]) is None else self.files[0].parent

    @property
    def name(self) -> str:
        """Its file's or folder's, passing over the names that BOUT++ gives every run."""
        return next((part for part in reversed(self.path.parts) if part not in (*_SQUASHED, "data")), "run")

    @cached_property
    def stats(self) -> dict[Path, os.stat_result]:
        try:
            return {path: path.stat() for path in (*self.files, self.grid)}
        except FileNotFoundError as error:
            raise InputError(f"{error.filename} is gone, or links to a file that is. Restore it.") from None

    @cached_property
    def signature(self) -> str:
        """Changes when any file is written to, even if its size and modification time are put back."""
        stamps = [(path, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in self.stats.items()]
        return fingerprint([stamps, self.options.values])


def rank_of(path: Path) -> int | None:
    match = re.fullmatch(r"BOUT\.dmp\.(\d+)\.nc", path.name)
    return int(match[1]) if match else None


def is_run(path: Location) -> bool:
    """Whether a folder or file holds BOUT++ output. Files with the usual names are not opened."""
    path = Path(path)
    try:
        return bool(_dumps_in(path)) if path.is_dir() else path.is_file() and _is_dump(path)
    except OSError:
        return False


def locate(runs: Paths, settings: RunSettings) -> list[Source]:
    """The segments that `runs` name. One without options or a grid of its own borrows another's."""
    paths = [runs] if isinstance(runs, str | os.PathLike) else list(runs)
    if not paths:
        raise InputError("No run was given. Name a run folder or a squashed file.")
    segments = _segments(sorted({_absolute(path) for path in paths}))
    given = _absolute(settings.grid) if settings.grid else None
    if given and not given.is_file():
        raise InputError(f"The grid {given} is not a file. Check --grid.")
    homes = [folder for files in segments for folder in _homes(files[0])]
    sources = []
    for files, notes in segments.items():
        folders = [*_homes(files[0]), *homes]
        beside_grid = [given.parent] if given and files[0].suffix in _WELL_SUFFIXES else []
        options = read_options([*folders, *beside_grid], settings.bout_options or ())
        source = Source(files, options, given or _find_grid(files[0], options, folders))
        if options.files and options.files[0].parent not in _homes(files[0]):
            notes = (*notes, f"{source.name} has no BOUT.inp, so {options.files[0]} was used.")
        sources.append(replace(source, notes=notes))
    return sources


def _absolute(path: Location) -> Path:
    """A linked file keeps its place, since its options and grid lie beside the link."""
    path = Path(path).expanduser()
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _segments(paths: list[Path]) -> dict[tuple[Path, ...], tuple[str, ...]]:
    """Each segment's files, with notes on what was passed over."""
    segments: dict[tuple[Path, ...], tuple[str, ...]] = {}
    named_ranks: dict[Path, list[Path]] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Give a run folder or a squashed file.")
        if not path.is_dir():
            if rank_of(path) is None:
                segments[path,] = ()
            else:
                named_ranks.setdefault(path.parent, []).append(path)
            continue
        found = _dumps_in(path)
        ranks = [file for file in found if rank_of(file) is not None]
        whole = [file for file in found if rank_of(file) is None]
        if ranks:
            passed = [file.name for file in whole if file not in paths]
            note = f"{path.name}: the rank files were read, not {', '.join(passed)}; name it too to join it."
            segments[_by_rank(ranks)] = (note,) if passed else ()
        elif len(whole) == 1 or (whole and all(file.suffix in _WELL_SUFFIXES for file in whole)):
            segments |= {(file,): () for file in whole}
        elif whole:
            raise InputError(f"{path} holds {' and '.join(f.name for f in whole)}. Name those to read.")
        else:
            raise InputError(f"{path} holds no BOUT++ dumps. {_hint(path)}")
    return {_by_rank(ranks): () for ranks in named_ranks.values()} | segments


def _hint(folder: Path) -> str:
    if any(folder.glob("BOUT.dmp*.bp")):
        return "ADIOS2 output is not read; convert it to netCDF."
    if inner := sorted(folder.glob("*/BOUT.dmp*.nc")):
        return f"Did you mean {inner[0].parent}?"
    return "Give a folder with BOUT.dmp.*.nc files, or a squashed file."


def _by_rank(files: list[Path]) -> tuple[Path, ...]:
    return tuple(sorted(files, key=lambda file: rank_of(file) or 0))


def _dumps_in(folder: Path) -> list[Path]:
    files = sorted(folder.iterdir())
    if usual := [file for file in files if _has_usual_name(file)]:
        return usual
    for split in _WELL_SPLITS:
        files += sorted([*folder.glob(f"{split}/*"), *folder.glob(f"data/{split}/*")])
    return [file for file in files if _is_dump(file)]


def _has_usual_name(path: Path) -> bool:
    return path.name in _SQUASHED or rank_of(path) is not None


def _is_dump(path: Path) -> bool:
    return _has_usual_name(path) or _holds(path, "t_array") or _holds(path, WELL_GROUP)


def _holds(path: Path, variable: str) -> bool:
    if path.suffix not in (".nc", *_WELL_SUFFIXES) or path.name.startswith(("BOUT.restart", ".")):
        return False
    try:
        with open_file(path) as file:
            return variable in file
    except InputError:
        return False


def _homes(dump: Path) -> list[Path]:
    """Where a dump's options may lie: beside it or, for a Well export, above its data/train folder."""
    return list(dump.parents[:3]) if dump.parent.name in _WELL_SPLITS else [dump.parent]


def _find_grid(dump: Path, options: Options, folders: list[Path]) -> Path:
    named = options.text("mesh:file") or options.text("grid")
    for folder in folders:
        # BOUT++ looks from where it was started, which is often the folder above the data.
        places = (folder / named, folder / Path(named).name, folder.parent / named) if named else ()
        if found := next((place for place in places if os.path.isfile(place)), None):  # noqa: PTH113
            return _absolute(found)
        others = (file for file in sorted(folder.glob("*.nc")) if not _has_usual_name(file))
        if len(grids := [file for file in others if _holds(file, "Rxy")]) == 1:
            return grids[0]
        if grids:
            raise InputError(f"{folder} holds several grids: {', '.join(g.name for g in grids)}. Use --grid.")
    missing = (
        f"The grid {named}, which {options.files[-1]} names," if named and options.files else "A grid file"
    )
    raise InputError(f"{missing} was not found beside {dump}. Give it with --grid.")
