"""The `report` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ...tasks.report.settings import ReportSettings
from .options import FLAT, Cluster

_OUT_HELP = "Where the report goes. Default: the results folder or, for several, comparison inside the first."


def report(
    folders: Annotated[list[Path], Parameter(help="Results folders of run, correlate, predict or pilot.")],
    /,
    *,
    out: Annotated[Path | None, Parameter(help=_OUT_HELP)] = None,
    cluster: Cluster = None,
    settings: Annotated[ReportSettings, FLAT] = ReportSettings(),
) -> None:
    """Draw the report and figures of one or more results folders."""
    from ..console import output, show_summary
    from ..stages import report as stage

    page = stage.report(folders, out, cluster=cluster, **settings.given())
    for folder in folders:
        if len(folders) > 1:
            output.print(str(folder), style="bold", soft_wrap=True)
        for summary in stage.summaries(folder).values():
            show_summary(summary)
    output.print(f"Report: {page}", soft_wrap=True)
