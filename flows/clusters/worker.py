"""The worker command: forks single-threaded Dask workers, so that libraries are imported once per job."""

import argparse
import asyncio
import logging
import multiprocessing
import os
import signal
import sys
from multiprocessing.connection import wait
from pathlib import Path

import dask.config
from distributed import Worker, WorkerPlugin
from distributed.comm.addressing import get_address_host
from distributed.utils import get_ip, get_ip_interface

from .scheduler import DASK_CONFIG, LOOPBACK, security

MAX_RESTARTS = 20


class _ExitAtOnce(WorkerPlugin):
    """A closing worker would wait for its block, which the scheduler has already given to another."""

    def teardown(self, worker: Worker) -> None:
        os._exit(0)


async def _serve(options: argparse.Namespace) -> None:
    # Without a host, Dask would listen on every interface.
    toward_scheduler = str(get_ip(get_address_host(options.scheduler)))
    worker = await Worker(
        options.scheduler,
        nthreads=1,
        memory_limit=0,
        security=security(options.credentials),
        host=str(get_ip_interface(options.interface)) if options.interface else toward_scheduler,
        dashboard_address=f"{LOOPBACK}:0",
        death_timeout=options.death_timeout,
        resources={"GPU": 1} if options.gpu else None,
        lifetime=options.lifetime,
        lifetime_stagger=options.lifetime and options.lifetime / 20,
        plugins=(_ExitAtOnce(),),
        name=f"{options.name}-{os.uname().nodename}-{os.getpid()}",
    )
    await worker.finished()


def _work(options: argparse.Namespace) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    asyncio.run(_serve(options))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler")
    parser.add_argument("--credentials", type=Path, required=True)
    parser.add_argument("--interface")
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--lifetime", type=float)
    # dask-jobqueue writes these four.
    parser.add_argument("--nthreads", type=int, default=1, help="how many workers to fork")
    parser.add_argument("--name", default="worker")
    parser.add_argument("--death-timeout", type=float, default=60)
    parser.add_argument("--memory-limit")
    options = parser.parse_args()
    logging.getLogger("distributed").setLevel(logging.WARNING)
    dask.config.set(DASK_CONFIG)

    running = {}
    starts, restarts, failed = options.nthreads, MAX_RESTARTS, False
    while starts or running:
        for _ in range(starts):
            process = multiprocessing.get_context("fork").Process(target=_work, args=(options,))
            process.start()
            running[process.sentinel] = process
        starts = 0
        for sentinel in wait(list(running)):
            (process := running.pop(sentinel)).join()
            if process.exitcode < 0 and restarts:  # killed, for memory perhaps
                starts, restarts = starts + 1, restarts - 1
            failed = process.exitcode > 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
