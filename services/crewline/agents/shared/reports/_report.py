"""The result of every skill that finds things."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self

from pydantic import BaseModel, Field

from crewline.findings import SEVERITIES, Finding, Severity, counted, rank

LISTED = 1000


class Report(BaseModel):
    """Subclass it to add a skill's own measurements, and build it with `of`."""

    issues: list[Finding] = Field(description=f"The worst first, and at most {LISTED:,}.")
    summary: str = Field(description="One line: what was checked, and what was found.")
    counts: dict[Severity, int] = Field(default={}, description="All findings by severity, listed or not.")
    omitted: int = Field(default=0, description="How many findings were cut from the end of `issues`.")

    @classmethod
    def of(
        cls, findings: Iterable[Finding], checked: str, *, parts: Sequence[Report] = (), **fields: Any
    ) -> Self:
        """Rank and count `findings`, with those of `parts`. `checked` opens the summary: "Checked 3 files"."""
        ranked = rank([*findings, *(issue for part in parts for issue in part.issues)])
        tally = sum((part._unlisted() for part in parts), Counter(issue.severity for issue in ranked))
        counts = {severity: tally[severity] for severity in SEVERITIES if tally[severity]}
        issues = ranked[:LISTED]
        omitted = tally.total() - len(issues)
        found = ", ".join(f"{count:,} {severity}" for severity, count in counts.items())
        summary = (
            f"{checked}: {counted(tally.total(), 'issue')} ({found})" if counts else f"{checked}: no issues"
        )
        summary += f"; the worst {len(issues):,} are listed." if omitted else "."
        return cls(issues=issues, summary=summary, counts=counts, omitted=omitted, **fields)

    def faults(self, *, strict: bool = False) -> int:
        """How many findings fail a check."""
        tally = Counter(issue.severity for issue in self.issues) + self._unlisted()
        return sum(tally[severity] for severity in failing_severities(strict=strict))

    def _unlisted(self) -> Counter[Severity]:
        return Counter(self.counts) - Counter(issue.severity for issue in self.issues)


def failing_severities(*, strict: bool) -> tuple[Severity, ...]:
    return ("critical", "high", "medium", "low") if strict else ("critical", "high")
