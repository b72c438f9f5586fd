"""What `inspect` tells of a run."""

from typing import Any

import numpy as np

from ..corpus.history import Record, join_notes
from .recipes import PROTON_MASS
from .run import Run
from .timeline import hole_notes


def overview(run: Run) -> dict[str, Any]:
    """Plain values, in SI."""
    geometry, segments, (cadence, parts) = run.geometry, run.segments, run.timeline()
    positions, first = np.unique(np.concatenate(parts), return_index=True)
    time = np.concatenate([segment.time for segment in segments])[first]
    notes = [*run.about.notes, *hole_notes(time, positions), *join_notes([Record.of(s) for s in segments])]
    if repeats := sum(map(len, parts)) - len(positions):
        notes.append(f"Frames that segments repeat: {repeats}. Ingest keeps one of each, if they agree.")
    planes = sum(field in run.fields for field, _ in segments[0].dumps.recipes)
    row = (geometry.sol.start + geometry.sol.stop) // 2
    return {
        "name": run.about.name,
        "synthetic": run.about.synthetic,
        "segments": [
            {
                "path": str(segment.source.path),
                "files": len(segment.dumps.tiles),
                "bytes": sum(segment.source.stats[tile.path].st_size for tile in segment.dumps.tiles),
                "frames": len(segment.time),
                "grid": str(segment.source.grid),
            }
            for segment in segments
        ],
        "frames": len(time),
        "time": (float(time[0]), float(time[-1])),
        "cadence": cadence,
        "shape": (geometry.nx, geometry.ny, geometry.nz),
        "zperiod": geometry.zperiod,
        "topology": geometry.topology,
        "x_separatrix": geometry.x_separatrix,
        "y_midplane": geometry.y_midplane,
        "plates": geometry.plates,
        "plate_distances": {
            name: abs(float(geometry.distance[row, y])) for name, y in geometry.plates.items()
        },
        "needs_shift": bool(np.nan_to_num(geometry.shift).any()),
        "ion": run.about.ion,
        "ion_mass_number": geometry.ion_mass / PROTON_MASS,
        "fields": run.about.origins,
        "corpus_bytes": 4 * len(time) * planes * geometry.nx * geometry.nz,
        "notes": notes,
    }
