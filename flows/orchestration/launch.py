"""The Python functions that start flows. What can be checked is checked before Prefect starts."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...storage.errors import InputError
from ...storage.files import Location
from ..campaigns import load_campaign
from ..clusters.connection import ClusterChoice, Pools
from ..console import note
from ..settings import FlowSettings
from . import api

if TYPE_CHECKING:
    import xarray as xr


EXAMPLE = Path(__file__).resolve().parents[2] / "storage" / "example"
EXAMPLE_NOTE = (
    "The example is real Hermes-3 turbulence: 200 frames of Ne, Te and φ on a coarse, TCV-shaped grid, "
    "at a third of TCV's field and stored to 7 bits. It shows the method, and predicts nothing about TCV."
)


@contextmanager
def _flows(cluster: ClusterChoice) -> Iterator[Any]:
    """The module of flows, with a server for them to report to and pools for them to compute on."""
    with Pools(cluster) as pools:
        api.prepare()
        from . import flows
        from .steps import shared_pools

        with api.prefect_api(), shared_pools(pools):
            yield flows


def _name(cluster: ClusterChoice) -> str | None:
    return os.fspath(cluster) if isinstance(cluster, str | os.PathLike) else None


def _absolute(path: Location) -> str:
    return str(Path(path).expanduser().absolute())


def run(
    runs: Location | Iterable[Location], out: Location, *, cluster: ClusterChoice = None, **options: Any
) -> Path:
    """Ingest, correlate, predict and report on one shot, as a Prefect flow. Returns the report's path.

    `runs` is a run folder or squashed file, or several restart segments. `options` are those of the four
    stages. Finished stages whose inputs and settings are unchanged are reused.
    """
    settings = FlowSettings.parse(**options)
    paths = [_absolute(path) for path in ([runs] if isinstance(runs, str | os.PathLike) else runs)]
    for path in paths:
        if not Path(path).exists():
            raise InputError(f"{path} does not exist. Give a run folder or a squashed file.")
    with _flows(cluster) as flows:
        return flows.analysis(paths, _absolute(out), _name(cluster), settings)


def demo(out: Location = "demo", *, cluster: ClusterChoice = None) -> Path:
    """Run the whole flow on the bundled example, and return the report's path."""
    note(EXAMPLE_NOTE)
    return run(EXAMPLE, out, cluster=cluster, name="Hermes-3 example")


def campaign(file: Location, out: Location, *, cluster: ClusterChoice = None) -> Path:
    """Analyse the shots of a campaign file side by side, and return the path of their comparison."""
    load_campaign(Path(_absolute(file)))
    with _flows(cluster) as flows:
        return flows.campaign(_absolute(file), _absolute(out), _name(cluster))


def watch(
    folder: Location, out: Location, *, cluster: ClusterChoice = None, **options: Any
) -> dict[str, str]:
    """Scan a folder of shots once, analysing the new and grown ones. Returns what became of each."""
    settings = FlowSettings.parse(**options)
    with _flows(cluster) as flows:
        return flows.watch(_absolute(folder), _absolute(out), _name(cluster), settings)


def run_pilot(out: Location, *, cluster: ClusterChoice = None) -> "xr.Dataset":
    """Run the pilot registered in `out` as a Prefect flow."""
    with _flows(cluster) as flows:
        return flows.pilot(_absolute(out), _name(cluster))
