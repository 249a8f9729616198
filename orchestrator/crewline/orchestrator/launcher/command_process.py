"""The process of an agent with a `command`. It is told where to listen, and is ready when it answers Describe."""

from __future__ import annotations

import asyncio
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import grpc

from crewline.config.addresses import split_address
from crewline.orchestrator.attempts.processes import Fault
from crewline.orchestrator.launcher import programs, sources
from crewline.orchestrator.launcher.process import AgentProcess, Launch
from crewline.protocol import status
from crewline.protocol.errors import ConfigurationError
from crewline.transport import channels, spawning
from crewline.v1 import agent_pb2, agent_pb2_grpc

_CONTRACT = "It must serve gRPC at the address in CREWLINE_AGENT_ADDRESS, and stay in the foreground."


def contract(address: str, token: str) -> dict[str, str]:
    """The variables that tell a command where to listen, and whom to let in."""
    return {"CREWLINE_AGENT_ADDRESS": address, "CREWLINE_AGENT_TOKEN": token}


def reserve_port() -> int:
    """A port that the system gives to nobody else for a minute, though a server may bind it.

    A port is kept that way after its side of a connection has closed first.
    """
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()
        return int(server.getsockname()[1])


class CommandProcess(AgentProcess):
    def __init__(
        self, name: str, environment_id: str, settings_digest: str, written_at_start: set[str], *, alone: bool
    ) -> None:
        """`written_at_start` is shared by the agent's processes: the sources that changed during the last start."""
        super().__init__(name, environment_id, settings_digest, alone=alone)
        self._written_at_start = written_at_start
        self._listens = True

    async def start(self, launch: Launch) -> None:
        self._launch, self._endpoint = launch, f"127.0.0.1:{reserve_port()}"
        program, variables = programs.find(self.name, launch.entry, launch.variables)
        # Python holds back what it prints to a pipe, which would keep it out of the log.
        variables = {"PYTHONUNBUFFERED": "1", **variables, **contract(self._endpoint, launch.token)}
        before = await self._find_sources(program)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self._spawn([program, *launch.entry.command[1:]], variables, launch, **pipes)
        if failure := await self._wait_until_ready():
            self.kill()
            raise ConfigurationError(failure, suggested_fix=f"{_CONTRACT}\n{await self._last_output()}")
        after = await self._find_sources(program)
        # A source that changed meanwhile may have been read before its edit, so the process is out of date. But one
        # that changes at each start is what the command builds.
        written = {path for path, _ in before.files.items() ^ after.files.items()}
        self._sources = after if written <= self._written_at_start else before
        self._written_at_start.clear()
        self._written_at_start.update(written)
        self.address = self._endpoint

    def _takes_calls(self) -> bool:
        return self._listens

    async def _find_block(self) -> Fault | None:
        # A server may die and leave the script that started it running.
        if (error := await self._describe()) and status.is_connection_failure(error):
            self._listens = False
        return None

    async def _find_sources(self, program: str) -> sources.Sources:
        entry, home = self._launch.entry, self._launch.settings.home
        return await asyncio.to_thread(
            sources.of_command, entry.command, program, Path(self._launch.directory), home
        )

    async def _wait_until_ready(self) -> str:
        """Returns why it is not, if so."""
        started, problem = time.monotonic(), "did not listen"
        with suppress(TimeoutError):
            async with asyncio.timeout(spawning.START_SECONDS):
                while not self.ended:
                    if await self._is_port_open():
                        problem = "listens, but did not answer Describe"
                        if not (error := await self._describe()):
                            return ""
                        if error.code() is grpc.StatusCode.UNAUTHENTICATED:
                            return f"{self.name} refused the token in its CREWLINE_AGENT_TOKEN"
                        if not status.is_connection_failure(error):
                            return (
                                f"{self.name} answered Describe with {error.code().name}: {error.details()}"
                            )
                    await asyncio.sleep(min(0.002 + (time.monotonic() - started) / 20, 0.25))
                return f"{self.ending()} before it was ready"
        return f"the process of {self.name} {problem} at {self._endpoint} within {spawning.START_SECONDS} s"

    async def _is_port_open(self) -> bool:
        try:
            _, connection = await asyncio.open_connection(*split_address(self._endpoint))
        except OSError:
            return False
        connection.close()
        return True

    async def _describe(self) -> grpc.aio.AioRpcError | None:
        address, launch = self._endpoint, self._launch
        async with channels.dial(address, address, None, launch.settings, ping_rarely=True) as channel:
            try:
                await agent_pb2_grpc.AgentServiceStub(channel).Describe(
                    agent_pb2.DescribeRequest(), metadata=channels.call_metadata(launch.token)
                )
            except grpc.aio.AioRpcError as error:
                return error
        return None
