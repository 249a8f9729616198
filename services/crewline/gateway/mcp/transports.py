"""The MCP server on streamable HTTP, and on stdio."""

from __future__ import annotations

import hmac
import logging
import secrets
from collections.abc import Awaitable, Callable, Sequence

from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from crewline.client import Run, State
from crewline.client.connection import Connection
from crewline.config.settings import Settings
from crewline.gateway.callers import ApiClient, Caller
from crewline.gateway.mcp.replies import Reply
from crewline.gateway.mcp.server import make_server
from crewline.gateway.mcp.session import Session
from crewline.gateway.mcp.tools import Tool
from crewline.gateway.process.control import ensure_gateway
from crewline.gateway.process.discovery import find_gateway
from crewline.protocol import limits

_PATIENCE_SECONDS = 20

# The SDK would log each request, and each client that leaves. `server` logs the real faults.
logging.getLogger("mcp").setLevel(logging.CRITICAL)


class HttpExchange(Response):
    """Answers one request. There are no MCP sessions, so any gateway can answer any request."""

    def __init__(self, request: Request, body: bytes, caller: Caller) -> None:
        self._unread: list[Message] = [{"type": "http.request", "body": body}]
        self._origin = request.app.state.settings.console_url or str(request.base_url).rstrip("/")
        session = Session(caller, request.query_params.getlist("only"), self._console, self._files_of)
        # Gateways share no secret but the caller's token. Its holder gains nothing by forging with it, since the
        # orchestrator checks that same token's role.
        self._server = make_server(
            session, hmac.digest(caller.token.encode(), b"mcp request state", "sha256")
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_again() -> Message:
            return self._unread.pop() if self._unread else await receive()

        # The gateway's guard has checked Host and Origin.
        manager = StreamableHTTPSessionManager(
            self._server, stateless=True, max_request_body_size=limits.PAYLOAD.value
        )
        async with manager.run():
            await manager.handle_request(scope, receive_again, send)

    async def _console(self) -> str:
        return self._origin

    async def _files_of(self, _: Session, run: Run) -> Reply:
        if run.state is not State.COMPLETED or not run.snapshot_id:
            return {}
        return {"snapshot_id": run.snapshot_id, "files": f"{self._origin}/snapshots/{run.snapshot_id}.zip"}


async def serve_stdio(
    settings: Settings,
    only: Sequence[str],
    local_tools: Sequence[Tool],
    files_of: Callable[[Session, Run], Awaitable[Reply]],
) -> None:
    """Serve until stdin ends. Runs go on after that."""

    async def console() -> str:
        # An assistant passes on few variables. To replace a gateway for that would end its sign-ins and its hooks.
        return settings.console_url or (find_gateway(settings.home) or await ensure_gateway(settings)).url

    async with ApiClient(Connection(settings, _PATIENCE_SECONDS)) as client, stdio_server() as (read, write):
        session = Session(client, only, console, files_of, settings.home)
        server = make_server(session, secrets.token_bytes(32), local_tools)
        await server.run(read, write, server.create_initialization_options())
