"""The process of one agent of the local stack. It lives no longer than the orchestrator that started it."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import site
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import IO

from crewline.config.configuration import AgentEntry
from crewline.config.settings import Settings
from crewline.files.versions import package_roots, versions
from crewline.protocol.errors import AgentUnavailable, ConfigurationError
from crewline.sdk import Agent
from crewline.sdk._forks import allow_forks
from crewline.sdk._loaded_paths import module_files, record_paths
from crewline.sdk.hosting import enter_directory, host, load_adapter, load_agent
from crewline.sdk.watchdog import LIBRARY_FOLDERS, Watchdog
from crewline.server import Listening, observe_process, settle_memory, stop_signal
from crewline.transport import spawning

# An agent that is replaced finishes its attempts, whose own deadlines bound the wait.
_DRAIN_SECONDS = 86_400
_ORPHAN_SECONDS = 3


def main() -> None:
    lifeline, parent = spawning.take_pipes()
    order = json.loads(lifeline.readline())
    watchdog: Future[Watchdog] = Future()
    threading.Thread(target=_answer_parent, args=(lifeline, parent, watchdog), daemon=True).start()
    name = order["name"]
    allow_forks()
    observe_process(name)
    settings = Settings.load().model_copy(update={"drain_seconds": _DRAIN_SECONDS})
    enter_directory(order["directory"])
    # The collector must be on for whatever the user's module does when it loads.
    settle_memory()
    entry = AgentEntry.model_validate_json(order["adapter"]) if "adapter" in order else None
    try:
        with record_paths() as loaded:
            agent = load_adapter(name, entry) if entry else load_agent(name, order["module"])
    except ConfigurationError as error:
        spawning.report_error(parent, error)
        sys.exit(1)
    # A folder's time changes when a skill is added to it or removed from it.
    skills = [x for x in loaded if Path(x).is_relative_to(entry.skills)] if entry and entry.skills else []
    sources = versions([*_own_sources(), *skills, *_server_scripts(entry)])
    asyncio.run(_serve(agent, settings, order["token"], parent, watchdog, sorted(loaded), sources))


async def _serve(
    agent: Agent,
    settings: Settings,
    token: str,
    parent: IO[str],
    watchdog: Future[Watchdog],
    loaded: list[str],
    sources: Mapping[str, object],
) -> None:
    def on_ready(listening: Listening) -> None:
        spawning.report(
            parent,
            address=listening.address,
            metrics_url=listening.metrics_url,
            protocol=spawning.PROTOCOL,
            sources=sources,
            package_folders=site.getsitepackages(),
            loaded=loaded,
        )

    watchdog.set_result(Watchdog())
    stop = stop_signal()
    draining = asyncio.create_task(stop.wait())
    draining.add_done_callback(lambda _: parent.close())
    try:
        await host(
            agent, settings, stop, token=token, listen="127.0.0.1:0", metrics_port=0, on_ready=on_ready
        )
    except (ConfigurationError, AgentUnavailable) as error:
        if not parent.closed:
            spawning.report_error(parent, error)
        sys.exit(1)


def _own_sources() -> set[Path]:
    """The user's files that this process has imported, and their neighbours, which it may import later."""
    installed = (*LIBRARY_FOLDERS, *package_roots())
    folders = {Path(file).parent for file in module_files() if not file.startswith(installed)}
    return {file for folder in folders for file in folder.glob("*.py")}


def _server_scripts(entry: AgentEntry | None) -> list[Path]:
    """The scripts that an MCP server's command names, so that an edit to one starts the server anew."""
    words = [x for x in entry.mcp.command if isinstance(x, str)] if entry and entry.mcp else []
    return [Path(x).absolute() for x in words if x.endswith((".py", ".js", ".mjs", ".cjs", ".ts", ".sh"))]


def _answer_parent(lifeline: IO[str], parent: IO[str], watchdog: Future[Watchdog]) -> None:
    """Each line from the parent asks whether the event loop is blocked. When the parent is gone, so is this process."""
    while os.read(lifeline.fileno(), 1024):
        # The loop or the pipe may have been closed.
        with suppress(RuntimeError, ValueError, OSError):
            blocked = watchdog.result().check()
            spawning.report(parent, **(vars(blocked) if blocked else {}))
    # Nobody reads the output any more, and a `print` that failed would cut a skill's clean-up short.
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    os.kill(os.getpid(), signal.SIGTERM)
    # A skill that blocks the event loop would never see the signal.
    time.sleep(_ORPHAN_SECONDS)
    os._exit(1)
