"""Chunks, turned into files on a disk."""

# Paths are text here: making a Path for each file would take as long as writing it.
# ruff: noqa: PTH108, PTH112, PTH114, PTH211

from __future__ import annotations

import hashlib
import os
import shutil
from pathlib import Path

from crewline.files.folders import check_offset, entry_of
from crewline.protocol.errors import FileConflict
from crewline.protocol.snapshots import Entry, check_path
from crewline.v1.values_pb2 import FileChunk

Stamp = tuple[int, int]
"""A file's inode and change time."""

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW


class FolderWriter:
    """Writes a stream of chunks under a folder, and never through a link.

    With `ignore_umask`, what is not private is readable by all, so that `inspect` finds the entries written.
    """

    def __init__(self, root: Path, *, ignore_umask: bool = False) -> None:
        self._root = root.resolve()
        self._ignore_umask = ignore_umask
        self._unfinished: str | None = None
        self._hash = hashlib.sha256()
        self._size = 0
        self._ready: tuple[object, ...] | None = None
        self.written: dict[str, Entry | None] = {}
        self.stamps: dict[str, Stamp] = {}
        """Those of the plain files, as each was when it was finished."""

    def write(self, chunk: FileChunk) -> None:
        path = chunk.path
        file = f"{self._root}/{path}"
        # Only a plain file can continue in a later chunk. Any other chunk starts anew, so that its path is checked.
        is_plain = not (chunk.deleted or chunk.link_target)
        is_first = path != self._unfinished or not is_plain
        self._unfinished = None
        check_offset(chunk, 0 if is_first else self._size)
        if is_first:
            self._prepare_folder(chunk)
            self._hash, self._size = hashlib.sha256(), 0
        if is_plain:
            descriptor = _create(file, chunk.private) if is_first else os.open(file, _APPEND)
            try:
                self._append(descriptor, chunk)
            finally:
                os.close(descriptor)
            return
        _remove(file)
        if chunk.deleted:
            self.written[path] = None
        else:
            os.symlink(chunk.link_target, file)
            self.written[path] = Entry(link_target=chunk.link_target)

    def move_in(self, source: Path, path: str, entry: Entry | None) -> None:
        """Take over a path that another writer has written under `source`."""
        folders = entry.private_folders if entry else ()
        self._prepare_folder(FileChunk(path=path, deleted=entry is None, private_folders=folders))
        _remove(file := f"{self._root}/{path}")
        if entry:
            (source / path).rename(file)

    def _append(self, descriptor: int, chunk: FileChunk) -> None:
        rest = data = chunk.data
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        self._hash.update(data)
        self._size += len(data)
        if chunk.more:
            self._unfinished = chunk.path
            return
        info = os.fstat(descriptor)
        mode = info.st_mode | ((0o400 if chunk.private else 0o444) if self._ignore_umask else 0)
        if chunk.executable:
            mode |= (mode & 0o444) >> 2
        if mode != info.st_mode:
            os.fchmod(descriptor, mode)
            info = os.fstat(descriptor)
        self.written[chunk.path] = entry_of(chunk, self._hash.hexdigest(), self._size)
        self.stamps[chunk.path] = (info.st_ino, info.st_ctime_ns)

    def _prepare_folder(self, chunk: FileChunk) -> None:
        check_path(chunk.path, chunk.link_target)
        # Files come in path order, so most are in the folder that was checked and made for the one before.
        folder = (chunk.path.rpartition("/")[0], *chunk.private_folders)
        is_ready, self._ready = folder == self._ready, None
        if not is_ready:
            self._check_parents(chunk)
        if not chunk.deleted:
            if not is_ready:
                self._make_parents(chunk)
            self._ready = folder

    def _check_parents(self, chunk: FileChunk) -> None:
        parent = self._root
        for name in chunk.path.split("/")[:-1]:
            parent /= name
            if parent.is_symlink():
                raise FileConflict(f"{chunk.path} would be written through a link")
            if not parent.is_dir():
                if parent.exists() and not chunk.deleted:
                    raise FileConflict(f"{parent.relative_to(self._root)} would be both a file and a folder")
                return

    def _make_parents(self, chunk: FileChunk) -> None:
        parent = self._root
        for depth, name in enumerate(chunk.path.split("/")[:-1], 1):
            parent /= name
            is_private = depth in chunk.private_folders
            if not parent.is_dir():
                parent.mkdir(0o700 if is_private else 0o777)
                if self._ignore_umask and not is_private:
                    parent.chmod(parent.stat().st_mode | 0o555)
            elif is_private:
                parent.chmod(parent.stat().st_mode & ~0o077)


def _create(file: str, private: bool) -> int:
    """A new, empty file, in the place of whatever is there."""
    mode = 0o600 if private else 0o666
    try:
        return os.open(file, _CREATE, mode)
    except FileExistsError:
        _remove(file)
        return os.open(file, _CREATE, mode)


def _remove(file: str) -> None:
    if os.path.isdir(file) and not os.path.islink(file):
        shutil.rmtree(file)
    elif os.path.lexists(file):
        os.unlink(file)
