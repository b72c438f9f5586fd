"""Requests that the server turns away are repeated, whole, for a limited time."""

import asyncio

import httpx
import pytest
from filament_tracer.flows.orchestration.busy_retry import BusyRetry
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route


def post(failures, status, patience_seconds):
    """The answer of an echo that first fails `failures` times, and the bodies that it was sent."""
    bodies = []

    async def echo(request):
        bodies.append(await request.body())
        if len(bodies) <= failures:
            raise RuntimeError
        return Response(bodies[-1])

    async def parts():
        yield b"shot "
        yield b"4711"

    async def ask():
        handlers = {Exception: lambda *_: Response("failed", status)}
        app = Starlette(routes=[Route("/", echo, methods=["POST"])], exception_handlers=handlers)
        transport = httpx.ASGITransport(BusyRetry(app, patience_seconds), raise_app_exceptions=False)
        async with httpx.AsyncClient(transport=transport) as client:
            return await client.post("http://127.0.0.1/", content=parts())

    return asyncio.run(ask()), bodies


@pytest.mark.parametrize(("status", "expected", "attempts"), [(503, "shot 4711", 3), (500, "failed", 1)])
def test_only_a_busy_answer_is_repeated(status, expected, attempts):
    answer, bodies = post(failures=2, status=status, patience_seconds=600)
    assert answer.text == expected
    assert bodies == [b"shot 4711"] * attempts


def test_a_server_that_stays_busy_says_so():
    answer, _ = post(failures=10**9, status=503, patience_seconds=0.1)
    assert (answer.status_code, answer.text) == (503, "failed")
