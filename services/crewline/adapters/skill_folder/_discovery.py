"""Finds the skills below a folder, and names them."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from anyascii import anyascii

from crewline.protocol.errors import ConfigurationError, CrewlineError
from crewline.protocol.names import NAME

from ._skill_file import fault, read_skill_file

DEPENDENCY_FOLDERS = frozenset({"node_modules", "site-packages", ".venv", "__pycache__"})

_MAX_FOLDERS = 50_000


@dataclass(frozen=True)
class Found:
    """A SKILL.md, with its description or else the reason why it cannot be used."""

    file: Path
    description: str = ""
    error: CrewlineError | None = None


def find_skills(root: Path, home: Path) -> dict[str, Found]:
    """Every skill in and below `root`, by name. `home` is Crewline's own, which no skill may read."""
    if not root.is_dir():
        raise ConfigurationError(
            f"`skills` names {root}, which is not a folder",
            suggested_fix="Name the folder that holds NAME/SKILL.md. A relative path starts beside crewline.toml.",
        )
    home = home.resolve()
    by_name = defaultdict[str, list[Found]](list)
    for found in _walk(root, home):
        by_name[_as_name(found.file.parent.name)].append(found if found.error else _read(found.file, home))
    skills = {name: same[0] for name, same in by_name.items() if len(same) == 1}
    for name, same in by_name.items():
        if len(same) > 1:
            skills |= _told_apart(name, same, taken={*by_name, *skills})
    return dict(sorted(skills.items()))


def _walk(root: Path, home: Path) -> Iterator[Found]:
    """Links to folders are followed last, so that a folder with two paths is found once, by its own."""
    waiting, links = deque([(root, False)]), deque[tuple[Path, bool]]()
    seen = {_identity(folder) for folder in root.resolve().parents}
    # A project's home changes with every run, and holds the runs' own files.
    if home.is_dir() and not root.resolve().is_relative_to(home):
        seen.add(_identity(home))
    while waiting or links:
        folder, is_in_skill = (waiting or links).popleft()
        try:
            if (identity := _identity(folder)) in seen:
                continue
            seen.add(identity)
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            file = folder / "SKILL.md"
            yield Found(file, error=fault(file, 1, f"its folder cannot be read: {error.strerror}"))
            continue
        if len(seen) > _MAX_FOLDERS:
            raise ConfigurationError(
                f"`skills` names {root}, which has more than {_MAX_FOLDERS:,} folders below it",
                suggested_fix="Name the folder that holds the skills.",
            )
        if name := next((x.name for x in entries if x.name.lower() == "skill.md"), None):
            is_in_skill = True
            yield Found(folder / name)
        for entry in entries:
            # Unlike the entry's own method, this does not raise for a link that leads in a circle.
            if entry.name in DEPENDENCY_FOLDERS or entry.name == ".git" or not os.path.isdir(entry):  # noqa: PTH112
                continue
            if not entry.is_symlink():
                waiting.append((folder / entry.name, is_in_skill))
            elif not is_in_skill:
                links.append((folder / entry.name, False))


def _identity(folder: Path) -> tuple[int, int]:
    info = folder.stat()
    return info.st_dev, info.st_ino


def _read(file: Path, home: Path) -> Found:
    if home.is_relative_to(file.parent.resolve()):
        return Found(
            file, error=fault(file, 1, "its folder holds Crewline's home; give it a folder of its own")
        )
    try:
        return Found(file, read_skill_file(file).description)
    except CrewlineError as error:
        return Found(file, error=error)


def _told_apart(name: str, same: list[Found], taken: set[str]) -> dict[str, Found]:
    """The name that several skills share is refused, and each gets the shortest longer one that is its alone."""
    options = [_longer_names(name, found.file.parent) for found in same]
    uses = Counter(chain.from_iterable(options))
    skills = {
        next(x for x in names if uses[x] == 1 and x not in taken): found
        for found, names in zip(same, options, strict=True)
    }
    others = ", ".join(str(found.file) for found in same[1:])
    problem = f"it has the same name as {others}; rename a folder, or call one of: {', '.join(skills)}"
    return skills | {name: Found(same[0].file, error=fault(same[0].file, 1, problem))}


def _longer_names(name: str, folder: Path) -> list[str]:
    """The name after one folder above it, then after two, and last of all with a digest of its path."""
    above = [part for part in folder.parent.parts[1:] if part != "skills"]
    longer = (_as_name("-".join([*above[-count:], name])) for count in (1, 2))
    return [*dict.fromkeys(longer), f"{name[:55]}-{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"]


def _as_name(folder: str) -> str:
    """The folder's name or, if a skill cannot be called that, the nearest that it can."""
    if re.fullmatch(NAME, folder):
        return folder
    return re.sub(r"[^A-Za-z0-9_]+", "-", anyascii(folder)).strip("-").lower()[:64] or "skill"
