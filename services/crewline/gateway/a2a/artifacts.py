"""What an ended run gives back: its result, the files that it changed, its summary and its gaps."""

from __future__ import annotations

import json
import mimetypes
from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import quote

from a2a.types import a2a_pb2 as a2a

from crewline.client.connection import Stubs
from crewline.gateway.a2a import runs, values
from crewline.gateway.a2a.calls import Call
from crewline.protocol import payloads, snapshots
from crewline.protocol.limits import MIB
from crewline.protocol.states import State
from crewline.v1 import run_pb2, workspace_pb2
from crewline.v1.values_pb2 import FileEntry

# For all of a task's files together. gRPC clients take 4 MiB a message unless they are told otherwise.
_MAX_INLINE_BYTES = MIB
_MAX_FILES = 1000


async def artifacts_of(call: Call, run: run_pb2.Run) -> list[a2a.Artifact]:
    state = runs.state_of(run)
    if not state.ended:
        return []
    found: dict[str, list[a2a.Part]] = {}
    if state is State.COMPLETED:
        found["result"] = _value(run.result.json)
        found |= await _files(call, run)
    found["summary"] = _value(run.summary.json)
    found["gaps"] = _value(payloads.dump(list(run.gaps))) if run.gaps else []
    return [a2a.Artifact(artifact_id=name, name=name, parts=parts) for name, parts in found.items() if parts]


def _value(json_text: str) -> list[a2a.Part]:
    if json_text in ("", "null"):
        return []
    if json_text.startswith('"'):
        return [a2a.Part(text=json.loads(json_text), media_type="text/plain")]
    return [values.part_of(json_text)]


async def _files(call: Call, run: run_pb2.Run) -> dict[str, list[a2a.Part]]:
    sent = run.labels.get(runs.FILES_LABEL, "")
    if run.snapshot_id == sent:
        return {}
    request = workspace_pb2.ListFilesRequest(
        snapshot_id=run.snapshot_id, base_snapshot_id=sent, page_size=_MAX_FILES
    )
    listing = await call.caller.connection.call(lambda x: x.files.ListFiles, request)
    url = f"{call.addresses.origin}/snapshots/{run.snapshot_id}"
    if listing.next_page_token:
        return {"archive": [a2a.Part(url=f"{url}.zip", filename="files.zip", media_type="application/zip")]}
    changed = [x.file for x in listing.files if x.file.path not in ("", snapshots.GIT_DESCRIPTION)]
    contents = await _download(call, run.snapshot_id, _small_enough(changed))
    parts = []
    for file in changed:
        media_type = mimetypes.guess_type(f"/{file.path}")
        is_known = media_type[0] and not media_type[1]
        part = a2a.Part(
            filename=file.path, media_type=media_type[0] if is_known else "application/octet-stream"
        )
        if file.path in contents:
            part.raw = contents[file.path]
        else:
            part.url = f"{url}/files/{quote(file.path)}"
        parts.append(part)
    removed = [x.base.path for x in listing.files if not x.HasField("file")]
    return {"files": parts, "removed-files": _value(payloads.dump(removed)) if removed else []}


def _small_enough(files: Sequence[FileEntry]) -> list[str]:
    """The paths of the smallest files, as many as fit in the reply."""
    paths, total = [], 0
    for file in sorted((x for x in files if not x.link_target), key=lambda x: x.size):
        if (total := total + file.size) <= _MAX_INLINE_BYTES:
            paths.append(file.path)
    return paths


async def _download(call: Call, snapshot_id: str, paths: Sequence[str]) -> dict[str, bytes]:
    connection, request = (
        call.caller.connection,
        workspace_pb2.DownloadRequest(snapshot_id=snapshot_id, paths=paths),
    )

    async def fetch(stubs: Stubs) -> dict[str, bytes]:
        contents = defaultdict[str, bytes](bytes)
        async for response in stubs.files.Download(request, metadata=connection.metadata()):
            contents[response.chunk.path] += response.chunk.data
        return contents

    return await connection.persist(fetch) if paths else {}
