from pathlib import Path
from typing import Annotated

from ..settings import FlowSettings
from .options import FLAT, Cluster, Out


def campaign(file: Path, /, *, out: Out, cluster: Cluster = None) -> None:
    """Analyse the shots of a campaign file side by side, and compare them.

    Args:
        file: The campaign's YAML file.
    """
    from ..orchestration import launch

    print(f"Comparison: {launch.campaign(file, out, cluster=cluster)}")


def watch(
    folder: Path,
    /,
    *,
    out: Out,
    cluster: Cluster = None,
    settings: Annotated[FlowSettings, FLAT] = FlowSettings(),
) -> None:
    """Scan a folder of shots once: analyse the new ones, update those that grew, and skip the rest.

    Args:
        folder: Holds one run folder or squashed file for each shot.
    """
    from ..orchestration import launch

    launch.watch(folder, out, cluster=cluster, **settings.given())
