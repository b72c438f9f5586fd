"""The one way to get a cluster."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

from .workers import Workers, usable_cores

if TYPE_CHECKING:
    from distributed import Client

ClusterChoice: TypeAlias = "str | os.PathLike[str] | Client | Workers | None"


@contextmanager
def connect(
    cluster: ClusterChoice = None, *, gpu: bool = False, processes: bool = False
) -> Iterator[Workers]:
    """Hold a pool of workers for the length of a `with` block.

    `gpu` says that the stage can use GPUs: it gets the cluster's GPU pool if there is one, else its CPUs.
    `processes` says that its blocks hold Python's lock or global state, so local workers must not be threads.
    """
    from distributed import Client

    from . import local

    if isinstance(cluster, Workers):
        yield cluster
        return
    if isinstance(cluster, Client):
        yield Workers(cluster, sum(cluster.nthreads().values()))
        return
    cores = usable_cores()
    with local.quiet_dask():
        start = (
            local.process_cluster([[]] * cores, ["--host=127.0.0.1"])
            if processes
            else local.thread_cluster(cores)
        )
        with start as client:
            yield Workers(client, cores)
