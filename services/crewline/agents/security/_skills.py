"""Security's skills."""

from __future__ import annotations

import asyncio

from crewline.agents.shared.reports import Report
from crewline.findings import FilesParams, counted
from crewline.sdk import Agent, SkillContext

from ._bandit import run_bandit
from ._debug_mode import find_debug_mode
from ._dependencies import Dependencies, DependencyParams, check_dependencies

agent = Agent("security", description="Finds unsafe code, committed secrets and faulty dependencies")


@agent.skill()
async def scan(params: FilesParams, ctx: SkillContext) -> Report:
    """Scan a file or a tree for unsafe Python code and settings, and for secrets, which are never shown."""
    # Imported here because its detectors take 6 MB, which only this skill needs.
    from crewline.findings.secrets import find_secrets

    scope = await asyncio.to_thread(params.scope, ctx.workspace)
    await ctx.progress(5, "looking for secrets")
    secrets, gaps, read = await asyncio.to_thread(find_secrets, scope)
    debugging = await asyncio.to_thread(find_debug_mode, scope)
    await ctx.progress(30, "running bandit")
    unsafe, more_gaps, parsed = await run_bandit(scope, ctx)
    gaps += [*more_gaps, *scope.notebook_gaps("unsafe code")]
    for gap in gaps if scope.files else ["Nothing was scanned: the path holds no file."]:
        ctx.report_gap(gap)
    checked = f"Scanned {counted(parsed, 'Python file')} with bandit and {counted(read, 'file')} for secrets"
    return Report.of([*secrets, *debugging, *unsafe], checked)


@agent.skill(name="dependency-check")
async def dependency_check(params: DependencyParams, ctx: SkillContext) -> Dependencies:
    """Check a project's runtime dependencies for conflicts, undeclared imports and known vulnerabilities."""
    return await check_dependencies(params, ctx)
