"""The `ingest` and `inspect` commands."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ...storage.corpus.settings import IngestSettings, RunSettings
from .options import FLAT, Cluster

Runs = Annotated[
    list[Path], Parameter(help="A run folder or a squashed file; several are restart segments, in any order.")
]


def ingest(
    runs: Runs,
    /,
    *,
    out: Annotated[Path, Parameter(help="The corpus to write or extend, as in shot.zarr.")],
    cluster: Cluster = None,
    settings: Annotated[IngestSettings, FLAT] = IngestSettings(),
) -> None:
    """Cut a run into the Zarr corpus. Rerun to resume, to add new frames or to repair."""
    from ...storage.corpus.reader import KIND, corpus_from
    from ...storage.store import read_manifest
    from ..console import output
    from ..stages.ingest import ingest

    manifest = read_manifest(ingest(runs, out, cluster=cluster, **settings.given()), KIND)
    corpus, size = corpus_from(manifest), sum(size for size, _ in manifest.files.values())
    output.print(
        f"{corpus.path}: {len(corpus.time)} {'synthetic ' * corpus.synthetic}frames of "
        f"{', '.join(corpus.fields)} on {len(corpus.planes)} planes, {_size(size)}.",
        soft_wrap=True,
    )


def inspect(runs: Runs, /, *, settings: Annotated[RunSettings, FLAT] = RunSettings()) -> None:
    """Say what a run holds, without reading its fields."""
    from ..console import output
    from ..stages.ingest import inspect

    for label, text in _lines(inspect(runs, **settings.given())):
        output.print(f"{label:<10}{text}", soft_wrap=True)


def _size(count: int) -> str:
    from rich.filesize import decimal

    return decimal(count)


def _lines(found: dict[str, Any]) -> list[tuple[str, str]]:
    start, stop = (f"{seconds * 1e6:.7g}" for seconds in found["time"])
    plates = (
        f"{name} at y = {y} ({found['plate_distances'][name]:.3g} m along B, mid-SOL)"
        for name, y in found["plates"].items()
    )
    return [
        ("Run", found["name"] + " (synthetic)" * found["synthetic"]),
        *(
            (
                "Segment",
                f"{s['path']}: {s['frames']} frames, "
                f"{_size(s['bytes'])} in {s['files']} file{'s' * (s['files'] > 1)}",
            )
            for s in found["segments"]
        ),
        ("Frames", f"{found['frames']}, from {start} to {stop} µs, {found['cadence'] * 1e6:.4g} µs apart"),
        ("Grid", found["segments"][0]["grid"]),
        ("Cells", f"{' × '.join(map(str, found['shape']))} (x, y, z), zperiod {found['zperiod']:g}"),
        (
            "Topology",
            f"{found['topology']}; first SOL row x = {found['x_separatrix']}, "
            f"midplane y = {found['y_midplane']}",
        ),
        ("Plates", ", ".join(plates)),
        ("Planes", "need shifting by zShift" if found["needs_shift"] else "already follow the field lines"),
        ("Ion", f"{found['ion']}, {found['ion_mass_number']:g} proton masses"),
        ("Fields", ", ".join(found["fields"])),
        *((f"  {field}", origin) for field, origin in found["fields"].items() if origin != field),
        ("Corpus", f"up to {_size(found['corpus_bytes'])}"),
        *(("Note", text) for text in found["notes"]),
    ]
