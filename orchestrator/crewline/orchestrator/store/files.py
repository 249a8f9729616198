"""File contents and snapshots, stored by their SHA-256."""

from __future__ import annotations

import hashlib
import io
import json
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from functools import partial
from typing import IO

import sqlalchemy as sa

from crewline.files import folders
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.failures import damaged
from crewline.orchestrator.store.tables import blobs, chunks
from crewline.orchestrator.store.upserts import put
from crewline.protocol import payloads
from crewline.protocol.errors import NotFound
from crewline.protocol.limits import CHUNK_BYTES
from crewline.protocol.snapshots import Entry, Files
from crewline.v1.values_pb2 import FileChunk

KEPT_SECONDS = 600
"""How long pruning spares a blob after its last use, though no run refers to it."""

# Small files are marked and read many to a transaction.
_BATCH_FILES = 500
_BATCH_BYTES = 4 * CHUNK_BYTES


class FileStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(self, files: Files) -> str:
        """Store a listing whose contents are already stored, and return the snapshot's id."""
        if not files:
            return ""
        listing = payloads.canonical({path: _listed(entry) for path, entry in files.items()})
        snapshot_id = hashlib.sha256(listing).hexdigest()
        await self.put(listing_key(snapshot_id), len(listing), io.BytesIO(listing))
        return snapshot_id

    async def load(self, snapshot_id: str) -> Files:
        return await self._database.run(partial(read_listing, snapshot_id=snapshot_id)) if snapshot_id else {}

    async def keep(self, snapshot_id: str) -> Files:
        """Load a snapshot for a new run, and mark it as just used so that no replica prunes it meanwhile."""

        def work(connection: sa.Connection) -> Files:
            files, listing, now = read_listing(connection, snapshot_id), listing_key(snapshot_id), time.time()
            used_at = connection.scalar(sa.select(blobs.c.used_at).where(blobs.c.sha256 == listing))
            if used_at and now - used_at < KEPT_SECONDS / 2:
                return files
            keys = sorted({listing, *(entry.sha256 for entry in files.values() if not entry.link_target)})
            for start in range(0, len(keys), _BATCH_FILES):
                batch = keys[start : start + _BATCH_FILES]
                mark = sa.update(blobs).where(blobs.c.sha256.in_(batch)).values(used_at=now)
                if connection.execute(mark).rowcount < len(batch):
                    raise NotFound(f"the snapshot {snapshot_id!r} has been pruned")
            return files

        return await self._database.run(work) if snapshot_id else {}

    async def put(self, sha256: str, size: int, content: IO[bytes]) -> None:
        if size <= CHUNK_BYTES:
            await self.put_small({sha256: content.read()})
            return

        def begin(connection: sa.Connection) -> bool:
            put(connection, blobs, [_blob(sha256, size, whole=False)], update=("used_at",))
            return bool(connection.scalar(sa.select(blobs.c.whole).where(blobs.c.sha256 == sha256)))

        if await self._database.run(begin):
            return
        # A transaction a chunk, so that a large file does not hold up the runs' own writes.
        for position, data in enumerate(iter(partial(content.read, CHUNK_BYTES), b"")):
            row = {"sha256": sha256, "position": position, "data": data}
            await self._database.run(partial(put, table=chunks, rows=[row]))
        whole = [_blob(sha256, size, whole=True)]
        await self._database.run(partial(put, table=blobs, rows=whole, update=("whole", "used_at")))

    async def put_small(self, contents: dict[str, bytes]) -> None:
        def write(connection: sa.Connection) -> None:
            ordered = sorted(contents.items())
            put(
                connection,
                blobs,
                [_blob(x, len(data), whole=True) for x, data in ordered],
                update=("used_at",),
            )
            put(connection, chunks, [{"sha256": x, "position": 0, "data": data} for x, data in ordered])

        if contents:
            await self._database.run(write)

    async def read(self, files: Files, paths: Iterable[str]) -> AsyncIterator[FileChunk]:
        """Stream these paths. Those that are not among `files` come first, as deletions."""
        wanted = sorted(set(paths))
        for path in wanted:
            if path not in files:
                yield FileChunk(path=path, deleted=True)
        for batch in _batches([(path, files[path]) for path in wanted if path in files]):
            first = await self._chunks([entry.sha256 for _, entry in batch], 0)
            for path, entry in batch:
                if entry.link_target:
                    yield FileChunk(path=path, link_target=entry.link_target)
                    continue
                count, content = max(1, -(-entry.size // CHUNK_BYTES)), hashlib.sha256()
                for position in range(count):
                    found = await self._chunks([entry.sha256], position) if position else first
                    data, offset = found.get(entry.sha256, b""), position * CHUNK_BYTES
                    content.update(data)
                    # Neither database notices damage inside a value.
                    if position + 1 == count and content.hexdigest() != entry.sha256:
                        raise damaged(self._database.engine.url, f"the stored file {path} has changed")
                    yield folders.chunk_of(path, entry, data, offset, more=position + 1 < count)

    async def _chunks(self, digests: Sequence[str], position: int) -> dict[str, bytes]:
        query = sa.select(chunks).where(chunks.c.sha256.in_(digests), chunks.c.position == position)
        return await self._database.run(
            lambda connection: {x.sha256: x.data for x in connection.execute(query)}
        )


def listing_key(snapshot_id: str) -> str:
    """Listings have keys of their own, so that an uploaded file can never pass for one."""
    return f"listing:{snapshot_id}"


def read_listing(connection: sa.Connection, snapshot_id: str) -> Files:
    query = (
        sa.select(chunks.c.data).join(blobs).where(blobs.c.sha256 == listing_key(snapshot_id), blobs.c.whole)
    )
    listing = b"".join(connection.scalars(query.order_by(chunks.c.position)))
    if not listing:
        raise NotFound(f"there is no snapshot {snapshot_id!r}")
    return {path: _entry(*fields) for path, fields in json.loads(listing).items()}


def _listed(entry: Entry) -> list[object]:
    """The fields on privacy are left out while they say nothing, so that the ids of stored snapshots hold."""
    privacy = [entry.private, entry.private_folders] if entry.private or entry.private_folders else []
    return [entry.sha256, entry.size, entry.executable, entry.link_target, *privacy]


def _entry(
    sha256: str, size: int, executable: bool, target: str, private: bool = False, depths: Sequence[int] = ()
) -> Entry:
    return Entry(sha256, size, executable, target, private, tuple(depths))


def _blob(sha256: str, size: int, *, whole: bool) -> dict[str, object]:
    return {"sha256": sha256, "size": size, "whole": whole, "used_at": time.time()}


def _batches(entries: list[tuple[str, Entry]]) -> Iterable[list[tuple[str, Entry]]]:
    batch: list[tuple[str, Entry]] = []
    size = 0
    for item in entries:
        batch.append(item)
        size += item[1].size
        if len(batch) >= _BATCH_FILES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
