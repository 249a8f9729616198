"""Crewline as an MCP server: workflows and skills as tools, at /mcp and for `crewline mcp`.

See docs/guides/assistants.md.

A tool call starts a run, and the run's id is its handle, so nothing is kept here between calls. The MCP SDK is slow
to import, so this module loads the others at the first request.
"""

from __future__ import annotations

import asyncio
import importlib

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from crewline.gateway.callers import Caller, bearer_token
from crewline.gateway.http import bodies
from crewline.protocol import limits


def routes() -> list[BaseRoute]:
    return [bodies.post("/mcp", _serve)]


async def _serve(request: Request) -> Response:
    caller = Caller(request, bearer_token(request))
    await caller.identify()
    body = await bodies.read(request, limits.PAYLOAD)
    transports = await asyncio.to_thread(importlib.import_module, "crewline.gateway.mcp.transports")
    response: Response = transports.HttpExchange(request, body, caller)
    return response
