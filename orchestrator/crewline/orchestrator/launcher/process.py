"""One process of an agent, as the stack sees it: whether it is alive, blocked or out of date."""

from __future__ import annotations

import asyncio
import logging
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from crewline.config.configuration import AgentEntry
from crewline.config.settings import Settings
from crewline.orchestrator.attempts.processes import Fault, Origin
from crewline.orchestrator.launcher import programs
from crewline.orchestrator.launcher.logs import AgentLog, Output
from crewline.orchestrator.launcher.sources import Sources
from crewline.transport.process_groups import ProcessGroup

_log = logging.getLogger("crewline.launcher")

# A Python agent's watchdog answers within two seconds, unless the blocking code keeps Python's global lock.
_ANSWER_SECONDS = 5
_EXIT_SECONDS = 2


@dataclass(frozen=True)
class Launch:
    """What a process is started with."""

    entry: AgentEntry
    settings: Settings
    token: str
    variables: Mapping[str, str]
    log: AgentLog

    @property
    def directory(self) -> str:
        return self.entry.directory or str(self.settings.project)


class AgentProcess(ABC):
    """What is the same for every kind of program. A subclass starts it, and asks whether it is blocked."""

    def __init__(self, name: str, environment_id: str, settings_digest: str, *, alone: bool) -> None:
        self.name = name
        self.environment_id = environment_id
        self.origin = Origin(settings_digest, (), time.time_ns())
        self.alone = alone
        self.attempts = Counter[str]()
        """Those that it is serving. A call that is no attempt counts under the empty name."""
        self.used_at = time.monotonic()
        self.address = self.metrics_url = ""
        self.blocked: Fault | None = None
        self.stopped_at: float | None = None
        self._group: ProcessGroup | None = None
        self._output: Output | None = None
        self._sources = Sources({}, {})
        self._killed_for: Fault | None = None
        self._answer: asyncio.Task[None] | None = None

    @abstractmethod
    async def start(self, launch: Launch) -> None:
        """Return once it listens at `address`."""

    @abstractmethod
    def _takes_calls(self) -> bool:
        """Whether it still listens, as far as that is known without asking it."""

    @abstractmethod
    async def _find_block(self) -> Fault | None:
        """Ask what blocks it. This may never return, which shows a block too."""

    @property
    def _popen(self) -> subprocess.Popen[bytes] | None:
        return self._group.leader if self._group else None

    @property
    def ended(self) -> bool:
        return self._popen is not None and self._popen.poll() is not None

    def is_current(self) -> bool:
        """Whether it may ever get new work. One that is still starting may."""
        if not (self._popen and self.address):
            return self.stopped_at is None
        if self.stopped_at is not None or self.ended:
            return False
        return self._takes_calls() and not self._sources.changed()

    def check(self) -> asyncio.Task[None]:
        """Find out whether its event loop is blocked, and kill it if that is for work that has been given up."""
        if self._answer is None or self._answer.done():
            self._answer = asyncio.create_task(self._check())
        return self._answer

    async def fault(self) -> Fault | None:
        assert self._popen
        if not self.blocked:
            await asyncio.wait([self.check()], timeout=_ANSWER_SECONDS + 1)
        if not (self.blocked or self.is_current()):
            # Its sockets close a moment before the system reports its end.
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(self._popen.wait, _EXIT_SECONDS)
        if self.ended:
            return self._killed_for or Fault(self.ending(), ended=True)
        return self.blocked

    def ending(self) -> str:
        assert self._popen
        if (code := self._popen.returncode) >= 0:
            return f"the process of {self.name} exited with status {code}"
        cause = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
        hint = ", as when memory runs out" if -code == signal.SIGKILL else ""
        return f"the process of {self.name} was killed by {cause}{hint}"

    def stop(self) -> None:
        """Have it finish what it is doing, and leave."""
        self.stopped_at = self.stopped_at or time.monotonic()
        self._terminate()

    def kill(self) -> None:
        self.stopped_at = self.stopped_at or time.monotonic()
        if self._group:
            self._group.kill()

    def release(self) -> None:
        """Block until it and its children are gone."""
        if self._group:
            self._group.end()
        if self._output:
            self._output.wait()

    def _terminate(self) -> None:
        if self._group:
            self._group.terminate()

    def _spawn(
        self, command: Sequence[str], variables: Mapping[str, str], launch: Launch, **pipes: Any
    ) -> subprocess.Popen[bytes]:
        with programs.starting(self.name, command[0]):
            self._group = ProcessGroup(command, variables, launch.directory, **pipes)
        popen = self._group.leader
        printed = popen.stderr or popen.stdout
        assert printed
        self._output = Output(printed, launch.log)
        return popen

    async def _last_output(self) -> str:
        """What to show with a failure to start."""
        assert self._output
        lines = await asyncio.to_thread(self._output.last_lines)
        if not lines:
            return "It printed nothing."
        return "\n  ".join([f"Its last lines, from {self._output.file}:", *lines])

    async def _check(self) -> None:
        asking = asyncio.create_task(self._find_block())
        try:
            while not (asking.done() or self.ended):
                abandoned = self._abandoned_block()
                await asyncio.wait([asking], timeout=_ANSWER_SECONDS)
                if not asking.done():
                    self.blocked = Fault(f"something is blocking the process of {self.name}")
                else:
                    self.blocked = asking.result()
                # Only on a second look: the block may have ended just before its attempt did.
                if abandoned and (fault := self._abandoned_block()):
                    _log.warning("%s, by work that nobody waits for; replacing it", fault.description)
                    self._killed_for = replace(fault, ended=True)
                    self.kill()
        finally:
            asking.cancel()

    def _abandoned_block(self) -> Fault | None:
        """Its block, if the attempt that caused it is over. Where that is not known, all attempts must be."""
        blocker = self.blocked and self.blocked.attempt
        return None if (blocker in self.attempts if blocker else self.attempts) else self.blocked
