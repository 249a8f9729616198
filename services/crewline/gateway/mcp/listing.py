"""Which tools are listed. A model chooses well among few, so the rest are found with find_skills."""

from __future__ import annotations

import asyncio
import hashlib
import logging
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from mcp import types

from crewline.client import Job
from crewline.config.configuration import plugin_agents
from crewline.config.plugins import installed_plugins
from crewline.gateway import catalogue
from crewline.gateway.catalogue import Offer
from crewline.gateway.mcp import offers
from crewline.gateway.mcp.calls import Call
from crewline.gateway.mcp.replies import Reply
from crewline.gateway.mcp.run_tools import RUN_TOOLS
from crewline.gateway.mcp.search_tools import find_skills, run_skill_for
from crewline.gateway.mcp.session import Session
from crewline.gateway.mcp.tools import Tool
from crewline.protocol import status

_log = logging.getLogger("crewline.gateway.mcp")

MAX_LISTED = 30

_MAX_DESCRIPTION_BYTES = 1500
# Model providers take 64 characters, and clients put the server's name in front.
_MAX_NAME = 48
# Some clients give up on a server whose list takes 10 s.
_DESCRIBE_SECONDS = 5


class Toolbox:
    """One session's tools. `local_tools` are those that only stdio has."""

    def __init__(self, session: Session, local_tools: Sequence[Tool]) -> None:
        self._session, self._client = session, session.client
        self._local = [x for x in local_tools if not x.targets or any(map(session.allows, x.targets))]
        self._general = [find_skills, run_skill_for(session), *RUN_TOOLS]
        self._fixed = {x.name: x for x in (*self._local, *self._general)}

    async def listed(self) -> list[Tool]:
        """Workflows come before skills, since one usually does a whole job."""
        named = self._named(await self._own_offers())
        covered = {target for x in self._local for target in x.targets}
        chosen = [
            (name, x) for name, x in named.items() if x.name not in covered and offers.suits_any_model(x)
        ]
        if self._session.home and not (named or covered):
            _log.warning("--only matches no workflow, and no skill of an agent that answers")
        return [*self._local, *(_as_tool(*x) for x in chosen[:MAX_LISTED]), *self._general]

    async def find(self, name: str) -> Tool | None:
        """It asks only the agents whose skill the name could stand for. A tool need not be listed to be found."""
        if name in self._fixed:
            return self._fixed[name]
        agents = [name[:end] for end, letter in enumerate(name[:_MAX_NAME]) if letter == "_"]
        workflows, skills = await asyncio.gather(
            catalogue.workflows(self._client), catalogue.skills(self._client, agents)
        )
        offer = self._named([*workflows, *skills]).get(name) or self._named(await self._own_offers()).get(
            name
        )
        return _as_tool(name, offer) if offer else None

    async def _own_offers(self) -> list[Offer]:
        """What plug-ins add is mostly parts of their own jobs, so it is listed only if a pattern asks for it."""
        agents_of_plugins, workflows_of_plugins = (set(), set()) if self._session.only else _of_plugins()
        workflows, names = await asyncio.gather(
            catalogue.workflows(self._client), catalogue.agent_names(self._client)
        )
        agents = [x for x in names if x not in agents_of_plugins and self._session.may_allow_skills_of(x)]
        try:
            async with asyncio.timeout(_DESCRIBE_SECONDS):
                skills = await catalogue.skills(self._client, agents)
        except TimeoutError:
            skills = await catalogue.skills(self._client, agents, passive=True)
        return [
            *(x for x in workflows if x.name not in workflows_of_plugins or _takes_a_sentence(x)),
            *skills,
        ]

    def _named(self, found: Sequence[Offer]) -> dict[str, Offer]:
        allowed = [x for x in found if self._session.allows(x.name)]
        uses = Counter([*self._fixed, *map(_plain_name, allowed)])
        return {_tool_name(x, is_shared=uses[_plain_name(x)] > 1): x for x in allowed}


@cache
def _of_plugins() -> tuple[set[str], set[str]]:
    """The names of their agents, and of their workflows."""
    files = (file for plugin in installed_plugins() for file in plugin.folder.glob("workflows/*"))
    return set(plugin_agents()), {file.stem for file in files}


def _takes_a_sentence(offer: Offer) -> bool:
    """Such a workflow needs no files to start from."""
    inputs = offer.input_schema.get("properties", {}).values()
    return any(isinstance(x, dict) and x.get("format") == "sentence" for x in inputs)


def _plain_name(offer: Offer) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", offer.name)


def _tool_name(offer: Offer, *, is_shared: bool) -> str:
    name = _plain_name(offer)
    if is_shared or len(name) > _MAX_NAME:
        return f"{name[: _MAX_NAME - 7]}_{hashlib.sha256(offer.name.encode()).hexdigest()[:6]}"
    return name


def _as_tool(name: str, offer: Offer) -> Tool:
    async def handle(call: Call, arguments: dict[str, Any]) -> Reply:
        async def job() -> Job:
            offers.check_parameters(offer, arguments)
            return Job(offer.name, arguments)

        return await call.run(job)

    kind = "skill" if "/" in offer.name else "workflow"
    definition = types.Tool(
        name=name,
        title=offer.name,
        description=status.cut(offer.description, _MAX_DESCRIPTION_BYTES) or f"Run the {kind} {offer.name}.",
        input_schema=offers.schema_of(offer),
    )
    return Tool(definition, handle)
