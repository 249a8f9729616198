"""Projector: sizes the project and lays out its roadmap. With a model, it also drafts workflows."""

import asyncio
import datetime as dt
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from crewline import model
from crewline.agents.projector import drafting
from crewline.agents.projector import estimate as method
from crewline.agents.projector.schedule import SPRINT_DAYS, phases, sprints
from crewline.agents.shared.spec import SPEC_PATH, Spec, catalogue, names, read_spec, tables_of
from crewline.agents.shared.spec.rendering import render_documents, write_files
from crewline.agents.shared.spec.words import Name
from crewline.protocol.errors import ParameterInvalid, suggest
from crewline.sdk import Agent, SkillContext

_DOCUMENTS = ("design/PROJECT.md", "design/ROADMAP.md", "management/README.md", "management/CHANGELOG.md")

agent = Agent("projector", description="Estimates a project in function points and plans its roadmap")


class Project(BaseModel):
    name: Name = Field(description="The project's name")
    project_type: Name = Field(description="A kind of app, such as crm. It is counted when there is no spec")
    team_size: int = Field(default=1, ge=1, le=1000, description="How many people work on it")
    mode: Literal["agile", "waterfall"] = Field(default="agile", description="Sprints, or phases")


class Plan(BaseModel):
    size_class: str = Field(description="small, medium, large or very large")
    function_points: int = Field(description="NESMA's estimated count, unadjusted")
    optimistic_days: int = Field(description="Working days if the effort is half the estimate")
    realistic_days: int = Field(description="Working days for the team to build the scope by hand")
    pessimistic_days: int = Field(description="Working days if the effort is twice the estimate")
    team_size: int = Field(description="The team that the days are for")
    mode: str = Field(description="agile or waterfall")
    files: list[str] = Field(description="The documents written")


@agent.skill()
async def plan(params: Project, ctx: SkillContext) -> Plan:
    """Estimate design/spec.yaml, or else the usual app of this type, and write the project's plan."""
    return await asyncio.to_thread(_plan, params, ctx.workspace)


# `crewline ask` plans freely only if it finds this skill.
if model.name():
    agent.skill(drafting.NAME, files=False)(drafting.draft_workflow)


def _plan(project: Project, workspace: Path) -> Plan:
    has_spec = (workspace / SPEC_PATH).exists()
    spec = read_spec(workspace) if has_spec else _usual_spec(project.project_type)
    tables = tables_of(spec)
    estimate = method.estimate(tables, project.team_size)
    context = {
        "project": project,
        "spec": spec,
        "has_spec": has_spec,
        "tables": tables,
        "method": method,
        "estimate": estimate,
        "stages": sprints(estimate) if project.mode == "agile" else phases(estimate),
        "sprint_days": SPRINT_DAYS,
        "today": dt.datetime.now().astimezone().date(),
    }
    documents = render_documents(__name__, _DOCUMENTS, context)
    return Plan(
        size_class=estimate.size_class,
        function_points=estimate.points,
        optimistic_days=estimate.optimistic_days,
        realistic_days=estimate.realistic_days,
        pessimistic_days=estimate.pessimistic_days,
        team_size=project.team_size,
        mode=project.mode,
        files=write_files(workspace, documents),
    )


def _usual_spec(project_type: str) -> Spec:
    kind = names.identifier(project_type)
    if kind not in catalogue.kinds():
        raise ParameterInvalid(
            f"project_type: unknown kind {project_type!r}{suggest(kind, catalogue.kinds())}",
            suggested_fix=f"Name a kind from the catalogue, or give a workspace that has {SPEC_PATH}.",
        )
    return catalogue.usual_spec(kind)
