"""A whole run: its segments, checked against each other and put in order."""

from dataclasses import dataclass, replace

import numpy as np

from ..corpus.chunks import HEAT_FLUX, UNITS
from ..corpus.geometry import Geometry
from ..corpus.metadata import About
from ..corpus.settings import IngestSettings
from ..errors import InputError
from .segment import Segment, open_segment
from .sources import Source
from .tiling import listed
from .timeline import cadence_of, on_one_cadence


@dataclass(frozen=True, eq=False)
class Run:
    segments: list[Segment]
    """In order of time."""
    about: About
    cadences: list[float]

    @property
    def geometry(self) -> Geometry:
        return self.segments[0].geometry

    @property
    def fields(self) -> list[str]:
        return list(self.about.origins)

    def timeline(self, other: tuple[str, np.ndarray, float] | None = None) -> tuple[float, list[np.ndarray]]:
        """The cadence, and the frames' positions on it: each segment's, then those of `other`.

        `other` is a name, times and their cadence.
        """
        parts = [
            (str(s.source.path), s.time, cadence)
            for s, cadence in zip(self.segments, self.cadences, strict=True)
        ]
        parts += [other] if other else []
        cadence, positions = on_one_cadence({n: t for n, t, _ in parts}, {n: c for n, _, c in parts})
        return cadence, list(positions.values())


def open_run(sources: list[Source], settings: IngestSettings, thorough: bool = False) -> Run:
    segments = []
    for source in sources:
        segments.append(open_segment(source, settings, thorough))
        settings = settings.model_copy(update={"ion": segments[0].about.ion})
    if len({s.about.q_is_proxy for s in segments if HEAT_FLUX in s.about.origins}) > 1:
        return open_run(sources, settings.model_copy(update={"heat_flux": "proxy"}), thorough)
    segments = sorted((s for s in segments if len(s.time)), key=lambda s: (s.time[0], s.time[-1]))
    if not segments:
        paths = listed(source.path for source in sources)
        raise InputError(f"No frame of {paths} lies in {settings.time_window} µs. Change --time-window.")

    first = segments[0]
    for segment in segments[1:]:
        difference = first.geometry.differs_from(segment.geometry)
        if difference or not np.isclose(first.geometry.ion_mass / segment.geometry.ion_mass, 1):
            raise InputError(
                f"{first.source.path} and {segment.source.path} are not on the same grid with the same ion: "
                f"they differ in {difference or 'ion mass'}. Ingest them separately."
            )
    offered = {field: [s.about.origins.get(field) for s in segments] for field in UNITS}
    origins = {f: "; ".join(dict.fromkeys(map(str, ways))) for f, ways in offered.items() if all(ways)}
    if not origins:
        raise InputError(f"{listed(s.source.path for s in segments)} have no field in common.")
    notes = list(dict.fromkeys(note for segment in segments for note in segment.about.notes))
    if partial := [field for field, ways in offered.items() if any(ways) and not all(ways)]:
        notes.append(f"{listed(partial)}: left out, as only some of the segments have them.")
    about = replace(
        first.about,
        name=settings.name or first.about.name,
        synthetic=any(segment.about.synthetic for segment in segments),
        notes=notes,
        origins=origins,
        q_is_proxy=first.about.q_is_proxy and HEAT_FLUX in origins,
    )
    run = Run(segments, about, [cadence_of(segment.source.path, segment.time) for segment in segments])
    run.timeline()
    return run
