"""Limits a review to what has changed."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from pydantic import BaseModel, Field

from crewline.findings import File, Finding, Unreadable

from ._rules import FAULTS, SYNTAX

# The cause of these may be far from their line: an import that was removed, or a page that was moved.
_CAUSED_ELSEWHERE = {
    *(f"ruff/{code}" for code in (SYNTAX, *FAULTS, "F401", "F811", "F841")),
    *("docs/broken-link", "docs/broken-anchor"),
}


class Changes(BaseModel):
    """Paths start at the workspace's root."""

    since: str = Field(default="", description="What they are changes from, for the summary.")
    changed: dict[str, list[tuple[int, int]] | None] = Field(
        description="Each file's runs of new lines, as [first, last], or null for a whole file or folder. "
        "Lines that were removed after line 4 are [5, 4]."
    )
    removed: list[str] = Field(default=[], description="Files that were deleted or renamed.")

    def covers(self, name: str) -> bool:
        return name in self.changed or any(str(x) in self.changed for x in PurePosixPath(name).parents)

    def targets(self, workspace: Path) -> set[Path]:
        """What an unchanged page's link may have been broken by."""
        gone = (x for name in self.removed for x in (PurePosixPath(name), *PurePosixPath(name).parents[:-1]))
        return {workspace / name for name in (*map(PurePosixPath, self.changed), *gone)}

    def concerning(self, findings: Iterable[Finding], workspace: Path) -> list[Finding]:
        """Those that are about a changed statement, or that a change elsewhere may have caused."""
        statements = cache(_statements)
        kept = []
        for finding in findings:
            runs = self.changed.get(name := finding.file or "")
            if runs is not None and finding.line and finding.rule not in _CAUSED_ELSEWHERE:
                spans = statements(File(workspace / name, name, "code"))
                start, end = spans.get(finding.line, (finding.line, finding.line))
                if not any(first <= end and last >= start for first, last in runs):
                    continue
            kept.append(finding)
        return kept


def _statements(file: File) -> dict[int, tuple[int, int]]:
    """For each line of Python, the first and the last line of the innermost statement that holds it."""
    spans: dict[int, tuple[int, int]] = {}
    with suppress(Unreadable):
        # The walk reaches a statement before those within it.
        for node in ast.walk(file.tree()) if file.is_python else ():
            if isinstance(node, ast.stmt | ast.ExceptHandler):
                start, end = node.lineno, node.end_lineno or node.lineno
                spans |= dict.fromkeys(range(start, end + 1), (start, end))
    return spans
