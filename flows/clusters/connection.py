"""The one way to get a cluster."""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ...cluster_configs.model import SHIPPED, ClusterConfig
from ...storage.errors import InputError
from ...storage.files import Location
from ...storage.settings import load_yaml
from .workers import Workers

if TYPE_CHECKING:
    from distributed import Client

type ClusterChoice = Location | Client | Workers | Pools | None


def load_config(choice: Location | None) -> ClusterConfig:
    if not choice:
        return ClusterConfig(kind="local")
    path = SHIPPED.get(str(choice).lower().replace("_", "-"), Path(choice).expanduser())
    if not path.is_file():
        raise InputError(
            f"There is no cluster '{choice}'. Give a YAML file, tcp://HOST:PORT, or: {', '.join(SHIPPED)}."
        )
    return load_yaml(path, ClusterConfig)


@contextmanager
def connect(
    cluster: ClusterChoice = None, *, gpu: bool = False, processes: bool = False
) -> Iterator[Workers]:
    """Hold a pool of workers for the length of a `with` block.

    `gpu` says that the stage can use GPUs: it gets the cluster's GPU pool if there is one, else its CPUs.
    `processes` says that its blocks hold Python's lock or global state, so local workers must not be threads.
    """
    if isinstance(cluster, Workers):
        yield cluster
        return
    with ExitStack() as stack:
        pools = cluster if isinstance(cluster, Pools) else stack.enter_context(Pools(cluster))
        yield stack.enter_context(pools.borrow(gpu, processes))


class Pools:
    """A cluster's pools, shared by several stages so that they wait in Slurm's queue once.

    A pool opens when it is first borrowed. It closes at the end, or once it is idle while another works.
    """

    def __init__(self, choice: ClusterChoice) -> None:
        named = (
            choice is None
            or isinstance(choice, os.PathLike)
            or (isinstance(choice, str) and "://" not in choice)
        )
        self._config = load_config(choice) if named else None  # pyright: ignore[reportArgumentType]
        self._choice = choice
        self._open: dict[str, tuple[Workers, ExitStack]] = {}
        self._borrowers: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._closed = False
        if self._config and self._config.kind == "slurm":
            from .slurm import job_script, submit

            for pool in filter(None, (self._config.cpu, self._config.gpu)):
                submit(job_script(self._config, pool), test_only=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release every pool. Stages that are still running then fail."""
        with self._lock, ExitStack() as stack:
            self._closed = True
            for name in list(self._open):
                stack.callback(self._close, name)

    @contextmanager
    def borrow(self, gpu: bool, processes: bool) -> Iterator[Workers]:
        name = self._pool_for(gpu, processes)
        with self._lock:
            if self._closed:
                raise InputError("The cluster was closed before the work finished. Rerun to continue.")
            self._borrowers[name] += 1
            self._close_idle()
            if name not in self._open:
                stack = ExitStack()
                self._open[name] = stack.enter_context(self._start(name)), stack
            workers = self._open[name][0]
        try:
            yield workers
        finally:
            with self._lock:
                self._borrowers[name] -= 1
                if self._borrowers.total():
                    self._close_idle()

    def _pool_for(self, gpu: bool, processes: bool) -> str:
        config = self._config
        if config is None:
            return "gpu" if gpu else "cpu"
        from .processes import allocated_gpus

        if gpu and (config.gpu or (config.kind == "allocation" and allocated_gpus())):
            return "gpu"
        return "threads" if config.kind == "local" and not processes else "cpu"

    def _close_idle(self) -> None:
        if self._config and self._config.kind != "local":  # idle local workers cost nothing
            for name in [name for name in self._open if not self._borrowers[name]]:
                self._close(name)

    def _close(self, name: str) -> None:
        workers, stack = self._open.pop(name)
        with workers.lock:
            workers.stopped.set()
        stack.close()

    @contextmanager
    def _start(self, name: str) -> Iterator[Workers]:
        from . import processes, scheduler

        config, gpu = self._config, name == "gpu"
        if config is None:
            pool = _users_pool(self._choice, gpu)
        elif name == "threads":
            cores = processes.local_cores(config)
            with scheduler.threaded(cores) as client:
                yield Workers(client, cores)
            return
        elif config.kind == "slurm":
            from .slurm import slurm_pool

            pool = slurm_pool(config, gpu)
        else:
            pool = (processes.local_pool if config.kind == "local" else processes.allocation_pool)(
                config, gpu
            )
        with pool as workers:
            yield workers


@contextmanager
def _users_pool(choice: ClusterChoice, gpu: bool) -> Iterator[Workers]:
    """The workers of a Dask cluster that the user runs, which is left running."""
    from distributed import Client

    with ExitStack() as stack:
        try:
            client = choice.client if isinstance(choice, Workers) else choice
            if not isinstance(client, Client):
                client = stack.enter_context(Client(choice, set_as_default=False, timeout=10))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"No Dask scheduler answers at {choice} ({error}). Check the address.") from None
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        gpus = sum(int(worker["resources"].get("GPU", 0)) for worker in workers) if gpu else 0
        threads = sum(worker["nthreads"] for worker in workers)
        yield Workers(client, gpus, "cuda", hold_gpus=True) if gpus else Workers(client, max(threads, 1))
