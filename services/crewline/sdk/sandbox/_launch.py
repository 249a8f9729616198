"""The agent's side of a sandboxed command: start the supervisor, collect the output, wait."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from crewline.files.scratch import Scratch
from crewline.protocol.errors import SkillError

from . import _mechanism, _policy, _slots, _supervisor_command
from ._cgroups import Cgroups
from ._memory import MIB, OUT_OF_MEMORY, MemoryBudget
from ._spec import CommandSpec

MAX_OUTPUT_BYTES = 2**20
_DRAIN_SECONDS = 1


@dataclass(frozen=True)
class ToolResult:
    """How a command ended. Death by signal N is exit code 128 + N. Each stream keeps its last MiB."""

    exit_code: int
    stdout: str
    stderr: str
    seconds: float


async def run(
    command: Sequence[str],
    *,
    workspace: Path,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    network: bool = False,
    read: Sequence[Path] = (),
    write: Sequence[Path] = (),
) -> ToolResult:
    """Run a program that can write `workspace` and `write`, and read those, the system and `read`.

    `cwd` is relative to the workspace, and `env` adds to a scrubbed environment. No process that the
    command started outlives this call. A non-zero exit is a result; SkillError has the code
    PROGRAM_NOT_FOUND, TOOL_TIMEOUT, OUT_OF_MEMORY or SANDBOX_FAILED. Under a cgroup's memory limit the
    command may wait for a slot first, which `timeout` does not count.
    """
    if isinstance(command, str) or not command:
        raise SkillError("SANDBOX_FAILED", 'A command is a list of words, such as ["ls", "-l"].')
    folder = (workspace / (cwd or "")).absolute()
    if not folder.is_dir():
        raise SkillError("SANDBOX_FAILED", f"The working folder {folder} does not exist.")
    mechanism = await asyncio.to_thread(_mechanism.best)
    memory, slots = MemoryBudget.of(Cgroups()), _slots.of_this_agent()
    async with slots.take(workspace, memory.slots if memory else None):
        started = time.monotonic()
        # The supervisor also removes this folder, since the agent may be dead by the end.
        with Scratch() as scratch:
            spec = _policy.build_spec(
                mechanism,
                [os.fspath(word) for word in command],
                cwd=folder,
                env=env or {},
                network=network,
                read=read,
                write=[workspace, *write],
                scratch=scratch,
                memory=memory,
            )
            output = _Output()
            code, failure = await _run_supervisor(spec, output, timeout)
    stdout, stderr = output.text(1), output.text(2)
    if code is None:
        raise SkillError(
            "TOOL_TIMEOUT",
            f"{Path(command[0]).name} did not finish within {timeout:g} s, and was stopped.",
            details={"stdout": stdout[-2000:], "stderr": stderr[-2000:]},
        )
    if memory and failure.startswith(OUT_OF_MEMORY):
        held = int(failure.removeprefix(OUT_OF_MEMORY))
        raise SkillError(
            "OUT_OF_MEMORY",
            f"{Path(command[0]).name} was stopped at {held // MIB:,} MiB, because the agent's container was "
            f"about to reach its memory limit of {memory.limit // MIB:,} MiB.",
            # A command that held little memory may fit later, once the others have ended.
            retryable=held < memory.for_commands / 2,
            details={"stdout": stdout[-2000:], "stderr": stderr[-2000:]},
            suggested_fix="Raise the container's memory limit, or run fewer processes at once.",
        )
    if mechanism == "bubblewrap" and code == 1 and stderr.startswith("bwrap: "):
        failure = stderr[:1000].strip()
    if failure:
        raise SkillError("SANDBOX_FAILED", f"Could not start {command[0]} in the sandbox: {failure}")
    return ToolResult(code if code >= 0 else 128 - code, stdout, stderr, time.monotonic() - started)


async def _run_supervisor(
    spec: CommandSpec, output: _Output, timeout: float | None
) -> tuple[int | None, str]:
    """The exit code (None after a timeout), and the reason if the command never started or was stopped."""
    read_end, write_end = os.pipe()
    with os.fdopen(read_end) as reader:
        try:
            # No preexec_fn: it would force a real fork, which runs gRPC's fork handlers.
            supervisor, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: output,
                *_supervisor_command.arguments(write_end),
                env=_supervisor_command.environment(),
                pass_fds=[write_end],
                start_new_session=True,
            )
        finally:
            os.close(write_end)
        lifeline = supervisor.get_pipe_transport(0)
        assert isinstance(lifeline, asyncio.WriteTransport)
        try:
            lifeline.write(_supervisor_command.encode(spec))
            finished, _ = await asyncio.wait([output.exited], timeout=timeout)
        finally:
            lifeline.close()
            await _close(supervisor, output)
        return supervisor.get_returncode() if finished else None, reader.read()


async def _close(supervisor: asyncio.SubprocessTransport, output: _Output) -> None:
    """Wait until the process tree is gone, even through a second cancel, because callers remove the workspace next."""
    cancel = None
    while not output.exited.done():
        try:
            await asyncio.wait([output.exited])
        except asyncio.CancelledError as error:
            cancel = error
    with contextlib.closing(supervisor):
        if cancel:
            raise cancel
        # Without confinement, a process that got away may hold the pipes open for ever.
        await asyncio.wait([output.closed], timeout=_DRAIN_SECONDS)


class _Output(asyncio.SubprocessProtocol):
    """Collects the end of the command's stdout and stderr, and tells when the supervisor has exited."""

    def __init__(self) -> None:
        self.exited = asyncio.Future[None]()
        self.closed = asyncio.Future[None]()
        self._kept = {1: bytearray(), 2: bytearray()}
        self._cut = {1: 0, 2: 0}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        kept = self._kept[fd]
        kept += data
        if (excess := len(kept) - MAX_OUTPUT_BYTES) > 0:
            del kept[:excess]
            self._cut[fd] += excess

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)

    def text(self, fd: int) -> str:
        note = f"[the first {self._cut[fd]:,} bytes were cut]\n" if self._cut[fd] else ""
        return note + self._kept[fd].decode(errors="replace")
