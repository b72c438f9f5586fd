"""`filament-tracer correlate`."""

from pathlib import Path
from typing import Annotated

from ...tasks.connection.settings import CorrelateSettings
from .options import FLAT, Cluster, Out


def correlate(
    corpus: Path,
    /,
    *,
    out: Out,
    cluster: Cluster = None,
    settings: Annotated[CorrelateSettings, FLAT] = CorrelateSettings(),
) -> None:
    """Correlate every poloidal plane with the midplane.

    Parameters
    ----------
    corpus
        The corpus that `ingest` wrote.
    """
    from ...tasks.report.sections.connection import summarise
    from ..console import show_summary
    from ..stages.correlate import correlate

    show_summary(summarise(correlate(corpus, out, cluster=cluster, **settings.given())))
