"""Keeps private files out of what tests print, since the model writes tests and reads their output."""

from __future__ import annotations

import asyncio
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from crewline.files.scratch import Scratch
from crewline.findings import File, Unreadable
from crewline.model import Disclosure
from crewline.protocol.snapshots import GIT_DESCRIPTION


@asynccontextmanager
async def set_aside(workspace: Path, disclosure: Disclosure) -> AsyncIterator[list[str]]:
    """Within the block, the workspace lacks the files that are private by name, other than Python's."""
    hidden = await asyncio.to_thread(_private_files, workspace, disclosure)
    async with Scratch() as kept:
        for number, path in enumerate(hidden):
            shutil.move(workspace / path, kept / str(number))
        try:
            yield [path.as_posix() for path in hidden]
        finally:
            for number, path in enumerate(hidden):
                shutil.move(kept / str(number), workspace / path)


def _private_files(workspace: Path, disclosure: Disclosure) -> list[Path]:
    paths = (x.relative_to(workspace) for x in workspace.rglob("*") if x.is_symlink() or x.is_file())
    # Builds take their version from the git description, so it stays.
    return sorted(
        x for x in paths if x.suffix != ".py" and x.name != GIT_DESCRIPTION and disclosure.refusal_by_name(x)
    )


def secret_words(workspace: Path) -> list[str]:
    """The words of each line that holds a secret, the longest first. Tests may need those files, so they stay."""
    # Imported here because its detectors take 6 MB, and only work with a model needs them.
    from crewline.findings.secrets import secrets_in

    words: set[str] = set()
    for path in workspace.rglob("*"):
        if path.is_file() and not path.is_symlink():
            with suppress(Unreadable):
                file = File.at(workspace, path)
                numbers = {x.line for x in secrets_in(file)} if file.is_text else set()
                lines = enumerate(file.text().split("\n"), 1) if numbers else ()
                words.update(
                    x for n, line in lines if n in numbers for x in re.findall(r"[^\s\"'=:,@()]{6,}", line)
                )
    return sorted(words, key=lambda word: (-len(word), word))


def without_secrets(text: str, words: list[str]) -> str:
    for word in words:
        text = text.replace(word, "********")
    return text
