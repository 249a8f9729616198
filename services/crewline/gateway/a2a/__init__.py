"""The gateway as an A2A agent. A task is a run, so nothing is kept here between calls.

The A2A SDK is slow to import. This module, `addresses`, `grpc_port` and `loading` do not use it, and the others are
loaded by the first call.
"""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from crewline.gateway.a2a.addresses import PATH
from crewline.gateway.a2a.loading import load_sdk
from crewline.gateway.http import bodies


def routes() -> list[BaseRoute]:
    return [
        Route("/.well-known/agent-card.json", _card),
        bodies.post(PATH, _call),
        bodies.post(PATH + "/{operation:path}", _call),
        Route(PATH + "/{operation:path}", _call, methods=["GET", "DELETE"]),
    ]


async def _card(request: Request) -> Response:
    await load_sdk()
    from crewline.gateway.a2a import http_binding

    return await http_binding.serve_card(request)


async def _call(request: Request) -> Response:
    await load_sdk()
    from crewline.gateway.a2a import http_binding

    return await http_binding.serve_call(request)
