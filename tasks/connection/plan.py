"""What one connection study computes: the settings, checked against a corpus and spelt out."""

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...storage.errors import InputError, RecordTooShortError

if TYPE_CHECKING:
    from ...storage.corpus.geometry import Geometry
    from ...storage.corpus.reader import Corpus
    from .settings import CorrelateSettings

FIELDS = ("Ne", "Te", "Pe", "phi", "Vi", "NVi")
PATTERN, MEAN = "n>0", "n=0"
STUDY_BANDS = ((1, 2), (3, 4), (5, 8), (9, 16))
PANELS_PER_LEG = 4
TRANSITS = 1.5
SHORTEST_WINDOW = 16
WINDOW_WITHOUT_TRANSIT = 150


@dataclass(frozen=True)
class Plan:
    geometry: "Geometry"
    fields: list[str]
    reference: int
    planes: list[int]
    rows: slice
    bands: dict[str, tuple[int, int]]
    """Each band's first and last wedge mode k: all n > 0 first, and n = 0 last."""
    whole_cells: bool
    detrend: bool
    seed: int

    @property
    def plates(self) -> dict[str, int]:
        """The plates at the ends of the legs. A reference on a plate has one leg."""
        return {name: y for name, y in self.geometry.plates.items() if y != self.reference}

    @property
    def middle_row(self) -> int:
        return (self.rows.start + self.rows.stop) // 2

    @property
    def shift(self) -> np.ndarray:
        """Δ (x, y) in radians from the reference plane."""
        return self.geometry.shift - self.geometry.shift[:, [self.reference]]

    @property
    def distance(self) -> np.ndarray:
        """Signed metres (x, y) along B from the reference plane."""
        return self.geometry.distance - self.geometry.distance[:, [self.reference]]

    @property
    def band_modes(self) -> np.ndarray:
        """1 where a mode is in a band, as (band, k)."""
        k = np.arange(self.geometry.nz // 2 + 1)
        return np.array([(k >= first) & (k <= last) for first, last in self.bands.values()], float)

    def leg(self, plate: int) -> list[int]:
        """The stored planes beyond the reference, in order toward a plate."""
        beyond = [y for y in self.planes if (y - self.reference) * (plate - self.reference) > 0]
        return sorted(beyond, key=lambda y: abs(y - self.reference))

    @property
    def panels(self) -> list[int]:
        """The planes that get radius-lag panels and movies: a few on each leg, evenly spaced along B."""
        chosen, along = {self.reference}, self.distance[self.middle_row]
        for plate in self.plates.values():
            leg = self.leg(plate)
            marks = along[plate] * np.arange(1, PANELS_PER_LEG + 1) / PANELS_PER_LEG
            chosen |= {plate, *(leg[np.abs(along[leg] - mark).argmin()] for mark in marks)}
        return sorted(chosen)

    def inside_wall(self, y: int) -> np.ndarray:
        """Which of the pooled rows lie wholly inside the wall, both at `y` and on the reference plane."""
        mask = self.geometry.penalty_mask
        outside = np.zeros(self.geometry.nx) if mask is None else mask[:, y] + mask[:, self.reference]
        return ~(outside[self.rows] > 0)


def band_name(band: str) -> str:
    """A band's label in the store, as it is written for people."""
    return {PATTERN: "n ≠ 0", MEAN: "n = 0"}.get(band) or band.replace("=", " = ").replace("-", "–")


def make_plan(corpus: "Corpus", settings: "CorrelateSettings") -> Plan:
    geometry = corpus.geometry
    if len(corpus.time) < 2:
        raise RecordTooShortError(
            f"Only one frame of {corpus.path} is used, and a fluctuation needs two. Use a longer record."
        )
    if geometry.nz < 2:
        raise InputError(f"{corpus.path} has one toroidal cell, so no pattern to correlate. Use a 3-D run.")
    if (settings.lag_window or 0) > (longest := int(corpus.frames[-1] + 1) // 2):
        raise InputError(
            f"--lag-window {settings.lag_window} is over half of the record in {corpus.path}. "
            f"Give at most {longest} frames."
        )
    planes = [int(y) for y in geometry.chain if y in corpus.planes]
    reference = geometry.y_midplane if settings.reference_plane is None else settings.reference_plane
    if reference not in planes:
        raise InputError(
            f"{corpus.path} holds no plane y = {reference} on the midplane's field lines. "
            f"Give --reference-plane one of {', '.join(map(str, planes))}."
        )
    return Plan(
        geometry,
        _fields(corpus, settings.fields),
        reference,
        planes,
        _rows(geometry, settings.rows),
        _bands(geometry, settings.bands),
        settings.whole_cells,
        settings.detrend,
        settings.seed,
    )


def default_lags(frames: int, transit: float) -> int:
    """The lag window for a sound transit of `transit` frames, which is NaN if unknown."""
    wanted = math.ceil(TRANSITS * transit) if math.isfinite(transit) else WINDOW_WITHOUT_TRANSIT
    return min(max(wanted, SHORTEST_WINDOW), frames // 3)


def _fields(corpus: "Corpus", asked: list[str] | None) -> list[str]:
    on_planes = {field.lower(): field for field in corpus.fields if field != "q"}
    if not asked:
        fields = [field for field in FIELDS if field in corpus.fields] or list(on_planes.values())
    elif unknown := [name for name in asked if name.lower() not in (*on_planes, "q")]:
        raise InputError(
            f"{corpus.path} has no field {unknown[0]}. Choose among {', '.join(on_planes.values())}, "
            "or ingest it with --fields."
        )
    else:
        fields = list(dict.fromkeys(on_planes[name.lower()] for name in asked if name.lower() != "q"))
    if not fields:
        raise InputError(
            "q exists only on the plates, so it cannot be correlated along B. Add another field."
        )
    return fields


def _rows(geometry: "Geometry", text: str | None) -> slice:
    first, last, _ = geometry.sol.indices(geometry.nx)
    ends = [int(end) if end else None for end in (text or ":").split(":")]
    start, stop = (
        default if end is None else end + geometry.nx * (end < 0)
        for end, default in zip(ends, (first, last), strict=True)
    )
    if not first <= start < stop <= last:
        raise InputError(
            f"--rows {text} must lie within the rows whose field lines reach the plates, {first}:{last}."
        )
    return slice(start, stop)


def _bands(geometry: "Geometry", asked: list[str] | None) -> dict[str, tuple[int, int]]:
    highest, step = geometry.nz // 2, geometry.zperiod
    ranges = [] if asked else [(first, min(last, highest)) for first, last in STUDY_BANDS if first <= highest]
    for text in asked or []:
        ends = [int(number) / step for number in re.findall(r"\d+", text)]
        first, last = max(math.ceil(ends[0] - 1e-6), 1), min(math.floor(ends[-1] + 1e-6), highest)
        if first > last:
            raise InputError(
                f"--bands {text} holds no toroidal mode of this grid, which has n = {step:g} to "
                f"{highest * step:g} in steps of {step:g}."
            )
        ranges.append((first, last))
    named = {f"n={a * step:g}" + f"-{b * step:g}" * (b > a): (a, b) for a, b in ranges}
    return {PATTERN: (1, highest), **named, MEAN: (0, 0)}
