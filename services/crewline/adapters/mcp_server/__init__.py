"""An agent from an MCP server: each of its tools is one skill. See docs/guides/mcp.md."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, RootModel

from crewline.config.configuration import AgentEntry
from crewline.config.mcp_servers import McpServer
from crewline.sdk import Agent, SkillContext

from ._invocation import Invocation
from ._server import Server
from ._tools import Listing, Tool

_Arguments = RootModel[dict[str, Any]]


def make_agent(name: str, entry: AgentEntry) -> Agent:
    settings = entry.mcp
    assert settings

    @asynccontextmanager
    async def lifespan(agent: Agent) -> AsyncIterator[None]:
        def declare_all(listing: Listing) -> None:
            agent.description = entry.description or listing.description
            agent.skills.clear()
            for tool in listing.tools:
                _declare(agent, server, tool, is_repeatable=_is_repeatable(name, tool, settings))

        server = Server(name, settings, Path(entry.directory).absolute(), declare_all)
        try:
            await server.connection()
            yield
        finally:
            await server.close()

    return Agent(name, entry.description, lifespan=lifespan)


def _is_repeatable(agent: str, tool: Tool, settings: McpServer) -> bool:
    # A pattern may have the agent's name in front, as those of `needs_approval` may.
    is_listed = any(fnmatchcase(tool.skill, x.removeprefix(f"{agent}/")) for x in settings.safe_to_repeat)
    return is_listed or (settings.trust_hints and tool.hints_safe_to_repeat)


def _declare(agent: Agent, server: Server, tool: Tool, *, is_repeatable: bool) -> None:
    # As the skill's declared type, so that a result which does not fit still counts as an effect to undo.
    checked = AfterValidator(tool.check_result)

    async def skill(params: _Arguments, ctx: SkillContext) -> Annotated[Any, checked]:
        return await Invocation(ctx, server, tool, params.root, is_repeatable=is_repeatable).run()

    skill.__doc__ = tool.description
    agent.skill(tool.skill, files="new", input_schema=tool.input_schema, output_schema=tool.result_schema)(
        skill
    )
