"""A corpus from arrays in memory."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..files import Location
from ..store import Provenance, digest, fingerprint, store_writer
from .chunks import HEAT_FLUX, write_chunk
from .geometry import Geometry
from .metadata import About, Metadata, layout_of, write_metadata
from .reader import KIND
from .settings import CHUNK_FRAMES


def write_corpus(
    path: Location,
    fields: Mapping[str, np.ndarray],
    geometry: Geometry,
    time: np.ndarray,
    *,
    planes: Sequence[int] | None = None,
    chunk_frames: int = CHUNK_FRAMES,
    **about: Any,
) -> Path:
    """Write (time, x, y, z) arrays in SI; q may be (time, x, plate, z). `time` is in seconds, holes allowed.

    `about` sets the attributes of `About`; the data counts as synthetic unless it says otherwise.
    """
    time = np.asarray(time, float)
    cadence = float(np.diff(time).min()) if len(time) > 1 else 0.0
    frames = np.rint((time - time[0]) / (cadence or 1))
    layout = layout_of(geometry, fields, range(geometry.ny) if planes is None else planes, chunk_frames)
    described = About(**{"name": Path(path).stem, "synthetic": True} | about)
    content = [digest(np.ascontiguousarray(values)) for values in (time, *fields.values())]
    with store_writer(path, Provenance(KIND, {}, fingerprint([content, layout]))) as writer:
        if writer.existing and writer.existing.provenance.settings:
            raise InputError(f"{writer.path} holds an ingested run. Choose another path.")
        entries = {}
        for field, y in layout.series:
            by_plate = field == HEAT_FLUX and fields[field].shape[2] != geometry.ny
            plane = fields[field][:, :, layout.plates.index(y) if by_plate else y]
            if plane.shape != (len(time), geometry.nx, geometry.nz) or not np.isfinite(plane).all():
                raise ValueError(f"{field} must be finite, and match the time and the geometry in shape")
            for block, span in enumerate(layout.blocks(len(time))):
                name = layout.name(field, y, block)
                entries[name] = write_chunk(writer.staging / name, plane[span], chunk_frames)
        metadata = Metadata(described, geometry, layout, time, frames, cadence)
        write_metadata(writer.staging, metadata, writer.provenance)
        return writer.commit(entries).root
