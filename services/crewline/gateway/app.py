"""The gateway's ASGI application."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from crewline.client.connection import Connection
from crewline.config.settings import Settings
from crewline.gateway import a2a, console, http, mcp, refusals
from crewline.gateway.guard import HEALTH_PATH, Guard
from crewline.gateway.sign_ins import SignIns
from crewline.protocol import limits
from crewline.protocol.errors import CrewlineError

# How long a request waits for an orchestrator that is away.
_PATIENCE_SECONDS = 5


def create_app(settings: Settings, hosts: Sequence[str] = ()) -> Starlette:
    """`hosts` are the names that it answers to besides loopback and CREWLINE_CONSOLE_URL's."""
    app = Starlette(
        routes=[
            Route(HEALTH_PATH, _health),
            *http.routes(settings),
            *a2a.routes(),
            *mcp.routes(),
            *console.routes(),
        ],
        middleware=[Middleware(Guard, hosts=hosts, console_url=settings.console_url)],
        exception_handlers={CrewlineError: refusals.as_json, 404: console.not_found},
        lifespan=_lifespan,
        # A route that takes more sets its own limit.
        max_body_size=limits.MIB,
    )
    app.state.settings = settings
    app.state.connection = Connection(settings, _PATIENCE_SECONDS)
    app.state.sign_ins = SignIns()
    return app


@asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[None]:
    yield
    await app.state.connection.close()


async def _health(request: Request) -> Response:
    return PlainTextResponse("ok\n")
