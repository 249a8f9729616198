"""Keeps private files from a script. What a script prints goes to the model, so it may see only what the model may."""

from __future__ import annotations

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from crewline.files.scratch import Scratch, remove_tree
from crewline.protocol.errors import FileConflict


@contextmanager
def withheld(root: Path, paths: Collection[str]) -> Iterator[None]:
    """Take these files out of the workspace for the block. They then replace whatever was put in their place."""
    if not paths:
        yield
        return
    with Scratch() as store:
        moved = []
        try:
            for index, path in enumerate(paths):
                moved.append((path, (root / path).rename(store / str(index))))
            yield
        finally:
            for path, kept in moved:
                try:
                    _put_back(kept, root, path)
                except OSError as error:
                    message = f"A script has left no way to put {path} back: {error.strerror}."
                    raise FileConflict(message) from None


def _put_back(kept: Path, root: Path, path: str) -> None:
    folder = root
    for name in PurePosixPath(path).parent.parts:
        folder /= name
        # Through a link that the script has made, the file could land anywhere.
        if folder.is_symlink() or folder.is_file():
            folder.unlink()
        folder.mkdir(exist_ok=True)
    if (root / path).is_dir():
        remove_tree(root / path)
    kept.replace(root / path)


def copy_without(folder: Path, paths: Collection[str], into: Path) -> Path:
    """A copy of a skill's folder that lacks these files. Other runs use the folder itself, so it is not touched."""

    def left_out(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(parent, name).relative_to(folder).as_posix() in paths]

    return shutil.copytree(folder, into / folder.name, symlinks=True, ignore=left_out)
