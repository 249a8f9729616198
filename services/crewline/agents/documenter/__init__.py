"""Documenter: writes the project's README, API reference and changelog."""

import asyncio
import datetime as dt
from collections import defaultdict
from pathlib import Path

from pydantic import BaseModel, Field

from crewline.agents.documenter.remarks import add_remarks, remark_on_spec
from crewline.agents.documenter.results import Results, Route
from crewline.agents.shared.spec import read_spec, tables_of
from crewline.agents.shared.spec.rendering import render_documents, write_files
from crewline.model import Remarks
from crewline.sdk import Agent, SkillContext

_DOCUMENTS = ("README.md", "docs/API.md", "CHANGELOG.md")

agent = Agent("documenter", description="Writes the README, API reference and changelog")


class Documents(BaseModel):
    files: list[str] = Field(description="The documents written")


@agent.skill()
async def document(params: Results, ctx: SkillContext) -> Documents:
    """Write README.md, docs/API.md and CHANGELOG.md from the spec and the other agents' results."""
    files = await asyncio.to_thread(_write, params, ctx.workspace)
    return Documents(files=files + (await add_remarks(ctx) if params.remarks else []))


class Nothing(BaseModel):
    pass


@agent.skill()
async def remark(params: Nothing, ctx: SkillContext) -> Remarks:
    """Send design/spec.yaml to a model, and return its remarks. Needs a model."""
    return await remark_on_spec(ctx)


def _write(results: Results, workspace: Path) -> list[str]:
    spec = read_spec(workspace)
    routes: defaultdict[str, list[Route]] = defaultdict(list)
    for route in results.build.routes:
        routes["/" + route.path.split("/")[1]].append(route)
    context = dict(results) | {
        "spec": spec,
        "tables": tables_of(spec),
        "routes": routes,
        "today": dt.datetime.now().astimezone().date(),
    }
    documents = render_documents(__name__, _DOCUMENTS, context)
    return write_files(workspace, documents)
