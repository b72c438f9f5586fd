"""Running blocks of work on a Dask client."""

import ctypes
import os
import queue
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

from ...storage.errors import InputError
from ..console import progress

if TYPE_CHECKING:
    from distributed import Client, Future

    from ...tasks.arrays import Device


_DASK_SETTINGS = threading.Lock()


def usable_cores() -> int:
    """The cores that this process may use, under its affinity and any cgroup quota."""
    from dask.system import CPU_COUNT

    return CPU_COUNT


@cache
def count_gpus() -> int:
    """The GPUs visible to this process, asked of the driver, so that neither CuPy nor torch is needed."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) else count.value


@dataclass(frozen=True)
class Workers:
    """A pool that stages hand their blocks to."""

    client: "Client"
    count: int
    """How many blocks can run at once."""
    device: "Device" = "cpu"
    hold_gpus: bool = False
    maintain: Callable[[], None] = lambda: None
    """Replaces lost workers, and raises if that is hopeless."""
    lock: threading.Lock = field(default_factory=threading.Lock)
    stopped: threading.Event = field(default_factory=threading.Event)

    def map[Block, Result](
        self,
        function: Callable[[Block], Result],
        blocks: Iterable[Block],
        label: str,
        *,
        keep_going: bool = False,
    ) -> Iterator[tuple[Block, Result]]:
        """Yield each block with its result as it finishes, under a progress bar.

        Results leave the workers at once and few blocks are in flight, so memory stays bounded and a lost
        worker costs only what it was running. A block may run twice. With `keep_going`, a failed block
        yields its exception in place of a result.
        """
        from dask import config

        blocks = list(blocks)
        waiting = iter(enumerate(blocks))
        running: dict[Future, Block] = {}
        finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
        prefix = f"block-{uuid.uuid4().hex[:8]}"
        resources = {"GPU": 1} if self.hold_gpus else None

        def submit(count: int) -> None:
            for index, block in islice(waiting, count):
                call = _Call(function, block, self.device)
                # Blocks carry their arrays on purpose, so Dask's advice against that is noise.
                with _DASK_SETTINGS, config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
                    future = self.client.submit(
                        call, key=f"{prefix}{index:08x}", priority=-index, resources=resources
                    )
                running[future] = block
                future.add_done_callback(finished.put)

        try:
            with progress(label, len(blocks)) as advance:
                submit(2 * self.count + 2)
                while running:
                    future = self._patiently(lambda _: finished.get(timeout=0.5))
                    result: Any = self._patiently(lambda seconds, future=future: _outcome(future, seconds))
                    if isinstance(result, BaseException) and not keep_going:
                        raise result
                    block = running.pop(future)
                    future.release()
                    submit(1)
                    advance()
                    yield block, cast(Result, result)
        finally:
            if running and self.client.status == "running":
                self.client.cancel(list(running))

    def _patiently[Result](self, wait: Callable[[float], Result]) -> Result:
        """Wait for something while looking after the pool, since what is awaited may need a new worker."""
        seconds = 10.0
        while True:
            with self.lock:
                if self.stopped.is_set() or self.client.status != "running":
                    raise InputError("The cluster was closed before the work finished. Rerun to continue.")
                self.maintain()
            try:
                return wait(seconds)
            except queue.Empty, TimeoutError:
                seconds = min(2 * seconds, 300)


def _outcome(future: "Future", seconds: float) -> Any:
    """A block's result or exception. It times out if the worker that held the result is gone."""
    if future.status == "error":
        return future.exception().with_traceback(future.traceback())  # pyright: ignore
    return future.result(timeout=seconds)


class _Call:
    """Hides a block from Dask, which would search its tuples and strings for tasks and keys."""

    def __init__(self, function: Callable[[Any], Any], block: Any, device: "Device") -> None:
        self.function, self.block, self.device = function, block, device

    def __call__(self) -> Any:
        if self.device == "cuda" and not count_gpus():
            raise InputError(
                f"The cluster asks for GPUs, and its worker on {os.uname().nodename} sees none. "
                "Correct the gpu section of the cluster's file, or remove it."
            )
        return self.function(self.block)
