"""The `events` commands that start from shot files."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ...storage.errors import InputError
from ...tasks.events.rules.settings import ExampleSettings, LabelSettings
from .options import FLAT, Cluster, Out


def label(
    shots: Annotated[list[Path], Parameter(help="Zarr, HDF5, Parquet or CSV shots, or folders of them.")],
    /,
    *,
    machine: Annotated[str, Parameter(help="mast, diii-d, synthetic, or a YAML profile of your own.")],
    out: Out,
    cluster: Cluster = None,
    settings: Annotated[LabelSettings, FLAT] = LabelSettings(),
) -> None:
    """Label ELMs, confinement, tearing modes, sawteeth, detachment, wall modes and Alfvén modes by rule."""
    from ...tasks.events.rules.summary import summary_table
    from ..console import show_table
    from ..stages.events.labelling import label

    rows = label(shots, out, machine=machine, cluster=cluster, **settings.given())
    if len(rows):
        show_table(summary_table(rows))
    if failed := rows.attrs["failed"]:
        raise InputError(f"{len(failed)} of the files could not be labelled (see above). The rest are saved.")


def example(*, out: Out, settings: Annotated[ExampleSettings, FLAT] = ExampleSettings()) -> None:
    """Write synthetic shots with planted events, to try the other commands on."""
    from ..console import output
    from ..stages.events.examples import TRUTH_FILE, example

    shots = example(out, **settings.given())
    output.print(f"Synthetic shots for --machine synthetic: {shots}", soft_wrap=True)
    output.print(f"Their planted events, for `events import`: {shots.with_name(TRUTH_FILE)}", soft_wrap=True)


def profile(
    machine: Annotated[str, Parameter(help="mast or diii-d.")],
    /,
    *,
    out: Annotated[Path, Parameter(help="The YAML file to write.")],
) -> None:
    """Copy a shipped machine profile, to edit for your own machine."""
    from ..console import output
    from ..stages.events.examples import profile

    output.print(f"Wrote {profile(machine, out)}", soft_wrap=True)
