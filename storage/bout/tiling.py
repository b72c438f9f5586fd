"""Laying a segment's files out over the domain, and finding how far each was written."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from .dump import Dump
from .files import DataFile, open_file
from .sources import Source, rank_of
from .tiles import Tile, Variable, rank_tile
from .topology import Topology

SURVEY_ALL_UP_TO = 32


def listed(names: Iterable[object], most: int = 8) -> str:
    names = [str(name) for name in names]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def lay_out(
    source: Source, dump: Dump, shape: tuple[int, int, int], topology: Topology, x_guards: int
) -> tuple[list[Tile], list[str]]:
    """The segment's tiles, and notes. A squashed file keeps its ranks' header, so its shape tells."""
    sizes = {n: round(dump.file.scalar(n, 0)) for n in ("NXPE", "NYPE", "MXSUB", "MYSUB", "MXG", "MYG")}
    sizes["nz"] = shape[2]
    if dump.file.scalar("NZPE", 1) > 1:
        raise InputError(f"{source.path} is split in z (NZPE > 1), which is not supported.")
    one_rank = sizes["NXPE"] > 0 and shape == rank_tile(dump.path, (0, 0), sizes).shape
    rows = topology.interior_rows(shape[1], sizes["MYG"])
    whole = rows is not None and shape[0] in (topology.nx, topology.nx + 2 * x_guards)
    if one_rank and (rank_of(dump.path) is not None or not whole):
        return _rank_tiles(source, dump, sizes)
    if rows is None or not whole:
        raise InputError(
            f"{dump.path} holds {shape[0]} × {shape[1]} cells, which is neither one rank nor the whole "
            f"{topology.nx} × {topology.ny} domain of {source.grid.name}. "
            "Use all of x and y, and check --grid."
        )
    tile = Tile(
        dump.path, shape, slice(0, topology.nx), (shape[0] - topology.nx) // 2, dict(enumerate(rows.tolist()))
    )
    return [tile], _ignored(source, [file.name for file in source.files[1:]])


def _rank_tiles(source: Source, dump: Dump, sizes: dict[str, int]) -> tuple[list[Tile], list[str]]:
    columns, count = sizes["NXPE"], sizes["NXPE"] * sizes["NYPE"]
    files = {rank: file for file in source.files if (rank := rank_of(file)) is not None}
    if missing := [f"BOUT.dmp.{rank}.nc" for rank in range(count) if rank not in files]:
        raise InputError(
            f"{source.path} gives {max(1, count - len(missing))} of {count} rank files, without "
            f"{listed(missing)}. Give the folder that holds them all, or a squashed file."
        )
    tiles = [rank_tile(files[rank], (rank % columns, rank // columns), sizes) for rank in range(count)]
    return tiles, _ignored(source, [file.name for rank, file in files.items() if rank >= count])


def _ignored(source: Source, names: list[str]) -> list[str]:
    return [f"{source.name}: ignored files left by a run on more ranks: {listed(names)}."] if names else []


def stored_place(file: DataFile, tile: Tile, run_id: str | None) -> tuple[int, int] | None:
    """Where a file says that it belongs, having checked that it is of the same run as the first."""
    if (own := file.scalar("run_id")) != run_id:
        raise InputError(
            f"{tile.path} is from run {own}, but the segment began with run {run_id}. "
            "If the simulation has just restarted, rerun; otherwise restore the file."
        )
    if tile.place is None:
        return None
    return round(file.scalar("PE_XIND", tile.place[0])), round(file.scalar("PE_YIND", tile.place[1]))


@dataclass(frozen=True)
class Survey:
    tiles: list[Tile]
    frames: int
    """How many frames every surveyed file has of every variable."""
    notes: list[str]
    samples: list[tuple[Tile, np.ndarray]]
    """The interior of a variable that the grid also holds, for the first and the last tile."""


def survey(
    source: Source,
    dump: Dump,
    tiles: list[Tile],
    variables: Collection[Variable],
    planes: Collection[int],
    *,
    sample: str | None,
    thorough: bool,
) -> Survey:
    """Read the headers of the files that hold `planes`.

    Opening is slow on shared disks, so of many files only one of each size is opened unless `thorough`.
    A file written less far is smaller; and any that slips through is caught when its frames are read.
    """
    chosen = [tile for tile in tiles if any(y in tile.rows for y in planes)]
    if len(chosen) > SURVEY_ALL_UP_TO and not thorough:
        usual = Counter(source.stats[tile.path].st_size for tile in chosen).most_common(1)[0][0]
        odd = [tile for tile in chosen if source.stats[tile.path].st_size != usual]
        typical = [tile for tile in chosen if source.stats[tile.path].st_size == usual]
        chosen = list({tile.path: tile for tile in (chosen[0], *odd, typical[-1])}.values())
    by_place, run_id = {tile.place: tile for tile in tiles}, dump.file.scalar("run_id")
    axes = {dump.clock: "t"} | {variable.name: variable.axes for variable in variables}
    placed, lengths, samples = {tile.path: tile for tile in tiles}, {}, []
    for tile in chosen:
        with nullcontext(dump.file) if tile.path == dump.path else open_file(tile.path) as file:
            place = stored_place(file, tile, run_id)
            placed[tile.path] = tile = replace(by_place.get(place, tile), path=tile.path, place=place)
            lengths[tile.path.name] = {name: tile.length(file, name, axes[name]) for name in axes}
            if sample and tile.path in (chosen[0].path, chosen[-1].path):
                samples.append((tile, tile.interior(file.plane(sample))))
    if missing := by_place.keys() - {tile.place for tile in placed.values()}:
        raise InputError(
            f"No file in {source.path} holds the rank at (PE_XIND, PE_YIND) = "
            f"{listed(sorted(map(str, missing)))}; one is misnamed or from another run. Restore it."
        )
    counts = [count for file in lengths.values() for count in file.values()]
    short = [
        _shortfall(name, file, max(counts))
        for name, file in lengths.items()
        if min(file.values()) < max(counts)
    ]
    note = f"{source.name}: kept {min(counts)} of {max(counts)} frames, as files end early: {listed(short)}."
    return Survey(list(placed.values()), min(counts), [note] if short else [], samples)


def _shortfall(name: str, lengths: dict[str, int], longest: int) -> str:
    short = [variable for variable, length in lengths.items() if length < longest]
    return f"{name} ({min(lengths.values())}{'' if len(short) == len(lengths) else ' of ' + ' '.join(short)})"


def gather(tiles: list[Tile], name: str, topology: Topology) -> np.ndarray:
    """An (x, y) variable, from every tile."""
    whole = np.empty((topology.nx, topology.ny))
    for tile in tiles:
        with open_file(tile.path) as file:
            whole[tile.x, list(tile.rows)] = tile.interior(file.plane(name))
    return whole
