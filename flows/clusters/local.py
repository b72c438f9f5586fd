"""Dask on this machine: threads of this process, or one process per core or GPU."""

import logging
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dask.config
from distributed import Client, LocalCluster, Security
from distributed.comm.inproc import global_manager
from threadpoolctl import threadpool_limits

LOOPBACK = "127.0.0.1"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
DASK_CONFIG = {
    # No web pages: they have no password, and other users share login nodes.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "1GB",
    # Workers.map bounds what is in flight itself.
    "distributed.scheduler.worker-saturation": "inf",
    "distributed.scheduler.allowed-failures": 10,
}
MAX_RESTARTS = 5


@contextmanager
def quiet_dask() -> Iterator[None]:
    """Failed blocks reach the caller as exceptions, so Dask's own log of them is noise."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        with dask.config.set(DASK_CONFIG):
            yield
    finally:
        logger.setLevel(level)


@contextmanager
def thread_cluster(threads: int) -> Iterator[Client]:
    """One worker inside this process. It starts in milliseconds, and blocks never cross a socket."""
    # Otherwise Dask finds a name for this process by routing toward a public address.
    global_manager._ip = global_manager._ip or LOOPBACK
    with (
        _single_threaded_libraries(),
        LocalCluster(
            n_workers=1,
            threads_per_worker=threads,
            processes=False,
            memory_limit=0,
            silence_logs=False,
            dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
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
            os.environ.pop(name) if value is None else os.environ.update({name: value})


def temporary_credentials(folder: Path) -> Security:
    """A key and certificate for one run, in `folder`, which only this user may read."""
    secret = Security.temporary()
    certificate, key = folder / "cert.pem", folder / "key.pem"
    certificate.write_text(secret.tls_worker_cert)  # pyright: ignore[reportAttributeAccessIssue]
    key.write_text(secret.tls_worker_key)  # pyright: ignore[reportAttributeAccessIssue]
    files = {
        f"tls_{role}_{part}": str(path)
        for role in ("client", "scheduler", "worker")
        for part, path in (("cert", certificate), ("key", key))
    }
    return Security(require_encryption=True, tls_ca_file=str(certificate), **files)


@contextmanager
def process_cluster(
    launchers: Sequence[Sequence[str]],
    options: Sequence[str],
    host: str = LOOPBACK,
    shared: Path | None = None,
) -> Iterator[Client]:
    """Start single-threaded workers under each launcher, such as `env` or `srun`, talking over TLS.

    Unlike multiprocessing, this does not run the user's script again in each worker.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="filament-tracer-", dir=shared)))
        security = temporary_credentials(folder)
        cluster = stack.enter_context(
            LocalCluster(
                n_workers=0,
                host=host,
                security=security,
                silence_logs=False,
                dashboard_address=f"{LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
            )
        )
        client = stack.enter_context(Client(cluster, set_as_default=False))
        worker = [
            *(sys.executable, "-m", f"{__package__}.worker", cluster.scheduler_address),
            *("--nthreads=1", "--no-nanny", "--no-dashboard", "--memory-limit=0", "--death-timeout=60"),
            *(
                f"--tls-ca-file={folder}/cert.pem",
                f"--tls-cert={folder}/cert.pem",
                f"--tls-key={folder}/key.pem",
            ),
            *options,
        ]
        for launcher in launchers:
            stack.enter_context(_kept_running([*launcher, *worker], client))
        yield client


@contextmanager
def _kept_running(line: list[str], client: Client) -> Iterator[None]:
    """Run a worker, replacing it if it dies. One that keeps dying closes the client, so nothing hangs."""
    # Workers can then import a model that a user defined in a module beside their script.
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)}
    lock, finished = threading.Lock(), threading.Event()
    processes: list[subprocess.Popen[bytes]] = []

    def supervise() -> None:
        for _ in range(1 + MAX_RESTARTS):
            with lock:
                if finished.is_set():
                    return
                # Its own session keeps Ctrl-C from the worker, which this process stops instead.
                processes.append(subprocess.Popen(line, env=environment, start_new_session=True))
            processes[-1].wait()
        client.close()

    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        with lock:
            finished.set()
            for process in processes:
                process.terminate()
        supervisor.join()
