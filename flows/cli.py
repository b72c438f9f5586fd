"""The `filament-tracer` command. Each subcommand is imported only when it is used."""

import atexit
import errno
import logging
import signal
import sys

from cyclopts import App, CycloptsError, Parameter

from ..storage.errors import InputError

COMMANDS = {
    "demo": ("run:demo", "Run the whole flow on the bundled Hermes-3 example."),
    "run": ("run:run", "Ingest, correlate, predict and report, as a Prefect flow."),
    "inspect": ("ingest:inspect", "Say what a run holds, without reading its fields."),
    "ingest": ("ingest:ingest", "Cut a run into the Zarr corpus."),
    "correlate": ("correlate:correlate", "Correlate every poloidal plane with the midplane."),
    "predict": ("predict:predict", "Predict the plates from the midplane, and score the models."),
    "pilot": ("pilot:app", "Register and run the neural-versus-ridge pilot."),
    "report": ("report:report", "Draw the report and figures of one or more results folders."),
    "campaign": ("campaign:campaign", "Analyse the shots of a campaign file and compare them."),
    "watch": ("campaign:watch", "Analyse the new and grown shots in a folder."),
    "serve": ("serve:serve", "Start the Prefect server, UI, worker and deployments."),
    "cluster": ("cluster:app", "Copy and check cluster configurations."),
    "events": ("events:app", "Label, review, score and search events in measured shots."),
    "marfe": ("marfe:app", "Label and forecast MARFEs from camera frames."),
}


def _version() -> str:
    from importlib.metadata import version

    return version("filament-tracer")


app = App(
    name="filament-tracer",
    help="How midplane turbulence connects to, and predicts, the divertor plates.",
    help_format="plaintext",
    version=_version,
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)
for order, (name, (target, summary)) in enumerate(COMMANDS.items()):
    app.command(f"{__package__}.commands.{target}", name=name, help=summary, sort_key=order)


def _mistake(error: CycloptsError) -> str:
    from pydantic import ValidationError

    from ..storage.settings import explain

    if isinstance(error.__cause__, ValidationError) and error.argument:
        return explain(error.__cause__, error.argument.hint, as_options=True)
    return str(error)


def _fail(message: str, status: int = 1) -> None:
    # Abandoned work, such as Zarr's other writes to a full disk, would log tracebacks as Python exits.
    atexit.register(logging.disable)
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    # Unwinding on SIGTERM is what cancels Slurm jobs and stops workers.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(print_error=False, exit_on_error=False)
    except CycloptsError as error:
        _fail(_mistake(error), 2)
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            _fail(f"The disk is full ({error}). Free some space and rerun; finished work is kept.")
        if error.errno in (errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EFBIG):
            _fail(f"{error}. Check the path and its permissions.")
        raise
    except KeyboardInterrupt:
        _fail("Interrupted. Rerun to continue.", 130)
