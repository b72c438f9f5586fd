"""The options of `ingest` and `inspect`."""

import math
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ..settings import CommaList, Settings

CHUNK_FRAMES = 160
"""Keeps nine fields of 2,726 frames on 32 planes under 5,000 files, at 3 MB a chunk."""

_NUMBER = r"(\d+\.?\d*([eE][+-]?\d+)?)?"

FIELD_NAMES = ("Ne", "Te", "Ti", "Pe", "Pi", "phi", "Vi", "NVi", "q")


def _field_name(typed: str) -> str:
    for name in FIELD_NAMES:
        if name.lower() == typed.lower():
            return name
    raise ValueError(f"'{typed}' is not one of {', '.join(FIELD_NAMES)}")


FieldName = Annotated[str, AfterValidator(_field_name)]


class RunSettings(Settings):
    """How a run is read."""

    grid: Path | None = None
    """The grid file. Default: the one that the run's options name, or the only one beside it."""

    fields: CommaList[FieldName] | None = None
    """The fields to use, among Ne, Te, Ti, Pe, Pi, phi, Vi, NVi and q. Default: all that the run gives."""

    ion: str | None = None
    """The species whose fields become Ti, Pi, Vi and NVi, as in d+. Default: the densest ion."""

    heat_flux: Literal["auto", "proxy"] = "auto"
    """q from the energy-flow diagnostics where the run has them, or always the proxy (Pe + Pi)|Vi|."""

    time_window: Annotated[str, Field(pattern=rf"^{_NUMBER}:{_NUMBER}$")] | None = None
    """Read only the simulation times START:STOP, in microseconds, as in 3000: or 3000:4500."""

    bout_options: CommaList[Annotated[str, Field(pattern=r"^[^=]+=.+$")]] | None = None
    """BOUT++ options that the run's files lack, as in zperiod=5,hermes:Tnorm=50,i:AA=2."""

    name: str | None = None
    """The run's name in tables and figures. Default: its folder's."""


class IngestSettings(RunSettings):
    planes: Literal["all", "plates-and-midplane"] = "all"
    """The poloidal planes to store. The plates and the midplane are all that prediction needs."""

    stage_dir: Path | None = None
    """Copy each file to this node-local folder before reading it, for shared disks that punish seeks."""

    chunk_frames: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Frames in each chunk of a new corpus. Default: 160, or fewer on a very large grid."""

    verify: bool = False
    """Check every chunk of an existing corpus against its digest, and repair damage from the dumps."""


def time_bounds(window: str | None, step: float) -> tuple[float, float]:
    """The seconds that START:STOP in microseconds includes. A printed time misses its frame's by a little."""
    start, stop = (window or ":").split(":")
    return (
        float(start) * 1e-6 * (1 - 1e-12) - step / 100 if start else -math.inf,
        float(stop) * 1e-6 * (1 + 1e-12) + step / 100 if stop else math.inf,
    )
