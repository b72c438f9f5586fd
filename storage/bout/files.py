"""One view of netCDF-4, plain HDF5 and netCDF-3 files.

Any number of threads may open files, as h5py locks around HDF5. The netCDF library has no such lock.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError

_AXIS_NAMES = {"t": "t", "time": "t", "x": "x", "y": "y", "theta": "y", "z": "z", "zeta": "z"}

# A traceback may hold a view of a mapped file. Set once, as `catch_warnings` is not safe among threads.
warnings.filterwarnings("ignore", "Cannot close a netcdf_file")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report the libraries' failures as a fault of the file."""
    try:
        yield
    except (OSError, RuntimeError, ValueError, TypeError, KeyError, IndexError) as error:
        if "locking flag values don't match" in str(error):
            raise InputError(f"{path} is open elsewhere in this Python session. Close it first.") from None
        raise InputError(
            f"{path} cannot be read as netCDF-3, netCDF-4 or HDF5 ({error}). "
            "If it is being written or copied, rerun later; otherwise restore it."
        ) from None


class DataFile:
    """An open file. `copy` is a staged copy to read in its place."""

    def __init__(self, path: Path, copy: Path | None = None) -> None:
        self.path = path
        self._found: dict[str, Any] = {}
        with reading(path):
            stream = (copy or path).open("rb", buffering=0)
            self.is_hdf5 = stream.read(3) != b"CDF"
            if self.is_hdf5:
                import h5py

                stream.close()
                # A running simulation holds the lock, and some cluster file systems have none to give.
                self._file: Any = h5py.File(copy or path, "r", locking=False, rdcc_nbytes=0)
                self._variables = self._file
            else:
                # Unlike the netCDF library, this is thread-safe and gives no zeros for a file cut short.
                from scipy.io import netcdf_file

                stream.seek(0)
                self._file = netcdf_file(stream, mmap=True)
                self._variables = self._file.variables

    def __enter__(self) -> DataFile:
        return self

    def __exit__(self, *_: object) -> None:
        self._found = self._variables = {}
        self._file.close()

    def __contains__(self, name: str) -> bool:
        return name in self._found or name in self._variables

    def __getitem__(self, name: str) -> Any:
        if name not in self._found:
            if name not in self._variables:
                raise InputError(f"{self.path} has no variable {name}. Check that it is the right file.")
            self._found[name] = self._variables[name]
        return self._found[name]

    @property
    def names(self) -> list[str]:
        return list(self._variables)

    @property
    def descriptor(self) -> int:
        return self._file.id.get_vfd_handle()

    def is_addressable(self, name: str) -> bool:
        """Whether the addresses that HDF5 gives for a variable are offsets into `descriptor`."""
        return self.is_hdf5 and self[name].id.fileno == self._file.id.fileno and not self._file.userblock_size

    def attribute(self, key: str, of: str | None = None, default: Any = None) -> Any:
        """An attribute of the file or of one variable, as a Python number or text."""
        owner = self._file if of is None else self[of]
        value = _plain((owner.attrs if self.is_hdf5 else owner._attributes).get(key))
        return default if value is None else value

    def scalar(self, name: str, default: Any = None) -> Any:
        """A number or text, stored as a variable or, as xBOUT saves it, among the attributes."""
        if name not in self:
            return self.attribute(f"metadata:{name}", default=default)
        value = _plain(self[name][...])
        return default if value is None else value

    def is_in_si(self, name: str) -> bool:
        """Whether xHermes has converted a variable, which leaves its `conversion` attribute in place."""
        return self.attribute("units_type", name) == "SI"

    def axes(self, name: str, usual: str) -> str:
        """A variable's axes, such as 'tzxy', by the names of its dimensions; `usual` if they do not tell."""
        variable = self[name]
        if self.is_hdf5:
            names = [scales[0].name.lstrip("/") if len(scales) else "" for scales in variable.dims]
        else:
            names = variable.dimensions
        axes = "".join(_AXIS_NAMES.get(re.sub(r"\d+$", "", name), "?") for name in names)
        return axes if sorted(axes) == sorted(usual) else usual

    def plane(self, name: str) -> np.ndarray:
        """A variable as float64 (x, y), or as a scalar if that is how it is stored."""
        values = np.array(self[name][...], float)
        return values.T if values.ndim == 2 and self.axes(name, "xy") == "yx" else values


@contextmanager
def open_file(path: Path) -> Iterator[DataFile]:
    with DataFile(path) as file, reading(path):
        yield file


def _plain(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind == "S":
        value = b"".join(array.ravel().tolist())
    elif array.size:
        value = array.ravel()[:1].tolist()[0]
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip("\0")
    return value if isinstance(value, str | int | float) else None
