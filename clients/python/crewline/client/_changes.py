"""What has changed in a git repository's files since a revision, whether it is committed or not."""

from __future__ import annotations

import codecs
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from crewline.client import _git
from crewline.protocol.errors import ConfigurationError, ParameterInvalid

# Runs of new lines, each as its first and its last. Where lines were only removed, the last is before the first.
Lines = list[tuple[int, int]]

# Unlike `git diff`, this leaves the index as it is.
_DIFF = (
    "diff-index",
    "--find-renames",
    "--ignore-cr-at-eol",
    "--ignore-submodules",
    "--no-ext-diff",
    "--no-textconv",
)
_COUNTED = re.compile(rb"([\d-]+)\t[\d-]+\t(?:\0([^\0]+)\0)?([^\0]+)\0")
_FILE_OR_HUNK = re.compile(rb'(?m)^(?:\+\+\+ ("?)b/(.*?)"?\t?$|@@ \S+ \+(\d+)(?:,(\d+))? @@)')


@dataclass
class Changes:
    # None stands for all of a file, or of a folder.
    changed: dict[Path, Lines | None] = field(default_factory=dict)
    removed: list[Path] = field(default_factory=list)

    def below(self, root: Path) -> dict[str, object]:
        """As JSON, with paths from `root`."""
        changed = {
            path.relative_to(root).as_posix(): None if lines is None else list(map(list, lines))
            for path, lines in self.changed.items()
            if path.is_relative_to(root)
        }
        removed = [path.relative_to(root).as_posix() for path in self.removed if path.is_relative_to(root)]
        return {"changed": changed, "removed": removed}


def changes_since(revision: str, target: Path) -> Changes:
    """Since the branch that is checked out left `revision`, so that later work on that one does not count."""
    folder = target if target.is_dir() else target.parent
    if (top := _git.top_of(folder)) is None or _git.list_files(folder) is None:
        raise ParameterInvalid(
            f"--since needs git's history, and {folder} is not in a git repository",
            suggested_fix="Leave it out to review everything.",
        )
    if not (commit := _commit(top, f"{revision}^{{commit}}")):
        is_shallow = _git.run(top, "rev-parse", "--is-shallow-repository").stdout.startswith(b"true")
        raise ParameterInvalid(
            f"--since: the repository {top} has no revision {revision!r}",
            suggested_fix="This clone has only part of the history. Get the rest with `git fetch --unshallow`."
            if is_shallow
            else "Give one branch, tag or commit, such as main, origin/main or HEAD~3.",
        )
    changes = Changes()
    _add(changes, top, _git.run(top, "merge-base", commit, "HEAD").stdout.decode().strip() or commit)
    return changes


def _add(changes: Changes, top: Path, commit: str) -> None:
    for added, old, new in _COUNTED.findall(_diff(top, "--numstat", "-z", commit)):
        path = top / os.fsdecode(new)
        if old:
            changes.removed.append(top / os.fsdecode(old))
        if os.path.lexists(path):
            # Git counts no lines in what it takes for binary, such as UTF-16.
            changes.changed[path] = None if added == b"-" else []
        else:
            changes.removed.append(path)
    # With this sign, no line of a file can pass for the header that names the next one.
    patch = _diff(top, "--unified=0", "--output-indicator-new=>", "--diff-filter=d", commit)
    lines: Lines | None = None
    for quote, name, first, count in _FILE_OR_HUNK.findall(patch):
        if name:
            lines = changes.changed.get(top / os.fsdecode(codecs.escape_decode(name)[0] if quote else name))
        elif lines is not None:
            start = int(first) + (count == b"0")
            lines.append((start, start + int(count or 1) - 1))
    listing = _git.list_files(top) or _git.Listing()
    changes.changed |= dict.fromkeys(top / name for name in listing.untracked)
    for name in (x for x in listing.repositories if (top / x / ".git").exists()):
        recorded = _commit(top, f"{commit}:{name}")
        if recorded and _commit(top / name, f"{recorded}^{{commit}}"):
            _add(changes, top / name, recorded)
        else:
            changes.changed[top / name] = None


def _commit(top: Path, name: str) -> str:
    found = _git.run(top, "rev-parse", "--quiet", "--verify", "--end-of-options", name)
    return "" if found.returncode or not found.stdout.strip().isalnum() else found.stdout.decode().strip()


def _diff(top: Path, *arguments: str) -> bytes:
    # To compare a file, git would run the filter that the repository names for it.
    filters = _git.run(top, "config", "-z", "--name-only", "--get-regexp", r"^filter\.").stdout
    off = [f"--config-env={key}={_git.EMPTY_VARIABLE}" for key in os.fsdecode(filters).split("\0") if key]
    try:
        done = _git.run(top, *off, *_DIFF, *arguments, "--")
    except subprocess.TimeoutExpired as error:
        raise ConfigurationError(f"git cannot tell what changed in {top}: {error}") from None
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()[:1000]
        raise ConfigurationError(f"git cannot tell what changed in {top}: {complaint}")
    return done.stdout
