"""Developer: writes a runnable app from the spec."""

import asyncio
import shutil

from pydantic import BaseModel, Field

from crewline import pyenv
from crewline.agents.developer.census import Census, take_census
from crewline.agents.developer.change.project import APP, start_record
from crewline.agents.developer.change.skills import confirm_loss, record, redevelop
from crewline.agents.developer.feature import implement, which_model
from crewline.agents.developer.project import START_COMMAND, write_manifest, write_project
from crewline.agents.shared.spec import read_spec
from crewline.files.scratch import Scratch
from crewline.sdk import Agent, SkillContext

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
    await ctx.progress(10, "writing the code and locking its dependencies")
    await asyncio.to_thread(write_manifest, spec, folder)
    # The lock mostly waits for the index, so the code is written meanwhile. It is written elsewhere, because the
    # lock may undo changes to the workspace.
    async with Scratch() as scratch:
        async with asyncio.TaskGroup() as group:
            group.create_task(pyenv.lock(ctx, folder))
            paths = await asyncio.to_thread(write_project, spec, scratch / "app")
            census = await asyncio.to_thread(take_census, scratch / "app", paths)
        await asyncio.to_thread(shutil.copytree, scratch / "app", folder, dirs_exist_ok=True)
    await asyncio.to_thread(start_record, ctx.workspace, spec, paths)
    return Build(path=APP, start_command=START_COMMAND, **dict(census))
