"""A run in memory. Every change goes through here, and reaches the store together with its event."""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from prometheus_client import Counter, Histogram

from crewline.orchestrator.engine.size import RunSize
from crewline.orchestrator.records import Event, Failure, Kind, Plan, Run, Step, gaps_of
from crewline.orchestrator.store.journal import Journal, Write, not_stored
from crewline.orchestrator.workflow import computing
from crewline.protocol import limits, payloads
from crewline.protocol.errors import LimitExceeded
from crewline.protocol.masking import mask
from crewline.protocol.payloads import JsonObject
from crewline.protocol.snapshots import Files
from crewline.protocol.states import EventType, State

_T = TypeVar("_T")

_RUNS_ENDED = Counter("crewline_runs_ended", "Runs that ended, by their state.", ["state"])
_RUN_SECONDS = Histogram(
    "crewline_run_duration_seconds",
    "Time from the start of a run to its end, with its pauses.",
    ["state"],
    buckets=(0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 150, 300, 900, 3600, 14_400, 86_400),
)
for _state in (State.COMPLETED, State.FAILED, State.CANCELLED):
    _RUNS_ENDED.labels(_state)
    _RUN_SECONDS.labels(_state)

_LONGEST_MESSAGE = 8000
_MOST_UNSAVED_EVENTS = 500
_MOST_UNSAVED_BYTES = 4 * limits.MIB
_EVENT_OVERHEAD_BYTES = 100
_SECONDS_BETWEEN_LARGE_MESSAGES = 0.01
_KEPT = (
    "id",
    "position",
    "skill",
    "kind",
    "parent_id",
    "needs",
    "index",
    "item",
    "corrections",
    "tokens_used",
)


class LiveRun:
    def __init__(
        self, run: Run, plan: Plan, steps: Iterable[Step], files: Files, journal: Journal | None
    ) -> None:
        """With no journal nothing is stored, which is how a preview runs."""
        self.run = run
        self.plan = plan
        self.files = files
        self.steps: dict[str, Step] = {}
        self.children: defaultdict[str, dict[str, Step]] = defaultdict(dict)
        self.context_updates: JsonObject = {}
        self.draining = False
        self.signal: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Resolved, and replaced, whenever a person or a failure changes what the run should do."""
        self.merging = asyncio.Lock()
        self.reservations: dict[asyncio.Future[None], str] = {}
        """The step that holds each open reservation of tokens, by a future that is resolved when it is settled."""
        self.size = RunSize(run.size_limit)
        self.refusal: Exception | None = None
        """Why a change could not be stored. From then on this object is ahead of the store, and of no more use."""
        self.on_refusal: Callable[[], object] = lambda: None
        self._computing = asyncio.Lock()
        self._reading = asyncio.Lock()
        self._journal = journal
        self._saved: asyncio.Event | None = None
        self._unsaved_steps: dict[str, Step] = {}
        self._unsaved_events: list[Event] = []
        self._unsaved_bytes = 0
        self._unsaved_documents: dict[str, str] = {}
        self._planned_ended = 0
        for step in steps:
            self._register(step)
        self._asking = {step.id for step in self.steps.values() if step.question}
        self.recount()

    @property
    def context(self) -> JsonObject:
        return self.plan.context | self.context_updates

    def succeeded(self) -> list[Step]:
        """The steps and items of the plan that have had their effect, in that order."""
        own = (step for step in self.steps.values() if step.kind in (Kind.PLANNED, Kind.ITEM))
        done = [step for step in own if step.state is State.COMPLETED or step.answered]
        return sorted(done, key=lambda step: step.completed_at_sequence)

    def completed(self) -> list[Step]:
        return [step for step in self.succeeded() if step.state is State.COMPLETED]

    def recount(self) -> None:
        """Work out again what follows from the steps."""
        self.context_updates = {
            key: x for step in self.completed() for key, x in step.context_updates.items()
        }
        self._planned_ended = sum(x.kind is Kind.PLANNED and x.state.ended for x in self.steps.values())

    def ancestors(self, step: Step) -> Iterator[Step]:
        while step.parent_id:
            step = self.steps[step.parent_id]
            yield step

    def descendants(self, step: Step) -> Iterator[Step]:
        for child in list(self.children.get(step.id, {}).values()):
            yield from self.descendants(child)
            yield child

    def is_held(self, step: Step) -> bool:
        """Whether a new attempt of this step must wait. A failing run lets started work finish, calls included."""
        failing = self.run.ending is not None and step.kind not in (Kind.CALL, Kind.UNDO)
        return self.is_paused or (failing and not step.under_way)

    @property
    def is_stored(self) -> bool:
        return self._journal is not None

    @property
    def is_paused(self) -> bool:
        return self.run.paused or self.draining

    def add(self, step_id: str, skill: str, **fields: Any) -> Step:
        # Undoing must stay possible in a run that has used up its steps.
        if self.run.ending is None:
            limits.STEPS.check(len(self.steps) + 1, "the run")
        step = Step(id=step_id, position=len(self.steps), skill=skill, **fields)
        self._register(step)
        self.touch(step)
        return step

    def replace(self, step: Step) -> Step:
        """Put a fresh record in the place of one whose work no longer counts."""
        fresh = Step(**{name: getattr(step, name) for name in _KEPT}, generation=step.generation + 1)
        self._register(fresh)
        self.touch(fresh)
        return fresh

    def move(self, step: Step, state: State) -> None:
        if step.state is state:
            return
        step.state.check_change(state, f"the step {step.id}")
        if step.kind is Kind.PLANNED:
            self._planned_ended += state.ended - step.state.ended
            self.run.progress = 100 * self._planned_ended / len(self.plan.workflow.steps)
        step.state = state
        step.ended_at = time.time() if state.ended else None
        if state.ended:
            step.question, step.waiting, step.under_way = "", False, False
        if state is State.RUNNING:
            step.started_at = step.started_at or time.time()
            if self.run.state is State.PENDING:
                self.move_run(State.RUNNING)
        self.touch(step)

    def move_run(self, state: State, message: str = "") -> None:
        if self.run.state is state:
            return
        self.run.state.check_change(state, f"the run {self.run.id}")
        self.run.state = state
        self.run.ended_at = time.time() if state.ended else None
        self.emit(EventType.RUN_STATE, None, message or state, state=state)
        if state.ended:
            self.run.gaps = [*self.run.known_gaps, *gaps_of(self.steps.values()), *self.run.gaps]
            _RUNS_ENDED.labels(state).inc()
            _RUN_SECONDS.labels(state).observe(time.time() - self.run.started_at)

    def end_as(self, state: State, error: Failure | None = None) -> None:
        """Begin the end of the run. The first failure is the run's, and a cancel overrides it."""
        if self.run.ending is None or state is State.CANCELLED:
            self.run.ending = state
            self.run.error = self.run.error or error
            self.notify()

    async def compute(self, work: Callable[[], _T]) -> _T:
        """Do work that may be slow. A run gets one thread at a time, so that its steps cannot take them all."""
        return await computing.compute(work, self._computing)

    async def pace(self, message_bytes: int) -> None:
        """Reading a large message blocks the event loop, so those of one run take turns, with gaps for other work."""
        if message_bytes > limits.MIB:
            async with self._reading:
                await asyncio.sleep(_SECONDS_BETWEEN_LARGE_MESSAGES)

    def make_room(self, step: Step, value: Any, name: str) -> None:
        """Call this before a step keeps a value from outside. With no room for it, the whole run fails."""
        if not self.size.reserve(step, value, for_undo=self._is_undoing(step)):
            raise self.fail_for_limit(limits.RUN_SIZE.exceeded(f"the run, with {name} of {step.id},"))

    def fail_for_limit(self, error: LimitExceeded) -> LimitExceeded:
        """No retry rule, fallback or `optional` can get round a limit on the run as a whole."""
        self.end_as(State.FAILED, Failure.of(error))
        return error

    def add_gaps(self, step: Step, gaps: Iterable[str]) -> None:
        step.gaps = list(dict.fromkeys([*step.gaps, *gaps]))
        self.touch(step)

    def emit(self, kind: EventType, step: Step | None, message: str, **data: Any) -> None:
        self.run.last_sequence += 1
        # PostgreSQL's text cannot hold NUL.
        text = mask(message[: 2 * _LONGEST_MESSAGE])[:_LONGEST_MESSAGE].replace("\0", "\ufffd")
        body = payloads.dump(({"skill": step.skill} if step else {}) | data)
        event = Event(
            self.run.id, self.run.last_sequence, kind, time.time(), step.id if step else "", text, body
        )
        self._unsaved_events.append(event)
        self._unsaved_bytes += len(body)
        self.run.event_bytes += len(body) + len(text) + _EVENT_OVERHEAD_BYTES
        self.touch()

    def notify(self) -> None:
        signal, self.signal = self.signal, asyncio.get_running_loop().create_future()
        signal.set_result(None)
        self.touch()

    def save_plan(self, plan: Plan) -> None:
        self.plan = plan
        self._unsaved_documents["plan"] = plan.model_dump_json(exclude_defaults=True)
        self.touch()

    def save_result(self, result: Any) -> None:
        self._unsaved_documents["result"] = payloads.encode(result, "the run's output").json
        self.touch()

    def touch(self, step: Step | None = None) -> None:
        if step:
            self._unsaved_steps[step.id] = step
        if self._journal and not self.refusal:
            self._saved = self._journal.note(self.run.id, self)

    async def flush(self, *, hurry: bool = True) -> None:
        """Return once every change so far is durable. Without `hurry`, the commit may linger for the next change."""
        if self._journal and self._saved:
            await self._journal.wait(self._saved, hurry=hurry)
        self.check_stored()

    def check_stored(self) -> None:
        if self.refusal:
            raise not_stored(self.refusal)

    async def keep_up(self, step: Step) -> None:
        """Slow down an agent that sends events faster than they can be stored, and stop one that never ends."""
        undo_reserve = limits.RUN_EVENTS.value // 8
        excess = self.run.event_bytes - limits.RUN_EVENTS.value
        if excess > 0 and not (excess < undo_reserve and self._is_undoing(step)):
            raise self.fail_for_limit(limits.RUN_EVENTS.exceeded(f"the run, with the events of {step.id},"))
        if len(self._unsaved_events) > _MOST_UNSAVED_EVENTS or self._unsaved_bytes > _MOST_UNSAVED_BYTES:
            await self.flush()

    def add_changes(self, write: Write) -> None:
        steps, bodies = list(self._unsaved_steps.values()), {}
        for step in steps:
            body = step.to_json()
            self.size.record(step, len(body))
            bodies[step.position] = body.decode()
        snapshots = {x for step in steps for x in (step.base_snapshot, step.snapshot)}
        self._asking.difference_update(self._unsaved_steps)
        self._asking.update(step.id for step in steps if step.question)
        write.add(
            self.run, self._unsaved_documents, bodies, self._unsaved_events, snapshots, len(self._asking)
        )
        self._unsaved_documents, self._unsaved_steps, self._unsaved_events = {}, {}, []
        self._unsaved_bytes = 0

    def changes_refused(self, error: Exception) -> None:
        self.refusal = error
        self.on_refusal()

    def _is_undoing(self, step: Step) -> bool:
        return self.run.ending is not None and any(x.kind is Kind.UNDO for x in (step, *self.ancestors(step)))

    def _register(self, step: Step) -> None:
        self.steps[step.id] = step
        if step.parent_id:
            self.children[step.parent_id][step.call_key or step.id] = step
