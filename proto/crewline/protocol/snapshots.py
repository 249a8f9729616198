"""A snapshot is a set of files, by path. This module says what one may hold, and how changes apply and merge."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from crewline.protocol.errors import FileConflict, ParameterInvalid, Violation
from crewline.protocol.limits import SNAPSHOT_FILES, SNAPSHOT_SIZE

GIT_DESCRIPTION = ".crewline-git-describe"
"""What `git describe` said of an uploaded folder. It stands in for the repository, which is not sent."""
NEVER_UPLOADED = (".git", "__pycache__", GIT_DESCRIPTION)


@dataclass(frozen=True, slots=True)
class Entry:
    """One file or link of a snapshot, without its content."""

    sha256: str = ""
    size: int = 0
    executable: bool = False
    link_target: str = ""
    private: bool = False
    """Only the owner may read the file."""
    private_folders: tuple[int, ...] = ()
    """The folders above it that only the owner may enter, each as the number of parts in its path."""


Files = Mapping[str, Entry]
Changes = Mapping[str, Entry | None]
"""What each changed path now holds; None when it was removed."""


def check_path(path: str, link_target: str = "") -> None:
    parts = path.split("/")
    if {"", ".", ".."} & set(parts) or "\0" in path:
        problem = "a path must be relative, with no empty, '.' or '..' part"
    elif _is_too_long(path) or _is_too_long(link_target):
        problem = "a path or a link's target may have 3,072 bytes, and each of its parts 255"
    elif link_target and not link_stays_inside(path, link_target):
        problem = "a link must be relative and stay inside the files"
    else:
        return
    raise ParameterInvalid.of([Violation(f"path {path[:200]!r}", problem)])


def _is_too_long(path: str) -> bool:
    data = path.encode(errors="surrogatepass")
    return len(data) > 3072 or any(len(part) > 255 for part in data.split(b"/"))


def link_stays_inside(path: str, target: str) -> bool:
    # Only a target in normal form is judged by its text: in "a/..", the name "a" could itself be a link.
    if target != posixpath.normpath(target) or target.startswith("/") or "\0" in target:
        return False
    return target.split("/").count("..") <= path.count("/")


def check_totals(count: int, size: int) -> None:
    SNAPSHOT_FILES.check(count, "the workspace")
    SNAPSHOT_SIZE.check(size, "the workspace")


def diff(old: Files, new: Files) -> dict[str, Entry | None]:
    removed: dict[str, Entry | None] = dict.fromkeys(old.keys() - new.keys())
    return removed | {path: entry for path, entry in new.items() if old.get(path) != entry}


def apply(files: Files, changes: Changes) -> Files:
    if not changes:
        return files
    result = {path: entry for path, entry in {**files, **changes}.items() if entry is not None}
    check_totals(len(result), sum(entry.size for entry in result.values()))
    folders: set[str] = set()
    for path in result:
        while (path := posixpath.dirname(path)) and path not in folders:
            folders.add(path)
    if both := sorted(folders & result.keys()):
        raise FileConflict(f"{both[0]} would be both a file and a folder", details={"paths": both[:100]})
    return result


def keep_private(changes: Changes, *earlier: Files) -> Changes:
    """Keep a private file or folder private, even if a tool replaced it or the agent knows nothing of modes."""
    if not changes:
        return changes
    folders = {
        tuple(path.split("/")[:depth])
        for files in (*earlier, changes)
        for path, entry in files.items()
        if entry
        for depth in entry.private_folders
    }

    def kept(path: str, entry: Entry) -> Entry:
        private = entry.private or any(path in files and files[path].private for files in earlier)
        parts = tuple(path.split("/")) if folders else ()
        depths = tuple(depth for depth in range(1, len(parts)) if parts[:depth] in folders)
        return replace(entry, private=private, private_folders=depths) if private or depths else entry

    return {path: kept(path, x) if x and not x.link_target else x for path, x in changes.items()}


def merge(base: Files, changed: Files, current: Files) -> Files:
    """Apply the changes from `base` to `changed` to `current`, which others have changed meanwhile."""
    return apply(current, fitting_changes(base, changed, current))


def fitting_changes(base: Files, changed: Files, current: Mapping[str, Entry | None]) -> Changes:
    """The changes from `base` to `changed`. Raises if `current` has changed one of those paths in another way."""
    changes = diff(base, changed)
    refuse_clashes(path for path, new in changes.items() if current.get(path) not in (base.get(path), new))
    return changes


def refuse_clashes(paths: Iterable[str]) -> None:
    if clashes := sorted(paths):
        raise FileConflict(
            f"{', '.join(clashes[:5])} was also changed by a step that ran in parallel",
            details={"paths": clashes[:100]},
            suggested_fix="Make one step need the other, or have them write different files.",
        )
