"""The orchestrator's entry point: one process that serves the API and launches the agents that have no `address`."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import asdict

import uvloop

from crewline.config.configuration import load_agents
from crewline.config.settings import Settings
from crewline.files.disks import writing_to
from crewline.orchestrator.app import Orchestrator, run_orchestrator
from crewline.orchestrator.attempts.environments import Environments
from crewline.orchestrator.launcher.metrics import StackMetrics
from crewline.orchestrator.launcher.pool import AgentProcesses
from crewline.server import limit_exit, metrics_from, observe_process, stop_signal
from crewline.transport import discovery, spawning
from crewline.transport.discovery import StackInfo

_SECONDS_TO_EXIT = 10


async def run_stack(
    settings: Settings,
    listen: str,
    metrics_port: int,
    on_ready: Callable[[StackInfo], None],
    *,
    start_lock: AbstractAsyncContextManager[None] | None,
) -> None:
    """Serve until SIGTERM or SIGINT or, in the background, until nothing has happened for a while.

    In the foreground, `start_lock` is held until the orchestrator is listening. In the background it is None,
    because the command that started this process holds the lock.
    """
    background = start_lock is None
    observe_process("orchestrator", runs_users_code=False)
    async with AsyncExitStack() as serving:
        async with AsyncExitStack() as starting:
            if start_lock:
                await starting.enter_async_context(start_lock)
            starting.enter_context(writing_to(settings.home))
            discovery.hold_stack(settings.make_home())
            os.chdir(settings.home)
            stop = stop_signal()
            fingerprint, agents = discovery.fingerprint(settings), load_agents(settings.project)
            processes = AgentProcesses(agents, settings)
            environments = Environments(settings, agents, foreground=not background)
            serving.push_async_callback(processes.stop)
            starting.enter_context(metrics_from(StackMetrics(processes.metrics_urls)))
            orchestrator = await serving.enter_async_context(
                run_orchestrator(
                    settings, agents, processes, environments, listen=listen, metrics_port=metrics_port
                )
            )
            listening, tls = orchestrator.listening, settings.tls_cert is not None
            info = StackInfo(
                os.getpid(),
                listening.address,
                listening.metrics_url,
                background,
                tls,
                fingerprint,
                settings.personal,
            )
            log = settings.log_file("orchestrator") if background else None
            serving.enter_context(discovery.published(settings.home, info))
        on_ready(info)
        while not stop.is_set() and not (background and await _is_unwanted(orchestrator, settings)):
            if log:
                spawning.rotate_own_log(log)
            if background:
                processes.stop_idle(settings.idle_seconds)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), min(1, settings.idle_seconds))
    # DBOS leaves its threads running. One that was waiting for a connection as the pool closed would never end.
    limit_exit(_SECONDS_TO_EXIT)


async def _is_unwanted(orchestrator: Orchestrator, settings: Settings) -> bool:
    home_was_deleted = not (settings.home / "stack.json").exists()
    return home_was_deleted or await orchestrator.is_idle_for(settings.idle_seconds)


def main() -> None:
    _, parent = spawning.take_pipes()

    def on_ready(info: StackInfo) -> None:
        # The command that started this may be gone, and others may want the stack all the same.
        with suppress(BrokenPipeError), parent:
            spawning.report(parent, **asdict(info))

    with spawning.reporting_errors(parent):
        settings = Settings.load().for_local_stack()
        uvloop.run(run_stack(settings, "127.0.0.1:0", 0, on_ready, start_lock=None))
