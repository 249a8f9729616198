"""Files on a disk, turned into chunks and back."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from crewline.protocol.errors import FileConflict, ParameterInvalid
from crewline.protocol.limits import CHUNK_BYTES, FILE_SIZE
from crewline.protocol.snapshots import Entry, check_path, link_stays_inside
from crewline.v1.values_pb2 import FileChunk


def inspect(root: Path, path: str) -> Entry | None:
    """A path's entry, without its hash. None for what no snapshot holds: a link that leaves, or a socket."""
    try:
        path.encode()
    except UnicodeEncodeError:
        raise ParameterInvalid(f"the file name {path!a} is not UTF-8; rename it") from None
    file = root / path
    info = file.lstat()
    if stat.S_ISLNK(info.st_mode):
        destination = Path(os.path.realpath(file))
        if not destination.is_relative_to(root):
            return None
        target = str(file.readlink())
        if not link_stays_inside(path, target):
            target = os.path.relpath(destination, file.parent)
        return Entry(link_target=target)
    if not stat.S_ISREG(info.st_mode):
        return None
    FILE_SIZE.check(info.st_size, path)
    return Entry(size=info.st_size, executable=bool(info.st_mode & stat.S_IXUSR))


def digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def read_chunks(root: Path, path: str, entry: Entry | None) -> Iterator[FileChunk]:
    if entry is None or entry.link_target:
        yield FileChunk(path=path, deleted=entry is None, link_target=entry.link_target if entry else "")
        return
    with (root / path).open("rb") as content:
        data = content.read(CHUNK_BYTES)
        while following := content.read(CHUNK_BYTES):
            yield FileChunk(path=path, data=data, more=True)
            data = following
    yield FileChunk(path=path, data=data, executable=entry.executable)


class FolderWriter:
    """Writes a stream of chunks under a folder, and never through a link."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._unfinished: str | None = None
        self._hash = hashlib.sha256()
        self.written: dict[str, Entry | None] = {}

    def write(self, chunk: FileChunk) -> None:
        file = self._root / chunk.path
        # Only a plain file goes on in a later chunk. Anything else would escape the checks.
        is_plain = not (chunk.deleted or chunk.link_target)
        unfinished, self._unfinished = self._unfinished, None
        if chunk.path != unfinished or not is_plain:
            self._clear(file, chunk)
        self._unfinished = chunk.path if chunk.more and is_plain else None
        if chunk.deleted:
            self.written[chunk.path] = None
        elif chunk.link_target:
            file.symlink_to(chunk.link_target)
            self.written[chunk.path] = Entry(link_target=chunk.link_target)
        else:
            with file.open("ab") as content:
                content.write(chunk.data)
            self._hash.update(chunk.data)
            if not chunk.more:
                info = file.stat()
                if chunk.executable:
                    file.chmod(info.st_mode | (info.st_mode & 0o444) >> 2)
                self.written[chunk.path] = Entry(self._hash.hexdigest(), info.st_size, chunk.executable)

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

    def _clear(self, file: Path, chunk: FileChunk) -> None:
        check_path(chunk.path, chunk.link_target)
        self._check_parents(chunk)
        if file.is_dir() and not file.is_symlink():
            shutil.rmtree(file)
        elif os.path.lexists(file):
            file.unlink()
        if not chunk.deleted:
            file.parent.mkdir(parents=True, exist_ok=True)
        self._hash = hashlib.sha256()
