"""The tester/test skill."""

from __future__ import annotations

import asyncio
import dataclasses
import shlex

from crewline import pyenv
from crewline.agents.shared.calls import call_optional
from crewline.sdk import Agent, SkillContext, SkillError

from ._coverage import CoverageScope, find_scope
from ._missing import count_read_only, count_unconnected, missing_modules
from ._models import Params, Result
from ._reports import summarise
from ._summary import summary_blocks
from ._trial import Trial, run_trial
from ._variables import example_variables, missing_variables
from ._verdict import cases_of, judge

_OWN_COMMAND = "If the tests are meant to run otherwise, give `command` and `env` in [tool.crewline.test]."

agent = Agent("tester", description="Installs a Python project and runs its tests with coverage")


@agent.skill(name="test")
async def run_tests(params: Params, ctx: SkillContext) -> Result:
    """Install a Python project and run its tests with coverage, in the sandbox.

    Fails with TESTS_FAILED, NO_TESTS, DEPENDENCY_ERROR or ENVIRONMENT_BROKEN. The workspace is left as it was.
    """
    workspace = ctx.workspace.resolve()
    project = await pyenv.load_project(ctx, params.path, trusted=params.trusted)
    await ctx.progress(5, f"preparing an environment on Python {project.python.version}")
    suite = await pyenv.load_suite(ctx, project, trusted=params.trusted)
    # Read now, before the project's code can change the workspace.
    scope = await asyncio.to_thread(find_scope, project, suite)
    examples = await asyncio.to_thread(example_variables, project)
    async with (
        pyenv.restored(workspace),
        pyenv.suite_environment(ctx, project, suite, trusted=params.trusted) as (environment, suite),
    ):
        await ctx.progress(40, "running the tests")
        trial, notes = await _try_suite(environment, suite, scope, examples)
        installed = {name for x in await asyncio.to_thread(environment.distributions) for name in x.modules}
    notes += suite.notes
    if trial.report and (unconnected := count_unconnected(trial.tracebacks)):
        notes.append(f"{unconnected} failed on a connection: tests have no network in the sandbox.")
    if trial.report and (refused := count_read_only(trial.tracebacks)):
        notes.append(f"{refused} failed on a write: tests can write only to their copy, $HOME and $TMPDIR.")
    left_out = [
        f"Only the first test command of {suite.source} was run, and not `{shlex.join(command)}`."
        for command in suite.left_out
    ]
    missing = await asyncio.to_thread(missing_modules, trial.tracebacks, project, installed)
    result = (await asyncio.to_thread(summarise, cases_of(trial))).model_copy(
        update={
            "coverage": trial.coverage,
            "path": project.folder.relative_to(workspace).as_posix(),
            "seconds": round(trial.process.seconds, 1),
            "python": project.python.version,
            "command": shlex.join(suite.command).replace(f"{project.folder}/", ""),
            "command_source": suite.source,
            "installed": suite.origins,
            "notes": notes,
        }
    )
    error = judge(trial, result, missing)
    if error:
        result.notes += left_out
        if suite.notes and not suite.source and error.code in ("TESTS_FAILED", "NO_TESTS"):
            error.suggested_fix = " ".join([*suite.notes, _OWN_COMMAND])
    result.run_summary = summary_blocks(result, error)
    if error:
        error.result = result
        raise error
    for gap in left_out:
        ctx.report_gap(gap)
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
    environment: pyenv.Environment,
    suite: pyenv.Suite,
    scope: CoverageScope,
    examples: tuple[str, dict[str, str]],
) -> tuple[Trial, list[str]]:
    """Variables are supplied only once the project has asked for one, so that its own defaults win."""
    trial = await run_trial(environment, suite, scope)
    file, values = examples
    supplied: dict[str, str] = {}
    notes = []
    while trial.process.exit_code:
        asked = set(missing_variables([*trial.tracebacks, trial.process.stderr])) - {*suite.env, *supplied}
        if "DATABASE_URL" in asked:
            supplied["DATABASE_URL"] = f"sqlite:///{environment.folder}/test.sqlite3"
            notes.append("The project needs DATABASE_URL, so the tests ran on an empty SQLite database.")
        elif names := sorted(asked & values.keys()):
            # The example's database is a server, more often than not.
            supplied = {name: x for name, x in values.items() if name != "DATABASE_URL"} | supplied
            notes.append(f"The project needs {names[0]}, so the tests ran with the variables in {file}.")
        else:
            break
        again = dataclasses.replace(suite, env=supplied | suite.env)
        await pyenv.prepare_suite(environment, again)
        trial = await run_trial(environment, again, scope)
    return trial, notes
