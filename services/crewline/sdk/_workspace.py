"""An attempt's temporary folder, kept in step with the orchestrator's view of it."""

from __future__ import annotations

import asyncio
import hashlib
import threading
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from crewline.files import folders
from crewline.files.scratch import Scratch
from crewline.files.writing import FolderWriter
from crewline.protocol import bundles, snapshots
from crewline.protocol.errors import FileConflict
from crewline.protocol.limits import CHUNK_BYTES
from crewline.protocol.masking import mask
from crewline.protocol.snapshots import Changes, Entry
from crewline.sdk._cancelling import see_through
from crewline.sdk._link import Link
from crewline.sdk._scan import GONE, Scanner
from crewline.v1.agent_pb2 import AgentMessage, Log, ReadFiles
from crewline.v1.values_pb2 import FileChunk

_SEND_TRIES = 5


class Workspace:
    """An attempt's files: fetches them, and sends what the skill changes.

    Any method may be cancelled at any point. No file is then half sent, and no call's changes are half applied.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self._folder: Scratch | None = None
        self._downloads: Scratch | None = None
        self._download_count = 0
        self._scanner = Scanner()
        self._known: dict[str, Entry] = {}
        """The files as the orchestrator has them."""
        self._sent: list[str] = []
        """Each path that has been sent, in order."""
        self._unfetched: set[str] = set()
        """Paths that calls have changed, and that the folder has not caught up with."""
        self._left_out: set[str] = set()
        self._lock = asyncio.Lock()
        self._making_folder = threading.Lock()

    @property
    def root(self) -> Path:
        with self._making_folder:
            self._folder = self._folder or Scratch()
        return self._folder.path

    @property
    def made_root(self) -> str:
        """Empty if nothing has needed the folder yet."""
        return str(self._folder.path) if self._folder else ""

    @property
    def is_unused(self) -> bool:
        return self._folder is None and self._downloads is None

    async def fetch_all(self) -> None:
        writer = await self._download(self.root, ())
        self._known = {path: entry for path, entry in writer.written.items() if entry}
        self._scanner.learn(self._known, writer.stamps)

    def note_call(self, answer: AgentMessage) -> None:
        self._unfetched.update(answer.response.changed_paths)

    async def fetch_call(self, answer: AgentMessage, sent_before: int) -> None:
        """Take over a call's changes, all or none, and those of any call that the skill gave up on.

        `sent_before` is what `send_changes` returned before the call.
        """
        self.note_call(answer)
        if not self._unfetched:
            return
        async with self._transfer():
            if not (paths := sorted(self._unfetched)):
                return
            self._downloads = self._downloads or Scratch()
            self._download_count += 1
            staging = self._downloads.path / str(self._download_count)
            staging.mkdir()
            changes = (await self._download(staging, paths)).written
            apply = partial(self._apply, staging, changes, {*answer.response.changed_paths}, sent_before)
            await see_through(asyncio.get_running_loop().run_in_executor(None, apply))

    async def send_changes(self) -> int:
        """Send what has changed, and return a count of the paths sent so far.

        A request that is sent with no `await` after this returns comes before any other task's next file.
        """
        if self._folder is None:
            return 0
        async with self._transfer():
            for tries_left in reversed(range(_SEND_TRIES)):
                files, left_out = await asyncio.to_thread(self._scanner.scan, self.root)
                is_settled = True
                for path, entry in snapshots.diff(self._known, files).items():
                    try:
                        await self._send(path, entry)
                    except (FileConflict, *GONE) as error:
                        if isinstance(error, FileConflict) and not tries_left:
                            raise
                        is_settled = False
                if is_settled:
                    break
            unreported, self._left_out = sorted(left_out - self._left_out), left_out
            if unreported:
                text = f"not kept, being special files or links that leave the workspace: {', '.join(unreported)}"
                await self._link.send(AgentMessage(log=Log(level="warning", message=mask(text))))
            return len(self._sent)

    async def remove(self) -> None:
        if made := [x for x in (self._folder, self._downloads) if x]:
            # A cancel leaves these running. Tasks would be cancelled when a test's event loop ends.
            await asyncio.wait([asyncio.get_running_loop().run_in_executor(None, x.remove) for x in made])

    @asynccontextmanager
    async def _transfer(self) -> AsyncIterator[None]:
        with self._link.idleness.busy():
            async with self._lock:
                yield

    async def _send(self, path: str, entry: Entry | None) -> None:
        self._sent.append(path)
        self._known.pop(path, None)
        # The file may have changed since the scan, so what counts is the hash of the bytes that go.
        content = hashlib.sha256()

        def read() -> Iterator[FileChunk]:
            for chunk in folders.read_chunks(root, path, entry):
                content.update(chunk.data)
                yield chunk

        root, chunks, is_large = self.root, read(), entry is not None and entry.size > CHUNK_BYTES
        try:
            while chunk := await asyncio.to_thread(next, chunks, None) if is_large else next(chunks, None):
                await self._link.send(AgentMessage(file=(last := chunk)))
        except BaseException:
            # A `deleted` chunk drops the bytes sent so far. The next save sends the file again.
            self._link.post(AgentMessage(file=FileChunk(path=path, deleted=True)))
            raise
        if entry:
            size = last.offset + len(last.data)
            self._known[path] = (
                entry if entry.link_target else folders.entry_of(last, content.hexdigest(), size)
            )

    async def _download(self, folder: Path, paths: Collection[str]) -> FolderWriter:
        writer = FolderWriter(folder, ignore_umask=True)

        def write(message: FileChunk) -> None:
            for chunk in bundles.unpack(message):
                writer.write(chunk)

        request = AgentMessage(read_files=ReadFiles(paths=paths, bundles=True))
        await self._link.ask(request, on_file=lambda message: asyncio.to_thread(write, message))
        return writer

    def _apply(self, staging: Path, changes: Changes, own: set[str], sent_before: int) -> None:
        """Move a call's downloaded changes into the folder.

        It blocks. `own` are the paths of the call that is returning.
        """
        files, _ = self._scanner.scan(self.root)
        edited = {path for path in changes if files.get(path) not in (self._known.get(path), changes[path])}
        # A file that the skill sent while the call ran may have replaced the call's on the orchestrator.
        snapshots.refuse_clashes(own & {*edited, *self._sent[sent_before:]})
        # On a path of a call that it gave up on, the skill's own change stands.
        wanted = {path: entry for path, entry in changes.items() if path not in edited}
        snapshots.apply(files, wanted)
        writer = FolderWriter(self.root, ignore_umask=True)
        for path, entry in wanted.items():
            if files.get(path) != entry:
                writer.move_in(staging, path, entry)
        self._known = {path: entry for path, entry in {**self._known, **changes}.items() if entry}
        self._unfetched.difference_update(changes)
