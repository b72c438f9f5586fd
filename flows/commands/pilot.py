import signal
import sys
import time
from pathlib import Path
from typing import Annotated

from cyclopts import App

from ...tasks.neural.pilot.settings import PilotSettings
from .options import FLAT, Cluster, Out

app = App(name="pilot", help="Register and run the neural-versus-ridge pilot.")


@app.command
def register(*corpus: Path, out: Out, settings: Annotated[PilotSettings, FLAT] = PilotSettings()) -> None:
    """Fix the data, models, budget and decision rule, before any result exists.

    Args:
        corpus: One corpus or several. Each gets its own verdict.
    """
    from ...tasks.neural.pilot.protocol import read_protocol
    from ..stages import pilot

    path = pilot.register(corpus, out, **settings.given())
    print(f"Registered {path}\nSHA-256 {read_protocol(path.parent).hash}")
    print(f"Read it, then run: filament-tracer pilot run {out}")


@app.command
def run(out: Path, /, *, cluster: Cluster = None) -> None:
    """Train and score a registered pilot within its budget. After an interruption, it resumes.

    Args:
        out: The folder that holds the protocol.
    """
    started = time.monotonic()
    # Slurm's warning signal: unwind as for SIGTERM, which releases the workers.
    signal.signal(signal.SIGUSR1, lambda number, _: sys.exit(128 + number))

    from ...tasks.neural.pilot.budget import command_started
    from ...tasks.neural.pilot.protocol import VERDICT
    from ...tasks.report.sections.pilot import summarise
    from ..console import output, show_summary
    from ..orchestration.launch import run_pilot
    from ..stages.pilot import check

    check(out)
    command_started.set(started)
    summary = summarise(run_pilot(out, cluster=cluster))
    show_summary(summary)
    output.print(*summary.findings, f"The verdict is in {out / VERDICT}", sep="\n", soft_wrap=True)
