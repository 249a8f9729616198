"""Folders to and from the orchestrator."""

from __future__ import annotations

import asyncio
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from crewline.client import _git
from crewline.client._models import Upload
from crewline.client._selection import scan
from crewline.client.connection import Connection, Stubs, onto_loop
from crewline.files import disks, folders
from crewline.files.writing import FolderWriter
from crewline.protocol import bundles, snapshots
from crewline.protocol.errors import ParameterInvalid
from crewline.v1 import workspace_pb2
from crewline.v1.values_pb2 import FileChunk


async def upload(connection: Connection, folder: Path) -> Upload:
    root = folder.resolve()
    if not root.is_dir():
        raise ParameterInvalid(f"{folder} is not a folder")
    await onto_loop()
    files, left_out = await asyncio.to_thread(scan, root, connection.settings.home.resolve())
    description = await asyncio.to_thread(_git.describe, root)

    def chunks() -> Iterator[FileChunk]:
        for path, entry in files.items():
            yield from folders.read_chunks(root, path, entry)
        if description:
            yield FileChunk(path=snapshots.GIT_DESCRIPTION, data=description)

    return Upload(await connection.upload(chunks), left_out, list(files))


async def download(connection: Connection, snapshot_id: str, folder: Path) -> None:
    async def receive(stubs: Stubs) -> None:
        # Staged, so that a download which breaks off leaves nothing that looks like a whole project.
        with tempfile.TemporaryDirectory(prefix=".crewline-", dir=folder) as staging:
            writer = FolderWriter(Path(staging))
            request = workspace_pb2.DownloadRequest(snapshot_id=snapshot_id, bundles=True)
            async for response in stubs.files.Download(request, metadata=connection.metadata()):
                for chunk in bundles.unpack(response.chunk):
                    if chunk.path != snapshots.GIT_DESCRIPTION:
                        writer.write(chunk)
            for item in list(Path(staging).iterdir()):
                item.rename(folder / item.name)

    check_destination(folder)
    with disks.writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        await connection.persist(receive)


def check_destination(folder: Path) -> None:
    """Refuse a folder that holds anything, or that cannot be made."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise ParameterInvalid(f"{nearest} is not a folder")
    if nearest == folder and any(folder.iterdir()):
        raise ParameterInvalid(f"{folder} is not empty", suggested_fix="Choose a new or empty folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise ParameterInvalid(f"{nearest} cannot be written to")
