"""`crewline serve agent` for an agent with its own Python or a `command`: this process becomes the agent's."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from typing import NoReturn

from crewline.config.addresses import split_address
from crewline.config.configuration import AgentEntry
from crewline.config.settings import Settings
from crewline.orchestrator.launcher import interpreters, programs
from crewline.orchestrator.launcher.command_process import contract, reserve_port
from crewline.protocol.errors import ConfigurationError


async def become_agent(
    name: str,
    entry: AgentEntry,
    settings: Settings,
    listen: str,
    metrics_port: int,
    health_port: int | None,
    *,
    announce: Callable[[str], None],
) -> NoReturn:
    program, variables = programs.find(name, entry, {**os.environ, "CREWLINE_HOME": str(settings.home)})
    if entry.command:
        if metrics_port or health_port:
            raise ConfigurationError(
                f"{name} has a `command`, so any port for metrics or health is its own to open"
            )
        address = listen or settings.agent_address or "127.0.0.1:0"
        if split_address(address)[1] == 0:
            address = f"{address.rpartition(':')[0]}:{reserve_port()}"
        arguments = entry.command[1:]
        variables |= contract(address, settings.expected_agent_token() or entry.token(name, settings))
        if "model" in entry.model_fields_set:
            variables["CREWLINE_MODEL"] = entry.model_name(settings) or ""
        announce(f"{name} is starting on {address}")
        os.chdir(entry.directory)
    else:
        await interpreters.check(name, program, variables)
        arguments = ["-P", "-m", "crewline.sdk", name, f"--listen={listen}", f"--metrics-port={metrics_port}"]
        arguments += [f"--health-port={health_port}"] if health_port else []
    # Python ignores this signal, and a program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    with programs.starting(name, program):
        os.execve(program, [program, *arguments], variables)
