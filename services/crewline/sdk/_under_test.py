"""Finds the project that a test is about, and serves its agents within the test's process."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path

from crewline.config.configuration import FILE_NAME, AgentEntry, load_agents, plugin_agents
from crewline.config.settings import Settings
from crewline.protocol.errors import ConfigurationError
from crewline.protocol.names import NAME
from crewline.sdk._agent import Agent
from crewline.sdk._drain import Drain
from crewline.sdk._service import agent_service
from crewline.sdk.hosting import load_adapter, load_agent
from crewline.server import serve

Serve = Callable[[str], AbstractAsyncContextManager[str]]


@asynccontextmanager
async def serving(agent: Agent, token: str) -> AsyncIterator[str]:
    """Yields its address."""
    # The default settings, whatever the environment says.
    settings, drain = Settings.model_construct(), Drain()
    async with agent.lifespan(agent):
        try:
            services = [agent_service(agent, drain)]
            async with serve(services, settings, token=token, metrics_port=None) as server:
                yield server.address
        finally:
            await drain.unwound()


def source_of(workflow: str | os.PathLike[str]) -> Path | str:
    """A file as a Path. A name, or a workflow's text, stays as it is."""
    if isinstance(workflow, str) and (
        re.fullmatch(NAME, workflow) or "\n" in workflow or "steps:" in workflow
    ):
        return workflow
    return Path(workflow)


def home_of(source: Path | str, given: str | os.PathLike[str] | None) -> Path:
    """A file's home is its own folder or the one above. CREWLINE_HOME is not read: a test is the same in any shell."""
    if given is not None:
        if not Path(given).is_dir():
            raise ConfigurationError(f"the home {given} is not a folder")
        return Path(given).absolute()
    if isinstance(source, str):
        return Path.cwd()
    folder = Path(os.path.abspath(source)).parent  # noqa: PTH100 (it removes "..", and follows no link)
    is_below_home = folder.name == "workflows" or (folder.parent / FILE_NAME).is_file()
    return folder.parent if is_below_home and not (folder / FILE_NAME).is_file() else folder


def agents_of(home: Path, given: Iterable[Agent]) -> tuple[dict[str, AgentEntry], dict[str, Serve]]:
    """The configured agents, and how to serve each that needs no process of its own."""
    entries, of_plugins = load_agents(home), {entry.module for entry in plugin_agents().values()}
    in_process: dict[str, Serve] = {}
    for name, entry in entries.items():
        # A plug-in's agent may keep things in the home, and only a process can be given another.
        is_plain_module = entry.module and not (entry.python or entry.directory or entry.module in of_plugins)
        if is_plain_module or entry.is_adapter:
            in_process[name] = partial(_serving_entry, name, entry)
        elif entry.has_own_python:
            # It would work in the test's temporary home.
            entries[name] = entry.model_copy(update={"directory": entry.directory or str(home)})
    for agent in [given] if isinstance(given, Agent) else given:
        in_process[agent.name] = partial(serving, agent)
    return entries, in_process


def _serving_entry(name: str, entry: AgentEntry, token: str) -> AbstractAsyncContextManager[str]:
    if entry.is_adapter:
        return serving(load_adapter(name, entry), token)
    return serving(_imported_by_the_test(name, entry) or load_agent(name, entry.module), token)


def _imported_by_the_test(name: str, entry: AgentEntry) -> Agent | None:
    """A second copy of the module would not have what the test has patched in the first."""
    if (wanted := entry.file) is None:
        return None
    stem = wanted.stem
    namesakes = [x for key, x in sys.modules.copy().items() if key.rpartition(".")[2] == stem]
    for module in namesakes:
        if Path(getattr(module, "__file__", None) or "").resolve() == wanted.resolve():
            agent = getattr(module, entry.module.rpartition(":")[2], None)
            return agent if isinstance(agent, Agent) and agent.name == name else None
    return None
