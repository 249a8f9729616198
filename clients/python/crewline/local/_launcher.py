"""A process for each agent that has a `module`: started when first needed, and again if it dies or is edited."""

from __future__ import annotations

import asyncio
import json
import os
import select
import subprocess
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from crewline.local import _process, _registry
from crewline.protocol import disks, providers, variables
from crewline.protocol.configuration import AgentEntry, configured_models
from crewline.protocol.errors import AgentUnavailable
from crewline.protocol.settings import Settings

_ORCHESTRATOR_ONLY = ("CREWLINE_TOKEN", "CREWLINE_DATABASE_URL", "CREWLINE_TLS_")


@dataclass(frozen=True)
class _Running:
    process: subprocess.Popen[bytes]
    address: str
    metrics_url: str
    sources: Mapping[str, tuple[int, int] | None]

    def is_current(self) -> bool:
        assert self.process.stdout
        # The agent closes this pipe when it starts to drain, and the system does when it dies.
        closed = select.poll()
        closed.register(self.process.stdout)
        return not closed.poll(0) and _registry.versions(self.sources) == self.sources


class AgentProcesses:
    def __init__(self, entries: Mapping[str, AgentEntry], settings: Settings) -> None:
        self._entries = entries
        self._settings = settings
        self._running: dict[str, _Running] = {}
        self._starting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._processes: list[subprocess.Popen[bytes]] = []

    async def address(self, name: str) -> str:
        if (running := self._running.get(name)) and running.is_current():
            return running.address
        # A step that is cancelled meanwhile must not leave a process half started.
        return await asyncio.shield(self._replace(name))

    def metrics_urls(self) -> dict[str, str | None]:
        """Of the agents started so far, with None for one that has ended. Any thread may ask."""
        return {
            name: running.metrics_url if running.process.poll() is None else None
            for name, running in self._running.copy().items()
        }

    async def stop(self) -> None:
        def stop() -> None:
            for process in self._processes:
                process.terminate()
            for process in self._processes:
                try:
                    _release(process)
                except subprocess.TimeoutExpired:
                    process.kill()

        await asyncio.to_thread(stop)

    async def _replace(self, name: str) -> str:
        async with self._starting[name]:
            if old := self._running.get(name):
                if old.is_current():
                    return old.address
                self._running.pop(name).process.terminate()
            self._running[name] = await self._start(name)
            return self._running[name].address

    async def _start(self, name: str) -> _Running:
        for ended in [process for process in self._processes if process.poll() is not None]:
            self._processes.remove(ended)
            _release(ended)
        entry, home = self._entries[name], self._settings.home
        order = {"name": name, "module": entry.module, "token": entry.token(name, self._settings)}
        log = _process.log_file(home, f"agent-{name}")
        with disks.writing_to(log):
            process = _process.spawn("crewline.local.agent", home, log, self._environment(entry))
        self._processes.append(process)
        assert process.stdin
        report = None
        with suppress(TimeoutError, BrokenPipeError):
            process.stdin.write(json.dumps(order).encode() + b"\n")
            process.stdin.flush()
            report = await asyncio.wait_for(
                asyncio.to_thread(_process.read_report, process), _process.START_SECONDS
            )
        if report is None:
            process.kill()
            raise AgentUnavailable(f"the process of {name} did not start", suggested_fix=f"See {log}")
        sources = {path: version and tuple(version) for path, version in report["sources"].items()}
        return _Running(process, report["address"], report["metrics_url"], sources)

    def _environment(self, entry: AgentEntry) -> dict[str, str]:
        """An agent gets its own model, and of the configured providers' credentials only that model's."""
        model = entry.model_name(self._settings)
        withheld = providers.credentials(configured_models(self._entries, self._settings), os.environ)
        withheld -= providers.credentials([model] if model else [], os.environ)
        inherited = {
            key: value
            for key, value in os.environ.items()
            if key not in withheld and not key.startswith(_ORCHESTRATOR_ONLY)
        }
        return inherited | {
            "CREWLINE_PERSONAL": str(self._settings.personal),
            "CREWLINE_MODEL": model or "",
            variables.WITHHELD: " ".join(sorted(withheld)),
        }


def _release(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin and process.stdout
    with suppress(BrokenPipeError):
        process.stdin.close()
    process.wait(timeout=5)
    process.stdout.close()
