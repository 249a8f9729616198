"""`POST /snapshots`: a zip or a form's files, stored as a snapshot."""

from __future__ import annotations

import asyncio
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from crewline.files import disks
from crewline.gateway.callers import Caller, caller_of
from crewline.gateway.http import bodies, queries
from crewline.gateway.http.unzipping import UploadedZip, chunks_of
from crewline.protocol import limits, snapshots
from crewline.protocol.errors import ParameterInvalid, PermissionDenied
from crewline.protocol.snapshots import Entry
from crewline.transport.credentials import Role
from crewline.v1.values_pb2 import FileChunk

# A full snapshot, and the headers that a zip or a form puts around its files.
BODY_SIZE = limits.Limit("upload size", limits.SNAPSHOT_SIZE.value + 64 * limits.MIB, "1,088 MiB")
# Each file of a form holds up to 1 MiB of memory, or else a file descriptor.
_MAX_FORM_FILES = 200
_SPOOL = "the gateway's temporary folder (TMPDIR)"


async def upload_files(caller: Caller, files: Sequence[UploadFile], *, keep_folder: bool = False) -> str:
    """Store a form's files under their names, and return the snapshot's id. One .zip alone is unpacked.

    The id is empty if no file was chosen.
    """
    named: dict[str, UploadFile] = {}
    # A browser sends a file field that was left empty as a file with no name.
    for path, file in ((x.filename, x) for x in files if x.filename):
        snapshots.check_path(path)
        if named.setdefault(path, file) is not file:
            raise ParameterInvalid(f"two files are named {path!r}")
    match list(named):
        case []:
            return ""
        case [path] if path.lower().endswith(".zip"):
            return await _upload_zip(caller, named[path].file, keep_folder)
    for path, file in named.items():
        limits.FILE_SIZE.check(file.size or 0, path)

    def chunks() -> Iterator[FileChunk]:
        for path, file in named.items():
            file.file.seek(0)
            yield from chunks_of(path, Entry(), file.file)

    return await caller.connection.upload(chunks)


async def _upload_zip(caller: Caller, file: IO[bytes], keep_folder: bool) -> str:
    archive = await asyncio.to_thread(UploadedZip, file, keep_folder=keep_folder)
    return await caller.connection.upload(archive.chunks)


async def _upload(request: Request) -> Response:
    caller = caller_of(request)
    # The orchestrator would refuse too, but only after the whole body had been read.
    if Role.RUN not in (await caller.identify()).roles:
        raise PermissionDenied("uploading needs the role run")
    queries.check_names(request, "keep_folder")
    keep_folder = queries.flag(request, "keep_folder")
    receive = _receive_form if bodies.media_type(request) == "multipart/form-data" else _receive_zip
    with disks.writing_to(_SPOOL):
        return JSONResponse({"snapshotId": await receive(request, caller, keep_folder)})


async def _receive_zip(request: Request, caller: Caller, keep_folder: bool) -> str:
    # A zip's index is at its end, so nothing can be sent on until all of it has come.
    with tempfile.TemporaryFile() as file:
        async for piece in bodies.stream(request, BODY_SIZE):
            file.write(piece)
        file.flush()
        return await _upload_zip(caller, file, keep_folder)


async def _receive_form(request: Request, caller: Caller, keep_folder: bool) -> str:
    fix = f"Send up to {_MAX_FORM_FILES} files, as `curl -F file=@PATH` does, or one zip."
    parser = MultiPartParser(
        request.headers, bodies.stream(request, BODY_SIZE), max_files=_MAX_FORM_FILES, max_fields=1
    )
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise ParameterInvalid(f"the form cannot be read: {error.message}", suggested_fix=fix) from None
    try:
        files = [x for _, x in form.multi_items() if isinstance(x, UploadFile) and x.filename]
        if not files or len(files) < len(form.multi_items()):
            raise ParameterInvalid("the form must have files, and nothing else", suggested_fix=fix)
        return await upload_files(caller, files, keep_folder=keep_folder)
    finally:
        await form.close()


ROUTES = [bodies.post("/snapshots", _upload)]
