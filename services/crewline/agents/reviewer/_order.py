"""The order in which a maintainer would take up a review's findings."""

from __future__ import annotations

from collections.abc import Iterable

from crewline.findings import SEVERITIES, Finding, Scope

from ._rules import FAULTS, LIKELY_BUGS, SYNTAX

_BUGS = {f"ruff/{code}" for code in (SYNTAX, *FAULTS, *LIKELY_BUGS)}
_KINDS = ("bug", "secrets", "settings", "bandit", "ruff", "docs")


def by_urgency(findings: Iterable[Finding], scope: Scope) -> list[Finding]:
    """By severity. Then the code that ships before tests, tools and docs, and bugs and security before tidiness."""
    shipped = {file.name for file in scope.files if file.role == "code"}

    def place(finding: Finding) -> tuple[int, bool, int]:
        kind = "bug" if finding.rule in _BUGS else finding.rule.partition("/")[0]
        urgency = _KINDS.index(kind) if kind in _KINDS else 0
        return SEVERITIES.index(finding.severity), finding.file not in shipped, urgency

    return sorted(findings, key=place)
