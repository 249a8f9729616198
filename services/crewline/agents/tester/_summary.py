"""A test run, as blocks of a run's summary. The details come first, so that the outcome is the last thing shown."""

from __future__ import annotations

from typing import Any

from crewline.agents.shared.summaries import Block
from crewline.findings import counted
from crewline.sdk import SkillError

from ._models import Failure, Result

_MAX_TRACEBACKS = 5
_MAX_TRACEBACK_LINES = 14
_MAX_OTHER_FAILURES = 20
_MAX_MESSAGE_CHARACTERS = 300
_MAX_SKIP_REASONS = 5
_HEADLINES = {
    "TESTS_FAILED": "FAILED",
    "NO_TESTS": "NO TESTS",
    "COVERAGE_TOO_LOW": "COVERAGE TOO LOW",
    "DEPENDENCY_ERROR": "MISSING DEPENDENCY",
    "ENVIRONMENT_BROKEN": "BROKEN ENVIRONMENT",
}


def summary_blocks(result: Result, error: SkillError | None) -> list[Block]:
    if error is None:
        outcome = {"status": "passed", "title": "PASSED"}
    else:
        outcome = {
            "status": "warning" if error.code == "NO_TESTS" else "failed",
            "title": _HEADLINES[error.code],
        }
    return [*_failures(result), _facts(result), outcome | _counts(result)]


def _failures(result: Result) -> list[Block]:
    """Tests that fail with one message share one traceback."""
    by_message: dict[str, list[Failure]] = {}
    for failure in result.failures:
        by_message.setdefault(failure.message, []).append(failure)
    groups = list(by_message.values())
    detailed = groups[:_MAX_TRACEBACKS]
    listed = [failure for group in groups[_MAX_TRACEBACKS:] for failure in group][:_MAX_OTHER_FAILURES]
    blocks: list[Block] = [{"failures": [*map(_with_traceback, detailed), *map(_in_short, listed)]}]
    if left_out := result.tests_failed - sum(map(len, detailed)) - len(listed):
        blocks.append(f"and {left_out} more; --junit FILE lists them all")
    return blocks


def _in_short(failure: Failure) -> dict[str, str]:
    return {"name": failure.test, "message": failure.message.partition("\n")[0][:_MAX_MESSAGE_CHARACTERS]}


def _with_traceback(alike: list[Failure]) -> dict[str, str]:
    first, *others = alike
    lines = (first.traceback or first.message).strip().splitlines()
    if len(lines) > _MAX_TRACEBACK_LINES + 1:
        lines = ["...", *lines[-_MAX_TRACEBACK_LINES:]]
    more = f" and {len(others)} more like it" if others else ""
    return _in_short(first) | {"name": first.test + more, "traceback": "\n".join(lines) or "(no message)"}


def _facts(result: Result) -> Block:
    skips = [f"{count} × {reason}" for reason, count in result.skip_reasons.items()]
    if len(skips) > _MAX_SKIP_REASONS + 1:
        others = result.tests_skipped - sum(list(result.skip_reasons.values())[:_MAX_SKIP_REASONS])
        skips[_MAX_SKIP_REASONS:] = [f"{others} for other reasons"]
    facts = {
        "Folder": [] if result.path == "." else [result.path],
        "Python": [result.python],
        "Installed": result.installed,
        "Command": [result.command],
        "From": [result.command_source] if result.command_source else [],
        "Note": result.notes,
        "Skipped": skips,
    }
    rows = [
        ["" if index else label, value]
        for label, values in facts.items()
        for index, value in enumerate(values)
    ]
    return {"rows": rows}


def _counts(result: Result) -> dict[str, Any]:
    """As one line, and as figures."""
    if not (result.tests_passed or result.tests_failed or result.tests_skipped):
        return {"text": ""}
    uncollected = (
        f" ({counted(result.collection_errors, 'file')} not collected)" if result.collection_errors else ""
    )
    coverage = "not measured" if result.coverage is None else f"{result.coverage}%"
    counts = f"{result.tests_passed} passed, {result.tests_failed} failed{uncollected}, {result.tests_skipped} skipped"
    figures = {
        "Passed": result.tests_passed,
        "Failed": f"{result.tests_failed}{uncollected}",
        "Skipped": result.tests_skipped,
        "Coverage": coverage,
        "Took": f"{result.seconds} s",
    }
    return {"text": f"{counts}; coverage {coverage}; {result.seconds} s", "figures": figures}
