"""An attempt's temporary folder, kept in step with the orchestrator's view of it."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crewline.protocol import folders, snapshots
from crewline.protocol.scratch import Scratch
from crewline.protocol.snapshots import Entry
from crewline.sdk._link import Link
from crewline.v1.agent_pb2 import AgentMessage, Log, ReadFiles
from crewline.v1.values_pb2 import FileChunk

# A file's times can stay the same across writes that fall within one tick of the file system's clock.
_TICK_NS = 2_000_000_000


class Workspace:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._folder: Scratch | None = None
        self._known: dict[str, Entry] = {}
        self._hashes: dict[str, tuple[tuple[int, int], str]] = {}
        self._left_out: set[str] = set()
        self._turn = asyncio.Lock()

    @property
    def root(self) -> Path:
        self._folder = self._folder or Scratch()
        return self._folder.path

    async def fetch(self, paths: Sequence[str] = ()) -> None:
        """Copy these files, or all of them, from the orchestrator."""
        writer = folders.FolderWriter(self.root)

        async def write(chunk: FileChunk) -> None:
            await asyncio.to_thread(writer.write, chunk)

        async with self._turn:
            edited = await asyncio.to_thread(self._edited, paths)
            await self._link.ask(AgentMessage(read_files=ReadFiles(paths=paths)), write)
            self._known = dict(snapshots.apply(self._known, writer.written))
        snapshots.refuse_clashes(path for path, entry in edited.items() if entry != self._known.get(path))

    async def send_changes(self) -> None:
        if self._folder is None:
            return
        async with self._turn:
            files, left_out = await asyncio.to_thread(self._scan)
            for path, entry in snapshots.diff(self._known, files).items():
                for chunk in folders.read_chunks(self.root, path, entry):
                    await self._link.send(AgentMessage(file=chunk))
            self._known = files
            if unreported := sorted(left_out - self._left_out):
                text = f"not kept, being special files or links that leave the workspace: {', '.join(unreported)}"
                await self._link.send(AgentMessage(log=Log(level="warning", message=text)))
            self._left_out = left_out

    async def remove(self) -> None:
        if self._folder:
            await self._folder.remove_in_thread()

    def _edited(self, paths: Sequence[str]) -> dict[str, Entry | None]:
        """Those of these paths that the skill has changed since its files were last sent."""
        files = self._scan()[0] if paths else {}
        return {path: files.get(path) for path in paths if files.get(path) != self._known.get(path)}

    def _scan(self) -> tuple[dict[str, Entry], set[str]]:
        root, size = self.root, 0
        files: dict[str, Entry] = {}
        left_out: set[str] = set()
        waiting = [""]
        while waiting:
            prefix = waiting.pop()
            for item in list(os.scandir(root / prefix)):
                path = prefix + item.name
                if item.is_dir(follow_symlinks=False):
                    waiting.append(f"{path}/")
                elif entry := folders.inspect(root, path):
                    files[path] = entry
                    size += entry.size
                    snapshots.check_totals(len(files), size)
                else:
                    left_out.add(path)
        return {path: self._hashed(root, path, entry) for path, entry in files.items()}, left_out

    def _hashed(self, root: Path, path: str, entry: Entry) -> Entry:
        if entry.link_target:
            return entry
        info = (root / path).stat()
        signature, sha256 = self._hashes.get(path, (None, ""))
        if signature != (info.st_ino, info.st_ctime_ns):
            settled = time.time_ns() - info.st_ctime_ns > _TICK_NS
            sha256 = folders.digest(root / path)
            if settled:
                self._hashes[path] = ((info.st_ino, info.st_ctime_ns), sha256)
        return replace(entry, sha256=sha256)
