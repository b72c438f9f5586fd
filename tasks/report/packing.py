"""Packs numbers into the compressed blobs that a page carries, and that `assets/blobs.js` unpacks."""

import base64
import json
import math
import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...storage.store import digest

_LARGEST_CODE = 2**31


@dataclass
class Blobs:
    """Base64 text by name. Equal content has one name, so a mesh that many panels share is carried once."""

    texts: dict[str, str] = field(default_factory=dict)

    def add(self, content: bytes) -> str:
        name = digest(content)[:20]
        if name not in self.texts:
            self.texts[name] = base64.b64encode(zlib.compress(content, 3)).decode()
        return name

    def add_json(self, value: Any) -> str:
        return self.add(json.dumps(value, separators=(",", ":"), allow_nan=False).encode())

    def add_array(self, values: np.ndarray, resolution: float) -> dict[str, Any]:
        """Round `values` to the first decimal place at least as fine as `resolution`.

        Rounding in decimal, unlike a short float, keeps every digit that the page shows true.
        """
        values = np.asarray(values, float)
        known = np.isfinite(values)
        largest = np.abs(values[known]).max(initial=0)
        exponent = math.floor(math.log10(max(resolution, 20 * largest / _LARGEST_CODE, 1e-300)) + 1e-9)
        steps = np.rint(values[known] / 10.0**exponent).astype(np.int64)
        # 0 is a gap, then come 0, -1, 1, -2, ...: small values of either sign leave the high bytes empty.
        codes = np.zeros(values.shape, "<u4")
        codes[known] = 1 + np.where(steps < 0, -2 * steps - 1, 2 * steps)
        width = max(1, -(-int(codes.max(initial=0)).bit_length() // 8))
        byte_planes = codes.reshape(-1, 1).view(np.uint8)[:, :width].T
        return {"blob": self.add(byte_planes.tobytes()), "shape": values.shape, "exponent": exponent}


def listed(values: np.ndarray, digits: int = 8) -> list[float | None]:
    """A short array as JSON holds it, with null for a gap."""
    return [float(f"{value:.{digits}g}") if math.isfinite(value) else None for value in values.tolist()]
