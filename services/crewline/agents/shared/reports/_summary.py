"""A report, as blocks of a run's summary."""

from __future__ import annotations

from collections import Counter

from crewline.agents.shared.summaries import Block
from crewline.findings import counted

from ._report import Report, failing_severities

# Of one rule's findings that are not faults.
_MAX_SHOWN = 5


def list_findings(report: Report, *, strict: bool) -> list[Block]:
    """Every fault, and the first few findings of each other rule."""
    failing = failing_severities(strict=strict)
    seen, left_out, shown = Counter[tuple[str, str]](), Counter[str](), []
    for issue in report.issues:
        seen[issue.severity, issue.rule] += 1
        if issue.severity in failing or seen[issue.severity, issue.rule] <= _MAX_SHOWN:
            shown.append(issue.model_dump())
        else:
            left_out[issue.rule] += 1
    blocks: list[Block] = [{"findings": shown}]
    if left_out:
        rest = ", ".join(f"{count:,} {rule}" for rule, count in left_out.items())
        blocks.append(f"Also, in --json and --sarif: {rest}.")
    return blocks


def verdict(report: Report, *, strict: bool) -> list[Block]:
    if faults := report.faults(strict=strict):
        return [report.summary, {"status": "failed", "text": f"Failed: {counted(faults, 'fault')}."}]
    return [report.summary, {"status": "passed", "text": "No faults in what was checked."}]
