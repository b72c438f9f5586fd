"""Moving arrays between the host and the device that kernels run on.

Kernels take their namespace from their arguments (`array_namespace`), so the same lines run on all three
devices. `strict` is array-api-strict, on which tests catch calls that only NumPy has.
"""

from importlib import import_module
from typing import Any, Literal

import numpy as np
from array_api_compat import array_namespace, is_cupy_array

from ..storage.errors import InputError

__all__ = ["Array", "Device", "array_namespace", "block_bytes", "to_device", "to_host"]

Array = Any
Device = Literal["cpu", "cuda", "strict"]

_LIBRARIES = {"cpu": "numpy", "cuda": "cupy", "strict": "array_api_strict"}
_HOST_BLOCK_BYTES = 2**28


def _library(device: Device) -> Any:
    try:
        return import_module(_LIBRARIES[device])
    except ModuleNotFoundError as error:
        raise InputError(f"Computing on a GPU needs CuPy ({error}). Install the gpu extra.") from None


def to_device(array: Any, device: Device) -> Array:
    return _library(device).asarray(array)


def to_host(array: Array) -> np.ndarray:
    if is_cupy_array(array):
        return array.get()
    return np.asarray(array)


def block_bytes(device: Device) -> int:
    """How much input one block of work may hold, leaving room for its temporaries."""
    if device == "cuda":
        return _library(device).cuda.Device().mem_info[1] // 16
    return _HOST_BLOCK_BYTES
