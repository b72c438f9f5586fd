"""Options of `report`."""

from typing import Annotated

from pydantic import Field

from ...storage.settings import Settings


class ReportSettings(Settings):
    export: bool = False
    """Also write every variant of every figure, the movies as GIF, and the numbers behind each as CSV."""

    page_megabytes: Annotated[float, Field(ge=8)] = 25
    """The size limit of report.html. The largest variants of figures are left out until it fits."""
