"""The files of one attempt, as the orchestrator sees them."""

from __future__ import annotations

from crewline.orchestrator.records import Step
from crewline.orchestrator.store.files import FileStore, Intake
from crewline.protocol import snapshots
from crewline.protocol.snapshots import Files


class WorkingFiles:
    def __init__(self, store: FileStore, base: Files, files: Files, snapshot: str, merged: list[str]) -> None:
        self.base = base
        self.files = files
        self.merged_calls = list(merged)
        self.intake = Intake(store)
        self._store = store
        self._saved = (files, snapshot)

    @property
    def snapshot(self) -> str:
        """The id of the files as last saved."""
        return self._saved[1]

    async def save(self) -> tuple[Files, str]:
        """Apply what the agent has sent, and store the result."""
        changes = snapshots.keep_private(await self.intake.take(), self.base, self.files)
        files = self.files = snapshots.apply(self.files, changes)
        if files is not self._saved[0]:
            self._saved = (files, await self._store.save(files))
        return self._saved

    async def merge_call(self, call: Step) -> list[str]:
        """Take over what a completed call changed, and return those paths."""
        if call.snapshot is None or call.snapshot == call.base_snapshot or call.id in self.merged_calls:
            return []
        base, changed = (
            await self._store.load(call.base_snapshot or ""),
            await self._store.load(call.snapshot),
        )
        self.files = snapshots.merge(base, changed, self.files)
        self.merged_calls.append(call.id)
        return sorted(snapshots.diff(base, changed))
