"""An agent from `a2a`: another framework's agent, known by its card. See docs/a2a.md."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

from crewline.config import references
from crewline.config.a2a_agents import A2aAgent
from crewline.config.configuration import AgentEntry
from crewline.protocol.errors import ConfigurationError, CrewlineError
from crewline.sdk import Agent

_SECONDS_BETWEEN_CARDS = 10


def make_agent(name: str, entry: AgentEntry) -> Agent:
    # The SDK reads this on import. Its spans, several for each poll, would bury the step's own.
    os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
    from ._remote import Remote
    from ._skills import declare_skills

    settings = entry.a2a
    assert settings

    async def follow_the_card(agent: Agent, remote: Remote) -> None:
        """An agent may be deployed anew, with other skills or at another address. Meanwhile its last card holds."""
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_CARDS)
            with suppress(CrewlineError):
                if await remote.read_card():
                    declare_skills(agent, remote)

    @asynccontextmanager
    async def lifespan(agent: Agent) -> AsyncIterator[None]:
        folder = Path(entry.directory)
        _read_headers(name, settings, folder)
        async with aclosing(Remote(name, settings, lambda: _read_headers(name, settings, folder))) as remote:
            await remote.read_card()
            declare_skills(agent, remote)
            following = asyncio.create_task(follow_the_card(agent, remote))
            try:
                yield
            finally:
                following.cancel()
                await asyncio.wait([following])

    return Agent(name, lifespan=lifespan)


def _read_headers(name: str, settings: A2aAgent, folder: Path) -> dict[str, str]:
    """They are read for each request, so that a token in a file can be renewed."""
    headers = {}
    for header, value in settings.headers.items():
        key = f"agents.{name}.a2a.headers.{header}"
        text = headers[header] = references.read(value, folder, key)
        if not (text.isascii() and text.isprintable()):
            raise ConfigurationError(f"{key} must be one line of ASCII text")
    return headers
