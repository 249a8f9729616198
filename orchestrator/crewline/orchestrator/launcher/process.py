"""One process of an agent, as the stack sees it: whether it is alive, blocked or out of date."""

from __future__ import annotations

import asyncio
import json
import logging
import select
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from crewline.files.versions import versions
from crewline.orchestrator.attempts.processes import Fault, Origin
from crewline.orchestrator.launcher.logs import AgentLog
from crewline.protocol.errors import AgentUnavailable
from crewline.transport import spawning

_log = logging.getLogger("crewline.launcher")

# Its watchdog answers within two seconds, unless the blocking code keeps Python's global lock.
_ANSWER_SECONDS = 5
_EXIT_SECONDS = 2


class AgentProcess:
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
        self._popen: subprocess.Popen[bytes] | None = None
        self._sources: Mapping[str, tuple[int, int] | None] = {}
        self._killed_for: Fault | None = None
        self._answer: asyncio.Task[None] | None = None

    async def start(self, order: Mapping[str, str], variables: Mapping[str, str], log: AgentLog) -> None:
        popen = self._popen = spawning.spawn("crewline.sdk.launched", self.name, variables, subprocess.PIPE)
        threading.Thread(target=log.copy_from, args=(popen.stderr,), daemon=True).start()
        report = None
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(spawning.START_SECONDS):
                    report = await self._ask(order)
        finally:
            if report is None:
                popen.kill()
        if report is None:
            raise AgentUnavailable(
                f"the process of {self.name} did not start", suggested_fix=f"See {log.baseFilename}"
            )
        self._sources = {path: version and tuple(version) for path, version in report["sources"].items()}
        self.origin = replace(self.origin, paths=report["loaded"])
        self.address, self.metrics_url = report["address"], report["metrics_url"]

    @property
    def ended(self) -> bool:
        return self._popen is not None and self._popen.poll() is not None

    def is_current(self) -> bool:
        """Whether it may ever get new work. One that is still starting may."""
        if not (self._popen and self.address):
            return self.stopped_at is None
        if self.stopped_at is not None or self.ended:
            return False
        # The agent closes this pipe when it starts to drain, and the system does when it dies.
        closed = select.poll()
        closed.register(self._popen.stdout or -1, select.POLLHUP)
        return not closed.poll(0) and versions(self._sources) == self._sources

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
        if self._popen:
            self._popen.terminate()

    def kill(self) -> None:
        self.stopped_at = self.stopped_at or time.monotonic()
        if self._popen:
            self._popen.kill()

    def release(self) -> None:
        """Close its lifeline, and block until it is gone."""
        if popen := self._popen:
            assert popen.stdin and popen.stdout
            with suppress(BrokenPipeError):
                popen.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                popen.wait(timeout=5)
            popen.kill()
            popen.wait()
            popen.stdout.close()

    async def _check(self) -> None:
        asking = asyncio.create_task(self._ask({}))
        try:
            while not (asking.done() or self.ended):
                abandoned = self._abandoned_block()
                await asyncio.wait([asking], timeout=_ANSWER_SECONDS)
                if not asking.done():
                    self.blocked = Fault(f"something is blocking the process of {self.name}")
                elif report := asking.result():
                    place = f"the event loop of {self.name} is blocked at {report['place']}"
                    self.blocked = Fault(place, report["attempt"])
                else:
                    self.blocked = None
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

    async def _ask(self, question: Mapping[str, str]) -> dict[str, Any] | None:
        """Send a line, and read the one that answers it. None if the process no longer answers."""
        assert self._popen and self._popen.stdin
        try:
            self._popen.stdin.write(json.dumps(question).encode() + b"\n")
            self._popen.stdin.flush()
        except (BrokenPipeError, ValueError):
            return None
        return await spawning.read_report(self._popen)
