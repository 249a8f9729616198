"""WorkspaceService."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import closing
from typing import Any

import grpc

from crewline.orchestrator.api import fields
from crewline.orchestrator.attempts.uploads import UploadBuffer
from crewline.orchestrator.store.disk_guard import DiskGuard
from crewline.orchestrator.store.files import FileStore
from crewline.protocol import limits, snapshots
from crewline.v1 import workspace_pb2 as pb


class Workspaces:
    def __init__(self, store: FileStore, guard: DiskGuard) -> None:
        self._guard = guard
        self._store = store

    async def Upload(self, requests: AsyncIterator[pb.UploadRequest], context: Any) -> pb.UploadResponse:
        count = 0
        with self._guard.refusing(), closing(UploadBuffer(self._store)) as uploads:
            async for request in requests:
                count += not request.chunk.more
                limits.SNAPSHOT_FILES.check(count, "the upload")
                self._guard.check()
                await uploads.add(request.chunk)
            files = snapshots.apply({}, await uploads.take())
            return pb.UploadResponse(snapshot_id=await self._store.save(files))

    async def Download(
        self, request: pb.DownloadRequest, stream: grpc.aio.ServicerContext[Any, pb.DownloadResponse]
    ) -> None:
        fields.check(optional={"snapshot_id": request.snapshot_id})
        files = await self._store.load(request.snapshot_id)
        async for chunk in self._store.read(files, files):
            await stream.write(pb.DownloadResponse(chunk=chunk))
