"""An app's data is every file that it has made or changed. A release on trial gets a copy of it.

The folder that the previous release left waits, untouched, as `before-N`. Each step is a rename, and `settle`
finishes or reverses the switch from wherever it was cut off. Nothing here may run while the app does.
"""

from __future__ import annotations

import filecmp
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from crewline.files.scratch import remove_tree

from . import _disk
from ._app import App

# SQLite's side files are one with their database: mixing those of two copies corrupts it.
_SIDE_FILE = re.compile(r"-(wal|shm|journal)$")


def lay_out(app: App, number: int, previous: int | None) -> list[str]:
    """Make `live` of this release's files and the app's data. Returns the files that gave way to data."""
    draft = app.folder / "next"
    remove_tree(draft)
    for name in ("app", "home"):
        (app.live / name).mkdir(parents=True, exist_ok=True)
    try:
        shutil.copytree(app.release(number) / "files", draft / "app", symlinks=True)
        (draft / "home").mkdir()
        shipped = app.release(previous or 0) / "files"
        shadowed, copies = _copy_data(app.live / "app", shipped, draft / "app")
        _copy_data(app.live / "home", draft / "nothing", draft / "home")
        for path in copies:
            # Or the next release would take the app's file for this one's, and replace or drop it.
            (app.release(number) / "files" / path).unlink()
        for path in _walk(draft):
            if not (draft / path).is_symlink():
                _disk.flush(draft / path)
    except OSError:
        # If the copy has filled the disk, nothing could even say so until it is gone.
        remove_tree(draft)
        raise
    app.live.rename(app.folder / f"before-{number}")
    _disk.flush(app.folder)
    draft.rename(app.live)
    _disk.flush(app.folder)
    return shadowed


def settle(app: App, current: int | None) -> None:
    """Bring the data back from before a trial that did not become `current`, or else keep it as the backup."""
    remove_tree(app.folder / "next")
    for before in app.folder.glob("before-*"):
        place = app.folder / "backup" if before.name == f"before-{current}" else app.live
        remove_tree(place)
        before.rename(place)
        _disk.flush(app.folder)


def _copy_data(old: Path, shipped: Path, new: Path) -> tuple[list[str], list[Path]]:
    """Copy to `new` whatever in `old` is not as it was shipped.

    Returns the files of `new` that gave way: those with other content, and those that were copies of the data.
    """
    paths = list(_walk(old))
    changed = {_without_side_suffix(path) for path in paths if not _same(old / path, shipped / path)}
    shadowed, copies = [], []
    for path in list(_walk(new)):
        if _without_side_suffix(path) in changed and not _is_folder(new / path):
            if _same(new / path, old / path):
                copies.append(path)
            elif not _same(new / path, shipped / path):
                shadowed.append(path.as_posix())
            (new / path).unlink()
    for path in (path for path in paths if _without_side_suffix(path) in changed):
        # The app chose its links, and this runs outside the sandbox.
        if (new / path).parent.resolve() != (new / path).parent:
            raise OSError(f"{path} is data, and the release has a link in place of its folder")
        (new / path).parent.mkdir(parents=True, exist_ok=True)
        if _is_folder(old / path):
            (new / path).mkdir(exist_ok=True)
            (new / path).chmod((old / path).stat().st_mode | 0o700)
        elif (new / path).is_dir():
            raise OSError(f"{path} is data, and the release has a folder of that name")
        else:
            shutil.copy2(old / path, new / path, follow_symlinks=False)
    return shadowed, copies


def _walk(root: Path, below: Path = Path()) -> Iterator[Path]:
    """Folders, files and links, parents first. Sockets and pipes hold no data."""
    with os.scandir(root / below) as listing:
        entries = list(listing)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield below / entry.name
            yield from _walk(root, below / entry.name)
        elif entry.is_symlink() or entry.is_file():
            yield below / entry.name


def _without_side_suffix(path: Path) -> str:
    return _SIDE_FILE.sub("", path.as_posix())


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _same(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    if one.is_dir():
        return other.is_dir()
    # It would otherwise answer from the size and time that it saw last.
    filecmp.clear_cache()
    return other.is_file() and filecmp.cmp(one, other, shallow=False)
