"""Campaign files: a list of shots, each with its restart segments."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from ..storage.errors import InputError
from ..storage.settings import Settings, load_yaml
from .settings import FlowSettings

MAX_SHOTS = 100


def _as_keywords(options: Any) -> Any:
    """Options may be spelt as on the command line, with hyphens."""
    if isinstance(options, dict):
        return {str(name).lstrip("-").replace("-", "_"): value for name, value in options.items()}
    return options or {}


Options = Annotated[FlowSettings, BeforeValidator(_as_keywords)]


class Shot(Settings):
    name: Annotated[str, Field(pattern=r"^\w[\w .+=,-]*$", max_length=100)]
    """It names a folder, so use letters, digits, spaces and _ . + = , -"""

    runs: Annotated[
        list[Path],
        BeforeValidator(lambda runs: [runs] if isinstance(runs, str) else runs),
        Field(min_length=1),
    ]
    reserved: bool = False
    settings: Options = FlowSettings()


class Campaign(Settings):
    shots: Annotated[list[Shot], Field(min_length=1, max_length=MAX_SHOTS)]
    settings: Options = FlowSettings()

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [shot.name.casefold() for shot in self.shots]
        for index, name in enumerate(names):
            if name in ("comparison", *names[:index]):
                raise ValueError(f"the name '{self.shots[index].name}' is taken; give each shot its own")
        return self


def load_campaign(path: Path) -> list[Shot]:
    """The shots, with the campaign's settings under their own, and paths taken from the file's folder."""

    def located(value: Any) -> Any:
        return (path.parent / value.expanduser()).resolve() if isinstance(value, Path) else value

    campaign, shots = load_yaml(path, Campaign), []
    for shot in campaign.shots:
        options = campaign.settings.given() | shot.settings.given() | {"name": shot.name}
        settings = FlowSettings.parse(**{name: located(value) for name, value in options.items()})
        shots.append(shot.model_copy(update={"runs": list(map(located, shot.runs)), "settings": settings}))
    open_runs = {run for shot in shots if not shot.reserved for run in shot.runs}
    for shot in shots:
        if shot.reserved and (shared := open_runs.intersection(shot.runs)):
            raise InputError(
                f"{path}: {shot.name} is reserved, yet another shot uses {min(shared)}. Remove one."
            )
    return shots
