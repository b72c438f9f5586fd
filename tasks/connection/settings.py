"""The options of `correlate`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from ...storage.settings import CommaList
from ..settings import AnalysisSettings


class CorrelateSettings(AnalysisSettings):
    fields: CommaList[str] | None = None
    """The fields to correlate. Default: those of Ne, Te, Pe, phi, Vi and NVi that the corpus has."""

    reference_plane: Annotated[int, Field(ge=0)] | None = None
    """The y of the plane that all others are correlated with. Default: the outboard midplane."""

    rows: Annotated[str, Field(pattern=r"^(-?\d+)?:(-?\d+)?$")] | None = None
    """Pool only the radial rows START:STOP, as in 20:60 or :-2. Default: the whole scrape-off layer."""

    lag_window: Annotated[int, Field(ge=0)] | None = None
    """The largest lag either way, in frames. Default: 1.5 sound transits, up to a third of the record."""

    bands: CommaList[Annotated[str, Field(pattern=r"^\d+( ?[-–] ?\d+)?$")]] | None = None
    """Bands of toroidal mode number n, as in 5-10,15-20. Default: wedge modes 1-2, 3-4, 5-8 and 9-16."""

    detrend: bool = False
    """Subtract each cell's straight-line trend in time, as well as its mean."""

    null_run: Path | None = None
    """The corpus or results folder of an unrelated run on a grid of the same shape, for a second null."""
