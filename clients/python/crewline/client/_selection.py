"""Which files of a folder an upload sends: in a repository, those that git lists."""

from __future__ import annotations

import os
import posixpath
import stat
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from crewline.client import _git
from crewline.files import folders
from crewline.files.ignores import Ignores, is_ignored, read_ignores
from crewline.protocol import snapshots
from crewline.protocol.errors import ParameterInvalid
from crewline.protocol.snapshots import Entry


def scan(root: Path, home: Path) -> tuple[dict[str, Entry], list[str]]:
    """The files to send, and the links and special files that cannot be sent."""
    if root == home:
        raise ParameterInvalid(f"{root} is Crewline's home, which holds its token and database")
    files, left_out, size = {}, [], 0
    try:
        for path in _select(root, home):
            if entry := folders.inspect(root, path):
                files[path] = entry
                size += entry.size
                snapshots.check_totals(len(files), size)
            else:
                left_out.append(path)
    except PermissionError as error:
        raise ParameterInvalid(f"cannot read {error.filename}: {error.strerror}") from None
    return files, left_out


def _select(root: Path, home: Path) -> Iterator[str]:
    listing = _git.list_files(root)
    # A source archive ships built files that its .gitignore names, such as translations and _version.py.
    is_archive = (root / "PKG-INFO").is_file() and not (root / ".git").exists()
    if listing and (listing.tracked or (not is_archive and (listing.untracked or listing.repositories))):
        return _listed(root, listing, home)
    # Git lists nothing in a folder that its repository ignores, but this is the folder that was asked for.
    return _walk(root, _inherited_ignores(root), home, is_archive)


def _listed(root: Path, listing: _git.Listing, home: Path) -> Iterator[str]:
    @cache
    def may_enter(folder: str, is_tracked: bool) -> bool:
        """The index can name a folder that has since gone, or become a link."""
        if not folder:
            return True
        path = root / folder
        if not may_enter(posixpath.dirname(folder), is_tracked) or path.name in ("..", ".git"):
            return False
        is_generated = path.name in snapshots.NEVER_UPLOADED or (path / "pyvenv.cfg").exists()
        return path.is_dir() and not path.is_symlink() and path != home and (is_tracked or not is_generated)

    tracked, repositories = set(listing.tracked), set(listing.repositories)
    for path in sorted({*tracked, *listing.untracked, *repositories}):
        folder, name = posixpath.split(path)
        if name == snapshots.GIT_DESCRIPTION or not may_enter(folder, path in tracked):
            continue
        try:
            is_folder = stat.S_ISDIR(os.lstat(f"{root}/{path}").st_mode)
        except FileNotFoundError:
            continue
        if not is_folder:
            yield path
        # Git lists a repository that has replaced a tracked file as that file.
        elif (path in repositories or (root / path / ".git").exists()) and may_enter(path, False):
            yield from (f"{path}/{inner}" for inner in _select(root / path, home))


def _walk(folder: Path, ignores: Ignores, home: Path, is_archive: bool) -> Iterator[str]:
    ignores = ignores + read_ignores(folder, ".gitignore")
    for item in sorted(folder.iterdir()):
        is_folder = item.is_dir() and not item.is_symlink()
        shipped = is_archive and not item.name.startswith(".")
        if (
            item.name in snapshots.NEVER_UPLOADED
            or item == home
            or (not shipped and is_ignored(item, is_folder, ignores))
        ):
            continue
        if not is_folder:
            yield item.name
        elif (item / ".git").exists():
            yield from (f"{item.name}/{inner}" for inner in _select(item, home))
        elif not (item / "pyvenv.cfg").exists():
            yield from (f"{item.name}/{inner}" for inner in _walk(item, ignores, home, is_archive))


def _inherited_ignores(root: Path) -> Ignores:
    """The rules of the repository around the folder, but for any that leave out the very folder asked for."""
    if (top := _git.top_of(root)) is None:
        return []
    between = [path for path in reversed(root.parents) if path.is_relative_to(top)]
    found = [x for file in _git.exclude_files(top) for x in read_ignores(top, str(file))]
    found += [x for path in between for x in read_ignores(path, ".gitignore")]
    return [
        (base, GitIgnoreSpec([x for x in spec.patterns if not x.match_file(f"{root.relative_to(base)}/")]))
        if base != root
        else (base, spec)
        for base, spec in found
    ]
