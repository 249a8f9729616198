"""Runs a project's test command once, and gathers what it leaves."""

from __future__ import annotations

import asyncio
import dataclasses
import functools
import os
import shutil
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from pathlib import Path

from crewline import pyenv
from crewline.files.scratch import Scratch
from crewline.sdk.sandbox import ToolResult

from ._coverage import CoverageScope, read_coverage
from ._reports import JunitReport, join, read_junit

_HOOK = Path(__file__).with_name("_unittest_hook.py")
_SHARING = Path(__file__).with_name("_sharing_hook.py")
# Not left to pytest-cov, which writes JSON only since 4.1: many projects pin an older one.
_TO_JSON = """
import sys
del sys.path[0]
import coverage, coverage.python
report, settings, share, shares = sys.argv[1], sys.argv[2] or True, int(sys.argv[3]), int(sys.argv[4])
# Figures for each function and class would take a third of the time, and are not read.
coverage.python.PythonFileReporter.code_regions = coverage.python.PythonFileReporter.code_region_kinds = lambda _: []
if shares == 1:
    meter, files = coverage.Coverage(config_file=settings), None
    meter.load()
    meter.combine()
else:
    meter = coverage.Coverage(config_file=settings, data_file=None)
    meter.combine(sys.argv[5:], keep=True)
    files = sorted(meter.get_data().measured_files())[share::shares]
# Written for tox's installed copy, such a pattern matches nothing of the editable one.
if "site-packages" in str(meter.get_option("report:include")):
    meter.set_option("report:include", ["*"])
try:
    meter.json_report(files, outfile=report, ignore_errors=True)
except coverage.CoverageException as error:
    if "No data" in str(error):
        open(report, "w").write('{"files": {}}')
"""


@dataclass(frozen=True)
class Trial:
    """What one run of the test command left: its output, its report and its coverage."""

    is_pytest: bool
    process: ToolResult
    # None if the runner wrote none.
    report: JunitReport | None
    coverage: float | None

    @property
    def runner(self) -> str:
        return "pytest" if self.is_pytest else "The test command"

    @property
    def output(self) -> str:
        return f"{self.process.stdout}\n{self.process.stderr}".strip()

    @property
    def tracebacks(self) -> list[str]:
        """One for each failure, or else what the runner said before it could run any test."""
        if self.report is None:
            return [self.output]
        return [f"{case.traceback}\n{case.message}" for case in self.report.cases if case.failed]


async def run_trial(environment: pyenv.Environment, suite: pyenv.Suite, scope: CoverageScope) -> Trial:
    project = environment.project
    async with Scratch() as reports:
        run = functools.partial(environment.run, cwd=suite.folder, write=[reports])
        shares = range(1 if scope.is_indivisible else project.overrides.processes)
        junits = [reports / f"junit{n}.xml" for n in shares]
        data = [reports / (f"data.{n}" if len(shares) > 1 else "data") for n in shares]
        sharing = _share(suite, reports) if len(shares) > 1 else suite
        commands = await asyncio.to_thread(lambda: [_command(sharing, scope, junit) for junit in junits])
        processes = await _all(
            [run(commands[n], env={**sharing.env, "COVERAGE_FILE": str(data[n])}) for n in shares]
        )
        jsons = [reports / f"coverage{n}.json" for n in shares]
        if written := [str(file) for file in reports.glob("data*")]:
            # Each process parses its share of the source files.
            script, env = ["python", "-c", _TO_JSON], {**suite.env, "COVERAGE_FILE": str(reports / "data")}
            orders = [
                [str(jsons[n]), scope.settings_file, str(n), str(len(shares)), *written] for n in shares
            ]
            await _all([run([*script, *order], env=env) for order in orders])
        parts = [await asyncio.to_thread(read_junit, junit, project.folder) for junit in junits]
        report = await asyncio.to_thread(join, parts)
        coverage = await asyncio.to_thread(read_coverage, jsons, project, suite, scope)
    # The one that ended worst speaks for all.
    process = processes[max(shares, key=lambda n: (parts[n] is None, processes[n].exit_code))]
    seconds = max(x.seconds for x in processes)
    # The folder is temporary, so its name would only clutter messages.
    stdout, stderr = (text.replace(f"{project.folder}/", "") for text in (process.stdout, process.stderr))
    return Trial(suite.is_pytest, ToolResult(process.exit_code, stdout, stderr, seconds), report, coverage)


def _share(suite: pyenv.Suite, reports: Path) -> pyenv.Suite:
    """The suite as each of several processes runs it."""
    (reports / "plugin/claims").mkdir(parents=True)
    shutil.copy(_SHARING, reports / "plugin/crewline_sharing.py")
    path = os.pathsep.join(filter(None, [suite.env.get("PYTHONPATH"), str(reports / "plugin")]))
    command = [*suite.command, "-p", "crewline_sharing"]
    return dataclasses.replace(suite, command=command, env=suite.env | {"PYTHONPATH": path})


async def _all(runs: Sequence[Awaitable[ToolResult]]) -> list[ToolResult]:
    """An error or a cancel waits for every process to end, since their folders are removed next."""
    results = []
    for outcome in await asyncio.gather(*runs, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return results


def _command(suite: pyenv.Suite, scope: CoverageScope, junit: Path) -> list[str]:
    folders = [str(folder) for folder in scope.folders if "," not in str(folder)]
    measured = ["python", "-m", "coverage", "run", *([f"--source={','.join(folders)}"] if folders else [])]
    if not suite.is_pytest:
        hook = shutil.copy(_HOOK, junit.with_name("crewline_unittest.py"))
        return [*measured, str(hook), str(junit), *suite.command[1:]]
    # These follow the project's own, and so win over a -x or another report path there.
    options = [
        "--continue-on-collection-errors",
        "--maxfail=0",
        "--color=no",
        "--tb=short",
        f"--junitxml={junit}",
        "--junit-prefix=",
        "--override-ini=junit_family=xunit1",
    ]
    if scope.starts_early:
        return [*measured, *suite.command[1:], *options]
    options += [f"--cov={folder}" for folder in scope.folders]
    if not scope.is_own:
        options += [*([] if scope.folders else ["--cov"]), "--cov-fail-under=0", "--cov-report="]
    return [*suite.command, *options]
