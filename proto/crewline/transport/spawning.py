"""Starting one of the stack's processes, and the lines with which it reports to its parent."""

from __future__ import annotations

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from crewline.protocol.errors import (
    AgentUnavailable,
    ConfigurationError,
    CrewlineError,
    DatabaseUnusable,
    DiskFull,
)

START_SECONDS = 60
MAX_LOG_BYTES = 10_000_000
# The version of the lines between the launcher and a Python agent, which may have its own copy of crewline-sdk.
# Raise it when one side could not work with an older other side.
PROTOCOL = 1
VARIABLES = {"GRPC_VERBOSITY": "ERROR"}
# Garbage collection during imports takes a fifth of the start-up time. A server turns it on once it is up.
_BOOT = (
    "import gc, importlib, sys; gc.disable(); sys.argv.pop(); importlib.import_module(sys.argv.pop()).main()"
)


def command(module: str, name: str, python: str = sys.executable) -> list[str]:
    """The command that runs `module.main()`. `name` is only for `ps` to show."""
    # -P keeps the current folder, which may be anyone's project, off the import path.
    return [python, "-P", "-u", "-c", _BOOT, module, name]


def spawn(
    module: str, name: str, environment: Mapping[str, str], output: IO[bytes]
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command(module, name),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=output,
        env={**VARIABLES, **environment},
        start_new_session=True,
    )


async def read_report(process: subprocess.Popen[bytes]) -> dict[str, Any] | None:
    """The process's next report, or None if it makes no more. Raises the error that it reports."""
    assert process.stdout
    with _reading(process.stdout) as reader:
        # A script that wraps Python, or a sitecustomize module, may have printed something first.
        while (line := await reader.readline()) and not line.startswith(b"{"):
            pass
    report: dict[str, Any] | None = json.loads(line) if line.endswith(b"\n") else None
    if report and "error" in report:
        kinds = {x.code: x for x in (AgentUnavailable, DatabaseUnusable, DiskFull)}
        kind = kinds.get(report["code"], ConfigurationError)
        raise kind(report["error"], suggested_fix=report["suggested_fix"])
    return report


@contextmanager
def _reading(pipe: IO[bytes]) -> Iterator[asyncio.StreamReader]:
    """Read on the event loop, because a few blocked agents would use up a thread pool.

    uvloop's `connect_read_pipe` closes its descriptor twice, and with it any file that a thread has opened in between.
    """
    loop, reader, descriptor = asyncio.get_running_loop(), asyncio.StreamReader(2**26), os.dup(pipe.fileno())

    def read() -> None:
        if data := os.read(descriptor, 2**16):
            reader.feed_data(data)
        else:
            loop.remove_reader(descriptor)
            reader.feed_eof()

    loop.add_reader(descriptor, read)
    try:
        yield reader
    finally:
        loop.remove_reader(descriptor)
        os.close(descriptor)


def take_pipes() -> tuple[IO[str], IO[str]]:
    """In the started process: move the parent's two pipes off stdin and stdout, out of reach of `print` and `input`."""
    pipes = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def rotate_own_log(file: Path) -> None:
    """In the started process, whose stdout and stderr are this file: begin a new one if it has grown too large."""
    with suppress(OSError):
        if os.fstat(2).st_size > MAX_LOG_BYTES:
            file.replace(f"{file}.1")
            with file.open("ab") as new:
                for descriptor in (1, 2):
                    os.dup2(new.fileno(), descriptor)


def report(pipe: IO[str], **facts: object) -> None:
    print(json.dumps(facts), file=pipe)


def report_error(pipe: IO[str], error: CrewlineError) -> None:
    report(pipe, code=error.code, error=error.message, suggested_fix=error.suggested_fix)


@contextmanager
def reporting_errors(pipe: IO[str]) -> Iterator[None]:
    """Tell the parent why a server could not start, and exit.

    The server closes the pipe once it is ready. An error after that is raised, and so goes to its log.
    """
    try:
        yield
    except (CrewlineError, OSError) as error:
        if pipe.closed:
            raise
        report_error(pipe, error if isinstance(error, CrewlineError) else ConfigurationError(str(error)))
        sys.exit(1)
