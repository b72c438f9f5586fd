"""The worker process: Dask's own command, with our configuration, ending as soon as it is told to."""

import logging
import os
import signal

import dask.config
from distributed import Worker
from distributed.cli import dask_worker

from .local import DASK_CONFIG


def dask_setup(worker: Worker) -> None:
    # Blocks are safe to lose, whereas a graceful close would wait for them.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))


def dask_teardown(worker: Worker) -> None:
    if worker.state.executing or worker.state.long_running:
        os._exit(0)  # the scheduler is gone, so nobody waits for the running block


if __name__ == "__main__":
    import sys

    logging.getLogger("distributed").setLevel(os.environ.get("FILAMENT_TRACER_WORKER_LOG", "CRITICAL"))
    dask.config.set(DASK_CONFIG)
    dask_worker.main([*sys.argv[1:], f"--preload={__package__}.worker"])
