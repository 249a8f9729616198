"""One run's actor: it gives inputs to the core in order, has the journal store the changes, and carries out effects."""

from __future__ import annotations

import asyncio
import contextvars
import logging
from collections.abc import Callable, Collection, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from crewline.evaluation import computing
from crewline.orchestrator.attempts import metrics
from crewline.orchestrator.attempts.dispatch import Agents, Dispatch
from crewline.orchestrator.attempts.uploads import FileStorage
from crewline.orchestrator.attempts.working_files import Listings
from crewline.orchestrator.core import effects, inputs, machine
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure, Unreadable
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind
from crewline.orchestrator.runtime import jobs
from crewline.orchestrator.runtime.clock import SYSTEM_CLOCK, Clock, Timer
from crewline.orchestrator.runtime.other_runs import OtherRuns
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import limits
from crewline.protocol.errors import CrewlineError, DatabaseUnusable

# A workflow's test has no database, and must not wait for SQLAlchemy to be imported.
if TYPE_CHECKING:
    from crewline.orchestrator.store import Store
    from crewline.orchestrator.store.writing import RunWriter

_log = logging.getLogger("crewline.engine")

_T = TypeVar("_T")

MAX_SECONDS_IN_MEMORY = 5
"""A run with nothing to do for longer than this gives up its actor, and is woken by DBOS."""

_MAX_UNSAVED_EVENTS = 500
_MAX_UNSAVED_BYTES = 4 * limits.MIB
_SECONDS_BETWEEN_LARGE_MESSAGES = 0.01


class Actor:
    """Until `start`, it only stores what the core decides. So it can be dropped, and no effect has happened."""

    def __init__(
        self,
        run: RunState,
        files: FileStorage,
        agents: Agents,
        others: OtherRuns | None,
        *,
        store: Store | None = None,
        writer: RunWriter | None = None,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        """A preview has no writer, and reaches no other run. A run in a workflow's test has no store either."""
        self.run = run
        self.writer = writer
        self.listings = Listings(files)
        self.fault: Failure | None = None
        """Why it cannot go on. From then on its run is ahead of the store, and must be read again."""
        self.news = asyncio.Event()
        """Set when it becomes idle or has a fault."""
        self._store, self._agents, self._others, self._clock = store, agents, others, clock
        self._context: contextvars.Context | None = None
        self._held_back: list[effects.Effect] = []
        self._dispatches: dict[str, Dispatch] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._timer: Timer | None = None
        self._timer_at: float | None = None
        self._saved: asyncio.Event | None = None
        self._bytes_since_flush = 0
        # One thread, and one large message, at a time: a run's steps must not take them all.
        self._computing, self._reading = asyncio.Lock(), asyncio.Lock()
        if writer:
            writer.on_refusal = self._note_refusal

    @property
    def is_started(self) -> bool:
        return self._context is not None

    @property
    def is_idle(self) -> bool:
        timer = self.run.next_timer()
        return not self.run.is_working and (
            timer is None or timer - self._clock.now() > MAX_SECONDS_IN_MEMORY
        )

    def start(self) -> None:
        """Carry out effects from now on, in the current context."""
        self._context = contextvars.copy_context()
        held_back, self._held_back = self._held_back, []
        self._carry_out(held_back)

    async def stop(self) -> None:
        """Drop all that is under way, as a crash would."""
        self._context = None
        self._set_timer(None)
        if tasks := [task for task in self._tasks if task.cancel()]:
            await asyncio.gather(*tasks, return_exceptions=True)

    def discard(self) -> None:
        """Break the cycle with its writer, so that its run is freed at once."""
        if self.writer:
            self.writer.on_refusal = lambda _: None

    def feed(self, given: inputs.Input) -> None:
        self.check()
        try:
            new_effects, refusal = machine.handle(self.run, given, self._clock.now())
        except Exception as error:
            raise self._break_for(error).to_error() from None
        if self._store and self.writer and self.run.changes:
            self._saved = self._store.journal.note(self.run.record.id, self.writer)
        self._carry_out(new_effects)
        if refusal:
            raise refusal

    def remember_request(self, request_id: str, digest: str) -> None:
        """Call this right after feeding a command, so that both are stored or neither is."""
        assert self._store and self.writer
        self.writer.unsaved_requests[request_id] = digest
        self.run.changed()
        self._saved = self._store.journal.note(self.run.record.id, self.writer)

    def check(self) -> None:
        if self.fault:
            raise self.fault.to_error()

    async def flush(self, *, hurry: bool = True) -> None:
        """Without `hurry`, the commit may linger for the next change."""
        self._bytes_since_flush = 0
        if self._store and self._saved:
            await self._store.journal.wait(self._saved, hurry=hurry)
        self.check()

    async def keep_up(self, message_bytes: int) -> None:
        self._bytes_since_flush += message_bytes
        events = len(self.run.changes.events) if self.run.changes else 0
        if events > _MAX_UNSAVED_EVENTS or (events and self._bytes_since_flush > _MAX_UNSAVED_BYTES):
            await self.flush()
        if message_bytes > limits.MIB:
            # Reading a large message blocks the event loop, so there are gaps for other work.
            async with self._reading:
                await asyncio.sleep(_SECONDS_BETWEEN_LARGE_MESSAGES)

    async def load(self, payloads: Collection[Payload]) -> None:
        if self._store:
            await self._store.runs.load_payloads(self.run.record.id, payloads)

    async def compute(self, work: Callable[[], _T]) -> _T:
        return await computing.compute(work, self._computing)

    def _carry_out(self, new_effects: list[effects.Effect]) -> None:
        if self._context is None:
            self._held_back += new_effects
            return
        for effect in new_effects:
            match effect:
                case effects.StartJob():
                    self._spawn(self._do_job(effect), self._context)
                case effects.Dispatch():
                    self._dispatch(effect, self._context)
                case effects.Stop():
                    self._dispatches[effect.step_id].stop()
                case effects.Reply() | effects.AnswerCall():
                    if (dispatch := self._dispatches.get(effect.step_id)) and dispatch.conversation:
                        dispatch.conversation.reply(effect)
                case effects.Count():
                    metrics.of(agent_of(effect.skill)).count(effect.metric, effect.amount)
        self._set_timer(self.run.next_timer())
        if self.is_idle:
            self.news.set()

    def _dispatch(self, effect: effects.Dispatch, context: contextvars.Context) -> None:
        step = self.run.steps[effect.step_id]
        caller = self._dispatches[step.parent_id] if step.kind is Kind.CALL else None
        dispatch = self._dispatches[step.id] = self._agents.dispatch(self, effect, caller)

        async def see_through() -> None:
            ended = await dispatch.run()
            del self._dispatches[step.id]
            self.feed(ended)

        self._spawn(see_through(), caller.conversation.context if caller and caller.conversation else context)

    async def _do_job(self, job: effects.StartJob) -> None:
        try:
            done = inputs.Done(
                job.step_id,
                job.ticket,
                await jobs.perform(
                    job.work, self, self._store.sessions if self._store else None, self._others
                ),
            )
        except CrewlineError as error:
            # A job that the core has dropped may find its payloads deleted.
            is_awaited = (awaited := self.run.jobs.get(job.step_id)) and awaited.ticket == job.ticket
            if is_awaited and isinstance(error, Unreadable | DatabaseUnusable):
                raise
            done = inputs.Done(job.step_id, job.ticket, failure=Failure.of(error))
        self.feed(done)

    def _set_timer(self, at: float | None) -> None:
        if at == self._timer_at:
            return
        if self._timer:
            self._timer.cancel()
        self._timer_at = at
        self._timer = None if at is None else self._clock.call_at(at, self._tick)

    def _tick(self) -> None:
        self._timer_at = None
        if not self.fault:
            self.feed(inputs.Tick())

    def _spawn(self, work: Coroutine[Any, Any, None], context: contextvars.Context) -> None:
        task = asyncio.create_task(work, context=context.copy())
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if task.cancelled() or (error := task.exception()) is None:
            return
        if self._store and isinstance(error, DatabaseUnusable):
            # The run goes on from what is stored once the database is mended.
            self._store.guard.halt(error)
        else:
            self._break_for(error)

    def _note_refusal(self, error: CrewlineError) -> None:
        self.fault = self.fault or Failure.of(error)
        self.news.set()

    def _break_for(self, error: BaseException) -> Failure:
        if self.fault is None:
            if not isinstance(error, Unreadable):
                _log.error("the run %s met a fault in the orchestrator", self.run.record.id, exc_info=error)
                error = CrewlineError(
                    f"the orchestrator failed with {type(error).__name__}; its log has the cause"
                )
            self.fault = Failure.of(error)
            if self.writer:
                self.writer.refusal = error
            self.news.set()
        return self.fault
