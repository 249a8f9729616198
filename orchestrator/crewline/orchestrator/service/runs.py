"""Changing and deleting runs."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

from crewline.orchestrator.attempts.environments import Environments
from crewline.orchestrator.cluster.mailbox import Message
from crewline.orchestrator.runtime.engine import Engine
from crewline.orchestrator.service.answers import IN_CHILD
from crewline.orchestrator.service.commands import Answer, AnswerValue, Command, Resume, Retry
from crewline.orchestrator.store import Store, pruning
from crewline.orchestrator.store.files import KEPT_SECONDS
from crewline.protocol.errors import CrewlineError

_MAX_SECONDS_TO_TELL_PARENTS = 10


@dataclass(frozen=True)
class Pruned:
    runs: int
    files: int
    bytes: int
    warning: str


class RunService:
    def __init__(self, store: Store, engine: Engine, environments: Environments) -> None:
        self._store = store
        self._engine = engine
        self._environments = environments

    async def apply(self, run_id: str, command: Command, request_id: str, caller: str) -> None:
        """Return once the change is durable. A command that comes again with its request id changes nothing."""
        self._store.guard.check()
        while True:
            message = Message(
                run_id=run_id, request_id=request_id, caller=caller, command=command.model_dump_json()
            )
            try:
                await self._store.guard.carry_out(self._engine.change(message))
                break
            except CrewlineError as error:
                if error.code != IN_CHILD:
                    raise
                run_id, command = error.details["run_id"], command.model_copy(update={"step_id": ""})
        if isinstance(command, Answer | AnswerValue | Retry | Resume):
            with suppress(TimeoutError):
                async with asyncio.timeout(_MAX_SECONDS_TO_TELL_PARENTS):
                    await self._until_parents_know(run_id)

    async def _until_parents_know(self, run_id: str) -> None:
        """A parent that is read right after its child was answered must not still show the question."""
        while run_id:
            with self._store.signals.watch(run_id) as committed:
                while True:
                    committed.clear()
                    record = await self._store.runs.record(run_id)
                    if not (record.parent and record.parent.owes_report):
                        break
                    await committed.wait()
            run_id = record.parent_run_id

    async def prune(self, ended_before: float, session_id: str) -> Pruned:
        with self._store.guard.refusing():
            count = 0
            async for run_ids in self.delete_runs(ended_before, session_id, spare_owing=False):
                count += len(run_ids)
                await self._engine.wake_ups.forget(run_ids)
            files, size = await self.delete_unused_files()
            return Pruned(
                count, files, size, await self._store.database.erase_deleted() if count or files else ""
            )

    async def delete_runs(
        self, ended_before: float, session_id: str, *, spare_owing: bool
    ) -> AsyncIterator[list[str]]:
        """Yields their ids, in batches. Each run has a transaction of its own, so that open runs are not held up."""
        database = self._store.database
        condition = pruning.prunable(ended_before, session_id, spare_owing=spare_owing)
        while run_ids := await pruning.next_runs(database, condition):
            deleted = []
            for run_id in run_ids:
                # Under the run's lock, so that a retry finds the run whole or not at all.
                async with self._engine.actors.lock(run_id):
                    if await pruning.delete_run(database, run_id, condition):
                        deleted.append(run_id)
            if deleted:
                yield deleted

    async def delete_unused_files(self) -> tuple[int, int]:
        """Returns their count and size."""
        database = self._store.database
        self._environments.prune(await pruning.oldest_start(database) - KEPT_SECONDS)
        return await pruning.delete_unused_files(database, await self._engine.oldest_start())
