"""Two tools that reach every workflow and skill, listed or not."""

from __future__ import annotations

import re
from typing import Any

from pydantic import Field

from crewline.client import Job
from crewline.gateway import catalogue
from crewline.gateway.catalogue import Offer
from crewline.gateway.mcp.calls import Call, Session
from crewline.gateway.mcp.folders import existing_folder
from crewline.gateway.mcp.replies import Reply
from crewline.gateway.mcp.tools import Arguments, Tool, tool

_MAX_FOUND = 5
_MAX_NAMED = 200
# Words are compared by their start, so that "refunds" finds "refund".
_STEM = 5


class _Search(Arguments):
    query: str = Field(
        "", description="A few words for what you want done, or a name. Empty lists all the names."
    )


class _Run(Arguments):
    name: str = Field(description='A name from find_skills: "agent/skill", or a workflow.')
    parameters: dict[str, Any] = Field({}, description="As its input_schema has them.")


class _RunOnFolder(_Run):
    folder: str = Field("", description="The absolute path of a folder. The run works on a copy of it.")


class _RunOnSnapshot(_Run):
    snapshot_id: str = Field(
        "", description="Files for it to work on: the snapshot_id of an upload or a run."
    )


@tool(_Search, read_only=True)
async def find_skills(call: Call, arguments: _Search) -> Reply:
    """Search the skills and workflows that have no tool of their own. Use it when no other tool fits the task.

    It gives the best matches with their parameters, for run_skill.
    """
    offers = [x for x in await catalogue.everything(call.session.client) if call.session.allows(x.name)]
    wanted = _stems(arguments.query)

    def score(offer: Offer) -> int:
        is_named = offer.name == arguments.query.strip()
        return 100 * is_named + 2 * len(wanted & _stems(offer.name)) + len(wanted & _stems(offer.description))

    if found := sorted(filter(score, offers), key=score, reverse=True)[:_MAX_FOUND]:
        return {"found": [vars(offer) for offer in found]}
    names = [offer.name for offer in offers[:_MAX_NAMED]]
    return {
        "found": [],
        "names": names,
        "count": len(offers),
        "next": "Search for a name, to get its parameters.",
    }


def _stems(text: str) -> set[str]:
    return {word[:_STEM].removesuffix("s") for word in re.findall(r"[^\W_]{3,}", text.lower())} - {
        "the",
        "and",
    }


async def run_skill(call: Call, arguments: _RunOnFolder | _RunOnSnapshot) -> Reply:
    """Run a skill or a workflow that find_skills gave, and return its result."""

    async def job() -> Job:
        if isinstance(arguments, _RunOnSnapshot):
            return Job(arguments.name, arguments.parameters, files=arguments.snapshot_id)
        upload = (
            await call.session.client.upload(existing_folder(arguments.folder)) if arguments.folder else None
        )
        return Job(arguments.name, arguments.parameters, files=upload.snapshot_id if upload else "")

    return await call.run(job)


_ON_STDIO = [find_skills, tool(_RunOnFolder, destructive=True)(run_skill)]
_ON_HTTP = [find_skills, tool(_RunOnSnapshot, destructive=True)(run_skill)]


def search_tools(session: Session) -> list[Tool]:
    """Only on stdio may a caller name a folder: over HTTP it would be one of the gateway's machine."""
    return _ON_STDIO if session.is_local else _ON_HTTP
