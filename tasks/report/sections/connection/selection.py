"""Choosing parts of a store by label, at the cost of NumPy indexing.

The figures make tens of thousands of small selections, and each takes xarray about a millisecond.
"""

from typing import Any

import numpy as np
import xarray as xr


class Selection:
    """Part of a dataset. Its variables, coordinates and attributes read as attributes, as plain arrays."""

    def __init__(
        self, store: xr.Dataset, chosen: dict[str, Any] | None = None, loaded: dict[str, Any] | None = None
    ) -> None:
        self._store, self._chosen, self._loaded = store, chosen or {}, {} if loaded is None else loaded

    def sel(self, **labels: Any) -> Selection:
        """For each dimension one label, which drops it, or several."""
        chosen = dict(self._chosen)
        for dim, label in labels.items():
            index = self._load(dim)[1].tolist().index
            chosen[dim] = [index(one) for one in label] if np.ndim(label) else index(label)
        return Selection(self._store, chosen, self._loaded)

    def __contains__(self, name: str) -> bool:
        return name in self._store.variables

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            return getattr(self._store, name)
        dims, values = self._load(name)
        indices = [self._chosen.get(dim, slice(None)) for dim in dims]
        values = values[tuple(slice(None) if isinstance(index, list) else index for index in indices)]
        for axis, index in enumerate(index for index in indices if not isinstance(index, int)):
            if isinstance(index, list):
                values = values.take(index, axis)
        return values

    def _load(self, name: str) -> tuple[tuple[Any, ...], np.ndarray]:
        if name not in self._loaded:
            variable = self._store.variables[name]
            self._loaded[name] = variable.dims, variable.values
        return self._loaded[name]
