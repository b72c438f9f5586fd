from pathlib import Path
from typing import Annotated

from ..settings import FlowSettings
from .options import FLAT, Cluster, Out


def run(
    runs: list[Path],
    /,
    *,
    out: Out,
    cluster: Cluster = None,
    settings: Annotated[FlowSettings, FLAT] = FlowSettings(),
) -> None:
    """Ingest, correlate, predict and report, as a Prefect flow. A rerun reuses what is unchanged.

    Args:
        runs: A run folder or squashed file. Several are restart segments of one shot.
    """
    from ..orchestration import launch

    _show(launch.run(runs, out, cluster=cluster, **settings.given()))


def demo(*, out: Out = Path("demo"), cluster: Cluster = None) -> None:
    """Run the whole flow on the bundled Hermes-3 example."""
    from ..orchestration import launch

    _show(launch.demo(out, cluster=cluster))


def _show(page: Path) -> None:
    from ..console import output, show_summary
    from ..stages.report import summaries

    for summary in summaries(page.parent).values():
        show_summary(summary)
    output.print(f"Report: {page}", soft_wrap=True)
