"""Names, colours and layout that the prediction figures share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...charts import Panel

if TYPE_CHECKING:
    import xarray as xr

RIDGE = "mode_ridge"
PARTS = {"pattern": "n ≠ 0", "all": "all modes", "mean": "n = 0"}
SCORES = ("skill", "correlation")
LOWEST_SKILL = -0.5
"""Where skill axes end, so that one wild score does not flatten the rest."""
ROW = "Radial row x"
ANGLE = "Aligned toroidal angle (°)"


def targets(store: "xr.Dataset") -> list[str]:
    return [str(name) for name in store.target.values]


def main_first(store: "xr.Dataset") -> list[str]:
    """The targets, with the outer temperature first, as pickers open on it."""
    return sorted(targets(store), key=lambda name: (not name.endswith("_Te"), not name.startswith("outer")))


def title(target: str) -> str:
    return target.replace("_", " ")


def scored(values: "xr.DataArray") -> list[str]:
    """The models that have any of these values."""
    return [str(model) for model in values.model.values if values.sel(model=model).notnull().any()]


def look(store: "xr.Dataset", model: str, style: str | None = None) -> dict[str, Any]:
    """A model's label, colour and, unless a `style` is given, dash: the same in every figure."""
    place = list(store.model.values).index(model)
    colour = {"persistence": "grey", "self_ridge": "black"}.get(model, place)
    dash = "solid" if isinstance(colour, int) else "dashed"
    return {"label": model, "colour": colour, "style": style or dash}


def by_plate(store: "xr.Dataset", panels: Sequence[Panel]) -> list[list[Panel]]:
    """One panel for each target, as a row for each plate, wrapped at four."""
    plates = [name.partition("_")[0] for name in targets(store)]
    rows = [
        [panel for panel, at in zip(panels, plates, strict=True) if at == plate]
        for plate in dict.fromkeys(plates)
    ]
    return [row[start : start + 4] for row in rows for start in range(0, len(row), 4)]


def score_range(values: Any, score: str) -> tuple[float, float]:
    finite = np.append(np.asarray(values)[np.isfinite(values)], [0, 0.1])
    return max(finite.min(), LOWEST_SKILL if score == "skill" else -1) - 0.03, finite.max() + 0.05


def cells(values: Any) -> list[float | None]:
    """Rounded for a table or for JSON, with None for what does not exist."""
    return [round(float(value), 3) + 0.0 if np.isfinite(value) else None for value in np.ravel(values)]


def band_text(band: Any) -> str | None:
    low, high = np.asarray(band)
    return f"{low:+.3f} to {high:+.3f}" if np.isfinite(low) else None
