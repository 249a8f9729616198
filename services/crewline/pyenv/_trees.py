"""Walks and restores folders that a project's code may have changed."""

from __future__ import annotations

import asyncio
import contextlib
import os
import shutil
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path

from crewline.files.scratch import Scratch, remove_tree


def entries(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """Everything below `folder`, in a fixed order."""
    with os.scandir(folder) as listing:
        found = sorted(listing, key=lambda entry: entry.name)
    for entry in found:
        yield entry
        if entry.is_dir(follow_symlinks=False):
            yield from entries(entry.path)


@contextlib.asynccontextmanager
async def restored(workspace: Path) -> AsyncIterator[None]:
    """Keeps a copy out of the sandbox's reach, and puts it back.

    A sandboxed command can always write the workspace, so testing a copy elsewhere would not protect it.
    """

    def put_back() -> None:
        workspace.chmod(0o700)
        remove_tree(*workspace.iterdir())
        for path in kept.iterdir():
            shutil.move(path, workspace)

    async with Scratch() as kept:
        await _finish(lambda: shutil.copytree(workspace, kept, symlinks=True, dirs_exist_ok=True))
        try:
            yield
        finally:
            await _finish(put_back)


async def _finish(work: Callable[[], object]) -> None:
    """A thread cannot be cancelled, so a cancel waits for it before its folders are removed."""
    thread = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        await asyncio.shield(thread)
    finally:
        await asyncio.wait([thread])
