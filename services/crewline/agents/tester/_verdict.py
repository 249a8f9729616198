"""Decides what a run of the tests means. It passes only if the report and the exit code both say so."""

from __future__ import annotations

import re

from crewline.sdk import SkillError

from ._missing import MissingModules, count_read_only, count_unconnected
from ._models import Result
from ._reports import Case, exception_in
from ._trial import Trial
from ._variables import missing_variables

_NAMED_FAILURES = 3
_INTERNAL_ERROR, _USAGE_ERROR = 3, 4
_CONFTEST = re.compile(r"^ImportError while loading conftest '(.*)'\.$", re.MULTILINE)
_LOW_COVERAGE = re.compile(r"^FAIL (Required test coverage.*)", re.MULTILINE)


def cases_of(trial: Trial) -> list[Case]:
    """A conftest.py that cannot be imported stops pytest before it writes a report."""
    if trial.report is None and (conftest := _CONFTEST.search(trial.process.stderr)):
        text = trial.process.stderr[conftest.start() :]
        return [Case(conftest[1], "error", exception_in(text), text, uncollected=True)]
    return trial.report.cases if trial.report else []


def judge(trial: Trial, result: Result, missing: MissingModules | None) -> SkillError | None:
    """The error for this run, or None for a pass."""
    exit_code, faults = trial.process.exit_code, trial.tracebacks
    details = {"exit_code": exit_code, "output": trial.output[-8000:]}
    if missing:
        place = "test dependencies" if missing.test_only else "dependencies"
        importer = "The tests import" if missing.test_only else "The project imports"
        return SkillError(
            "DEPENDENCY_ERROR",
            f"{importer} {', '.join(missing.names)}, which no installed dependency supplies.",
            details={"modules": missing.names, "path": result.path, "test_only": missing.test_only},
            suggested_fix=f"Add the package to the project's {place}, "
            "or choose the extra or group that has it in [tool.crewline.test].",
            recovery_possible=True,
        )
    # The environment is the cause if nothing passed, or if it explains every failure.
    names = missing_variables(faults) if exit_code else []
    causes = (missing_variables, count_unconnected, count_read_only)
    explained = [text for text in faults if any(cause([text]) for cause in causes)]
    is_only_cause = bool(exit_code and faults) and len(explained) == len(faults)
    counts = f" {result.tests_failed} failed for that, and {result.tests_passed} passed." * bool(
        result.tests_passed
    )
    if names and (is_only_cause or not result.tests_passed):
        noun = "variable" if len(names) == 1 else "variables"
        code, message = (
            "ENVIRONMENT_BROKEN",
            f"The project needs the environment {noun} {', '.join(names[:10])}.{counts}",
        )
        fix = f'Tests see none of your variables. Add env.{names[0]} = "..." to [tool.crewline.test].'
    elif is_only_cause:
        need = (
            "need a server, and have no network in the sandbox"
            if count_unconnected(faults)
            else "write to a folder that is read-only in the sandbox"
        )
        code, message = "ENVIRONMENT_BROKEN", f"The tests {need}.{counts}"
        fix = "Choose other tests or settings, with `command` or `env` in [tool.crewline.test]."
    elif fault := _fault(trial, result):
        code, message = fault
        fix = "Name test files test_*.py, or give a command in [tool.crewline.test]."
        fix = fix if code == "NO_TESTS" and not result.tests_skipped else ""
    else:
        return None
    return SkillError(code, message, details=details, suggested_fix=fix)


def _fault(trial: Trial, result: Result) -> tuple[str, str] | None:
    exit_code, runner = trial.process.exit_code, trial.runner
    if trial.report is None and result.failures:
        file, cause = result.failures[0].test, result.failures[0].message
        return "TESTS_FAILED", f"No test ran, because {file} could not be imported: {cause}"
    if not _started(trial):
        return "ENVIRONMENT_BROKEN", f"{runner} could not run (exit code {exit_code}):\n{_end(trial, 15)}"
    if trial.report is None:
        fatal = re.search(r"^Fatal Python error.*(\n.*){0,3}", trial.process.stderr, re.MULTILINE)
        cause = fatal[0] if fatal else _end(trial, 6)
        return "TESTS_FAILED", f"{runner} ended with exit code {exit_code} and left no report:\n{cause}"
    if result.tests_failed:
        return "TESTS_FAILED", _name_failures(result)
    if not trial.report.complete:
        return "TESTS_FAILED", f"{runner} stopped before the end, after {result.tests_passed} passed."
    if result.tests_skipped and not result.tests_passed:
        reasons = "; ".join(list(result.skip_reasons)[:_NAMED_FAILURES])
        return "NO_TESTS", f"Every test was skipped ({result.tests_skipped}): {reasons}"
    if not result.tests_passed:
        return "NO_TESTS", f"{runner} found no tests{'' if result.path == '.' else f' in {result.path}'}."
    if exit_code == 1 and (low := _LOW_COVERAGE.search(trial.process.stdout)):
        return "COVERAGE_TOO_LOW", f"No test failed, but the project asks for more coverage. {low[1]}"
    if exit_code:
        return "TESTS_FAILED", f"No test failed, but the exit code was {exit_code}:\n{_end(trial, 6)}"
    return None


def _started(trial: Trial) -> bool:
    if not trial.is_pytest:
        return trial.report is not None or trial.process.exit_code == 0
    if trial.process.exit_code in (_INTERNAL_ERROR, _USAGE_ERROR):
        return False
    return trial.report is not None or bool(trial.process.stdout.strip())


def _name_failures(result: Result) -> str:
    lines = [f"{result.tests_failed} failed, {result.tests_passed} passed:"]
    for failure in result.failures[:_NAMED_FAILURES]:
        said = failure.message.splitlines() or [""]
        # A traceback ends with its exception; an assertion starts with its claim.
        lines.append(f"  {failure.test}: {(said[0] if '::' in failure.test else said[-1])[:200]}")
    if result.tests_failed > _NAMED_FAILURES:
        lines.append(f"  and {result.tests_failed - _NAMED_FAILURES} more")
    return "\n".join(lines)


def _end(trial: Trial, lines: int) -> str:
    return "\n".join(trial.output.splitlines()[-lines:])[-1500:]
