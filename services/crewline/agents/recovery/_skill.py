"""The recovery/recover skill."""

from __future__ import annotations

import asyncio
import textwrap

from pydantic import ValidationError

from crewline import pyenv
from crewline.sdk import Agent, SkillContext, SkillError

from ._declarations import declare
from ._models import Error, MissingModules, Params, Verdict
from ._packages import Choice, choose

agent = Agent("recovery", description="Mends a step's error, gives it up, or puts it to a person")

# Their cause lies outside the run, where a person can remove it.
_OUTSIDE = {
    "AGENT_UNAVAILABLE": "Start the agent, or correct its address in crewline.toml.",
    "INDEX_UNREACHABLE": "Check the network and the package index's address.",
    "SKILL_TIMEOUT": "Check what the step waits for. If it needs more time, raise its `timeout`.",
}


@agent.skill()
async def recover(params: Params, ctx: SkillContext) -> Verdict:
    """Decide what becomes of a failed step: mend its files and run it again, ask a person, or roll back."""
    error = params.error
    cause = f"{error.code}: {textwrap.shorten(error.message[:2000], 300, placeholder=' ...')}"
    if missing := _missing_modules(error):
        try:
            return Verdict(action="retry", cause=cause, changes=await _add_packages(ctx, missing))
        except SkillError as obstacle:
            if obstacle.retryable:
                raise
            fix = f"{obstacle.message} {obstacle.suggested_fix}".strip()
            return Verdict(action="roll_back", cause=cause, suggested_fix=fix)
    fix = error.suggested_fix or _OUTSIDE.get(error.code, "")
    if error.code in _OUTSIDE or error.retryable or error.recovery_possible:
        question = "\n".join(filter(None, (cause, fix, "Run the step again?")))
        await ctx.require_approval(question, key="run-again")
        return Verdict(action="retry", cause=cause)
    return Verdict(action="roll_back", cause=cause, suggested_fix=fix)


def _missing_modules(error: Error) -> MissingModules | None:
    try:
        return MissingModules.model_validate(error.details) if error.code == "DEPENDENCY_ERROR" else None
    except ValidationError:
        return None


async def _add_packages(ctx: SkillContext, missing: MissingModules) -> list[str]:
    project = await pyenv.load_project(ctx, missing.path)
    suite = await pyenv.load_suite(ctx, project)
    choices = choose(
        missing.modules, project, suite.listings if missing.test_only else project.named("runtime")
    )
    requirements = [choice.requirement for choice in choices]
    place = await asyncio.to_thread(
        declare, project, requirements, suite.listings if missing.test_only else None
    )
    # The edit counts only if this attempt does. Nothing has been fetched under the new names so far.
    if guesses := [choice for choice in choices if choice.is_guess]:
        await ctx.require_approval(_question(guesses, place), key="guessed-package")
    changes = [f"added {requirement} to {place}" for requirement in requirements]
    if project.lock_file == "uv.lock":
        await pyenv.lock(ctx, project.folder)
        changes.append("updated uv.lock")
    elif project.lock_file:
        ctx.report_gap(f"{project.lock_file} was not updated: run `{project.lock_file.replace('.', ' ')}`.")
    await ctx.progress(100, "; ".join(changes))
    return changes


def _question(guesses: list[Choice], place: str) -> str:
    modules = ", ".join(guess.module for guess in guesses)
    packages = ", ".join(guess.requirement.name for guess in guesses)
    return (
        f"The project imports {modules}, and declares no package for that. The name of the package is a guess,"
        f" and anyone can publish code under a free name. Add {packages} to {place}, and install it?"
    )
