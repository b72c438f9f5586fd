"""Finding or starting the Prefect server that flows report to."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx

from ...storage.errors import InputError
from ..clusters.processes import log_tail

START_SECONDS = 300


@dataclass(frozen=True)
class Server:
    """A Prefect server on loopback, behind a password, since other users share login nodes."""

    url: str
    credentials: str
    process: subprocess.Popen[bytes]
    log: Path

    def wait(self) -> None:
        """Return once it answers. Its socket already listens, so the request simply waits."""
        try:
            httpx.get(f"{self.url}/api/health", timeout=START_SECONDS, trust_env=False).raise_for_status()
        except httpx.HTTPError:
            raise InputError(
                f"Prefect's server did not start. {self.log} ends: {log_tail(self.log)}"
            ) from None

    def stop(self) -> None:
        self.process.communicate()  # closing its input ends it


def start_server(home: Path, credentials: str, port: int = 0, throwaway: bool = False) -> Server:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Port {port} cannot be used ({error.strerror}). Choose another --port.") from None
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    settings = {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"{url}/api",
        "PREFECT_SERVER_API_AUTH_STRING": credentials,
        "PREFECT_API_AUTH_STRING": credentials,
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_UI_API_URL": "/api",  # so that the UI works through any SSH tunnel
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
        "PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT": "60",
        "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "ERROR",
    }
    if throwaway:
        settings |= {
            "PREFECT_SERVER_UI_ENABLED": "false",
            "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{home}/prefect.db",
        }
    line = [sys.executable, "-m", f"{__package__}.api_process", str(listener.fileno())]
    with listener, (home / "server.log").open("wb") as log:
        process = subprocess.Popen(
            [*line, *(["--throwaway"] if throwaway else [])],
            env=os.environ | settings,
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # it must outlive Ctrl-C, to record how the flow ended
        )
    return Server(url, credentials, process, home / "server.log")


@cache
def _embedded() -> Server:
    """One server for this process's life. Its database is on local disk, which SQLite needs."""
    home = Path(tempfile.mkdtemp(prefix="filament-tracer-prefect-"))
    return start_server(home, f"tracer:{secrets.token_urlsafe()}", throwaway=True)


def configured_url() -> str | None:
    """The server that the user's Prefect settings name."""
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


def prepare() -> None:
    """Start the embedded server, if it will be needed, so that it loads while this process does."""
    if not configured_url():
        _embedded()


@contextmanager
def using(server: Server) -> Iterator[None]:
    from prefect.settings import temporary_settings

    server.wait()
    # A site's proxy cannot reach this machine's loopback, and should not see the password.
    os.environ["no_proxy"] = ",".join(
        {*os.environ.get("no_proxy", os.environ.get("NO_PROXY", "")).split(","), "127.0.0.1"} - {""}
    )
    settings = {"PREFECT_API_URL": f"{server.url}/api", "PREFECT_API_AUTH_STRING": server.credentials}
    with temporary_settings(settings):  # pyright: ignore[reportArgumentType]
        yield


@contextmanager
def prefect_api() -> Iterator[None]:
    """Flows called in this block report to the configured server, or else to an embedded one."""
    if not (url := configured_url()):
        with using(_embedded()):
            yield
        return
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    except httpx.HTTPError as error:
        reason = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise InputError(
            f"The Prefect server at {url} cannot be used ({reason}). Start it, "
            "set PREFECT_API_AUTH_STRING, or unset PREFECT_API_URL to use an embedded one."
        ) from None
    yield
