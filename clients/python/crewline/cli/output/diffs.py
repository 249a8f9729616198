"""Changes to files, as text for a person to read."""

import difflib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crewline.cli.output.terminal import columns

_LOCKS = ("uv.lock",)
# Crewline's own record repeats every other change.
_BOOKKEEPING = ".crewline"
_MAX_LINES = 80
_MAX_FILES = 40


@dataclass(frozen=True)
class Version:
    content: bytes
    kind: str


@dataclass(frozen=True)
class Change:
    path: Path
    before: Version | None
    after: Version | None

    @property
    def verb(self) -> str:
        return "changed" if self.before and self.after else "added" if self.after else "removed"


def describe(changes: Sequence[Change], first: Sequence[str] = ()) -> tuple[str, str]:
    """The diff in short and in full. Both begin with the paths in `first`; a long rest is only listed in short."""
    diffs = {x.path.as_posix(): (x, _diff(x)) for x in changes}
    leading = [diffs.pop(path)[1] for path in first if path in diffs]
    rest = [text for _, text in diffs.values()]
    whole = "\n\n".join(leading + rest)
    if sum(text.count("\n") + 1 for text in rest) <= _MAX_LINES:
        return whole, whole
    rows = [(change.verb, path, _counts(text)) for path, (change, text) in diffs.items()]
    listing = [f"{'Other files' if leading else 'Files'}:", columns(rows[:_MAX_FILES], "  ")]
    if len(rows) > _MAX_FILES:
        listing.append(f"  and {len(rows) - _MAX_FILES} more")
    return "\n\n".join([*leading, "\n".join(listing)]), whole


def _counts(diff: str) -> str:
    marks = [line[:1] for line in diff.split("\n")[2:]]
    return " ".join(f"{mark}{count}" for mark in "+-" if (count := marks.count(mark)))


def _diff(change: Change) -> str:
    path, before, after = change.path, change.before, change.after
    if path.parts[0] == _BOOKKEEPING:
        return f"{path}: {change.verb}"
    names = [path.as_posix() if version else os.devnull for version in (before, after)]
    contents = [version.content if version else b"" for version in (before, after)]
    if any(b"\0" in content for content in contents):
        return f"{path}: {len(contents[0]):,} bytes of binary data become {len(contents[1]):,}"
    old, new = (content.decode(errors="replace").splitlines() for content in contents)
    if path.name in _LOCKS:
        # Addresses and hashes would bury the rest of the diff.
        old, new = (
            [x for x in lines if x.startswith(("name = ", "version = ", "source = "))] for lines in (old, new)
        )
        names = [f"{name} (packages only)" for name in names]
    context = 0 if path.name in _LOCKS else 3
    lines = list(difflib.unified_diff(old, new, names[0], names[1], lineterm="", n=context))
    if after and after.kind != (before.kind if before else "file"):
        lines.append(f"{path} becomes a {after.kind}")
    return "\n".join(lines) or f"{path}: {change.verb}"
