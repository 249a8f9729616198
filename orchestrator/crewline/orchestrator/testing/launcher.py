"""Starts a test's agents: within its own process, or as the local stack would."""

from __future__ import annotations

import asyncio
import secrets
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from crewline.config.configuration import AgentEntry
from crewline.config.settings import Settings
from crewline.orchestrator.attempts.processes import Origin, Process
from crewline.orchestrator.launcher.pool import AgentProcesses

Serve = Callable[[str], AbstractAsyncContextManager[str]]
"""Serves one agent in this process, with this token, and yields its address."""


@dataclass(eq=False)
class _OwnProcess:
    address: str
    # Its description is never taken from an earlier one.
    origin: Origin = field(default_factory=lambda: Origin(secrets.token_hex(), (), 0))

    async def fault(self) -> None:
        return None


class Launcher:
    """Starts each agent when it is first needed, and stops all of them when `stack` is closed."""

    def __init__(
        self,
        entries: Mapping[str, AgentEntry],
        in_process: Mapping[str, Serve],
        settings: Settings,
        stack: AsyncExitStack,
    ) -> None:
        self._entries, self._in_process, self._settings, self._stack = entries, in_process, settings, stack
        self._served: dict[str, _OwnProcess] = {}
        self._starting = asyncio.Lock()
        self._processes = AgentProcesses(entries, settings)
        stack.callback(self._print_logs)
        stack.push_async_callback(self._processes.stop)

    @asynccontextmanager
    async def use(self, name: str, attempt: str = "", *, alone: bool = False) -> AsyncIterator[Process]:
        if name in self._in_process:
            yield await self._serve(name)
        else:
            async with self._processes.use(name, attempt, alone=alone) as process:
                yield process

    async def _serve(self, name: str) -> Process:
        async with self._starting:
            if name not in self._served:
                serving = self._in_process[name](self._entries[name].token(name, self._settings))
                self._served[name] = _OwnProcess(await self._stack.enter_async_context(serving))
        return self._served[name]

    def running(self, name: str) -> Process | None:
        return self._served.get(name) or self._processes.running(name)

    def settings_digest(self, name: str) -> str:
        return "" if name in self._in_process else self._processes.settings_digest(name)

    def _print_logs(self) -> None:
        """The home is about to be deleted, and a test runner shows what a failed test has printed."""
        for file in sorted(self._settings.home.glob("logs/*.log")):
            print(f"{file.name}:\n{file.read_text('utf-8', 'replace')}", file=sys.stderr)
