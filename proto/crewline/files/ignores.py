"""The rules of .gitignore files."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crewline.files import textfiles

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Ignores = list[tuple[Path, "GitIgnoreSpec"]]


def read_ignores(folder: Path, name: str) -> Ignores:
    file = folder / name
    if not file.is_file():
        return []
    # pathspec is imported here, because an agent needs it only when it has a model.
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in textfiles.decode(file.read_bytes()).splitlines():
        # To git, a pattern that is not valid matches nothing.
        with suppress(ValueError, re.error):
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return [(folder, GitIgnoreSpec(patterns))]


def is_ignored(item: Path, is_folder: bool, ignores: Ignores) -> bool:
    for base, spec in reversed(ignores):
        verdict = spec.check_file(item.relative_to(base).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False
