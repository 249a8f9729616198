"""Turns the changes of a run in memory into rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import pydantic_core

from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.store import formats, tables
from crewline.orchestrator.store.indexing import RunIndexer
from crewline.orchestrator.store.journal import Write, not_stored
from crewline.protocol.errors import CrewlineError


class RunWriter:
    """The journal's source for one run. It writes each large value once, and deletes it when no step holds it."""

    def __init__(self, run: RunState, stored_format: int = tables.FORMAT) -> None:
        self.refusal: Exception | None = None
        """Why a change was not stored. From then on the run in memory is ahead of the store, and of no more use."""
        self.on_refusal: Callable[[CrewlineError], None] = lambda _: None
        self.unsaved_requests: dict[str, str] = {}
        """The digests of the commands that have been applied, by their request ids."""
        self._run = run
        self._indexer = RunIndexer(run)
        self.is_upgrade = stored_format != tables.FORMAT
        """The stored steps are in an earlier format, so the first write replaces them all."""
        self._keys: dict[str, set[str]] = {}
        self._holders = Counter[str]()
        if not self.is_upgrade:
            for step in run.steps.values():
                self._note(step)

    def add_changes(self, write: Write) -> None:
        run = self._run
        if self.refusal or run.changes is None:
            return
        changes, run.changes, run_id = run.changes, None, run.record.id
        steps = list((run.steps if self.is_upgrade else changes.steps).values())
        write.add_run(run.record, changes.events, approvals=len(run.asking), needs_waking=run.needs_waking)
        self._indexer.add_changes(write, steps, is_upgrade=self.is_upgrade)
        self.is_upgrade = False
        if changes.documents:
            write.add(tables.documents, run_id, name=changes.documents, body=changes.documents.values())
        write.rows[tables.steps] = [
            {"run_id": run_id, "position": x.position, "body": formats.write_step(x)} for x in steps
        ]
        write.add_snapshots(run_id, {snapshot for step in steps for snapshot in step.snapshots()})
        if requests := self.unsaved_requests:
            self.unsaved_requests = {}
            write.add(tables.requests, run_id, request_id=requests, digest=requests.values())
        self._add_payloads(write, steps)
        if changes.signals:
            write.rows[tables.signals] = [vars(x) | {"run_id": run_id} for x in changes.signals.values() if x]
            if read := [sequence for sequence, signal in changes.signals.items() if signal is None]:
                write.delete(tables.signals.c.sequence, run_id, read)

    def changes_refused(self, error: Exception) -> None:
        self.refusal = self.refusal or error
        self.on_refusal(not_stored(self.refusal))

    def _add_payloads(self, write: Write, steps: list[Step]) -> None:
        new = {x.key: x for step in steps for x in step.payloads() if x.key and x.key not in self._holders}
        released = {key for step in steps for key in self._note(step)}
        run_id, table = self._run.record.id, tables.payloads
        if new:
            write.add(table, run_id, key=new, body=map(_as_json, new.values()))
        if unused := [key for key in released if self._holders[key] == 0]:
            for key in unused:
                del self._holders[key]
            write.delete(table.c.key, run_id, unused)

    def _note(self, step: Step) -> set[str]:
        """Count the payloads that a step holds now, and return the keys of those that it has let go."""
        before, now = self._keys.pop(step.id, set()), {x.key for x in step.payloads() if x.key}
        if now:
            self._keys[step.id] = now
        if now != before:
            self._holders.update(now - before)
            self._holders.subtract(before - now)
        return before - now


def _as_json(payload: Payload) -> str:
    return pydantic_core.to_json(payload.value).decode()
