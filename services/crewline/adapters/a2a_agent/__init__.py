"""An agent from `a2a`: another framework's agent, known by its card. See docs/guides/a2a.md."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from crewline.config import references
from crewline.config.configuration import AgentEntry
from crewline.protocol.errors import CrewlineError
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
        # They are read for each request, so that a token in a file can be renewed, and now, so that a fault shows.
        key = f"agents.{name}.a2a.headers"
        read_headers = partial(references.read_headers, settings.headers, Path(entry.directory), key)
        read_headers()
        async with aclosing(Remote(name, settings, read_headers)) as remote:
            await remote.read_card()
            declare_skills(agent, remote)
            following = asyncio.create_task(follow_the_card(agent, remote))
            try:
                yield
            finally:
                following.cancel()
                await asyncio.wait([following])

    return Agent(name, lifespan=lifespan)
