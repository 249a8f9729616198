"""Which tools are listed. A model chooses well among few, so the rest are found with find_skills."""

from __future__ import annotations

import asyncio
import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import mcp_types as types

from crewline.client import Job
from crewline.config.configuration import plugin_agents
from crewline.config.plugins import installed_plugins
from crewline.gateway import catalogue
from crewline.gateway.catalogue import Offer
from crewline.gateway.mcp.calls import Call, Session
from crewline.gateway.mcp.replies import Reply
from crewline.gateway.mcp.run_tools import RUN_TOOLS
from crewline.gateway.mcp.search_tools import search_tools
from crewline.gateway.mcp.tools import Tool

MAX_LISTED = 30
# What model providers accept in a tool's name.
_MAX_NAME = 64


async def list_tools(session: Session, local_tools: Sequence[Tool]) -> list[Tool]:
    """Workflows come first. What plug-ins add is mostly parts of their own jobs, so it is listed only if asked for."""
    agents_of_plugins, workflows_of_plugins = _of_plugins()
    workflows, skills = await asyncio.gather(
        catalogue.workflows(session.client, ""),
        catalogue.skills_of(session.client, lambda name: bool(session.only) or name not in agents_of_plugins),
    )
    if not session.only:
        workflows = [x for x in workflows if x.name not in workflows_of_plugins or _takes_a_sentence(x)]
    local = [x for x in local_tools if x.is_offered(session)]
    covered = {target for x in local for target in x.targets}
    offers = [x for x in (*workflows, *skills) if session.allows(x.name) and x.name not in covered]
    listed = [x for x in offers if x.input_schema.get("type", "object") == "object"][:MAX_LISTED]

    searching = search_tools(session)
    taken = Counter([*(x.name for x in (*local_tools, *RUN_TOOLS, *searching)), *map(_plain_name, offers)])
    has_others = len(listed) < len(offers) or (not session.only and bool(agents_of_plugins))
    return [*local, *(_as_tool(x, taken) for x in listed), *(searching if has_others else ()), *RUN_TOOLS]


@cache
def _of_plugins() -> tuple[set[str], set[str]]:
    """The names of their agents, and of their workflows."""
    return set(plugin_agents()), {
        x.stem for plugin in installed_plugins() for x in plugin.folder.glob("workflows/*")
    }


def _takes_a_sentence(offer: Offer) -> bool:
    """Such a workflow needs no files to start from."""
    inputs = offer.input_schema.get("properties", {}).values()
    return any(isinstance(x, dict) and x.get("format") == "sentence" for x in inputs)


def _plain_name(offer: Offer) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", offer.name)


def _as_tool(offer: Offer, taken: Counter[str]) -> Tool:
    name = _plain_name(offer)
    if taken[name] > 1 or len(name) > _MAX_NAME:
        name = f"{name[: _MAX_NAME - 7]}_{hashlib.sha256(offer.name.encode()).hexdigest()[:6]}"

    async def handle(call: Call, arguments: dict[str, Any]) -> Reply:
        return await call.run(Job(offer.name, arguments))

    definition = types.Tool(
        name=name,
        title=offer.name,
        description=offer.description
        or f"Run the {'skill' if '/' in offer.name else 'workflow'} {offer.name}.",
        input_schema={"type": "object", "properties": {}, **offer.input_schema},
    )
    return Tool(definition, handle, [offer.name])
