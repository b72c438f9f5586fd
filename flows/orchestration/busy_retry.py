"""Repeating the requests that Prefect's server turns away because SQLite is busy.

A transaction that reads and then writes fails at once, whatever the timeout, if another wrote in between.
It is rolled back and answered with 503, which Prefect's Python client retries and other clients may not.
"""

import asyncio
import random
import time
from dataclasses import dataclass
from http import HTTPStatus

from starlette.types import ASGIApp, Message, Receive, Scope, Send

LONGEST_PAUSE_SECONDS = 0.5


@dataclass(frozen=True)
class BusyRetry:
    app: ASGIApp
    patience_seconds: float = 20  # well under a client's timeout, after which it would send a second copy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received: list[Message] = []
        deadline = time.monotonic() + self.patience_seconds
        while scope["type"] == "http" and time.monotonic() < deadline:
            if await self._answered(dict(scope), _replaying(received, receive), send):
                return
            await asyncio.sleep(random.uniform(0, LONGEST_PAUSE_SECONDS))
        await self.app(scope, _replaying(received, receive), send)

    async def _answered(self, scope: Scope, receive: Receive, send: Send) -> bool:
        """Pass the answer on, unless it is a 503."""
        refused = False

        async def send_unless_refused(message: Message) -> None:
            nonlocal refused
            refused = refused or message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE
            if not refused:
                await send(message)

        try:
            await self.app(scope, receive, send_unless_refused)
        except Exception:
            if not refused:  # Starlette raises an error again after it has answered it
                raise
        return not refused


def _replaying(received: list[Message], receive: Receive) -> Receive:
    """The request from its start: what earlier attempts read, then the rest."""
    earlier = iter(received.copy())

    async def receive_again() -> Message:
        if (message := next(earlier, None)) is None:
            received.append(message := await receive())
        return message

    return receive_again
