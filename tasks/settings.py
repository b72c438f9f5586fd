"""Options that mean the same in every analysis of a corpus."""

from typing import Annotated, Literal

from pydantic import Field

from ..storage.settings import Settings


class AnalysisSettings(Settings):
    preset: Literal["default", "study"] = "default"
    """`study` restores the published study's choices, for comparison with its tables."""

    alignment: Literal["exact", "cell"] | None = None
    """Align planes by an exact phase, or by whole cells. Default: exact (cell under the study preset)."""

    frames: Annotated[str, Field(pattern=r"^-?\d*:-?\d*$")] | None = None
    """Use only the stored frames START:STOP, counted from 0, as in 200: or 200:1000."""

    time_range: (
        Annotated[str, Field(pattern=r"^(\d+\.?\d*([eE][+-]?\d+)?)?:(\d+\.?\d*([eE][+-]?\d+)?)?$")] | None
    ) = None
    """Use only the simulation times START:STOP, in microseconds, as in 3000: or 3000:4500."""

    seed: Annotated[int, Field(ge=0)] = 0
    """Seed of every random draw."""

    @property
    def whole_cells(self) -> bool:
        return self.alignment == "cell" if self.alignment else self.preset == "study"
