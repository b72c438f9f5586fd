"""Options of `events label` and `events example`. Thresholds are not options: they are in the profile."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from ....storage.settings import CommaList, Settings

Phenomenon = Literal["elm", "confinement", "tearing", "sawtooth", "detachment", "rwm", "ae"]
PHENOMENA: tuple[Phenomenon, ...] = get_args(Phenomenon)


class LabelSettings(Settings):
    events: Annotated[CommaList[Phenomenon], Field(min_length=1)] | None = None
    """Only these phenomena, as in elm,sawtooth. Default: all seven."""

    @property
    def phenomena(self) -> list[str]:
        return [event for event in PHENOMENA if event in (self.events or PHENOMENA)]


class ExampleSettings(LabelSettings):
    shots: Annotated[int, Field(ge=1, le=10_000)] = 8
    """How many shots to write. Each takes 21 MB with all seven phenomena."""

    first: Annotated[int, Field(ge=0, lt=10**15)] = 1
    """The first shot's number. A shot's number is its seed."""
