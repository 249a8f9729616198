"""Developer: writes a runnable app from the spec."""

import asyncio

from pydantic import BaseModel, Field

from crewline import pyenv
from crewline.agents.developer.census import Census, take_census
from crewline.agents.developer.change.project import APP, start_record
from crewline.agents.developer.change.skills import confirm_loss, record, redevelop
from crewline.agents.developer.feature import implement, which_model
from crewline.agents.developer.project import START_COMMAND, write_project
from crewline.sdk import Agent, SkillContext
from crewline.spec import read_spec

agent = Agent("developer", description="Writes an API, pages, migrations and tests from design/spec.yaml")
agent.skill()(implement)
agent.skill("which-model", files=False)(which_model)
agent.skill()(record)
agent.skill()(redevelop)
agent.skill("confirm-loss")(confirm_loss)


class Nothing(BaseModel):
    """There are no parameters: the spec is in the workspace."""


class Build(Census):
    path: str = Field(description="The app's folder in the workspace")
    start_command: str = Field(description="Run in `path`, it migrates and serves the API and pages")


@agent.skill()
async def develop(params: Nothing, ctx: SkillContext) -> Build:
    """Write the app that design/spec.yaml describes to solution/mvp, and lock its dependencies."""
    folder = ctx.workspace / APP
    spec = await asyncio.to_thread(read_spec, ctx.workspace)
    await ctx.progress(10, "writing the code")
    paths = await asyncio.to_thread(write_project, spec, folder)
    census = await asyncio.to_thread(take_census, folder, paths)
    await asyncio.to_thread(start_record, ctx.workspace, spec, paths)
    await ctx.progress(60, "locking the dependencies")
    await pyenv.lock(ctx, folder)
    return Build(path=APP, start_command=START_COMMAND, **dict(census))
