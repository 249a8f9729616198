"""The actors of this replica: making one, deciding whether it may work now, and letting it go."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import weakref
from collections.abc import Coroutine, Iterator
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from crewline.orchestrator.attempts.dispatch import Agents
from crewline.orchestrator.cluster.wake_ups import WakeUps
from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.records import Failure, Run, Unreadable
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.runtime import faults, observing
from crewline.orchestrator.runtime.actor import Actor
from crewline.orchestrator.runtime.recent import RecentRuns
from crewline.orchestrator.runtime.stored_runs import StoredRuns
from crewline.orchestrator.store import Store
from crewline.orchestrator.store.runs import Loaded
from crewline.orchestrator.store.signals import RUNS_QUEUED
from crewline.orchestrator.store.tables import FORMAT, runs
from crewline.orchestrator.store.writing import RunWriter
from crewline.protocol.errors import CrewlineError, DatabaseUnusable, NotFound
from crewline.protocol.states import State

_log = logging.getLogger("crewline.engine")

# Past its capacity, a replica still starts runs that would not be last in line, up to this many times as many.
_OVERFLOW = 8
# DBOS wakes a run up to two seconds late, so the end of a long delay is timed by the run's actor.
_WAKE_EARLY_SECONDS = 3


class Actors:
    """A run that has work is either held by an actor or has a wake-up. Hold its `lock` to get or drop its actor."""

    def __init__(
        self, store: Store, agents: Agents, wake_ups: WakeUps, others: StoredRuns, capacity: int
    ) -> None:
        self.draining = False
        self._store, self._agents, self._wake_ups = store, agents, wake_ups
        self._others, self._capacity = others, capacity
        self._actors: dict[str, Actor] = {}
        self._admitted: set[str] = set()
        self._supervisors: set[asyncio.Task[None]] = set()
        self._locks = weakref.WeakValueDictionary[str, asyncio.Lock]()
        self._recent = RecentRuns()
        observing.ACTIVE.set_function(lambda: len(self._admitted))

    def __contains__(self, run_id: object) -> bool:
        return run_id in self._actors

    def __iter__(self) -> Iterator[Actor]:
        return iter(list(self._actors.values()))

    def __len__(self) -> int:
        return len(self._actors)

    def get(self, run_id: str) -> Actor | None:
        return self._actors.get(run_id)

    def lock(self, key: str) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    def make(self, run: RunState, stored_format: int = FORMAT) -> Actor:
        store, writer = self._store, RunWriter(run, stored_format)
        return Actor(run, store.files, self._agents, self._others, store=store, writer=writer)

    async def load(self, run_id: str) -> Actor:
        """An actor for a run that this replica has just claimed. One that cannot be read is ended."""
        recent = self._recent.take(run_id)
        if recent and recent.record == await self._store.runs.record(run_id):
            actor = self.make(recent)
            actor.feed(inputs.Tick())
            return actor
        loaded = await self._read(run_id)
        actor = self.make(loaded.run, loaded.format)
        # If the core fails on it, its supervisor deals with that.
        with suppress(CrewlineError):
            actor.feed(inputs.Load())
        return actor

    def supervise(self, actor: Actor, *, woken: bool = False, has_ended: bool = False) -> asyncio.Task[None]:
        """Let an actor work if there is room, until it is idle. DBOS has found room for one that it has `woken`."""
        run_id = actor.run.record.id
        self._actors[run_id] = actor
        if not (self.draining or actor.is_idle) and (woken or self._has_room(actor.run)):
            self._admitted.add(run_id)
        return self._spawn(self._supervise(actor, has_ended))

    async def release(self, run: Run, *, wake_at: float | None) -> None:
        """Give up the claim. It goes in a later transaction than the run's last change, which may be repeated."""
        store, replica = self._store, self._store.fence.replica
        store.event_cache.drop(run.id)
        ours = runs.c.replica.is_not_distinct_from(replica)
        if wake_at is not None:
            keys = [] if wake_at else [RUNS_QUEUED]
            await store.journal.include(run.id, self._wake_ups.queue(run, ours, wake_at), *keys).wait()
        elif replica:
            statement = sa.update(runs).where(runs.c.id == run.id, ours).values(replica=None)
            await store.journal.include(run.id, lambda connection: connection.execute(statement)).wait()

    async def release_unchanged(self, run_id: str) -> None:
        """For a claimed run whose actor was dropped. A wake-up that came meanwhile has found it held."""
        with suppress(NotFound):
            record = await self._store.runs.record(run_id)
            # Even one that has ended may still have to tell its parent, or to leave its line.
            is_done = record.state.ended and not self._store.fence.replica
            await self.release(record, wake_at=None if is_done else 0)

    def start_draining(self) -> None:
        self.draining = True
        for actor in self:
            with suppress(CrewlineError):
                actor.feed(inputs.Drain())

    async def finish_draining(self, seconds: float) -> None:
        """Give the attempts under way this long. What is left is recovered, here or elsewhere, as after a crash."""
        self.start_draining()
        if supervisors := list(self._supervisors):
            await asyncio.wait(supervisors, timeout=seconds)
            for supervisor in supervisors:
                supervisor.cancel()
            await asyncio.gather(*supervisors, *(actor.stop() for actor in self), return_exceptions=True)
        with suppress(TimeoutError):
            async with asyncio.timeout(5):
                await asyncio.gather(*(actor.flush() for actor in self), return_exceptions=True)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work, context=contextvars.Context())
        self._supervisors.add(task)
        task.add_done_callback(self._supervisors.discard)
        return task

    def _has_room(self, run: RunState) -> bool:
        active, record, queues = len(self._admitted), run.record, self._agents.queues
        if active < self._capacity or record.state.ended or record.state is State.PAUSED:
            return True
        # The runs that fill this replica may all be waiting for other agents, or have a lower priority.
        needed = (queues[name] for name in run.plan.workflow.agents() if name in queues)
        return active < _OVERFLOW * self._capacity and not any(
            x.would_be_last(record.priority) for x in needed
        )

    async def _supervise(self, actor: Actor, has_ended: bool) -> None:
        run_id = actor.run.record.id
        try:
            if await self._see_through(actor):
                await actor.stop()
                async with self.lock(run_id):
                    again = await self._read_again_to_undo(actor)
                if again and await self._see_through(actor := again):
                    await actor.stop()
                    async with self.lock(run_id):
                        await self._give_up(actor)
            if actor.run.record.state.ended and not has_ended:
                observing.count_end(actor.run.record)
        except DatabaseUnusable as error:
            self._store.guard.halt(error)

    async def _see_through(self, actor: Actor) -> bool:
        """Returns True, and keeps the run, if the actor has a fault."""
        if actor.run.record.id in self._admitted:
            with observing.working_on(actor.run.record):
                actor.start()
                while not (actor.fault or (actor.is_idle and await self._let_go(actor))):
                    if not (actor.is_idle or actor.fault):
                        actor.news.clear()
                        await actor.news.wait()
        else:
            await self._let_go(actor)
        return actor.fault is not None

    async def _let_go(self, actor: Actor) -> bool:
        run = actor.run
        async with self.lock(run.record.id):
            if actor.fault or (actor.is_started and not actor.is_idle):
                return False
            # It stops first. Otherwise a timer or a job could change the run again while the commit is under way.
            await actor.stop()
            with suppress(CrewlineError):
                await actor.flush()
            if actor.fault:
                return False
            timer = None if run.is_working else run.next_timer()
            wake_at = timer - _WAKE_EARLY_SECONDS if timer else 0
            await self.release(run.record, wake_at=wake_at if run.needs_waking else None)
            self._forget(run.record.id)
            if not (run.is_working or run.draining or (actor.writer and actor.writer.is_upgrade)):
                self._recent.add(run)
        return True

    def _forget(self, run_id: str) -> None:
        self._actors.pop(run_id).discard()
        self._admitted.discard(run_id)

    async def _read(self, run_id: str) -> Loaded:
        try:
            return await self._store.runs.load(run_id)
        except Unreadable as error:
            await self._fail_in_store(run_id, Failure.of(error))
            raise

    async def _fail_in_store(self, run_id: str, failure: Failure) -> None:
        await faults.fail_in_store(self._store, run_id, failure)
        record = await self._store.runs.record(run_id)
        await self.release(record, wake_at=None)
        # Not under this run's lock, since it takes the parent's.
        self._spawn(self._others.report_end(record))

    async def _read_again_to_undo(self, broken: Actor) -> Actor | None:
        """Fail a run from what is stored of it, so that its finished steps are undone."""
        assert broken.fault
        run_id = broken.run.record.id
        # A commit from before the fault may still be under way.
        with suppress(CrewlineError):
            await broken.flush()
        try:
            loaded = await self._read(run_id)
        except (NotFound, Unreadable):
            self._forget(run_id)
            return None
        if not loaded.run.record.state.ended:
            _log.error("the run %s fails: %s", run_id, broken.fault.message)
        actor = self._actors[run_id] = self.make(loaded.run, loaded.format)
        self._admitted.add(run_id)
        with suppress(CrewlineError):
            actor.feed(inputs.Fault(broken.fault, [step.id for step in broken.run.succeeded()]))
            if self.draining:
                actor.feed(inputs.Drain())
        return actor

    async def _give_up(self, broken: Actor) -> None:
        assert broken.fault
        with suppress(CrewlineError):
            await broken.flush()
        await self._fail_in_store(broken.run.record.id, broken.fault)
        self._forget(broken.run.record.id)
