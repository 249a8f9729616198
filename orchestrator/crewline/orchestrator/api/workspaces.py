"""WorkspaceService."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import closing
from typing import Any

import grpc

from crewline.orchestrator.api import fields
from crewline.orchestrator.attempts.uploads import UploadBuffer
from crewline.orchestrator.store.disk_guard import DiskGuard
from crewline.orchestrator.store.files import FileStore
from crewline.protocol import bundles, limits, messages, snapshots, status
from crewline.protocol.errors import NotFound
from crewline.protocol.snapshots import Files
from crewline.v1 import workspace_pb2 as pb
from crewline.v1.values_pb2 import FileEntry

_DEFAULT_PAGE = 200


class Workspaces:
    def __init__(self, store: FileStore, guard: DiskGuard) -> None:
        self._guard = guard
        self._store = store

    async def Upload(self, requests: AsyncIterator[pb.UploadRequest], context: Any) -> pb.UploadResponse:
        count = 0
        with self._guard.refusing(), closing(UploadBuffer(self._store)) as uploads:
            async for request in requests:
                self._guard.check()
                for chunk in bundles.unpack(request.chunk):
                    count += not chunk.more
                    limits.SNAPSHOT_FILES.check(count, "the upload")
                    await uploads.add(chunk)
            files = snapshots.apply({}, await uploads.take())
            return pb.UploadResponse(snapshot_id=await self._store.save(files))

    async def Download(
        self, request: pb.DownloadRequest, stream: grpc.aio.ServicerContext[Any, pb.DownloadResponse]
    ) -> None:
        fields.check(optional={"snapshot_id": request.snapshot_id})
        files = await self._store.load(request.snapshot_id)
        if (missing := next((path for path in request.paths if path not in files), None)) is not None:
            raise NotFound(f"the snapshot has no file {status.cut(missing, 500)!r}")
        chunks = self._store.read(files, request.paths or files)
        async for chunk in bundles.pack_stream(chunks) if request.bundles else chunks:
            await stream.write(pb.DownloadResponse(chunk=chunk))

    async def ListFiles(self, request: pb.ListFilesRequest, context: Any) -> pb.ListFilesResponse:
        fields.check(optional={x: getattr(request, x) for x in ("snapshot_id", "base_snapshot_id")})
        first = fields.page_start(request.page_token)
        end = first + fields.page_size(request.page_size, _DEFAULT_PAGE)
        files, base = (
            await self._store.load(request.snapshot_id),
            await self._store.load(request.base_snapshot_id),
        )
        # With no base, every file differs from it.
        paths = await asyncio.to_thread(_changed_paths, base, files, request.prefix)
        folders = Counter[str]()
        if request.by_folder:
            folders, paths = await asyncio.to_thread(_by_folder, paths, request.prefix)
        return pb.ListFilesResponse(
            files=[
                pb.ListedFile(folder=x, file_count=folders[x])
                if x in folders
                else pb.ListedFile(file=_entry(files, x), base=_entry(base, x))
                for x in paths[first:end]
            ],
            next_page_token=str(end) if end < len(paths) else "",
            total=len(paths),
        )


def _changed_paths(base: Files, files: Files, prefix: str) -> list[str]:
    return sorted(path for path in snapshots.diff(base, files) if path.startswith(prefix))


def _by_folder(paths: list[str], prefix: str) -> tuple[Counter[str], list[str]]:
    """The number of files in each folder below the prefix, and those folders followed by the other files."""
    folders = Counter(x[:end] for x in paths if (end := x.find("/", len(prefix)) + 1))
    return folders, [*folders, *(x for x in paths if "/" not in x[len(prefix) :])]


def _entry(files: Files, path: str) -> FileEntry | None:
    return messages.listing({path: files[path]})[0] if path in files else None
