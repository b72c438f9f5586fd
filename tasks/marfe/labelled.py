"""Observed shots and their labels, as one dataset and as catalog intervals."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from ...storage.labels import Label, State
from ...storage.shots.marfe_profile import REGIONS
from ...storage.shots.runs import runs
from .image import Status
from .inputs import Cleaner, is_observed
from .observer import AREAS, CURRENT, DENSITY, GREENWALD, ROW, STATUS, TEMPERATURE, TIME

if TYPE_CHECKING:
    import xarray as xr

UNCERTAIN = (0.3, 0.7)
"""A bright cycle whose posterior lies in this range goes to the catalog as uncertain."""

_COLUMNS = {
    "time": (TIME, "s"),
    "density": (DENSITY, "m^-3"),
    "temperature": (TEMPERATURE, "eV"),
    "greenwald_fraction": (GREENWALD, "1"),
    "current": (CURRENT, "A"),
    "raw_area": (AREAS, "1"),
    "bright_row": (ROW, "pixel"),
    "status": (STATUS, "1"),
}

Shots = Mapping[int, np.ndarray]
"""Each shot's observations, by its number."""


def to_dataset(shots: Shots, splits: Mapping[int, str], cleaner: Cleaner) -> "xr.Dataset":
    """All cycles of all shots, end to end. Labels are NaN where a cycle is not observable."""
    import xarray as xr

    table, refinement = np.concatenate(list(shots.values())), cleaner.refinement
    seen = np.where(is_observed(table), 1.0, np.nan)
    unfitted = np.full(len(table), np.nan)
    refined = cleaner.label(table) * seen if refinement else unfitted
    values = {name: (table[:, column], unit) for name, (column, unit) in _COLUMNS.items()} | {
        "status": (table[:, STATUS].astype(np.int8), "1"),
        "shot_number": (np.repeat(list(shots), [len(part) for part in shots.values()]), "1"),
        "first_label": (cleaner.bright(table) * seen, "1"),
        "prior": (refinement.prior(table) * seen if refinement else unfitted, "1"),
        "posterior": (refinement.posterior(table) * seen if refinement else unfitted, "1"),
        "refined_label": (refined, "1"),
        "cleaned_area": (table[:, AREAS] * refined[:, None], "1"),
    }
    dataset = xr.Dataset(
        {
            name: (("cycle", "region")[: data.ndim], data, {"units": unit})
            for name, (data, unit) in values.items()
        },
        {
            "region": list(REGIONS),
            "shot": ("shot", list(shots), {"units": "1"}),
            "split": ("shot", [splits[shot] for shot in shots]),
        },
    )
    meanings = " ".join(status.name.lower() for status in Status)
    dataset["status"].attrs |= {"flag_values": list(map(int, Status)), "flag_meanings": meanings}
    return dataset


def from_dataset(dataset: "xr.Dataset") -> dict[int, np.ndarray]:
    table = np.empty((dataset.sizes["cycle"], STATUS + 1))
    for name, (column, _) in _COLUMNS.items():
        table[:, column] = dataset[name].values
    parts = np.split(table, np.flatnonzero(np.diff(dataset["shot_number"].values)) + 1)
    return dict(zip(dataset["shot"].values.tolist(), parts, strict=True))


def catalog_labels(observations: np.ndarray, cleaner: Cleaner) -> Iterator[Label]:
    """Stretches of one state. Without a refinement, light alone is never more than uncertain."""
    refinement, status = cleaner.refinement, observations[:, STATUS]
    posterior = refinement.posterior(observations) if refinement else np.full(len(observations), 0.5)
    observed, bright = is_observed(observations), cleaner.bright(observations)
    present = observed & bright & (posterior > UNCERTAIN[1])
    uncertain = observed & bright & (posterior >= UNCERTAIN[0]) & ~present
    kinds = [(State.PRESENT, present, ""), (State.UNCERTAIN, uncertain, "")]
    kinds += [(State.ABSENT, observed & ~present & ~uncertain, "")]
    kinds += [(State.NOT_OBSERVABLE, status == reason, reason.text) for reason in Status if reason]
    edges = 1e3 * observations[:, TIME]
    edges = np.append(edges, edges[-1] + cleaner.camera.cycle_ms).round(6).tolist()
    for state, mask, reason in kinds:
        for start, stop in runs(mask):
            confidence = float(posterior[start:stop].mean()) if state == State.PRESENT else None
            details = {"reason": reason} if reason else {}
            yield Label("marfe", state, edges[start], edges[stop], confidence=confidence, attrs=details)
