"""What every flow shares: stages as coarse, retried tasks, and one set of worker pools."""

import errno
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, cast
from uuid import UUID

from prefect import task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE

from ..clusters.connection import ClusterChoice, Pools
from ..console import note, progress_listener

RETRY_DELAYS = [5.0, 30.0]
SECONDS_BETWEEN_UPDATES = 3.0
_PASSING_ERRNOS = (errno.EIO, errno.ESTALE, errno.EAGAIN, errno.EBUSY, errno.EINTR)

_pools: ContextVar[Pools | None] = ContextVar("pools", default=None)


@contextmanager
def shared_pools(cluster: ClusterChoice) -> Iterator[Pools]:
    """The pools of the enclosing flow or call, else new ones that end with this block."""
    with ExitStack() as stack:
        pools = _pools.get() or (
            cluster if isinstance(cluster, Pools) else stack.enter_context(Pools(cluster))
        )
        stack.callback(_pools.reset, _pools.set(pools))
        yield pools


def is_passing(error: object) -> bool:
    """Whether trying again may help: a disk's hiccup or a lost connection, never bad input or a bug."""
    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    if isinstance(error, KilledWorker | CommClosedError | ConnectionError | TimeoutError):
        return True
    return isinstance(error, OSError) and error.errno in _PASSING_ERRNOS


def _should_retry(_task: Any, _run: Any, state: Any) -> bool:
    if retry := is_passing(state.data):
        note(f"Trying again after a passing fault: {state.data!r}")
    return retry


def step[Result](name: str, stage: Callable[..., Result], /, *arguments: Any, **options: Any) -> Result:
    """Run a stage as one Prefect task, with its progress in the UI. Stages decide reuse themselves."""

    @task(
        name=name,
        task_run_name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_DELAYS),
        retry_delay_seconds=RETRY_DELAYS,
        retry_condition_fn=_should_retry,
    )
    def attempt() -> None:
        artifact, updated = cast(UUID, create_progress_artifact(0.0, description=name)), time.monotonic()

        def show(label: str, fraction: float) -> None:
            nonlocal updated
            if time.monotonic() - updated > SECONDS_BETWEEN_UPDATES:
                update_progress_artifact(artifact, 100 * fraction, description=f"{name}: {label}")
                updated = time.monotonic()

        token = progress_listener.set(show)
        try:
            results.append(stage(*arguments, **options))
        finally:
            progress_listener.reset(token)
        update_progress_artifact(artifact, 100.0, description=name)

    # Arguments and the result bypass Prefect, which would walk through them looking for futures.
    results: list[Result] = []
    attempt()
    return results[-1]
