"""The MCP server on streamable HTTP, and on stdio."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from crewline.client.connection import Connection
from crewline.config.settings import Settings
from crewline.gateway.callers import ApiClient, Caller
from crewline.gateway.mcp.calls import Session
from crewline.gateway.mcp.server import make_server
from crewline.gateway.mcp.tools import Tool
from crewline.gateway.process.control import ensure_gateway
from crewline.protocol import limits

_PATIENCE_SECONDS = 20

# The SDK would log each request, and each client that leaves.
logging.getLogger("mcp").setLevel(logging.CRITICAL)


class HttpExchange(Response):
    """Answers one request. There are no MCP sessions, so any gateway can answer any request."""

    def __init__(self, request: Request, caller: Caller) -> None:
        origin = request.app.state.settings.console_url or str(request.base_url).rstrip("/")

        async def console() -> str:
            return origin

        self._session = Session(caller, request.query_params.getlist("only"), console, is_local=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The gateway's guard has checked Host and Origin.
        manager = StreamableHTTPSessionManager(
            make_server(self._session), stateless=True, max_request_body_size=limits.PAYLOAD.value
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)


async def serve_stdio(settings: Settings, only: Sequence[str], local_tools: Sequence[Tool]) -> None:
    """Serve until stdin ends. Runs go on after that."""

    async def console() -> str:
        return settings.console_url or (await ensure_gateway(settings, None)).url

    async with ApiClient(Connection(settings, _PATIENCE_SECONDS)) as client, stdio_server() as (read, write):
        server = make_server(Session(client, only, console, is_local=True), local_tools)
        await server.run(read, write, server.create_initialization_options())
