"""The process of a Python agent. It runs crewline.sdk.launched, and answers in lines of JSON on its pipes."""

from __future__ import annotations

import asyncio
import json
import select
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from crewline.orchestrator.attempts.processes import Fault
from crewline.orchestrator.launcher import interpreters, programs
from crewline.orchestrator.launcher.process import AgentProcess, Launch
from crewline.orchestrator.launcher.sources import PACKAGES, Sources
from crewline.protocol.errors import AgentUnavailable
from crewline.transport import spawning

_LEAVE_SECONDS = 5


class PythonProcess(AgentProcess):
    async def start(self, launch: Launch) -> None:
        entry = launch.entry
        python, variables = programs.find(self.name, entry, {**spawning.VARIABLES, **launch.variables})
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self._spawn(spawning.command("crewline.sdk.launched", self.name, python), variables, launch, **pipes)
        order = {
            "name": self.name,
            "module": entry.module,
            "directory": entry.directory,
            "token": launch.token,
        }
        if entry.is_adapter:
            order["adapter"] = entry.model_dump_json(exclude_unset=True)
        report: dict[str, Any] = {}
        cause = ""
        try:
            async with asyncio.timeout(spawning.START_SECONDS):
                report = await self._ask(order) or {}
        except TimeoutError:
            cause = f" within {spawning.START_SECONDS} s"
        finally:
            if not (is_up := report.get("protocol") == spawning.PROTOCOL):
                self.kill()
        if not is_up:
            if entry.has_own_python and not cause:
                await interpreters.check(self.name, python, variables)
            raise AgentUnavailable(
                f"the process of {self.name} did not start{cause}", suggested_fix=await self._last_output()
            )
        files = {path: version and tuple(version) for path, version in report["sources"].items()}
        self._sources = Sources(files, dict.fromkeys(report["package_folders"], PACKAGES))
        self.origin = replace(self.origin, paths=report["loaded"])
        self.address, self.metrics_url = report["address"], report["metrics_url"]

    def release(self) -> None:
        """It leaves when its input is closed, and may need its children until then."""
        if popen := self._popen:
            assert popen.stdin and popen.stdout
            with suppress(BrokenPipeError):
                popen.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                popen.wait(_LEAVE_SECONDS)
            popen.kill()
            super().release()
            popen.stdout.close()

    def _terminate(self) -> None:
        if self._popen:
            self._popen.terminate()

    def _takes_calls(self) -> bool:
        assert self._popen
        # The agent closes this pipe when it starts to drain, and the system does when it dies.
        closed = select.poll()
        closed.register(self._popen.stdout or -1, select.POLLHUP)
        return not closed.poll(0)

    async def _find_block(self) -> Fault | None:
        if report := await self._ask({}):
            return Fault(f"the event loop of {self.name} is blocked at {report['place']}", report["attempt"])
        return None

    async def _ask(self, question: Mapping[str, str]) -> dict[str, Any] | None:
        """Send a line, and read the one that answers it. None if the process no longer answers."""
        assert self._popen and self._popen.stdin
        try:
            self._popen.stdin.write(json.dumps(question).encode() + b"\n")
            self._popen.stdin.flush()
        except (BrokenPipeError, ValueError):
            return None
        return await spawning.read_report(self._popen)
