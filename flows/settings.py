"""The options of the flows, which the command line and the Prefect UI's form both come from."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from ..storage.corpus.settings import IngestSettings
from ..storage.settings import Settings
from ..tasks.connection.settings import CorrelateSettings
from ..tasks.prediction.settings import PredictSettings
from ..tasks.report.settings import ReportSettings


class FlowSettings(IngestSettings, CorrelateSettings, PredictSettings, ReportSettings):
    """The options of ingest, correlate, predict and report."""

    def of(self, stage: type[Settings]) -> dict:
        """What was asked of one stage. The UI's form sends defaults too, and those are left out."""
        known = type(self).model_fields
        return {name: value for name, value in self.given(stage).items() if value != known[name].default}


class ServeSettings(Settings):
    port: Annotated[int, Field(ge=0, le=65535)] = 4200
    """The UI's port on 127.0.0.1; 0 picks a free one."""

    home: Path = Path("~/.local/state/filament-tracer/prefect")
    """Where the server keeps its database and password. SQLite needs this to be on a local disk."""

    cluster: str | None = None
    """The cluster that the forms start with: a name, a YAML file or tcp://HOST:PORT."""

    watch: Path | None = None
    """A folder of shots to analyse on a schedule."""

    out: Path | None = None
    """Where the watched shots' results go."""

    cron: Annotated[str, Field(pattern=r"^\S+( +\S+){4}$")] = "*/30 * * * *"
    """The watch's schedule, as five cron fields, in UTC."""

    limit: Annotated[int, Field(ge=1)] = 2
    """How many flow runs may be in progress at once."""

    @model_validator(mode="after")
    def _watch_has_out(self) -> Self:
        if bool(self.watch) != bool(self.out):
            raise ValueError("give --watch and --out together")
        return self
