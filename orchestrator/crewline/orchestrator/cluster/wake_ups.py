"""DBOS decides when, and on which replica, a run that no actor holds gets one.

A wake-up is a DBOS workflow in one queue. It waits there by priority or for its delay, and lasts for as long as its
actor does, so DBOS gives no replica more than it can hold. It is queued in the transaction that notes its id in the
run's row, so a run and its wake-up cannot disagree.

A schedule's next tick is a delayed workflow in a second queue, kept in the same way.

Steps are not DBOS steps: a step's result, its files and its event must be stored together, which the journal does.
"""

from __future__ import annotations

import asyncio
import contextvars
import logging
import secrets
import time
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus

from crewline.orchestrator.core.records import Run
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.journal import Statement
from crewline.orchestrator.store.opening import starting
from crewline.orchestrator.store.tables import replicas, runs
from crewline.protocol.states import Priority, State

_APPLICATION = "crewline"
# DBOS runs only the workflows of its own version, which by default changes with every release.
_VERSION = "2"
_QUEUE = "runs"
_WORKFLOW = "wake_up"
# Ticks have a queue of their own, so that they are on time while the replicas are full.
_TICK_QUEUE = "schedules"
_TICK = "tick"
_DELETED_AT_ONCE = 200
_RANKS = {priority: rank for rank, priority in enumerate(Priority)}

Wake = Callable[[str, str], Coroutine[Any, Any, None]]
"""Works on a run, given its id and the wake-up's, until it has nothing to do for now."""

Tick = Callable[[str, str], Coroutine[Any, Any, None]]
"""Carries out a tick of a schedule, given its workflow's name and the tick's id."""


class WakeUps:
    """The only user of DBOS."""

    def __init__(self, database: Database, capacity: int) -> None:
        self._database = database
        self._capacity = capacity
        # It is new at every start, so DBOS itself never resumes a workflow. `recovery` is the one way back.
        self._executor = database.replica or secrets.token_hex(6)

    @asynccontextmanager
    async def running(self, wake: Wake, tick: Tick) -> AsyncIterator[None]:
        """Start DBOS on this event loop."""

        @DBOS.workflow(name=_WORKFLOW)
        async def workflow(run_id: str) -> None:
            # In a context of its own, so that nothing in the run is taken for a step of this workflow.
            await asyncio.create_task(wake(run_id, DBOS.workflow_id or ""), context=contextvars.Context())

        @DBOS.workflow(name=_TICK)
        async def tick_workflow(name: str) -> None:
            await asyncio.create_task(tick(name, DBOS.workflow_id or ""), context=contextvars.Context())

        # With a handler there, DBOS adds none of its own and its lines reach the process's JSON log.
        logging.getLogger("dbos").addHandler(logging.NullHandler())
        engine, serializer = self._database.engine, DBOSPortableJSONSerializer()
        DBOS(
            config={
                "name": _APPLICATION,
                "application_version": _VERSION,
                "executor_id": self._executor,
                "system_database_url": str(engine.url.set(query={})),
                "system_database_engine": engine,
                "serializer": serializer,
                "use_listen_notify": False,
                "max_executor_threads": 16,
                "log_level": "ERROR",
            }
        )
        try:
            with starting(engine.url):
                DBOS.launch()
                await DBOS.register_queue_async(
                    _QUEUE, worker_concurrency=self._capacity, on_conflict="always_update"
                )
                self._client = DBOSClient(
                    system_database_engine=engine, serializer=serializer, application_name=_APPLICATION
                )
                await DBOS.register_queue_async(_TICK_QUEUE, on_conflict="always_update")
            yield
        finally:
            DBOS.destroy(destroy_registry=True)
            # DBOS made its own threads the loop's default, and has just shut them down.
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())

    def queue(self, run: Run, condition: sa.ColumnElement[bool], at: float = 0) -> Statement:
        """Leave a run unclaimed and with a new wake-up, if its row meets the condition. It is safe to repeat."""
        wake_up = f"{run.id}:{secrets.token_hex(8)}"
        options: EnqueueOptions = {
            "workflow_name": _WORKFLOW,
            "queue_name": _QUEUE,
            "workflow_id": wake_up,
            "app_version": _VERSION,
            # Within one priority, runs that have begun go before new ones.
            "priority": 1 + 2 * _RANKS[run.priority] + (run.state is State.PENDING),
        }
        note = sa.update(runs).where(runs.c.id == run.id, condition).values(replica=None, wake_up=wake_up)

        def execute(connection: sa.Connection) -> None:
            if connection.execute(note).rowcount:
                self._enqueue(connection, options, run.id, at)

        return execute

    def queue_tick(self, connection: sa.Connection, name: str, at: float) -> str:
        """Queue a schedule's tick in this transaction, and return its id."""
        tick = f"{_TICK}:{secrets.token_hex(8)}"
        options: EnqueueOptions = {
            "workflow_name": _TICK,
            "queue_name": _TICK_QUEUE,
            "workflow_id": tick,
            "app_version": _VERSION,
        }
        self._enqueue(connection, options, name, at)
        return tick

    def _enqueue(self, connection: sa.Connection, options: EnqueueOptions, argument: str, at: float) -> None:
        if (delay := at - time.time()) > 0:
            options = options | {"delay_seconds": delay}
        self._client.enqueue_in_transaction(connection, options, argument)

    def poll(self) -> None:
        """Have this replica look at the queue now, and not at its next poll."""
        DBOS.wake_queue(_QUEUE)

    async def alive(self, wake_ups: Sequence[str]) -> set[str]:
        """Those that DBOS will yet run, or is running."""
        statuses = ["DELAYED", "ENQUEUED", "PENDING"]
        found = await self._list(workflow_ids=list(wake_ups), status=statuses) if wake_ups else []
        return {workflow.workflow_id for workflow in found}

    async def count_due(self, limit: int) -> int:
        """How many are running, or wait only for room."""
        return len(await self._list(status=["ENQUEUED", "PENDING"], name=_WORKFLOW, limit=limit))

    async def delete_orphans(self) -> list[str]:
        """Delete the wake-ups that a replica had taken when it died or that failed, and return their ids."""
        taken = await self._list(status=["PENDING", "ERROR"])
        # Read afterwards, so that a replica which has just joined is not taken for one that is gone.
        alive = await self._database.run(lambda connection: set(connection.scalars(sa.select(replicas.c.id))))
        orphans = [x for x in taken if x.status == "ERROR" or x.executor_id not in {*alive, self._executor}]
        await self._delete(orphans)
        return [orphan.workflow_id for orphan in orphans]

    async def delete_finished(self) -> None:
        """Delete the wake-ups and ticks that have done their work. Nothing reads them again."""
        while finished := await self._list(status="SUCCESS", limit=_DELETED_AT_ONCE):
            await self._delete(finished)
            if len(finished) < _DELETED_AT_ONCE:
                return

    async def forget(self, run_ids: Collection[str]) -> None:
        """Delete what DBOS keeps of runs that have been pruned."""
        prefixes = [f"{run_id}:" for run_id in run_ids]
        await self._delete(
            await self._list(workflow_id_prefix=prefixes, status=["SUCCESS", "ERROR", "DELAYED"])
        )

    async def _list(self, **filters: Any) -> list[WorkflowStatus]:
        return await self._database.persist(
            lambda: DBOS.list_workflows_async(load_input=False, load_output=False, **filters)
        )

    async def _delete(self, workflows: list[WorkflowStatus]) -> None:
        if ids := [workflow.workflow_id for workflow in workflows]:
            await self._database.persist(lambda: DBOS.delete_workflows_async(ids))
