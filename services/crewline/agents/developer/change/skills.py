"""Developer's part in `crewline change`, and the record that `create` leaves for it."""

import asyncio
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from crewline import pyenv
from crewline.agents.developer.census import Census
from crewline.agents.developer.change import project
from crewline.agents.developer.change.lines import Side
from crewline.agents.developer.change.project import APP, Build
from crewline.agents.shared.spec import Spec
from crewline.agents.shared.spec.record import Record, read_record
from crewline.protocol.errors import ParameterInvalid, suggest
from crewline.sdk import SkillContext

_MAX_SHOWN_LOSSES = 100


class Results(BaseModel):
    design: dict[str, Any] = Field(description="The result of designer/design")
    plan: dict[str, Any] = Field(description="The result of projector/plan")
    build: dict[str, Any] = Field(description="The result of developer/develop")
    tests: dict[str, Any] = Field(description="The result of tester/test")


class Recorded(BaseModel):
    files: int = Field(description="How many files the record holds")


class Sides(BaseModel):
    keep: list[str] = Field(default=[], description="Files in which the person's lines win a conflict")
    take: list[str] = Field(default=[], description="Files in which the new lines win a conflict")


class Losses(BaseModel):
    losses: list[str] = Field(description="The data that a migration loses")
    advice: list[str] = Field(default=[], description="How some of it might be kept")


async def record(params: Results, ctx: SkillContext) -> Recorded:
    """Add a new project's documents to the record of what was generated, which a change merges against."""
    return Recorded(files=await asyncio.to_thread(project.finish_record, ctx.workspace, params.model_dump()))


async def redevelop(params: Sides, ctx: SkillContext) -> Build:
    """Generate a created project again from its spec, merge it with hand edits, and write a migration.

    Fails with FILE_CONFLICT, naming files and lines, where a hand edit and the change cannot both be kept.
    """
    workspace = ctx.workspace
    last = await asyncio.to_thread(read_record, workspace)
    await ctx.progress(10, "writing the code")
    draft = await asyncio.to_thread(project.draft, workspace)
    await ctx.progress(40, "writing the documents")
    draft.files |= await _documents(ctx, last, draft.spec, draft.census)
    await ctx.progress(60, "merging")
    prefer = _preferences(params, {*last.files, *draft.files})
    before = await asyncio.to_thread(_requirements, workspace)
    build = await asyncio.to_thread(project.update, workspace, last, draft, prefer)
    if await asyncio.to_thread(_requirements, workspace) != before:
        await ctx.progress(80, "locking the dependencies")
        await pyenv.lock(ctx, workspace / APP)
    return build


async def confirm_loss(params: Losses, ctx: SkillContext) -> Losses:
    """Ask a person to approve, by name, the data that a migration loses."""
    lines = [f"  - {x}" for x in params.losses[:_MAX_SHOWN_LOSSES]]
    if more := params.losses[_MAX_SHOWN_LOSSES:]:
        lines.append(f"  - and {len(more)} more, which the result of this run's develop step lists")
    heading = "At the app's next start, the migration deletes for good:"
    question = "\n".join([heading, *lines, *params.advice[:_MAX_SHOWN_LOSSES], "Lose this data?"])
    await ctx.require_approval(question, key="data-loss")
    return params


async def _documents(ctx: SkillContext, last: Record, spec: Spec, census: Census) -> dict[str, str]:
    """The other agents write over a person's documents, so the workspace is put back afterwards."""
    if not (results := last.results):
        return {}
    team = {key: results["plan"][key] for key in ("team_size", "mode")}
    async with pyenv.restored(ctx.workspace):
        await asyncio.to_thread(project.clear_documents, ctx.workspace)
        design = await ctx.call("designer/redesign", {})
        await ctx.call("projector/plan", {"name": spec.name, "project_type": spec.type, **team})
        # The README's figures stay those of the day it was created; they are headed so.
        build = results["build"] | census.model_dump(include={"routes"})
        await ctx.call(
            "documenter/document",
            results | {"design": {"name": spec.name, **design}, "build": build, "remarks": False},
        )
        return await asyncio.to_thread(project.read_documents, ctx.workspace)


def _preferences(sides: Sides, known: set[str]) -> dict[str, Side]:
    for path in (*sides.keep, *sides.take):
        if path not in known:
            raise ParameterInvalid(f"{path} is not a file that Crewline generates{suggest(path, known)}")
        if path in sides.keep and path in sides.take:
            raise ParameterInvalid(f"{path} cannot be both kept and taken")
    prefer: dict[str, Side] = dict.fromkeys(sides.keep, "mine")
    return prefer | dict.fromkeys(sides.take, "generated")


def _requirements(workspace: Path) -> bytes | None:
    """What the lock file follows, if there is one."""
    file = workspace / APP / "pyproject.toml"
    return file.read_bytes() if file.is_file() and file.with_name("uv.lock").is_file() else None
