"""The tester/test skill."""

from __future__ import annotations

import asyncio
import dataclasses
import shlex

from crewline import pyenv
from crewline.agents.shared.calls import call_optional
from crewline.sdk import Agent, SkillContext, SkillError

from ._coverage import Scope, find_scope
from ._missing import count_unconnected, missing_modules, missing_variables
from ._models import Params, Result
from ._reports import summarise
from ._summary import summary_blocks
from ._trial import Trial, run_trial
from ._verdict import cases_of, judge

agent = Agent("tester", description="Installs a Python project and runs its tests with coverage")


@agent.skill(name="test")
async def run_tests(params: Params, ctx: SkillContext) -> Result:
    """Install a Python project and run its tests with coverage, in the sandbox.

    Fails with TESTS_FAILED, NO_TESTS, DEPENDENCY_ERROR or ENVIRONMENT_BROKEN. The workspace is left as it was.
    """
    workspace = ctx.workspace.resolve()
    project = await pyenv.load_project(ctx, params.path, trusted=params.trusted)
    # Read now, before the project's code can change the workspace.
    scope = await asyncio.to_thread(lambda: find_scope(project, pyenv.find_suite(project)))
    await ctx.progress(5, f"preparing an environment on Python {project.python.version}")
    async with (
        pyenv.restored(workspace),
        pyenv.suite_environment(ctx, project, trusted=params.trusted) as (environment, suite),
    ):
        await ctx.progress(40, "running the tests")
        trial, notes = await _try_suite(environment, suite, scope)
        installed = {name for x in await asyncio.to_thread(environment.distributions) for name in x.modules}
    if trial.report and (unconnected := count_unconnected(trial.tracebacks)):
        notes.append(f"{unconnected} failed on a connection: tests have no network in the sandbox.")
    missing = await asyncio.to_thread(missing_modules, trial.tracebacks, project, installed)
    result = (await asyncio.to_thread(summarise, cases_of(trial))).model_copy(
        update={
            "coverage": trial.coverage,
            "path": project.folder.relative_to(workspace).as_posix(),
            "seconds": round(trial.process.seconds, 1),
            "python": project.python.version,
            "command": shlex.join(suite.command).replace(f"{project.folder}/", ""),
            "installed": suite.origins,
            "notes": notes,
        }
    )
    error = judge(trial, result, missing)
    result.run_summary = summary_blocks(result, error)
    if error:
        error.result = result
        raise error
    for command in suite.left_out:
        ctx.report_gap(f"Only tox's first test command was run, and not `{shlex.join(command)}`.")
    if result.coverage is None:
        ctx.report_gap("Coverage was not measured: the test run gave no data on any code outside the tests.")
    if params.analyse:
        await ctx.progress(90, "analysing the code")
        try:
            result.analysis = await call_optional(
                ctx, "reviewer/code-analysis", {"path": result.path, "docs": True}
            )
        except SkillError as error:
            ctx.report_gap(f"The code was not analysed ({error.code}): {error.message}")
    await ctx.progress(100, f"{result.tests_passed} passed")
    return result


async def _try_suite(
    environment: pyenv.Environment, suite: pyenv.Suite, scope: Scope
) -> tuple[Trial, list[str]]:
    """A database is supplied only once the project has asked for one, so that its own default wins."""
    trial = await run_trial(environment, suite, scope)
    asked = missing_variables([*trial.tracebacks, trial.process.stderr]) if trial.process.exit_code else []
    if "DATABASE_URL" not in asked or "DATABASE_URL" in suite.env:
        return trial, []
    database = {"DATABASE_URL": f"sqlite:///{environment.folder}/test.sqlite3"}
    suite = dataclasses.replace(suite, env=suite.env | database)
    await pyenv.prepare_suite(environment, suite)
    note = "The project needs DATABASE_URL, so the tests ran on an empty SQLite database."
    return await run_trial(environment, suite, scope), [note]
