"""The three kinds of shot file, each of which finds an array and its times by path."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..errors import InputError
from ..tables import read_table

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
TABLE_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".txt", ".xlsx")
TIME_COLUMNS = ("time", "t")


@dataclass(frozen=True)
class Stored:
    """An array as its file holds it, with its values still unread."""

    time: np.ndarray
    channels: list[str]
    """Names of the rows; one empty name for a plain trace."""
    read: Callable[[list[int], slice], np.ndarray]
    """Some rows, in rising order, over a slice of the times."""
    unit: str = ""
    time_unit: str = ""
    strict_unit: bool = False
    """Whether `unit` was typed by the user, so that one we cannot convert is an error."""


class ShotFile(Protocol):
    attributes: dict[str, Any]

    def find(self, path: str, time: str | None) -> Stored | None: ...


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in (".zgroup", "zarr.json"))


def is_shot_file(path: Path) -> bool:
    return path.suffix.lower() in (*HDF5_SUFFIXES, *TABLE_SUFFIXES, ".zarr") or is_zarr(path)


def open_file(path: Path, names: Collection[str]) -> ShotFile:
    """`names` are the paths that will be asked for, by which a table's heading is recognised."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    with reading(path):
        if is_zarr(path):
            return ZarrFile(path)
        if path.suffix.lower() in HDF5_SUFFIXES:
            return Hdf5File(path)
        if path.suffix.lower() in TABLE_SUFFIXES:
            return TableFile(path, names)
    raise InputError(f"{path} is not a Zarr store, an HDF5 file, or a Parquet or CSV table. Check the path.")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report what the format libraries raise on a damaged file as bad input."""
    try:
        yield
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} cannot be read ({error}). Copy or export it again.") from None


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _stored(where: str, array: Any, time: Any, time_axis: int, names: list[str] | None = None) -> Stored:
    """Zarr and HDF5 arrays are indexed alike."""
    if array.ndim not in (1, 2) or time.ndim != 1 or array.shape[time_axis] != time.shape[0]:
        raise InputError(
            f"{where} has shape {array.shape}, but its times have {time.shape}. "
            "A signal is one trace, or channels by samples; check its `path` and `time` in the profile."
        )
    scale, offset = array.attrs.get("scale_factor", 1), array.attrs.get("add_offset", 0)

    def read(rows: list[int], samples: slice) -> np.ndarray:
        if array.ndim == 1:
            values = array[samples][None]
        else:
            chosen = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows
            values = array[samples, chosen].T if time_axis == 0 else array[chosen, samples]
        return values * scale + offset if (scale, offset) != (1, 0) else values

    if array.ndim == 1:
        names = [""]
    channels = names or [str(row) for row in range(array.shape[1 if time_axis == 0 else 0])]
    unit, time_unit = (_text(part.attrs.get("units", "")) for part in (array, time))
    return Stored(time[:], channels, read, unit, time_unit)


class ZarrFile:
    """Groups written by xarray, as in FAIR-MAST: an array's times are those of its `time...` dimension."""

    def __init__(self, path: Path) -> None:
        import zarr

        self._path = path
        self._root: Any = zarr.open_group(path, mode="r")
        self.attributes = dict(self._root.attrs)

    def find(self, path: str, time: str | None) -> Stored | None:
        array = self._root.get(path)
        if not hasattr(array, "shape"):
            return None
        group = path.rpartition("/")[0]
        dimensions = array.attrs.get("_ARRAY_DIMENSIONS") or getattr(array.metadata, "dimension_names", None)
        clock = next((name for name in dimensions or () if name and name.startswith("time")), "time")
        times = self._root.get(time or f"{group}/{clock}".lstrip("/"))
        if times is None:
            raise InputError(f"{self._path}: {path} has no times. Name them with `time` in the profile.")
        axis = dimensions.index(clock) if dimensions and clock in dimensions else _time_axis(array, times)
        names = None
        if dimensions and array.ndim == 2:
            labels = self._root.get(f"{group}/{dimensions[1 - axis]}".lstrip("/"))
            names = None if labels is None else [_text(label) for label in labels[:]]
        return _stored(f"{self._path}: {path}", array, times, axis, names)


def _time_axis(array: Any, times: Any) -> int:
    return array.ndim - 1 if array.shape[-1:] == times.shape else 0


class Hdf5File:
    """A group for each diagnostic with `xdata` and `ydata`, or datasets beside one called `time`."""

    def __init__(self, path: Path) -> None:
        import h5py

        self._path = path
        self._root: Any = h5py.File(path, "r", locking=False)
        self.attributes = dict(self._root.attrs)

    def find(self, path: str, time: str | None) -> Stored | None:
        array = self._root.get(path)
        if array is not None and not hasattr(array, "shape"):
            array = array.get("ydata")
        if array is None or array.size <= 1 or (array.shape[-1] == 1 and "xdata" in array.parent):
            return None  # one sample marks a diagnostic that did not run
        times = self._root.get(time) if time else array.parent.get("xdata", array.parent.get("time"))
        if times is None:
            raise InputError(f"{self._path}: {path} has no times. Name them with `time` in the profile.")
        return _stored(f"{self._path}: {path}", array, times, _time_axis(array, times))


class TableFile:
    """A column of times and a column for each channel. Slower signals leave cells empty."""

    def __init__(self, path: Path, names: Collection[str]) -> None:
        self._table = read_table(path, [*TIME_COLUMNS, *sorted(names, key=lambda name: "/" in name)])
        self._numbers = cache(self._table.numbers)
        self.attributes: dict[str, Any] = {}

    def find(self, path: str, time: str | None) -> Stored | None:
        table = self._table
        if (heading := table.find(path)) is None:
            return None
        if (clock := table.find(*([time] if time else TIME_COLUMNS))) is None:
            raise InputError(
                f"{table.origin} has no '{time or 'time'}' column. Add one, or set `time` in the profile."
            )
        times, values = self._numbers(clock), self._numbers(heading)
        filled = np.isfinite(values)
        if len(untimed := np.flatnonzero(filled & ~np.isfinite(times))):
            raise InputError(
                f"{table.where(int(untimed[0]))} has a value but no time. Complete or remove it."
            )
        column = values[None, filled]
        units = table.unit(heading), table.unit(clock)
        return Stored(times[filled], [""], lambda _, samples: column[:, samples], *units, strict_unit=True)
