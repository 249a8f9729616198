"""A server that is a program: its variables, its process, and the messages on its standard input and output.

The SDK's stdio transport is not used, since its server can outlive an adapter that is killed, and it tells
neither how the server ended nor what it printed.
"""

from __future__ import annotations

import asyncio
import json
import os
import signal
import subprocess
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from crewline.config import references, variables
from crewline.config.mcp_servers import McpServer
from crewline.protocol import limits, masking, status
from crewline.protocol.errors import ConfigurationError
from crewline.transport.process_groups import ProcessGroup

# What any program needs to start, and to trust the certificates that this machine trusts.
_ALWAYS_INHERITED = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LC_*"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
)
_LINES_KEPT = 15
_MAX_LINE_BYTES = 8000
# A status carries only so much of an error, and would lose the last line, which says the most.
_MAX_SHOWN_BYTES = 850
# After its input is closed, a server has this long to leave before it gets SIGTERM.
_LEAVE_SECONDS = 0.5


def is_always_inherited(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in _ALWAYS_INHERITED)


def environment(settings: McpServer, folder: Path, key: str) -> dict[str, str]:
    """A secret is inherited only by its exact name, and never through a `*`."""

    def is_inherited(name: str, value: str) -> bool:
        if name in settings.inherit_env:
            return True
        is_matched = is_always_inherited(name) or any(fnmatchcase(name, x) for x in settings.inherit_env)
        return is_matched and masking.secrets_in(name, value) != [value]

    inherited = {k: v for k, v in os.environ.items() if is_inherited(k, v) and not variables.is_crewlines(k)}
    return inherited | {k: references.read(v, folder, f"{key}.env.{k}") for k, v in settings.env.items()}


class Program:
    """One process of a server. It and its children end with this process, however that ends."""

    def __init__(
        self,
        command: list[str],
        given: dict[str, str],
        folder: Path,
        *,
        on_line: Callable[[str], None],
        on_junk: Callable[[], None],
        on_end: Callable[[], None],
    ) -> None:
        """`on_line` gets each printed line that is no message, and `on_junk` is told if it was on standard output."""
        self._command = [
            str(Path(command[0]).expanduser()) if command[0][0] == "~" else command[0],
            *command[1:],
        ]
        self._variables, self._folder = given, folder
        self._on_line, self._on_junk, self._on_end = on_line, on_junk, on_end
        self._printed = deque[str](maxlen=_LINES_KEPT)
        self.ending = ""
        """How it ended by itself, as in "exited with code 1"."""

    def last_lines(self) -> str:
        lines = [f"\n  {status.cut(x, _MAX_SHOWN_BYTES // 2)}" for x in self._printed]
        while len("".join(lines).encode()) > _MAX_SHOWN_BYTES:
            del lines[0]
        return "Its last lines:" + "".join(lines) if lines else "It printed nothing."

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[tuple[Any, Any]]:
        """A transport for the SDK's client."""
        group = self._spawn()
        to_client, received = anyio.create_memory_object_stream[SessionMessage]()
        sent, from_client = anyio.create_memory_object_stream[SessionMessage]()
        process = group.leader
        assert process.stdin and process.stdout and process.stderr
        async with AsyncExitStack() as stack:

            def start(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
                stack.callback((task := asyncio.create_task(work)).cancel)
                return task

            for stream in (to_client, received, sent, from_client):
                stack.enter_context(stream)
            try:
                stdout, stderr = await _reader(process.stdout, stack), await _reader(process.stderr, stack)
                loop = asyncio.get_running_loop()
                stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
                readers = [start(self._read_messages(stdout, to_client)), start(self._read_lines(stderr))]
                start(_write_messages(from_client, stdin))
                watching = start(self._watch(process, readers, to_client))
                try:
                    yield received, sent
                finally:
                    watching.cancel()
                    stdin.close()
                    await asyncio.wait(readers, timeout=_LEAVE_SECONDS)
            finally:
                await asyncio.to_thread(group.end)

    def _spawn(self) -> ProcessGroup:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        try:
            return ProcessGroup(self._command, self._variables, str(self._folder), **pipes)
        except OSError as error:
            if not self._folder.is_dir():
                raise ConfigurationError(f"its `directory`, {self._folder}, is not a folder") from None
            raise ConfigurationError(
                f"cannot run {error.filename or self._command[0]}: {error.strerror}",
                suggested_fix=f"Each word of `command` is an item of its own. A path starts at {self._folder}.",
            ) from None

    async def _watch(
        self,
        process: subprocess.Popen[bytes],
        readers: list[asyncio.Task[None]],
        to_client: MemoryObjectSendStream[SessionMessage],
    ) -> None:
        # The process is looked at too, since a child of it may keep its output open.
        while not readers[0].done() and process.poll() is None:
            await asyncio.wait(readers[:1], timeout=1)
        self._on_end()
        await asyncio.wait(readers, timeout=_LEAVE_SECONDS)
        with suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(process.wait, _LEAVE_SECONDS)
        self.ending = self.ending or _ending(process.returncode)
        to_client.close()

    async def _read_messages(
        self, stdout: asyncio.StreamReader, to_client: MemoryObjectSendStream[SessionMessage]
    ) -> None:
        try:
            async for line in stdout:
                try:
                    message = jsonrpc_message_adapter.validate_json(
                        _without_lone_surrogates(line), by_name=False
                    )
                except (ValueError, RecursionError):
                    self._note(line, "on standard output, which is only for MCP: ")
                    self._on_junk()
                    # Reading lines that have already arrived lets no other task run, however many they are.
                    await asyncio.sleep(0)
                    # The call that this answered would otherwise wait until its deadline.
                    if b'"jsonrpc"' in line and (b'"result"' in line or b'"error"' in line):
                        self.ending = "sent an answer that is not valid JSON-RPC"
                        return
                else:
                    with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                        await to_client.send(SessionMessage(message))
        except ValueError:
            self.ending = f"sent a message of over {limits.MESSAGE_BYTES // limits.MIB} MiB"

    async def _read_lines(self, stderr: asyncio.StreamReader) -> None:
        while not stderr.at_eof():
            # A line past the reader's limit is dropped.
            with suppress(ValueError):
                self._note(await stderr.readline())
            await asyncio.sleep(0)

    def _note(self, line: bytes, lead: str = "") -> None:
        if text := line.decode(errors="replace").rstrip():
            text = lead + status.cut(masking.mask(text), _MAX_LINE_BYTES)
            self._printed.append(text)
            self._on_line(text)


async def _reader(pipe: IO[bytes], stack: AsyncExitStack) -> asyncio.StreamReader:
    reader = asyncio.StreamReader(limits.MESSAGE_BYTES)
    protocol = asyncio.StreamReaderProtocol(reader)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, pipe)
    stack.callback(transport.close)
    return reader


async def _write_messages(
    messages: MemoryObjectReceiveStream[SessionMessage], stdin: asyncio.WriteTransport
) -> None:
    async for item in messages:
        stdin.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")


def _without_lone_surrogates(line: bytes) -> bytes:
    """A JavaScript server that shortens a text can cut an emoji in two. The half that is left becomes U+FFFD."""
    if rb"\ud" not in line:
        return line
    text = json.dumps(json.loads(line), ensure_ascii=False)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def _ending(code: int | None) -> str:
    if code is None:
        return "closed its output"
    return f"exited with code {code}" if code >= 0 else f"was ended by a signal ({signal.strsignal(-code)})"
