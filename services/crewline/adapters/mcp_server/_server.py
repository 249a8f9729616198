"""The server of one agent: connects to it, and does so again once a connection is gone."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Callable, Iterable
from pathlib import Path

import httpx2

from crewline.config import references
from crewline.config.mcp_servers import McpServer
from crewline.protocol import masking
from crewline.protocol.errors import AgentUnavailable, ConfigurationError, CrewlineError
from crewline.protocol.status import cut

from ._calls import Call
from ._connection import Connection
from ._program import Program, environment, is_always_inherited
from ._tools import Listing
from ._web import Endpoint

# A program that prints other things on its standard output has this long to show that it speaks MCP too.
_SECONDS_AFTER_JUNK = 12
_HOLD_SECONDS = 3600
_CLOSE_SECONDS = 5


class Server:
    """An MCP server as its agent sees it: the connection, and the calls that wait for a person."""

    def __init__(
        self, agent: str, settings: McpServer, folder: Path, on_listing: Callable[[Listing], None]
    ) -> None:
        self.agent = agent
        self.secrets: list[str] = []
        """Those that the server was given. No others are masked in a result, where they would be the tool's data."""
        self._key = f"agents.{agent}.mcp"
        self._settings, self._folder, self._on_listing = settings, folder, on_listing
        self._connecting: asyncio.Task[Connection] | None = None
        self._connections: set[Connection] = set()
        self._endpoint: Endpoint | None = None
        self._take_turns = False
        self._is_old = False
        """It needs the handshake at once or, at a URL, the SSE transport."""
        self._held: dict[str, tuple[Connection, Call, asyncio.TimerHandle]] = {}

    async def connection(self) -> Connection:
        """A working connection. Raises ConfigurationError, or AgentUnavailable for a URL that may answer later."""
        last = self._connecting
        if last is None or (last.done() and (last.exception() or not last.result().is_usable)):
            last = self._connecting = asyncio.create_task(self._connect(), context=contextvars.Context())
            # Nobody may be waiting by the time that it fails.
            last.add_done_callback(lambda task: task.cancelled() or task.exception())
        elif self._endpoint:
            self._endpoint.renew_headers()
            self._note_secrets(self._endpoint.given)
        return await asyncio.shield(last)

    def hold(self, key: str, connection: Connection, call: Call) -> None:
        """Keep a call that waits for a person. Nobody tells an agent that a run was cancelled meanwhile."""

        def give_up() -> None:
            del self._held[key]
            call.abandon("the server was left waiting for an answer")

        self._held[key] = connection, call, asyncio.get_running_loop().call_later(_HOLD_SECONDS, give_up)

    def take_held(self, key: str) -> tuple[Connection, Call] | None:
        if key not in self._held:
            return None
        connection, call, timer = self._held.pop(key)
        timer.cancel()
        return connection, call

    async def close(self) -> None:
        if self._connecting:
            self._connecting.cancel()
        for key in list(self._held):
            self.take_held(key)
        for connection in self._connections:
            connection.close()
        if tasks := [x.task for x in self._connections]:
            for late in (await asyncio.wait(tasks, timeout=_CLOSE_SECONDS))[1]:
                late.cancel()

    async def _connect(self) -> Connection:
        deadline = asyncio.get_running_loop().time() + self._settings.start_seconds
        connect = self._start_program if self._settings.command else self._reach_url
        try:
            return await connect(deadline, self._is_old)
        except _MayBeOld as first:
            try:
                connection = await connect(deadline, not self._is_old)
            except (_MayBeOld, CrewlineError):
                raise first.error from None
            self._is_old = not self._is_old
            return connection

    def _note_secrets(self, given: Iterable[str]) -> None:
        forms = [form for text in given for form in masking.written_forms(text)]
        self.secrets = [
            x for x in masking.known_secrets() if x in self.secrets or any(x in form for form in forms)
        ]

    def _new_connection(self) -> Connection:
        self._take_turns |= any(x.calls.take_turns for x in self._connections)
        return Connection(self._on_listing, take_turns=self._take_turns)

    async def _open(self, connection: Connection, transport: object, *, handshake_only: bool) -> None:
        self._connections = {x for x in self._connections if not x.task.done()} | {connection}
        await connection.open(transport, handshake_only=handshake_only)

    async def _start_program(self, deadline: float, is_old: bool) -> Connection:
        connection, limit = self._new_connection(), asyncio.timeout_at(deadline)
        loop, is_starting = asyncio.get_running_loop(), True
        started = loop.time()

        def hurry() -> None:
            if is_starting and not limit.expired():
                limit.reschedule(min(limit.when() or deadline, loop.time() + _SECONDS_AFTER_JUNK))

        given = environment(self._settings, self._folder, self._key)
        command = [references.read(x, self._folder, f"{self._key}.command") for x in self._settings.command]
        self._note_secrets([*command, *(x for name, x in given.items() if not is_always_inherited(name))])
        program = connection.program = Program(
            command,
            given,
            self._folder,
            on_line=connection.calls.log,
            on_junk=hurry,
            on_end=connection.retire,
        )
        subject = f"the MCP server of {self.agent}"
        try:
            async with limit:
                await self._open(connection, program.streams(), handshake_only=is_old)
        except TimeoutError:
            problem = f"{subject} did not answer within {loop.time() - started:.0f} s"
            raise ConfigurationError(problem, suggested_fix=program.last_lines()) from None
        except Exception as error:
            if isinstance(cause := _cause(error), ConfigurationError):
                raise ConfigurationError(
                    f"{self._key}: {cause.message}", suggested_fix=cause.suggested_fix
                ) from None
            problem = f"{program.ending} at its start" if program.ending else f"did not start: {_text(cause)}"
            # Early servers die of the newest revision's first request, which they do not know.
            raise _MayBeOld(
                ConfigurationError(f"{subject} {problem}", suggested_fix=program.last_lines())
            ) from None
        finally:
            is_starting = False
        return connection

    async def _reach_url(self, deadline: float, is_old: bool) -> Connection:
        connection, endpoint = self._new_connection(), Endpoint(self._settings, self._folder, self._key)
        self._endpoint = endpoint
        self._note_secrets(endpoint.given)
        transport = endpoint.sse(connection.retire) if is_old else endpoint.streamable(connection.on_response)
        subject = f"the MCP server of {self.agent} at {endpoint.host}"
        try:
            async with asyncio.timeout_at(deadline):
                await self._open(connection, transport, handshake_only=is_old)
        except TimeoutError:
            raise AgentUnavailable(
                f"{subject} did not answer within {self._settings.start_seconds:g} s"
            ) from None
        except Exception as error:
            cause = _cause(error)
            lost = cause if isinstance(cause, httpx2.TransportError) else cause.__cause__
            if isinstance(lost, httpx2.TransportError):
                raise AgentUnavailable(f"{subject} cannot be reached: {_text(lost)}") from None
            response = (
                cause.response if isinstance(cause, httpx2.HTTPStatusError) else connection.handshake_response
            )
            if response is None or response.status_code < 400:
                raise ConfigurationError(f"{subject} did not answer as one: {_text(cause)}") from None
            problem = f"{subject} answered HTTP {response.status_code} {response.reason_phrase}"
            if response.status_code == 429 or response.is_server_error:
                raise AgentUnavailable(problem) from None
            key = "headers" if response.status_code in (401, 403) else "url"
            failure = ConfigurationError(problem, suggested_fix=f"Check {self._key}.{key} in crewline.toml.")
            raise (_MayBeOld(failure) if key == "url" else failure) from None
        return connection


class _MayBeOld(Exception):
    """A failure to connect after which the other way of connecting is worth a try."""

    def __init__(self, error: CrewlineError) -> None:
        self.error = error


def _cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _text(error: BaseException) -> str:
    return cut(masking.mask(str(error) or type(error).__name__), 500)
