"""The processes of the agents that have no `address`.

An agent usually has one, started when first needed. It gets another for each other environment, in place of one that
has died, is blocked or has been edited, and for an attempt that must run alone.
"""

from __future__ import annotations

import asyncio
import hashlib
import itertools
import logging
import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NoReturn, Self

from crewline.config import providers, variables
from crewline.config.configuration import AgentEntry, configured_models
from crewline.config.settings import Settings
from crewline.files import disks
from crewline.orchestrator.attempts.environments import Environment, current_environment
from crewline.orchestrator.launcher.command_process import CommandProcess
from crewline.orchestrator.launcher.logs import AgentLog
from crewline.orchestrator.launcher.process import AgentProcess, Launch
from crewline.orchestrator.launcher.python_process import PythonProcess
from crewline.protocol import masking
from crewline.protocol.errors import ConfigurationError

_log = logging.getLogger("crewline.launcher")

_CHECK_SECONDS = 0.5
# Beside the process that an agent used last, this many may stay idle, for this long.
_MAX_SPARE = 3
_SPARE_SECONDS = 60
_STOP_SECONDS = 30


class AgentProcesses:
    """Starts agents when they are used. It needs no store, only a running event loop and a home for the logs."""

    def __init__(self, entries: Mapping[str, AgentEntry], settings: Settings) -> None:
        self._entries = entries
        self._settings = settings
        self._own = Environment.of(os.environ)
        self._processes: dict[AgentProcess, asyncio.Task[None]] = {}
        """Each with the task that starts it."""
        self._labels: dict[str, AgentProcess] = {}
        self._logs: dict[str, AgentLog] = {}
        self._written_at_start = defaultdict[str, set[str]](set)
        self._releasing: set[asyncio.Future[None]] = set()
        self._supervising = asyncio.create_task(self._keep_supervising())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    @asynccontextmanager
    async def use(self, name: str, attempt: str = "", *, alone: bool = False) -> AsyncIterator[AgentProcess]:
        environment = current_environment.get() or self._own
        async with AsyncExitStack() as held:
            try:
                process = await held.enter_async_context(self._hold(name, environment, attempt, alone))
            except ConfigurationError:
                # An agent that takes a lock or a port when it is loaded can have only one process.
                if not await self._make_way(name):
                    raise
                process = await held.enter_async_context(self._hold(name, environment, attempt, alone))
            yield process

    def running(self, name: str) -> AgentProcess | None:
        return self._find(name, current_environment.get() or self._own)

    def settings_digest(self, name: str) -> str:
        entry = self._entries[name]
        given = self._variables(entry, current_environment.get() or self._own)
        deciding = sorted(item for item in given.items() if entry.skills_can_depend_on(item[0]))
        return hashlib.sha256(ascii([sys.executable, entry.model_dump(), deciding]).encode()).hexdigest()

    def metrics_urls(self) -> dict[str, str | None]:
        """Of the processes started so far, with None for one that has died. Any thread may ask."""
        return {label: None if x.ended else x.metrics_url for label, x in self._labels.copy().items()}

    def stop_idle(self, seconds: float) -> None:
        """Stop the processes that have served nothing for this long. An agent's next step starts another."""
        for process, starting in self._processes.items():
            is_unused = starting.done() and not process.attempts and process.stopped_at is None
            if is_unused and not process.ended and time.monotonic() - process.used_at > seconds:
                process.stop()

    async def stop(self) -> None:
        self._supervising.cancel()
        for process, starting in self._processes.items():
            starting.cancel()
            process.stop()
        await asyncio.gather(*self._processes.values(), return_exceptions=True)
        await asyncio.gather(*self._releasing, *(asyncio.to_thread(x.release) for x in self._processes))
        for log in self._logs.values():
            log.close()

    @asynccontextmanager
    async def _hold(
        self, name: str, environment: Environment, attempt: str, alone: bool
    ) -> AsyncIterator[AgentProcess]:
        process = (None if alone else self._find(name, environment)) or self._add(name, environment, alone)
        process.attempts[attempt] += 1
        try:
            # A step that is cancelled meanwhile must not leave a process half started.
            await asyncio.shield(self._processes[process])
            yield process
        finally:
            process.attempts -= Counter([attempt])
            process.used_at = time.monotonic()

    async def _make_way(self, name: str) -> bool:
        """Stop the agent's other processes as they fall idle. Returns whether there were any, and all have gone."""
        others = [x for x in self._processes if x.name == name and x.address and x.is_current()]
        deadline = time.monotonic() + _STOP_SECONDS
        while (left := [x for x in others if not x.ended]) and time.monotonic() < deadline:
            for process in left:
                if not process.attempts and process.stopped_at is None:
                    process.stop()
            await asyncio.sleep(0.05)
        return bool(others) and not left

    def _find(self, name: str, environment: Environment) -> AgentProcess | None:
        fitting = (x for x in self._processes if x.name == name and x.environment_id == environment.id)
        return next((x for x in fitting if not (x.alone or x.blocked) and x.is_current()), None)

    def _add(self, name: str, environment: Environment, alone: bool) -> AgentProcess:
        for old in self._processes:
            if old.name == name and not (old.attempts or old.ended or old.is_current()):
                old.stop()
        digest = self.settings_digest(name)
        process = (
            CommandProcess(name, environment.id, digest, self._written_at_start[name], alone=alone)
            if self._entries[name].command
            else PythonProcess(name, environment.id, digest, alone=alone)
        )
        starting = self._processes[process] = asyncio.create_task(self._start(process, environment))

        def stop_if_failed(_: object) -> None:
            if starting.cancelled() or starting.exception():
                process.stop()

        starting.add_done_callback(stop_if_failed)
        return process

    async def _start(self, process: AgentProcess, environment: Environment) -> None:
        name, entry = process.name, self._entries[process.name]
        with disks.writing_to(self._settings.home):
            self._settings.make_home()
            token, given = entry.token(name, self._settings), self._variables(entry, environment)
            masking.remember(token)
            if name not in self._logs:
                self._logs[name] = AgentLog(self._settings.log_file(f"agent-{name}"))
            await process.start(Launch(entry, self._settings, token, given, self._logs[name]))
        labels = (f"{name}#{number}" if number > 1 else name for number in itertools.count(1))
        free = next(x for x in labels if x not in self._labels or not self._labels[x].is_current())
        self._labels[free] = process

    def _variables(self, entry: AgentEntry, environment: Environment) -> dict[str, str]:
        """An agent gets its own model, and of the configured providers' credentials only that model's."""
        values, settings = environment.values, environment.settings
        model = entry.model_name(settings)
        withheld = providers.credentials(configured_models(self._entries, settings), values)
        withheld -= providers.credentials([model] if model else [], values)
        return {
            **{name: value for name, value in os.environ.items() if variables.is_noise(name)},
            **{name: value for name, value in values.items() if name not in withheld},
            "CREWLINE_HOME": str(self._settings.home),
            "CREWLINE_PERSONAL": str(self._settings.personal),
            "CREWLINE_MODEL": model or "",
            variables.WITHHELD: " ".join(sorted(withheld)),
        }

    async def _keep_supervising(self) -> NoReturn:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            newer = Counter[str]()
            for process in sorted(self._processes, key=lambda x: x.used_at, reverse=True):
                if self._processes[process].done():
                    self._supervise(process, newer[process.name])
                    newer[process.name] += process.stopped_at is None and not process.alone

    def _supervise(self, process: AgentProcess, newer: int) -> None:
        """`newer` is how many of the agent's shared processes were used more lately."""
        idle_seconds = 0 if process.attempts else time.monotonic() - process.used_at
        if process.ended or not process.address:
            self._forget(process)
        elif process.stopped_at is not None:
            if time.monotonic() - process.stopped_at > _STOP_SECONDS:
                process.kill()
        elif process.blocked or idle_seconds < 2 * _CHECK_SECONDS:
            process.check()
        elif process.alone or newer > _MAX_SPARE or (newer and idle_seconds > _SPARE_SECONDS):
            process.stop()

    def _forget(self, process: AgentProcess) -> None:
        died = process.stopped_at is None
        if died:
            _log.warning("%s", process.ending())
        del self._processes[process]
        releasing = asyncio.get_running_loop().run_in_executor(None, process.release)
        self._releasing.add(releasing)
        releasing.add_done_callback(self._releasing.discard)
        # The agent's first label stays after a death, and shows it as down until another process takes it.
        self._labels = {
            label: x for label, x in self._labels.items() if x is not process or (died and label == x.name)
        }
