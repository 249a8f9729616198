"""Deployer's skills."""

from __future__ import annotations

import asyncio
import time
from pathlib import Path

from crewline import pyenv
from crewline.agents.shared.calls import call_within
from crewline.agents.shared.reports import Report
from crewline.sdk import Agent, SkillContext, SkillError

from . import _build, _commands, _control, _local, _summary
from ._job import Checkpoint, Job
from ._models import BuildParams, Built, Deployed, DeployParams, Verified, VerifyParams
from ._procfile import find_procfile
from ._recipe import read_recipe

# How long Monitor may be away or busy. A release that nobody can verify must not stay up for longer.
_MONITOR_SECONDS = 90

agent = Agent("deployer", description="Tests, builds, releases and verifies a project, and rolls back")


@agent.skill()
async def deploy(params: DeployParams, ctx: SkillContext) -> Deployed:
    """Test, build, release and verify a Python project. A release that is not healthy is taken back."""
    saved = Checkpoint.model_validate(ctx.last_checkpoint or {"requested": time.time()})
    job = await asyncio.to_thread(_read_job, params, ctx.workspace.resolve(), saved)
    target = _commands if job.recipe.target == "command" else _local
    if not ctx.last_checkpoint:
        await ctx.checkpoint(saved)
    await target.prepare(ctx, job)
    await ctx.progress(5, "testing")
    tested = await ctx.call("tester/test", {"path": params.path, "analyse": True})
    await ctx.progress(40, "building")
    built = Built.model_validate(await ctx.call("deployer/build", {"path": params.path}))
    released = await target.release(ctx, job, ctx.workspace.resolve() / built.artifact)
    for gap in job.gaps:
        ctx.report_gap(gap)
    deployed = Deployed(
        name=job.name,
        target=job.recipe.target or "local",
        tests_passed=tested["tests_passed"],
        build=built,
        **dict(released),
    )
    analysis = Report.model_validate(tested["analysis"]) if tested.get("analysis") else None
    deployed.run_summary = _summary.of_release(deployed, analysis, job.notes)
    return deployed


@agent.skill()
async def build(params: BuildParams, ctx: SkillContext) -> Built:
    """Check a project's dependencies, and put its wheel, or a bundle for an app, in its dist folder."""
    return await _build.build(ctx, params.path)


@agent.skill(files=False)
async def verify(params: VerifyParams, ctx: SkillContext) -> Verified:
    """Fail with VERIFY_FAILED unless every target is healthy in time."""
    seconds = params.wait + params.timeout * len(params.targets) + _MONITOR_SECONDS
    checked = await call_within(ctx, seconds, "monitor/health-check", params)
    if not checked["healthy"]:
        faults = [f"{x['target']}: {x['cause']}" for x in checked["targets"] if x["status"] != "healthy"]
        raise SkillError("VERIFY_FAILED", "; ".join(faults), result=checked)
    return Verified(answers={x["target"]: x["answer"] for x in checked["targets"]})


for _skill in (_control.status, _control.logs, _control.stop, _control.start, _control.remove):
    agent.skill(files=False)(_skill)


def _read_job(params: DeployParams, workspace: Path, saved: Checkpoint) -> Job:
    project = pyenv.read_project(pyenv.find_project(workspace, params.path), workspace)
    place = Path(params.source, project.folder.relative_to(workspace))
    recipe, procfile = read_recipe(project, params, place.name)
    notes, gaps = (procfile.notes(recipe.release), procfile.gaps()) if procfile else ([], [])
    if not procfile and recipe.target == "local" and find_procfile(project):
        notes.append("Nothing in the Procfile was run, since `start` is given.")
    return Job(params, recipe, project.folder, str(place) if params.source else "", saved, notes, gaps)
