"""Running blocks of work on a Dask client."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from ..console import progress

if TYPE_CHECKING:
    from distributed import Client

    from ...tasks.arrays import Device

Block = TypeVar("Block")
Result = TypeVar("Result")


def usable_cores() -> int:
    """The cores that this process may use, under its affinity and any cgroup quota."""
    from dask.system import CPU_COUNT

    return CPU_COUNT


@dataclass(frozen=True)
class Workers:
    """A pool that stages hand their blocks to."""

    client: "Client"
    count: int
    """How many blocks can run at once."""
    device: "Device" = "cpu"
    resources: dict[str, float] = field(default_factory=dict)

    def map(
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
        from distributed import as_completed

        blocks = list(blocks)
        waiting = iter(enumerate(blocks))
        running: dict[str, Block] = {}
        arrivals = as_completed(loop=self.client.loop)
        prefix = f"{label.split()[0].lower()}-{uuid.uuid4().hex[:8]}"

        def submit(count: int) -> None:
            for index, block in islice(waiting, count):
                running[key := f"{prefix}{index:08x}"] = block
                call = _Call(function, block)
                arrivals.add(
                    self.client.submit(call, key=key, priority=-index, resources=self.resources or None)
                )

        try:
            with progress(label, len(blocks)) as advance:
                submit(2 * self.count + 2)
                for future in arrivals:
                    try:
                        result: Any = future.result()
                    except Exception as error:
                        if not keep_going:
                            raise
                        result = error
                    future.release()
                    submit(1)
                    advance()
                    yield running.pop(future.key), result
        finally:
            if running and self.client.status == "running":
                self.client.cancel(list(arrivals.futures))


class _Call:
    """Hides a block from Dask, which would search its tuples and strings for tasks and keys."""

    def __init__(self, function: Callable[[Any], Any], block: Any) -> None:
        self.function, self.block = function, block

    def __call__(self) -> Any:
        return self.function(self.block)
