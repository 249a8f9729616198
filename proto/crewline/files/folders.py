"""Files on a disk, turned into entries and chunks."""

from __future__ import annotations

import hashlib
import os
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from crewline.protocol.errors import FileConflict, ParameterInvalid
from crewline.protocol.limits import CHUNK_BYTES, FILE_SIZE
from crewline.protocol.snapshots import Entry, link_stays_inside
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
