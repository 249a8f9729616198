"""Files on their way into the store."""

from __future__ import annotations

import hashlib
import io
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import IO, Protocol

from crewline.files import disks, folders
from crewline.protocol import snapshots
from crewline.protocol.errors import ParameterInvalid
from crewline.protocol.limits import CHUNK_BYTES, FILE_SIZE, SNAPSHOT_FILES
from crewline.protocol.snapshots import Entry, Files
from crewline.v1.values_pb2 import FileChunk

# Small files are stored many at a time.
_BATCH_FILES = 500
_BATCH_BYTES = 4 * CHUNK_BYTES


class FileStorage(Protocol):
    """Where runs keep their files: the database's FileStore or, in a workflow's test, memory."""

    async def save(self, files: Files) -> str: ...

    async def load(self, snapshot_id: str) -> Files: ...

    async def put(self, sha256: str, size: int, content: IO[bytes]) -> None: ...

    async def put_small(self, contents: dict[str, bytes]) -> None: ...

    def read(self, files: Files, paths: Iterable[str]) -> AsyncIterator[FileChunk]: ...


class UploadBuffer:
    """Stores a stream of chunks, holding only a few MiB of it in memory."""

    def __init__(self, store: FileStorage) -> None:
        self._store = store
        self._changes: dict[str, Entry | None] = {}
        self._small: dict[str, bytes] = {}
        self._small_bytes = 0
        self._total = 0
        self._path = ""
        self._content: IO[bytes] = io.BytesIO()
        self._hash = hashlib.sha256()

    async def add(self, chunk: FileChunk) -> None:
        if chunk.path != self._path or not self._path:
            self._check_nothing_is_open()
            snapshots.check_path(chunk.path, chunk.link_target)
            self._content = tempfile.SpooledTemporaryFile(CHUNK_BYTES)  # noqa: SIM115 (lives across calls)
            self._hash = hashlib.sha256()
            if sent_before := self._changes.pop(chunk.path, None):
                self._total -= sent_before.size
        folders.check_offset(chunk, self._content.tell())
        self._path = chunk.path if chunk.more else ""
        self._total += len(chunk.data)
        FILE_SIZE.check(self._content.tell() + len(chunk.data), chunk.path)
        # Replacing every file of a full snapshot takes a removal and an addition each.
        snapshots.check_totals(len(self._changes) - SNAPSHOT_FILES.value, self._total)
        with disks.writing_to("the orchestrator's temporary folder (TMPDIR)"):
            self._content.write(chunk.data)
            self._content.flush()
        self._hash.update(chunk.data)
        if not chunk.more:
            with self._content:
                self._changes[chunk.path] = await self._finish(chunk)

    async def take(self) -> dict[str, Entry | None]:
        """The changes since the last call, with their contents safely stored."""
        self._check_nothing_is_open()
        await self._write_small()
        changes, self._changes, self._total = self._changes, {}, 0
        return changes

    def close(self) -> None:
        # Closing tries again to write what found no room.
        with suppress(OSError):
            self._content.close()

    async def _finish(self, chunk: FileChunk) -> Entry | None:
        if chunk.deleted:
            self._total -= self._content.tell()
            return None
        if chunk.link_target:
            snapshots.check_path(chunk.path, chunk.link_target)
            return Entry(link_target=chunk.link_target)
        entry = folders.entry_of(chunk, self._hash.hexdigest(), self._content.tell())
        self._content.seek(0)
        if entry.size > CHUNK_BYTES:
            await self._store.put(entry.sha256, entry.size, self._content)
            return entry
        self._small[entry.sha256] = self._content.read()
        self._small_bytes += entry.size
        if len(self._small) >= _BATCH_FILES or self._small_bytes >= _BATCH_BYTES:
            await self._write_small()
        return entry

    async def _write_small(self) -> None:
        small, self._small, self._small_bytes = self._small, {}, 0
        await self._store.put_small(small)

    def _check_nothing_is_open(self) -> None:
        if self._path:
            raise ParameterInvalid(f"{self._path} was cut short: its last chunk has `more` set")
