"""Load an agent from its module and serve it as this process's one job."""

from __future__ import annotations

import asyncio
import importlib
import importlib.util
import logging
import os
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from crewline.config.configuration import AgentEntry, find_agent, load_entry, plugin_agents
from crewline.config.settings import Settings
from crewline.files.scratch import remove_abandoned
from crewline.protocol.errors import ConfigurationError
from crewline.protocol.masking import mask
from crewline.sdk._agent import Agent
from crewline.sdk._drain import HAND_BACK_SECONDS, Drain
from crewline.sdk._forks import allow_forks
from crewline.sdk._service import agent_service
from crewline.sdk.watchdog import logging_blocks
from crewline.server import (
    Listening,
    answer_probes,
    mask_printing,
    observe_process,
    serve,
    settle_memory,
    stop_signal,
)

# A thread cannot be stopped when its attempt is. With asyncio's own limit, which is six on two cores, a few calls that
# hang would leave no thread for any other run.
_MAX_THREADS = 1024


async def serve_agent(
    name: str,
    module: str,
    listen: str,
    metrics_port: int,
    health_port: int | None,
    *,
    announce: Callable[[str], None],
) -> None:
    """Serve an agent that no orchestrator launched, until SIGTERM or SIGINT.

    An empty `module` or `listen` is taken from crewline.toml. `announce` is told where the agent listens.
    """
    settings = Settings.load()
    entry = (
        load_entry(name, settings.project) or AgentEntry.model_construct()
        if module
        else find_agent(name, settings.project)
    )
    is_adapter = entry.is_adapter and not module
    if not module:
        enter_directory(entry.directory)
    module = module or entry.module or plugin_agents().get(name, entry).module
    if not (module or is_adapter):
        raise ConfigurationError(f"{name} has no module in crewline.toml; add --module FILE.py:agent")
    if "model" in entry.model_fields_set:
        os.environ["CREWLINE_MODEL"] = entry.model_name(settings) or ""
    allow_forks()
    observe_process(name)
    mask_printing()
    listen = listen or settings.agent_address or entry.address or "127.0.0.1:0"
    with (
        answer_probes(listen, settings.health_port if health_port is None else health_port),
        logging_blocks(),
    ):
        await host(
            load_adapter(name, entry) if is_adapter else load_agent(name, module),
            settings,
            stop_signal(),
            token=settings.expected_agent_token() or entry.token(name, settings),
            listen=listen,
            metrics_port=metrics_port,
            on_ready=lambda listening: announce(f"{name} is listening on {listening.address}"),
        )


def enter_directory(directory: str) -> None:
    """Work in an entry's `directory`, if it has one, and make the packages there importable."""
    if directory:
        os.chdir(directory)
        sys.path.append(directory)


def load_agent(name: str, reference: str) -> Agent:
    """Import "file.py:attribute" or "package.module:attribute". A file's neighbours become importable."""
    try:
        return _import(name, reference)
    except ConfigurationError:
        raise
    except (Exception, SystemExit) as error:
        logging.getLogger("crewline.sdk").exception("cannot load %s", name)
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename == reference.rpartition(":")[0]]
        place = f" ({own[-1].filename}:{own[-1].lineno})" if own else ""
        raise ConfigurationError(
            mask(f"cannot load {name}: {type(error).__name__}: {error}{place}")
        ) from None


def load_adapter(name: str, entry: AgentEntry) -> Agent:
    """Make the agent of an entry that has no code. The adapters build on the SDK, so they are imported by name."""
    if not importlib.util.find_spec("crewline.adapters"):
        raise ConfigurationError(
            f"{name} has no code of its own, and crewline-sdk alone cannot serve it",
            suggested_fix="Install the whole of Crewline.",
        )
    agent: Agent = importlib.import_module("crewline.adapters").make_agent(name, entry)
    return agent


def _import(name: str, reference: str) -> Agent:
    source, _, attribute = reference.rpartition(":")
    if source.endswith(".py"):
        file = Path(source)
        spec = importlib.util.spec_from_file_location(f"crewline_agent_{name}", file)
        if not (file.is_file() and spec):
            raise ConfigurationError(f"cannot load {name}: there is no file {file}")
        # Last, so that a neighbour named like a library, such as email.py, does not replace it.
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        # From source: cached bytecode misses an edit that keeps the size and falls within the same second.
        exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    else:
        module = importlib.import_module(source)
    agent = getattr(module, attribute, None)
    if not isinstance(agent, Agent):
        raise ConfigurationError(f"{source} has no Agent named {attribute!r}")
    if agent.name != name:
        raise ConfigurationError(f"{reference} is Agent({agent.name!r}), but it is configured as {name!r}")
    return agent


async def host(
    agent: Agent,
    settings: Settings,
    stop: asyncio.Event,
    *,
    token: str,
    listen: str,
    metrics_port: int,
    on_ready: Callable[[Listening], None],
) -> None:
    """Serve until `stop` is set, then drain, and hand back what is left."""
    threading.Thread(target=remove_abandoned, daemon=True).start()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MAX_THREADS))
    drain = Drain()
    longer = settings.model_copy(update={"drain_seconds": settings.drain_seconds + HAND_BACK_SECONDS})
    async with agent.lifespan(agent):
        services = [agent_service(agent, drain)]
        async with serve(
            services, longer, token=token, listen=listen, metrics_port=metrics_port
        ) as listening:
            settle_memory()
            on_ready(listening)
            await stop.wait()
            drain.begin(settings.drain_seconds)
        await drain.unwound()
