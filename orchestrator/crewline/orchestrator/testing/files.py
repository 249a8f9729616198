"""The files of a test's runs, in memory."""

from __future__ import annotations

import hashlib
from collections.abc import AsyncIterator, Iterable
from contextlib import closing
from pathlib import Path
from typing import IO

from crewline.files import folders
from crewline.files.writing import FolderWriter
from crewline.orchestrator.attempts.uploads import UploadBuffer
from crewline.protocol import snapshots
from crewline.protocol.limits import CHUNK_BYTES
from crewline.protocol.snapshots import Files
from crewline.v1.values_pb2 import FileChunk


class MemoryFiles:
    """As in the database, equal snapshots have one id, by which the core tells that a step changed nothing."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}
        self._listings: dict[str, Files] = {"": {}}

    async def save(self, files: Files) -> str:
        snapshot_id = hashlib.sha256(ascii(sorted(files.items())).encode()).hexdigest() if files else ""
        self._listings[snapshot_id] = files
        return snapshot_id

    async def load(self, snapshot_id: str) -> Files:
        return self._listings[snapshot_id]

    async def put(self, sha256: str, size: int, content: IO[bytes]) -> None:
        self._contents[sha256] = content.read()

    async def put_small(self, contents: dict[str, bytes]) -> None:
        self._contents |= contents

    async def read(self, files: Files, paths: Iterable[str]) -> AsyncIterator[FileChunk]:
        # Deletions come first, since a file may take the place of a folder.
        for path in sorted(set(paths), key=lambda x: (x in files, x)):
            entry = files.get(path)
            if entry is None or entry.link_target:
                yield FileChunk(
                    path=path, deleted=entry is None, link_target=(entry and entry.link_target) or ""
                )
                continue
            for offset in range(0, entry.size or 1, CHUNK_BYTES):
                data = self._contents[entry.sha256][offset : offset + CHUNK_BYTES]
                yield folders.chunk_of(path, entry, data, offset, more=offset + CHUNK_BYTES < entry.size)

    def contents(self, snapshot_id: str) -> dict[str, bytes]:
        """Links are left out."""
        entries = sorted(self._listings[snapshot_id].items())
        return {path: self._contents[entry.sha256] for path, entry in entries if not entry.link_target}

    async def upload(self, root: Path, files: Files) -> str:
        with closing(UploadBuffer(self)) as uploads:
            for path, entry in files.items():
                for chunk in folders.read_chunks(root, path, entry):
                    await uploads.add(chunk)
            return await self.save(snapshots.apply({}, await uploads.take()))

    async def write_changes(self, root: Path, before: str, after: str) -> None:
        writer, files = FolderWriter(root), self._listings[after]
        async for chunk in self.read(files, snapshots.diff(self._listings[before], files)):
            writer.write(chunk)
