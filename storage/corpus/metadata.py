"""All of a corpus but its fields' chunks: coordinates, geometry and attributes, to and from Zarr v2.

The few JSON files are written directly, as importing xarray and Zarr takes longer than a small ingest.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..store import Manifest, Provenance, fingerprint
from .chunks import CODEC, HEAT_FLUX, UNITS, Layout
from .geometry import ARRAY_UNITS, Geometry

_SCALARS = ("topology", "nz", "dz", "x_separatrix", "y_midplane", "ion_mass")


@dataclass(frozen=True)
class About:
    """What a corpus says of itself in words."""

    name: str
    synthetic: bool = False
    description: str = ""
    notes: list[str] = field(default_factory=list)
    ion: str = "i"
    origins: dict[str, str] = field(default_factory=dict)
    """How each field was obtained."""
    q_is_proxy: bool = False
    length_source: str = ""
    """Which variables gave the distance along B."""


@dataclass(frozen=True, eq=False)
class Metadata:
    about: About
    geometry: Geometry
    layout: Layout
    time: np.ndarray
    frames: np.ndarray
    cadence: float
    history: dict[str, Any] = field(default_factory=dict)
    """What `ingest` remembers of its inputs. It is no part of the corpus's fingerprint."""


def write_metadata(root: Path, metadata: Metadata, provenance: Provenance) -> None:
    geometry, layout = metadata.geometry, metadata.layout
    documents: dict[str, Any] = {".zgroup": {"zarr_format": 2}, ".zattrs": _attributes(metadata, provenance)}

    def declare(name: str, dims: Any, shape: Any, chunks: Any, dtype: np.dtype, **attrs: Any) -> None:
        (root / name).mkdir(exist_ok=True)
        documents[f"{name}/.zattrs"] = {"_ARRAY_DIMENSIONS": dims, **attrs}
        documents[f"{name}/.zarray"] = {
            "zarr_format": 2,
            "shape": shape,
            "chunks": chunks,
            "dtype": dtype.str,
            "compressor": CODEC.get_config(),
            "fill_value": "NaN" if dtype.kind == "f" else None,
            "filters": None,
            "order": "C",
        }

    def write(name: str, dims: tuple[str, ...], values: Any, units: str) -> None:
        values = np.ascontiguousarray(values)
        declare(name, dims, values.shape, values.shape, values.dtype, units=units)
        (root / name / _only_chunk(values.ndim)).write_bytes(CODEC.encode(values))

    write("time", ("time",), metadata.time.astype(float), "s")
    write("frame", ("time",), metadata.frames.astype(np.int64), "1")
    write("x", ("x",), np.arange(geometry.nx), "1")
    write("y", ("y",), layout.planes, "1")
    write("z", ("z",), np.arange(geometry.nz) * geometry.dz, "rad")
    write("plate", ("plate",), list(geometry.plates), "1")
    y = "y" if len(layout.planes) == geometry.ny else "y_grid"
    for name, units in ARRAY_UNITS.items():
        if (values := getattr(geometry, name)) is not None:
            write(name, ("RZ", "x", y, "corner") if name == "corners" else ("x", y), values, units)
    for name in layout.fields:
        declare(
            name,
            ("time", "x", "plate" if name == HEAT_FLUX else "y", "z"),
            (len(metadata.time), layout.nx, len(layout.planes_of(name)), layout.nz),
            (layout.chunk_frames, layout.nx, 1, layout.nz),
            np.dtype("<f4"),
            units=UNITS.get(name, "1"),
            origin=metadata.about.origins.get(name, ""),
        )
    documents[".zmetadata"] = {"zarr_consolidated_format": 1, "metadata": dict(documents)}
    for name, document in documents.items():
        (root / name).write_text(json.dumps(document))


def _attributes(metadata: Metadata, provenance: Provenance) -> dict[str, Any]:
    geometry = metadata.geometry
    return {
        **asdict(metadata.about),
        **{name: np.asarray(getattr(geometry, name)).item() for name in _SCALARS},
        "zperiod": geometry.zperiod,
        "sol": [int(row) for row in geometry.sol.indices(geometry.nx)[:2]],
        "plates": {name: int(y) for name, y in geometry.plates.items()},
        "x_points": [float(y) for y in geometry.x_points],
        "fields": metadata.layout.fields,
        "chunk_frames": metadata.layout.chunk_frames,
        "cadence": metadata.cadence,
        **asdict(provenance),
        "history": metadata.history,
    }


def _only_chunk(ndim: int) -> str:
    return ".".join("0" * ndim)


def read_metadata(manifest: Manifest) -> tuple[Metadata, str]:
    """A corpus's metadata, and a fingerprint of its content that is blind to where the content came from."""
    documents = json.loads(manifest.read(".zmetadata"))["metadata"]
    attrs = documents[".zattrs"]

    def read(name: str) -> np.ndarray:
        array = documents[f"{name}/.zarray"]
        content = CODEC.decode(manifest.read(f"{name}/{_only_chunk(len(array['shape']))}"))
        return np.frombuffer(content, array["dtype"]).reshape(array["shape"])

    stored: dict[str, Any] = {name: read(name) for name in ARRAY_UNITS if f"{name}/.zarray" in documents}
    geometry = Geometry(
        **{name: attrs[name] for name in _SCALARS},
        **stored,
        sol=slice(*attrs["sol"]),
        plates=attrs["plates"],
        x_points=tuple(attrs["x_points"]),
    )
    layout = layout_of(geometry, attrs["fields"], read("y"), attrs["chunk_frames"])
    about = About(**{name: attrs[name] for name in About.__dataclass_fields__})
    metadata = Metadata(
        about, geometry, layout, read("time"), read("frame"), attrs["cadence"], attrs["history"]
    )
    incidental = {"history", ".zattrs", ".zmetadata", *asdict(manifest.provenance)}
    content = [{key: part[key] for key in part.keys() - incidental} for part in (attrs, manifest.files)]
    return metadata, fingerprint(content)


def layout_of(geometry: Geometry, fields: Any, planes: Any, chunk_frames: int) -> Layout:
    plates = tuple(geometry.plates.values())
    return Layout(tuple(fields), tuple(map(int, planes)), plates, chunk_frames, geometry.nx, geometry.nz)
