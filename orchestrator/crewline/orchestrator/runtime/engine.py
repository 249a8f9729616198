"""The ways in which a run comes to an actor: a start, a command, and a wake-up."""

from __future__ import annotations

import asyncio
import contextvars
import hashlib
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Annotated, Any, NoReturn

from pydantic import Field, TypeAdapter

from crewline.orchestrator.attempts.dispatch import Agents
from crewline.orchestrator.cluster import recovery
from crewline.orchestrator.cluster.claims import Claims, SharedClaims, StaleWakeUp
from crewline.orchestrator.cluster.mailbox import Answer, Mailbox, Message
from crewline.orchestrator.cluster.wake_ups import WakeUps
from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.records import Failure, Plan, Run, Unreadable
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.runtime import jobs
from crewline.orchestrator.runtime.actor import Actor
from crewline.orchestrator.runtime.actors import Actors
from crewline.orchestrator.runtime.other_runs import StartChild
from crewline.orchestrator.runtime.stored_runs import StoredRuns
from crewline.orchestrator.store import Store, schedules
from crewline.orchestrator.store.reading import TooNew
from crewline.orchestrator.store.signals import REPLICA_GONE, RUNS_QUEUED
from crewline.orchestrator.store.tables import runs
from crewline.protocol.errors import CrewlineError, DatabaseUnusable, NotFound, RequestConflict, Unreachable

_log = logging.getLogger("crewline.engine")

_MAX_RECOVERY_SECONDS = 15
_SECONDS_BEFORE_A_NEWER_REPLICA = 2
# A replica that wakes from a freeze can still take wake-ups from DBOS, after the others have recovered its runs.
_SECONDS_BETWEEN_SWEEPS = 10
# Runs end in bursts, and one look at the queue serves them all.
_SECONDS_BETWEEN_POLLS = 0.05

_FROM_RUN = TypeAdapter[inputs.FromRun](Annotated[inputs.FromRun, Field(discriminator="kind")])

Prepare = Callable[[Actor, Message], Awaitable[inputs.Command]]
"""Reads a command, and does the I/O that it needs before the core can apply it."""


class Engine:
    """What the service layer uses to start and steer runs, whichever replica holds them."""

    def __init__(
        self,
        store: Store,
        claims: Claims,
        agents: Agents,
        prepare: Prepare,
        start_child: StartChild,
        max_runs: int,
    ) -> None:
        # DBOS counts only the runs that it has woken. The other half is for those that start at once.
        capacity = max_runs // 2
        self.wake_ups = WakeUps(store.database, capacity)
        self.actors = Actors(
            store, agents, self.wake_ups, StoredRuns(store, self._tell, start_child), capacity
        )
        self._store, self._claims, self._agents = store, claims, agents
        self._mailbox = Mailbox(store)
        self._prepare = prepare
        self._capacity = capacity
        self._woken = 0

    def duties(self) -> list[Coroutine[Any, Any, NoReturn]]:
        """They last as long as the process. One that raises has lost the database or the lease."""
        duties = [self._store.journal.keep_writing(), self._keep_recovering(), self._keep_polling()]
        if isinstance(self._claims, SharedClaims):
            duties += [self._claims.lease.keep(), self._mailbox.keep_answering(self._answer)]
        return duties

    async def is_busy(self) -> bool:
        """Whether any run has work to do, now or at a set time, or any schedule is active."""
        try:
            return (
                bool(self.actors)
                or await self._store.runs.any_has_work()
                or await self._store.database.run(schedules.any_is_active)
            )
        except DatabaseUnusable:
            return False

    async def oldest_start(self) -> float:
        """When the oldest of the runs that have an actor began, here or on another replica."""
        return min([await self._claims.oldest_start(), *(x.run.record.started_at for x in self.actors)])

    def start_draining(self) -> None:
        """Start no more attempts, and send watchers away."""
        self.actors.start_draining()
        self._store.signals.wake_all()

    async def start(
        self, record: Run, plan: Plan, warning: str = "", fork: inputs.Fork | None = None
    ) -> bool:
        """Store a new run and set it going. Returns False if another replica has just used its request id."""
        actor = self.actors.make(RunState(record, plan))
        actor.listings.remember(record.snapshot, await self._store.files.keep(record.snapshot))
        self._check_may_change(by_a_client=record.parent is None)
        actor.feed(inputs.Create(warning, fork))
        async with self.actors.lock(record.id):
            if self._claims.replica:
                await self._store.journal.offer(record.id)
                if actor.fault and await self._store.runs.for_request(record.request_id):
                    return False
                actor.check()
            self.actors.supervise(actor)
        # The start of its first step can share this commit.
        await actor.flush(hurry=False)
        return True

    async def change(self, message: Message) -> None:
        """Have a command applied by the replica that holds its run, and return once that is durable."""
        while True:
            async with self.actors.lock(message.run_id):
                self._store.guard.check()
                if actor := self.actors.get(message.run_id):
                    return await self._apply(actor, message, actor.flush)
                self._check_may_change(by_a_client=bool(message.request_id))
                if (owner := await self._claims.take(message.run_id)) is None:
                    return await self._load_and_apply(message)
            if await self._mailbox.send(owner, message):
                return None

    async def wake(self, run_id: str, wake_up: str) -> None:
        """The body of a wake-up. It returns when the run has nothing to do for now, or another holds it."""
        supervisor = None
        try:
            async with self.actors.lock(run_id):
                if self.actors.draining:
                    await self._queue_again(run_id, wake_up, 0)
                elif run_id in self.actors:
                    # Its actor queues the next wake-up, unless this replica has been evicted meanwhile.
                    await self._claims.held()
                elif await self._claims.take(run_id, wake_up) is None:
                    actor = await self.actors.load(run_id)
                    supervisor = self.actors.supervise(actor, woken=True)
        except TooNew:
            await self._queue_again(run_id, wake_up, time.time() + _SECONDS_BEFORE_A_NEWER_REPLICA)
        except (NotFound, StaleWakeUp, Unreadable):
            pass
        except DatabaseUnusable as error:
            self._store.guard.halt(error)
        self._woken += 1
        # A run that was woken early only waits for its timer, and need not keep another from starting.
        if supervisor and actor.run.is_working:
            await asyncio.wait([supervisor])
        self._store.signals.wake([RUNS_QUEUED])

    async def _queue_again(self, run_id: str, wake_up: str, at: float) -> None:
        unchanged = (runs.c.wake_up == wake_up) & runs.c.replica.is_(None)
        statement = self.wake_ups.queue(await self._store.runs.record(run_id), unchanged, at)
        await self._store.journal.include(run_id, statement, RUNS_QUEUED).wait()

    async def _tell(self, run_id: str, message: inputs.FromRun) -> None:
        # It is seen through even if its sender stops, since it may hold the other run's claim.
        await asyncio.shield(
            self.change(Message(run_id=run_id, command=_FROM_RUN.dump_json(message).decode()))
        )

    def _check_may_change(self, *, by_a_client: bool) -> None:
        # The runs that are finishing here must still reach their parents and children.
        if self.actors.draining and by_a_client:
            raise Unreachable("the orchestrator is shutting down")
        self._store.guard.check()

    async def _load_and_apply(self, message: Message) -> None:
        """Nothing acts on the change before it is stored, so a full disk or a refusal can take it back."""
        run_id, actor = message.run_id, await self.actors.load(message.run_id)
        had_ended, is_stored = actor.run.record.state.ended, False

        async def store() -> None:
            nonlocal is_stored
            if actor.run.changes:
                await self._store.journal.offer(run_id)
            await actor.flush()
            is_stored = True

        sequence = actor.run.record.last_sequence
        try:
            await self._apply(actor, message, store)
        finally:
            if is_stored:
                unchanged = had_ended and sequence == actor.run.record.last_sequence
                self.actors.supervise(actor, has_ended=unchanged)
            else:
                await asyncio.create_task(
                    self.actors.release_unchanged(run_id), context=contextvars.Context()
                )

    async def _apply(self, actor: Actor, message: Message, store: Callable[[], Awaitable[None]]) -> None:
        digest = hashlib.sha256(message.command.encode()).hexdigest()
        try:
            if not message.request_id:
                return actor.feed(await jobs.with_files(actor, _FROM_RUN.validate_json(message.command)))
            earlier = await self._store.runs.digest_of_request(message.run_id, message.request_id)
            if earlier is None:
                actor.feed(await self._prepare(actor, message))
                actor.remember_request(message.request_id, digest)
            elif earlier != digest:
                raise RequestConflict(f"the request id {message.request_id!r} was used for another change")
        finally:
            # A caller acts on a refusal too. So that must not rest on what a crash could take back, or on what a
            # replica remembers of a run that was taken over while it was frozen.
            await store()
            await self._claims.held()

    async def _answer(self, message: Message) -> Answer:
        try:
            async with self.actors.lock(message.run_id):
                if (actor := self.actors.get(message.run_id)) is None:
                    return Answer()
                await self._apply(actor, message, actor.flush)
        except CrewlineError as error:
            return Answer(refusal=Failure.of(error))
        except Exception as error:
            _log.exception("a change to the run %s failed", message.run_id)
            cause = f"another replica failed with {type(error).__name__}; its log has the cause"
            return Answer(refusal=Failure.of(CrewlineError(cause)))
        return Answer(applied=True)

    async def _keep_recovering(self) -> NoReturn:
        parts = (self._store, self.wake_ups, self.actors)
        with self._store.signals.watch(REPLICA_GONE) as news:
            await recovery.recover_cut_off(*parts)
            await self._open_queues()
            await recovery.recover_the_rest(*parts)
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_SECONDS_BETWEEN_SWEEPS if self._claims.replica else None):
                        await news.wait()
                has_one_gone = news.is_set()
                news.clear()
                if not self.actors.draining:
                    await recovery.recover_cut_off(*parts)
                    if has_one_gone:
                        await recovery.recover_the_rest(*parts)

    async def _open_queues(self) -> None:
        """Let attempts through once the recovered runs are back in their agents' queues, to keep their order."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_MAX_RECOVERY_SECONDS):
                # Another replica may be the one to take them.
                while len(self._claims.members) == 1 and self._woken < self._capacity:
                    if self._woken >= await self.wake_ups.count_due(self._capacity):
                        break
                    await asyncio.sleep(0.02)
        if self._woken:
            # The last run to be read takes a few turns of the loop to reach its queue.
            await asyncio.sleep(0.05)
        for queue in self._agents.queues.values():
            queue.open()

    async def _keep_polling(self) -> NoReturn:
        with self._store.signals.watch(RUNS_QUEUED) as news:
            while True:
                await news.wait()
                await asyncio.sleep(_SECONDS_BETWEEN_POLLS)
                news.clear()
                if not self.actors.draining:
                    self.wake_ups.poll()
