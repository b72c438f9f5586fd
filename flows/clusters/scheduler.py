"""Dask schedulers in this process: with threads as workers, or listening for worker processes over TLS."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.config
from distributed import Client, LocalCluster, Security, Worker
from distributed.comm.inproc import global_manager
from threadpoolctl import threadpool_limits

LOOPBACK = "127.0.0.1"
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
DASK_CONFIG = {
    # No web pages: they have no password, and other users share login nodes.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.allowed-failures": 10,
}


def _is_news(record: logging.LogRecord) -> bool:
    """Dask's message batching leaves a timeout unread if it expires just as the cluster closes."""
    return not (record.exc_info and repr(record.exc_info[1]) == "TimeoutError('Timeout')")


@contextmanager
def _client(**options: Any) -> Iterator[Client]:
    # Failed blocks reach the caller as exceptions, so Dask's own log of them is noise.
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
    logging.getLogger("asyncio").addFilter(_is_news)
    unseen: dict[str, Any] = {"dashboard_address": f"{LOOPBACK}:0", "scheduler_kwargs": {"dashboard": False}}
    with dask.config.set(DASK_CONFIG):
        cluster = LocalCluster(silence_logs=False, **unseen, **options)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


class _LoopbackWorker(Worker):
    """A worker always opens an HTTP port, by default on every interface."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"dashboard_address": f"{LOOPBACK}:0"})


@contextmanager
def threaded(threads: int) -> Iterator[Client]:
    """One worker inside this process. It starts in milliseconds, and blocks never cross a socket."""
    # Otherwise Dask finds a name for this process by routing toward a public address.
    global_manager._ip = global_manager._ip or LOOPBACK
    with (
        _single_threaded_libraries(),
        _client(
            n_workers=1,
            threads_per_worker=threads,
            processes=False,
            worker_class=_LoopbackWorker,
            memory_limit=0,
        ) as client,
    ):
        yield client


@contextmanager
def _single_threaded_libraries() -> Iterator[None]:
    """Limits the BLAS libraries already loaded and, through the environment, those loaded later."""
    before = {name: os.environ.get(name) for name in ONE_THREAD}
    os.environ.update(ONE_THREAD)
    try:
        with threadpool_limits(1):
            yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})


def security(credentials: Path) -> Security:
    """TLS that admits only holders of the key in `credentials`."""
    certificate, key = str(credentials / "cert.pem"), str(credentials / "key.pem")
    files: dict[str, Any] = {"tls_ca_file": certificate}
    for role in ("client", "scheduler", "worker"):
        files |= {f"tls_{role}_cert": certificate, f"tls_{role}_key": key}
    return Security(require_encryption=True, **files)


@contextmanager
def listening(host: str = LOOPBACK, shared: Path | None = None) -> Iterator[tuple[Client, Path]]:
    """A scheduler without workers, and the private folder under `shared` that holds this run's key."""
    with tempfile.TemporaryDirectory(prefix="filament-tracer-", dir=shared) as name:
        credentials = Path(name)
        secret = Security.temporary().get_tls_config_for_role("worker")
        for part in ("cert", "key"):
            (credentials / f"{part}.pem").write_text(secret[part])
        with _client(n_workers=0, host=host, security=security(credentials)) as client:
            yield client, credentials
