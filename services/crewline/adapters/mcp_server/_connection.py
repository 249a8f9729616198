"""One connection to a server, from its handshake to its end."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import warnings
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

import httpx2
from mcp import Client, types
from mcp.shared.exceptions import MCPDeprecationWarning, MCPError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from crewline.protocol.masking import mask
from crewline.protocol.payloads import JsonObject

from ._calls import Call, Calls, Reply, current_call
from ._outcomes import NotSent, UnknownOutcome, classify
from ._program import Program
from ._tools import Listing, is_named, read_tools

_log = logging.getLogger("crewline.mcp")

_MAX_PAGES = 1000
_RELIST_SECONDS = 30


class Connection:
    """The SDK's client, in a task of its own that belongs to no attempt."""

    def __init__(self, on_listing: Callable[[Listing], None], *, take_turns: bool) -> None:
        self.calls = Calls(self.retire, take_turns=take_turns)
        self.program: Program | None = None
        self.handshake_response: httpx2.Response | None = None
        """The last HTTP answer before the connection was ready."""
        self._on_listing = on_listing
        self._ready: asyncio.Future[BaseException | None] = asyncio.get_running_loop().create_future()
        self._retired = False
        self._wake = asyncio.Event()
        self._listed: list[Any] = []

    @property
    def is_usable(self) -> bool:
        return not self._retired

    async def open(self, transport: Any, *, handshake_only: bool) -> None:
        """Connect and list the tools, or raise what the SDK raised."""
        self.task = asyncio.create_task(self._run(transport, handshake_only), context=contextvars.Context())
        try:
            if error := await asyncio.shield(self._ready):
                raise error
        except asyncio.CancelledError:
            self.task.cancel()
            raise

    def retire(self) -> None:
        """Take no new call, and close once the open ones have ended."""
        self._retired = True
        self._wake.set()

    def close(self) -> None:
        self.calls.abandon_all("the agent was stopped")
        self.retire()

    def send(self, call: Call, tool: str, arguments: JsonObject, inputs: Any, state: str | None) -> None:
        async def request() -> Reply | Exception:
            try:
                return await self._client.session.call_tool(
                    tool,
                    arguments,
                    progress_callback=call.progress,
                    input_responses=inputs,
                    request_state=state,
                    allow_input_required=True,
                )
            except Exception as error:
                return self._failure(error, call)

        call.send(request)

    async def read_resource(self, uri: str) -> list[Any]:
        return (await self._client.session.read_resource(uri)).contents

    async def on_response(self, response: httpx2.Response) -> None:
        if response.request.method != "POST":
            return
        if not self._ready.done():
            self.handshake_response = response
        # Later requests in a call's context are its answers and its cancel.
        elif (
            (call := current_call.get()) and call.response is None and response.status_code not in (307, 308)
        ):
            call.response = response

    def _failure(self, error: Exception, call: Call) -> Exception:
        failure = classify(error, call.response)
        if not self.program:
            # The server may have restarted, with other tools and without our session.
            if isinstance(failure, NotSent | UnknownOutcome):
                self.retire()
        elif self.program.ending and isinstance(failure, UnknownOutcome):
            return UnknownOutcome(f"the server {self.program.ending}")
        return failure

    async def _run(self, transport: Any, handshake_only: bool) -> None:
        self._client = Client(
            transport,
            mode="legacy" if handshake_only else "auto",
            client_info=types.Implementation(name="crewline", version="1"),
            elicitation_callback=self.calls.on_question,
            logging_callback=self.calls.on_log,
            log_level="info",
            message_handler=self._on_message,
            middleware=[self._take_tools],
            # The skill checks its result, so that a step whose result does not fit is undone.
            validate_tool_results=False,
        )
        try:
            async with self._client as client, AsyncExitStack() as stack:
                await self._ask_for_logs()
                await self._list_tools()
                self._ready.set_result(None)
                tools = client.server_capabilities.tools
                if tools and tools.list_changed and client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    stack.callback(asyncio.create_task(self._listen()).cancel)
                await self._keep_tools_listed()
                await self.calls.until_none_is_open()
        except Exception as error:
            if self._ready.done():
                _log.warning("the connection to the server failed: %r", error)
            else:
                self._ready.set_result(error)
        finally:
            self.retire()
            self.calls.abandon_all("the connection to the server was lost")

    async def _ask_for_logs(self) -> None:
        client = self._client
        if (
            client.server_capabilities.logging is not None
            and client.protocol_version not in MODERN_PROTOCOL_VERSIONS
        ):
            with warnings.catch_warnings(action="ignore", category=MCPDeprecationWarning):
                asking = client.session.set_logging_level("info")
            with suppress(MCPError):
                await asking

    async def _list_tools(self) -> None:
        client, cursor, cursors = self._client, None, set[str]()
        self._listed = []
        while True:
            try:
                page = await client.session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
            except MCPError as error:
                if error.code == types.METHOD_NOT_FOUND and client.server_capabilities.tools is None:
                    break
                raise
            if not (cursor := page.next_cursor) or cursor in cursors:
                break
            cursors.add(cursor)
            if len(cursors) >= _MAX_PAGES:
                raise ValueError(f"its list of tools has more than {_MAX_PAGES:,} pages")
        info = client.server_info
        description = mask(info.description or info.title or info.name) if info else ""
        self._on_listing(Listing(description, await asyncio.to_thread(read_tools, self._listed)))

    async def _take_tools(self, message: Any, call_next: Any) -> Any:
        """Keep the tools as they were sent. The SDK would refuse a whole page for one faulty tool."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        self._listed += result["tools"]
        # The SDK still needs the input schemas, since they can ask for arguments to be repeated in headers.
        schemas = [(x["name"], x.get("inputSchema")) for x in filter(is_named, result["tools"])]
        is_modern = self._client.protocol_version in MODERN_PROTOCOL_VERSIONS
        kept = [
            (name, x) for name, x in schemas if is_modern and isinstance(x, dict) and "x-mcp-header" in str(x)
        ]
        return {
            **result,
            "tools": [{"name": name, "inputSchema": {**x, "type": "object"}} for name, x in kept],
        }

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._wake.set()

    async def _listen(self) -> None:
        with suppress(Exception):
            async with self._client.listen(tools_list_changed=True) as changes:
                async for _ in changes:
                    self._wake.set()

    async def _keep_tools_listed(self) -> None:
        while await self._wake.wait() and not self._retired:
            self._wake.clear()
            try:
                async with asyncio.timeout(_RELIST_SECONDS):
                    await self._list_tools()
            except (MCPError, ValueError, TimeoutError) as error:
                _log.warning("the server's tools changed, and could not be listed again: %r", error)
