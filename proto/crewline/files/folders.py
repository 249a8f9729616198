"""Files on a disk, turned into chunks and back."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from crewline.protocol.errors import FileConflict, ParameterInvalid
from crewline.protocol.limits import CHUNK_BYTES, FILE_SIZE
from crewline.protocol.snapshots import Entry, check_path, link_stays_inside
from crewline.v1.values_pb2 import FileChunk


def inspect(root: Path, path: str) -> Entry | None:
    """A path's entry, without its hash. None for what a snapshot cannot hold: a link out of `root`, or a socket."""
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
    depths, folder = [], str(root)
    for depth, name in enumerate(path.split("/")[:-1], 1):
        folder = f"{folder}/{name}"
        if not os.stat(folder).st_mode & stat.S_IXOTH:  # noqa: PTH116 (a Path for each would double a scan's time)
            depths.append(depth)
    return Entry(
        size=info.st_size,
        executable=bool(info.st_mode & stat.S_IXUSR),
        private=not info.st_mode & stat.S_IROTH,
        private_folders=tuple(depths),
    )


def digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def chunk_of(path: str, entry: Entry, data: bytes, offset: int, *, more: bool) -> FileChunk:
    return FileChunk(
        path=path,
        data=data,
        offset=offset,
        more=more,
        executable=entry.executable,
        private=entry.private,
        private_folders=entry.private_folders,
    )


def entry_of(last: FileChunk, sha256: str, size: int) -> Entry:
    depths = sorted({depth for depth in last.private_folders if 0 < depth <= last.path.count("/")})
    return Entry(sha256, size, last.executable, "", last.private, tuple(depths))


def check_offset(chunk: FileChunk, received: int) -> None:
    if chunk.HasField("offset") and chunk.offset != received and not chunk.deleted:
        raise ParameterInvalid(
            f"a chunk of {chunk.path} has the offset {chunk.offset:,}, but {received:,} bytes came before it"
        )


def read_chunks(root: Path, path: str, entry: Entry | None) -> Iterator[FileChunk]:
    """The chunks of a file as it was when opened.

    If it is rewritten meanwhile, FileConflict replaces the last chunk.
    """
    if entry is None or entry.link_target:
        yield FileChunk(path=path, deleted=entry is None, link_target=entry.link_target if entry else "")
        return
    # A link or a pipe may have taken the file's place since it was inspected.
    with open(
        root / path, "rb", opener=lambda x, flags: os.open(x, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
    ) as content:
        size = os.fstat(content.fileno()).st_size
        FILE_SIZE.check(size, path)
        if size <= CHUNK_BYTES:
            yield chunk_of(path, entry, content.read(CHUNK_BYTES), 0, more=False)
            return
        checksum = 0
        for offset in range(0, size, CHUNK_BYTES):
            data = content.read(wanted := min(CHUNK_BYTES, size - offset))
            checksum, more = zlib.crc32(data, checksum), offset + wanted < size
            # A second reading tells a file that only grew, such as a log, from one whose bytes were replaced.
            if len(data) < wanted or not (more or checksum == _checksum(content, size)):
                raise FileConflict(
                    f"{path} changed while it was being sent",
                    details={"paths": [path]},
                    suggested_fix="Finish writing the file first, or keep it outside the folder until then.",
                )
            yield chunk_of(path, entry, data, offset, more=more)


def _checksum(content: IO[bytes], size: int) -> int:
    checksum = 0
    for offset in range(0, size, CHUNK_BYTES):
        checksum = zlib.crc32(os.pread(content.fileno(), min(CHUNK_BYTES, size - offset), offset), checksum)
    return checksum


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

    def write(self, chunk: FileChunk) -> None:
        file = self._root / chunk.path
        # Only a plain file can continue in a later chunk. Any other chunk starts anew, so that its path is checked.
        is_plain = not (chunk.deleted or chunk.link_target)
        is_first = chunk.path != self._unfinished or not is_plain
        self._unfinished = None
        check_offset(chunk, 0 if is_first else self._size)
        if is_first:
            self._clear(file, chunk)
        if chunk.deleted:
            self.written[chunk.path] = None
        elif chunk.link_target:
            file.symlink_to(chunk.link_target)
            self.written[chunk.path] = Entry(link_target=chunk.link_target)
        else:
            self._append(file, chunk)

    def move_in(self, source: Path, path: str, entry: Entry | None) -> None:
        """Take over a path that another writer has written under `source`."""
        folders = entry.private_folders if entry else ()
        file = self._root / path
        self._clear(file, FileChunk(path=path, deleted=entry is None, private_folders=folders))
        if entry:
            (source / path).rename(file)

    def _append(self, file: Path, chunk: FileChunk) -> None:
        allowed = 0o600 if chunk.private else 0o666
        with open(file, "ab", opener=lambda x, flags: os.open(x, flags, allowed)) as content:
            content.write(chunk.data)
        self._hash.update(chunk.data)
        self._size += len(chunk.data)
        if chunk.more:
            self._unfinished = chunk.path
            return
        if chunk.executable or self._ignore_umask:
            mode = file.stat().st_mode | (allowed & 0o444 if self._ignore_umask else 0)
            file.chmod(mode | (mode & 0o444) >> 2 if chunk.executable else mode)
        self.written[chunk.path] = entry_of(chunk, self._hash.hexdigest(), self._size)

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
        # Files come in path order, so most are in the folder that was checked and made for the one before.
        folder = (chunk.path.rpartition("/")[0], *chunk.private_folders)
        is_ready, self._ready = folder == self._ready, None
        if not is_ready:
            self._check_parents(chunk)
        if file.is_dir() and not file.is_symlink():
            shutil.rmtree(file)
        elif os.path.lexists(file):
            file.unlink()
        if not chunk.deleted:
            if not is_ready:
                self._make_parents(chunk)
            self._ready = folder
        self._hash, self._size = hashlib.sha256(), 0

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
