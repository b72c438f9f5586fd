"""`serve`: the deployments, a worker that runs them, and a Prefect server with its UI unless there is one."""

import os
import secrets
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...storage.errors import InputError
from ...storage.files import BusyError, exclusive
from ..clusters.connection import load_config
from ..console import output
from ..settings import ServeSettings
from . import api

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment

DEPLOYMENT = "filament-tracer"
POLL_SECONDS = 3


def serve(**options: object) -> None:
    """Serve the flows until interrupted. The options are those of `ServeSettings`."""
    settings = ServeSettings.parse(**options)
    if settings.cluster and "://" not in settings.cluster:
        load_config(settings.cluster)
    if settings.watch and not settings.watch.is_dir():
        raise InputError(f"{settings.watch} is not a folder. Give --watch the folder that holds the shots.")
    with ExitStack() as stack:
        if url := api.configured_url():
            stack.enter_context(api.prefect_api())
            welcome = f"Registered the deployments on {url}."
        else:
            home = settings.home.expanduser().resolve()
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                stack.enter_context(exclusive(home / "server"))
            except BusyError:
                raise InputError(
                    f"A server already runs from {home}. Stop it, or choose another --home."
                ) from None
            server = api.start_server(home, _credentials(home / "password"), settings.port)
            stack.callback(server.stop)
            stack.enter_context(api.using(server))
            welcome = f"Prefect UI: {server.url}\nSign in with the line in {home / 'password'}"
        _work(_deployments(settings), welcome, settings.limit)


def _credentials(path: Path) -> str:
    if not path.exists() or not path.read_text().strip():
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:  # noqa: PTH123
            file.write(f"tracer:{secrets.token_urlsafe()}\n")
    return path.read_text().strip()


def _deployments(settings: ServeSettings) -> list["RunnerDeployment"]:
    from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
    from prefect.deployments.runner import RunnerDeployment
    from prefect.types.entrypoint import EntrypointType

    from . import flows

    cluster = settings.cluster
    if cluster and Path(cluster).is_file():
        cluster = str(Path(cluster).resolve())
    defaults = {"cluster": cluster} if cluster else {}
    # A tick that falls while the last one still runs is dropped, so that ticks do not pile up.
    alone = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    watching = {"parameters": defaults, "concurrency_limit": alone}
    if settings.watch and settings.out:
        folders = {"folder": str(settings.watch.resolve()), "out": str(settings.out.resolve())}
        watching |= {"parameters": defaults | folders, "cron": settings.cron}

    def deployment(flow: Any, **options: Any) -> RunnerDeployment:
        # File-path entrypoints would break the package's relative imports.
        return RunnerDeployment.from_flow(
            flow, DEPLOYMENT, entrypoint_type=EntrypointType.MODULE_PATH, **options
        )

    on_request = (flows.analysis, flows.campaign, flows.pilot, flows.label_events)
    return [
        *(deployment(flow, parameters=defaults) for flow in on_request),
        deployment(flows.watch, **watching),
    ]


def _work(deployments: list["RunnerDeployment"], welcome: str, limit: int) -> None:
    import asyncio

    from prefect.exceptions import TerminationSignal
    from prefect.runner import Runner

    async def work() -> None:
        runner = Runner(name=DEPLOYMENT, query_seconds=POLL_SECONDS, limit=limit, webserver=False)
        for deployment in deployments:
            await runner.aadd_deployment(deployment)
        output.print(f"{welcome}\nWaiting for runs. Stop with Ctrl-C.", soft_wrap=True)
        await runner.start()

    with suppress(KeyboardInterrupt, TerminationSignal):
        asyncio.run(work())
