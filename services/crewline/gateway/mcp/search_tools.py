"""Two tools that reach every workflow and skill, listed or not."""

from __future__ import annotations

import asyncio
import math
import re
from collections import Counter
from typing import Any

from pydantic import Field, field_validator

from crewline.client import Job
from crewline.gateway import catalogue
from crewline.gateway.catalogue import Offer
from crewline.gateway.mcp import offers
from crewline.gateway.mcp.calls import Call
from crewline.gateway.mcp.folders import existing_folder
from crewline.gateway.mcp.replies import MAIN_BYTES, Reply
from crewline.gateway.mcp.session import Session
from crewline.gateway.mcp.sizes import fitted, size_of
from crewline.gateway.mcp.tools import Arguments, Tool, tool
from crewline.protocol import payloads
from crewline.protocol.errors import AgentUnavailable

_MAX_FOUND = 5
# Words are compared by their start, so that "refunds" finds "refund".
_STEM = 5


class _Search(Arguments):
    query: str = Field(
        "", description="A few words for what you want done, or a name. Empty lists the names."
    )


class _Run(Arguments):
    name: str = Field(description='A name from find_skills: "agent/skill", or a workflow.')
    parameters: dict[str, Any] = Field({}, description="As its input_schema has them.")
    timeout_seconds: float = Field(0, ge=0, le=86_400, description="For a skill that takes over 300 s.")

    @field_validator("parameters", mode="before")
    @classmethod
    def _parsed(cls, value: Any) -> Any:
        """Some clients send an object that has no fixed keys as JSON text."""
        return payloads.parse(value, "parameters") if isinstance(value, str) else value


class _RunOnFolder(_Run):
    folder: str = Field("", description="The absolute path of a folder. The run works on a copy of it.")


class _RunOnSnapshot(_Run):
    snapshot_id: str = Field(
        "", description="Files for it to work on: the snapshot_id of an upload or a run."
    )


@tool(_Search, read_only=True)
async def find_skills(call: Call, arguments: _Search) -> Reply:
    """Search all skills and workflows, also those with no tool of their own. Use it when no other tool fits the task.

    It gives the best matches with their parameters, for run_skill.
    """
    session = call.session
    workflows, agents = await asyncio.gather(
        catalogue.workflows(session.client), catalogue.agent_names(session.client)
    )
    skills = await catalogue.skills(session.client, list(filter(session.may_allow_skills_of, agents)))
    allowed = [x for x in (*workflows, *skills) if session.allows(x.name)]
    found = [
        {"name": x.name, "description": x.description, "input_schema": offers.schema_of(x)}
        for x in _best(allowed, arguments.query)
    ]
    while len(found) > 1 and size_of(found) > MAIN_BYTES:
        found.pop()
    if found:
        return {"found": fitted(found, MAIN_BYTES)}
    names = fitted([x.name for x in allowed], MAIN_BYTES)
    return {"found": [], "names": names, "next": "Search for a name, to get its parameters."}


def _best(allowed: list[Offer], query: str) -> list[Offer]:
    """A word counts for more the fewer offers have it, and three times in an offer's own name."""
    if named := [x for x in allowed if x.name == query.strip()]:
        return named
    wanted = _stems(query)
    matches = {x.name: wanted & _stems(f"{x.name} {x.description}") for x in allowed}
    counts = Counter(stem for stems in matches.values() for stem in stems)

    def score(offer: Offer) -> float:
        in_name = _stems(offer.name.rpartition("/")[2])
        return sum(
            math.log(1 + len(allowed) / counts[x]) * (3 if x in in_name else 1) for x in matches[offer.name]
        )

    return sorted(filter(score, allowed), key=score, reverse=True)[:_MAX_FOUND]


def _stems(text: str) -> set[str]:
    words = re.findall(r"[^\W_]{3,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return {word[:_STEM].removesuffix("s") for word in words} - {"the", "and", "for", "with"}


async def run_skill(call: Call, arguments: _RunOnFolder | _RunOnSnapshot) -> Reply:
    """Run a skill or a workflow by name, and return its result. Use it for one that has no tool, or needs files."""
    session = call.session

    async def job() -> Job:
        session.check(arguments.name)
        if (offer := await catalogue.find(session.client, arguments.name)) is None:
            # Planning refuses an unknown name, and suggests the nearest. It lets an agent that is down pass.
            await session.client.plan(Job(arguments.name))
            raise AgentUnavailable(f"the agent of {arguments.name} does not answer, so nothing was started")
        offers.check_parameters(offer, arguments.parameters)
        if isinstance(arguments, _RunOnSnapshot):
            files = arguments.snapshot_id
        elif arguments.folder:
            files = (await session.client.upload(existing_folder(session, arguments.folder))).snapshot_id
        else:
            files = ""
        return Job(offer.name, arguments.parameters, files=files, timeout=arguments.timeout_seconds or None)

    return await call.run(job)


_ON_STDIO = tool(_RunOnFolder, destructive=True)(run_skill)
_ON_HTTP = tool(_RunOnSnapshot, destructive=True)(run_skill)


def run_skill_for(session: Session) -> Tool:
    """Only on stdio may a caller name a folder: over HTTP it would be one of the gateway's machine."""
    return _ON_STDIO if session.home else _ON_HTTP
