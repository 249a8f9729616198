"""DBOS decides which runs a process is driving, and starts them again after a crash.

Each stretch of a run, from a start or a resume to the next pause or the end, is one DBOS workflow. It is
started before the change that gives the run work is stored, so no stored run has work and no workflow. A
paused run has none, and costs nothing.

Steps are not DBOS steps. A step's result, its files and its event must be stored together or not at all, so
they go in one transaction of the journal, and a recovered workflow reads them back instead of replaying.
"""

from __future__ import annotations

import asyncio
import contextvars
import logging
import uuid
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID

from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.opening import starting
from crewline.protocol.errors import DatabaseUnusable

# DBOS recovers only the workflows of its own version, which by default changes with every release.
_VERSION = "1"
_RECOVERY_QUEUE = "_dbos_internal_queue"

_EXECUTORS_GONE = sa.text(
    "SELECT DISTINCT executor_id FROM dbos.workflow_status"
    " WHERE status = 'PENDING' AND executor_id NOT IN (SELECT id FROM crewline_replicas)"
)


class Durable:
    def __init__(self, database: Database, drive: Callable[[str], Coroutine[Any, Any, None]]) -> None:
        @DBOS.workflow(name="drive", max_recovery_attempts=None)
        async def workflow(run_id: str) -> None:
            try:
                # In a context of its own, so that nothing in the run is taken for a step of this workflow.
                await asyncio.create_task(drive(run_id), context=contextvars.Context())
            except DatabaseUnusable as error:
                database.room.halt(error)
                # A cancelled workflow stays pending, so the run goes on once the database is mended.
                raise asyncio.CancelledError from None

        self._database = database
        self._workflow = workflow

    async def start(self, run_id: str) -> None:
        async def attempt() -> None:
            with SetWorkflowID(f"{run_id}:{uuid.uuid4().hex}"):
                await DBOS.start_workflow_async(self._workflow, run_id)

        self._database.room.check_not_halted()
        await self._database.persist(attempt)

    async def forget(self, run_ids: Sequence[str]) -> None:
        """Delete the finished workflows of these runs."""

        async def attempt() -> None:
            finished = await DBOS.list_workflows_async(
                workflow_id_prefix=[f"{run_id}:" for run_id in run_ids],
                status=["SUCCESS", "ERROR"],
                load_input=False,
                load_output=False,
            )
            await DBOS.delete_workflows_async([workflow.workflow_id for workflow in finished])

        await self._database.persist(attempt)

    async def take_over(self) -> bool:
        """Have the workflows of replicas that are gone started again, and say whether there were any."""
        if gone := await self._database.run(lambda connection: list(connection.scalars(_EXECUTORS_GONE))):
            await self._database.persist(lambda: DBOS.recover_workflows_async(gone))
            self.hurry()
        return bool(gone)

    def hurry(self) -> None:
        """Look for recovered workflows now, and not at the next poll."""
        DBOS.wake_queue(_RECOVERY_QUEUE)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Start DBOS on this event loop. It recovers unfinished workflows in the background."""
        # With a handler there, DBOS adds none of its own and its lines reach the process's JSON log.
        logging.getLogger("dbos").addHandler(logging.NullHandler())
        database = self._database
        DBOS(
            config={
                "name": "crewline",
                "application_version": _VERSION,
                "executor_id": database.replica or "local",
                "system_database_url": str(database.engine.url.set(query={})),
                "system_database_engine": database.engine,
                "serializer": DBOSPortableJSONSerializer(),
                "use_listen_notify": False,
                "max_executor_threads": 16,
                "log_level": "ERROR",
            }
        )
        try:
            with starting(database.engine.url):
                DBOS.launch()
            yield
        finally:
            DBOS.destroy(destroy_registry=True)
            # DBOS made its own threads the loop's default, and has just shut them down.
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())
