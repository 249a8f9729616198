"""Folders to and from the orchestrator."""

from __future__ import annotations

import asyncio
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import grpc
from pathspec import GitIgnoreSpec

from crewline.client._connection import Connection, Stubs
from crewline.client._models import Upload
from crewline.protocol import disks, folders, snapshots
from crewline.protocol.errors import ParameterInvalid
from crewline.protocol.ignores import Ignores, is_ignored, read_ignores
from crewline.protocol.snapshots import Entry
from crewline.v1 import workspace_pb2
from crewline.v1.values_pb2 import FileChunk

_NEVER_SENT = (".git", "__pycache__", snapshots.GIT_DESCRIPTION)


async def upload(connection: Connection, folder: Path) -> Upload:
    root = folder.resolve()
    if not root.is_dir():
        raise ParameterInvalid(f"{folder} is not a folder")
    files, left_out = await asyncio.to_thread(scan, root, connection.settings.home.resolve())
    description = await asyncio.to_thread(_describe, root)

    async def send(stubs: Stubs) -> str:
        stream = stubs.files.Upload(metadata=connection.metadata())
        try:
            # A stream that takes no more has ended, and its reply tells why.
            with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):
                for path, entry in files.items():
                    for chunk in folders.read_chunks(root, path, entry):
                        await stream.write(workspace_pb2.UploadRequest(chunk=chunk))
                if description:
                    chunk = FileChunk(path=snapshots.GIT_DESCRIPTION, data=description)
                    await stream.write(workspace_pb2.UploadRequest(chunk=chunk))
                await stream.done_writing()
            return (await stream).snapshot_id
        finally:
            stream.cancel()

    return Upload(await connection.persist(send), left_out, list(files))


async def download(connection: Connection, snapshot_id: str, folder: Path) -> None:
    async def receive(stubs: Stubs) -> None:
        # Staged, so that a download which breaks off leaves nothing that looks like a whole project.
        with tempfile.TemporaryDirectory(prefix=".crewline-", dir=folder) as staging:
            writer = folders.FolderWriter(Path(staging))
            request = workspace_pb2.DownloadRequest(snapshot_id=snapshot_id)
            async for response in stubs.files.Download(request, metadata=connection.metadata()):
                if response.chunk.path != snapshots.GIT_DESCRIPTION:
                    writer.write(response.chunk)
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


def _describe(root: Path) -> bytes:
    """Empty outside a repository, and without git. `--dirty` would run the repository's filters."""
    command = ["git", "describe", "--tags", "--long", "--always", "--match=*[0-9]*"]
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    # A partial clone would otherwise run its own transport for an object that it lacks.
    variables |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    try:
        return subprocess.run(
            command, cwd=root, env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return b""


def scan(root: Path, home: Path) -> tuple[dict[str, Entry], list[str]]:
    if root == home:
        raise ParameterInvalid(f"{root} is Crewline's home, which holds its token and database")
    files, left_out, size = {}, [], 0
    # A source archive ships built files that its .gitignore names, such as translations and _version.py.
    is_archive = (root / "PKG-INFO").is_file() and not (root / ".git").exists()
    for file in _walk(root, _inherited_ignores(root), home, is_archive):
        path = file.relative_to(root).as_posix()
        if entry := folders.inspect(root, path):
            files[path] = entry
            size += entry.size
            snapshots.check_totals(len(files), size)
        else:
            left_out.append(path)
    return files, left_out


def _walk(folder: Path, ignores: Ignores, home: Path, is_archive: bool) -> Iterator[Path]:
    ignores = ignores + read_ignores(folder, ".gitignore")
    for item in sorted(folder.iterdir()):
        is_folder = item.is_dir() and not item.is_symlink()
        shipped = is_archive and not item.name.startswith(".")
        if item.name in _NEVER_SENT or item == home or (not shipped and is_ignored(item, is_folder, ignores)):
            continue
        if not is_folder:
            yield item
        elif not (item / "pyvenv.cfg").exists():
            yield from _walk(item, ignores, home, is_archive)


def _inherited_ignores(root: Path) -> Ignores:
    """The rules of the repository around the folder, but for any that leave out the very folder asked for."""
    top = next((path for path in (root, *root.parents) if (path / ".git").exists()), root)
    between = [path for path in reversed(root.parents) if path.is_relative_to(top)]
    found = read_ignores(top, ".git/info/exclude") + [
        x for path in between for x in read_ignores(path, ".gitignore")
    ]
    return [
        (base, GitIgnoreSpec([x for x in spec.patterns if not x.match_file(f"{root.relative_to(base)}/")]))
        if base != root
        else (base, spec)
        for base, spec in found
    ]
