"""The files of one attempt, as the orchestrator sees them."""

from __future__ import annotations

import asyncio
from collections import OrderedDict
from collections.abc import Sequence

from crewline.orchestrator.attempts.uploads import FileStorage, UploadBuffer
from crewline.orchestrator.core.step import Step
from crewline.protocol import snapshots
from crewline.protocol.snapshots import Files

_MAX_CACHED = 4


class Listings:
    """The snapshots that one run has used last. Its steps mostly start from the same few."""

    def __init__(self, store: FileStorage) -> None:
        self.store = store
        self._cached = OrderedDict[str, Files]()
        self._loading = asyncio.Lock()

    async def load(self, snapshot: str | None) -> Files:
        if not snapshot:
            return {}
        async with self._loading:
            return self.remember(snapshot, self._cached.get(snapshot) or await self.store.load(snapshot))

    async def save(self, files: Files) -> str:
        snapshot = await self.store.save(files)
        self.remember(snapshot, files)
        return snapshot

    def remember(self, snapshot: str, files: Files) -> Files:
        self._cached[snapshot] = files
        self._cached.move_to_end(snapshot)
        if len(self._cached) > _MAX_CACHED:
            self._cached.popitem(last=False)
        return files


class WorkingFiles:
    """What the step started from, with what its agent has sent and its nested calls have changed."""

    def __init__(
        self, listings: Listings, base: Files, files: Files, snapshot: str, merged: Sequence[str]
    ) -> None:
        self.files = files
        self.merged_calls = list(merged)
        self.uploads = UploadBuffer(listings.store)
        self._base = base
        self._listings = listings
        self._saved = (files, snapshot)

    @classmethod
    async def of(cls, step: Step, listings: Listings) -> WorkingFiles:
        snapshot = step.own_snapshot
        base, files = await listings.load(step.base_snapshot), await listings.load(snapshot)
        return cls(listings, base, files, snapshot, step.saved.merged_calls)

    @property
    def snapshot(self) -> str:
        """The id of the files as last saved."""
        return self._saved[1]

    async def save(self) -> str:
        """Apply what the agent has sent, store the result, and return its id."""
        changes = snapshots.keep_private(await self.uploads.take(), self._base, self.files)
        files = self.files = snapshots.apply(self.files, changes)
        if files is not self._saved[0]:
            self._saved = (files, await self._listings.save(files))
        return self.snapshot

    async def merge_call(self, call: Step) -> list[str]:
        """Take over what a completed call changed, and return those paths."""
        if call.snapshot is None or call.snapshot == call.base_snapshot or call.id in self.merged_calls:
            return []
        base, changed = (
            await self._listings.load(call.base_snapshot),
            await self._listings.load(call.snapshot),
        )
        self.files = snapshots.merge(base, changed, self.files)
        self.merged_calls.append(call.id)
        return sorted(snapshots.diff(base, changed))
