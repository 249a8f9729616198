"""A snapshot's files over HTTP, one at a time or as a zip."""

from __future__ import annotations

import asyncio
import posixpath
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Any
from urllib.parse import quote

import grpc
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from crewline.client.connection import Stubs
from crewline.gateway.callers import Caller, caller_of
from crewline.gateway.http import bodies
from crewline.gateway.http.streaming import Stream
from crewline.gateway.http.zipping import ZipWriter
from crewline.protocol import snapshots
from crewline.protocol.errors import NotFound
from crewline.v1 import workspace_pb2 as pb
from crewline.v1.values_pb2 import FileChunk

_PIECE_BYTES = 64 * 1024


class _FilePath(PathConvertor):
    """A file's name may hold a line break, which Starlette's `path` does not match."""

    regex = "(?s:.+)"


register_url_convertor("file_path", _FilePath())


async def _file(request: Request) -> Response:
    caller, snapshot_id, path = caller_of(request), request.path_params["id"], request.path_params["path"]
    # Of the paths that start with this one, it comes first.
    listing = pb.ListFilesRequest(snapshot_id=snapshot_id, prefix=path, page_size=1)
    found = (await caller.connection.call(lambda x: x.files.ListFiles, listing)).files
    if not found or (file := found[0].file).path != path or path == snapshots.GIT_DESCRIPTION:
        raise NotFound(f"the snapshot has no file {path[:500]!r}")
    if file.link_target:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), file.link_target))
        return RedirectResponse(f"/snapshots/{quote(snapshot_id)}/files/{quote(target)}", 307)
    headers = _attachment(posixpath.basename(path), "application/octet-stream")
    chunks = _chunks(caller, pb.DownloadRequest(snapshot_id=snapshot_id, paths=[path]))
    return Stream(_contents(chunks), {**headers, "content-length": str(file.size)})


async def _zip(request: Request) -> Response:
    snapshot_id = request.path_params["id"]
    chunks = _chunks(caller_of(request), pb.DownloadRequest(snapshot_id=snapshot_id))
    return Stream(_zipped(chunks), _attachment(f"files-{snapshot_id[:12]}.zip", "application/zip"))


def _attachment(name: str, media_type: str) -> dict[str, str]:
    """Headers with which a browser saves the content, and never shows or runs it."""
    ascii_name = re.sub(r"[^A-Za-z0-9._ -]", "_", name)
    return {
        "content-type": media_type,
        "content-disposition": f"attachment; filename=\"{ascii_name}\"; filename*=UTF-8''{quote(name)}",
        "content-security-policy": "default-src 'none'; sandbox",
    }


async def _chunks(caller: Caller, request: pb.DownloadRequest) -> AsyncGenerator[FileChunk]:
    async def connect(stubs: Stubs) -> tuple[Any, Any]:
        stream = stubs.files.Download(request, metadata=caller.connection.metadata())
        return stream, await stream.read()

    stream, response = await caller.connection.persist(connect)
    try:
        while response is not grpc.aio.EOF:
            yield response.chunk
            response = await stream.read()
    finally:
        stream.cancel()


async def _contents(chunks: AsyncGenerator[FileChunk]) -> AsyncGenerator[bytes]:
    async with aclosing(chunks):
        async for chunk in chunks:
            yield chunk.data


async def _zipped(chunks: AsyncGenerator[FileChunk]) -> AsyncGenerator[bytes]:
    writer = ZipWriter()
    try:
        async with aclosing(chunks):
            async for chunk in chunks:
                if chunk.path != snapshots.GIT_DESCRIPTION:
                    await bodies.off_loop_if_large(len(chunk.data), partial(writer.add, chunk))
                if writer.waiting_bytes >= _PIECE_BYTES:
                    yield writer.take()
    finally:
        await asyncio.to_thread(writer.close)
    yield writer.take()


ROUTES = [Route("/snapshots/{id}.zip", _zip), Route("/snapshots/{id}/files/{path:file_path}", _file)]
