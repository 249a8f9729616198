"""Writes a snapshot's chunks as a zip, a piece at a time."""

from __future__ import annotations

import io
import stat
import threading
import zipfile
import zlib
from typing import IO, Any

from crewline.v1.values_pb2 import FileChunk

OWN_COMMENT = b"Crewline snapshot"
"""Marks a zip that is uploaded again as it is, with no folder taken off and no file left out."""

_SAMPLE_BYTES = 16 * 1024


class _Pieces(io.RawIOBase):
    """A file that cannot seek, so zipfile puts each member's size after it and never goes back."""

    def __init__(self) -> None:
        self.written = bytearray()

    def write(self, data: Any) -> int:
        self.written += data
        return len(data)


class ZipWriter:
    def __init__(self) -> None:
        self._pieces = _Pieces()
        self._zip = zipfile.ZipFile(self._pieces, "w", zipfile.ZIP_DEFLATED)
        self._zip.comment = OWN_COMMENT
        self._member: IO[bytes] | None = None
        self._folders: set[str] = set()
        # A download that is cancelled closes the zip while a thread may still be adding to it.
        self._lock = threading.Lock()

    @property
    def waiting_bytes(self) -> int:
        return len(self._pieces.written)

    def take(self) -> bytes:
        """What has been written since the last call."""
        data = bytes(self._pieces.written)
        self._pieces.written.clear()
        return data

    def add(self, chunk: FileChunk) -> None:
        with self._lock:
            self._add(chunk)

    def close(self) -> None:
        """Write the index, without which no tool takes the zip for whole."""
        with self._lock:
            if self._member:
                self._member.close()
            self._zip.close()

    def _add(self, chunk: FileChunk) -> None:
        if chunk.link_target:
            self._add_whole(chunk.path, stat.S_IFLNK | 0o777, chunk.link_target)
            return
        data = chunk.data
        if self._member is None:
            self._add_private_folders(chunk)
            self._zip.compresslevel = 1 if _compresses(data) else 0
            self._member = self._zip.open(chunk.path, "w")
        self._member.write(data)
        if not chunk.more:
            self._member.close()
            self._member = None
            mode = (0o755 if chunk.executable else 0o644) & (0o700 if chunk.private else 0o777)
            # The mode is written only in the index, at the zip's end.
            self._zip.getinfo(chunk.path).external_attr = (stat.S_IFREG | mode) << 16

    def _add_private_folders(self, chunk: FileChunk) -> None:
        for depth in chunk.private_folders:
            folder = "/".join([*chunk.path.split("/")[:depth], ""])
            if folder not in self._folders:
                self._folders.add(folder)
                self._add_whole(folder, stat.S_IFDIR | 0o700, "")

    def _add_whole(self, path: str, mode: int, content: str) -> None:
        member = zipfile.ZipInfo(path)
        member.external_attr = mode << 16
        self._zip.writestr(member, content, zipfile.ZIP_DEFLATED)


def _compresses(data: bytes) -> bool:
    """Deflate is at its slowest on what is already compressed, such as images and wheels."""
    return len(data) < 4 * _SAMPLE_BYTES or len(zlib.compress(data[-_SAMPLE_BYTES:], 1)) < 0.9 * _SAMPLE_BYTES
