"""A run in memory, and the few operations through which the core changes it."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from crewline.orchestrator.core import effects, inputs, waits
from crewline.orchestrator.core.open_attempt import OpenAttempt
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Event, Failure, KeptSignal, Plan, Run
from crewline.orchestrator.core.schedule import Schedule
from crewline.orchestrator.core.size import COUNTED_FIELDS, RunSize
from crewline.orchestrator.core.step import ENDED, PLANNED_OR_ITEM, Kind, Phase, Step
from crewline.orchestrator.workflow.definition import Node
from crewline.orchestrator.workflow.secrets import Secrets
from crewline.protocol import limits, payloads
from crewline.protocol.errors import LimitExceeded, NotFound, suggest
from crewline.protocol.masking import mask
from crewline.protocol.states import EventType, State

# In place of a step's id, for the jobs and timers of the run as a whole.
RUN, PARENT, PLACE = "", ":parent", ":place"

_MAX_MESSAGE_LENGTH = 8000
_EVENT_OVERHEAD_BYTES = 100
_KEPT_WHEN_REPLACED = (
    *("id", "position", "skill", "kind", "parent_id", "needs", "index", "item", "item_as_typed"),
    *("action", "workflow", "timeout", "call_key", "removed"),
    *("corrections", "correction_note", "tokens_used", "lasting_gaps"),
)


@dataclass
class Changes:
    """What is not stored yet. The run's own record is stored with any of it."""

    steps: dict[str, Step] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    documents: dict[str, str] = field(default_factory=dict)
    """The plan, the result, the summary and a child run's context updates, as JSON."""
    signals: dict[int, KeptSignal | None] = field(default_factory=dict)
    """By their sequence numbers. None is for one that has been read."""


@dataclass(frozen=True)
class Job:
    """Work that the runtime is doing for the core, and what the core does with its answer."""

    ticket: int
    on_value: Callable[[Any], None]
    on_failure: Callable[[Failure], None]


class RunState:
    """`record`, `plan`, `steps` and `signals` are stored. All else is worked out from them, or is lost in a crash."""

    def __init__(self, record: Run, plan: Plan, steps: Iterable[Step] = (), *, preview: bool = False) -> None:
        """A `preview` is not stored, and has a person waiting for it."""
        self.record = record
        self._use(plan)
        self.is_preview = preview
        self.steps: dict[str, Step] = {}
        self.signals: dict[str, deque[KeptSignal]] = {}
        self.size = RunSize(record.size_limit)
        self.now = 0.0
        self.draining = False
        self.changes: Changes | None = None
        self.effects: list[effects.Effect] = []
        self.schedule = Schedule()
        self.jobs: dict[str, Job] = {}
        self.attempts: dict[str, OpenAttempt] = {}
        self.asking: dict[str, None] = {}
        """The ids of the steps that wait for an approval or an answer."""
        self.open_children: dict[str, None] = {}
        """The steps that wait for a child workflow."""
        self.paused_children: dict[str, None] = {}
        """Those whose child waits for a person."""
        self.hungry_children: dict[str, tuple[int, int]] = {}
        """Those whose child waits for this many tokens, with how many of them it can do without."""
        self.token_requests: list[inputs.TokensAsked] = []
        """Those that wait for a reservation to be settled."""
        self.context_writers: dict[str, Step] = {}
        """The step that last set each key of the context."""
        self._children: dict[str, dict[str, Step]] = {}
        self._timers: dict[str, float] = {}
        self._timer_heap: list[tuple[float, str]] = []
        self._tickets = 0
        for step in steps:
            self._register(step)

    # Reading.

    @property
    def is_paused(self) -> bool:
        return self.record.paused or self.draining

    @property
    def is_working(self) -> bool:
        """Whether the runtime is doing anything for it."""
        return bool(self.attempts or self.jobs)

    @property
    def needs_waking(self) -> bool:
        """Whether it would be stuck with no actor and no wake-up. One that only waits for others would not."""
        return self.is_working or bool(self._timers) or (self.draining and not self.record.state.ended)

    def find(self, step_id: str) -> Step:
        if step_id not in self.steps:
            raise NotFound(f"the run has no step {step_id!r}{suggest(step_id, self.steps)}")
        return self.steps[step_id]

    def node(self, step: Step) -> Node:
        """The workflow's entry that a step comes from."""
        while step.parent_id:
            step = self.steps[step.parent_id]
        return self.plan.workflow.steps[step.id]

    def children(self, step: Step, kind: Kind | None = None) -> list[Step]:
        return [x for x in self._children.get(step.id, {}).values() if kind in (None, x.kind)]

    def has_children(self, step: Step) -> bool:
        return step.id in self._children

    def call_with_key(self, caller: Step, key: str) -> Step | None:
        return self._children.get(caller.id, {}).get(key)

    def ancestors(self, step: Step) -> Iterator[Step]:
        while step.parent_id:
            step = self.steps[step.parent_id]
            yield step

    def descendants(self, step: Step) -> Iterator[Step]:
        for child in self.children(step):
            yield from self.descendants(child)
            yield child

    def unit_of(self, step: Step) -> Step:
        """The step that a call, a recovery or a fallback is part of. Any other step is its own unit."""
        while step.kind in (Kind.CALL, Kind.RECOVER, Kind.FALLBACK):
            step = self.steps[step.parent_id]
        return step

    def is_undoing(self, step: Step) -> bool:
        return self.unit_of(step).kind is Kind.UNDO

    def succeeded(self) -> list[Step]:
        """The planned steps and items that have had their effect, in that order."""
        done = (x for x in self.steps.values() if x.succeeded_at and x.kind in PLANNED_OR_ITEM)
        return sorted(done, key=lambda step: step.succeeded_at)

    def context_updates(self) -> dict[str, Payload]:
        return {key: (x.context_updates or {})[key] for key, x in self.context_writers.items()}

    # Changing steps.

    def add(self, step_id: str, skill: str, **fields: Any) -> Step:
        # Undoing must stay possible in a run that has used up its steps.
        if self.record.ending is None:
            limits.STEPS.check(len(self.steps) + 1, "the run")
        step = Step(id=step_id, position=len(self.steps), skill=skill, **fields)
        self._register(step)
        self.changed().steps[step.id] = step
        return step

    def replace(self, step: Step) -> Step:
        """Put a fresh record, with a new idempotency key, in the place of one whose work no longer counts."""
        kept = {name: getattr(step, name) for name in _KEPT_WHEN_REPLACED}
        fresh = self.changed().steps[step.id] = Step(**kept, generation=step.generation + 1)
        self._register(fresh)
        return fresh

    def update(self, step: Step, **fields: Any) -> None:
        for name, value in fields.items():
            object.__setattr__(step, name, value)
        self.changed().steps[step.id] = step
        if not COUNTED_FIELDS.isdisjoint(fields):
            self.size.count(step)

    def move(self, step: Step, phase: Phase, wait: waits.Wait | None = None, /, **fields: Any) -> None:
        """Give a step its phase and its wait. The scheduler then looks at it, and at the step that waits for it."""
        self.update(step, phase=phase, wait=wait, **fields)
        self._index(step)
        if phase in ENDED:
            self.update(step, ended_at=self.now, unfinished=False)
            self.jobs.pop(step.id, None)
        elif step.state is State.RUNNING:
            if not step.started_at:
                self.update(step, started_at=self.now)
            if self.record.state is State.PENDING:
                self.move_run(State.RUNNING)
        self.wake(step)
        if step.kind in (Kind.CALL, Kind.RECOVER, Kind.FALLBACK):
            self.wake(self.steps[step.parent_id])

    def add_gaps(self, step: Step, gaps: Iterable[str]) -> None:
        self.update(step, gaps=tuple(dict.fromkeys([*step.gaps, *gaps])))

    def make_room(self, step: Step, size: int, name: str) -> None:
        """Call this before a step keeps a value from outside. If the run is too large for it, the run fails."""
        if not self.size.fits(size, for_undo=self.is_undoing(step)):
            raise self.fail_for_limit(limits.RUN_SIZE.exceeded(f"the run, with {name} of {step.id},"))

    # Changing the run.

    def changed(self) -> Changes:
        if self.changes is None:
            self.changes = Changes()
        return self.changes

    def move_run(self, state: State, message: str = "") -> None:
        record = self.record
        if record.state is not state:
            record.state.check_change(state, f"the run {record.id}")
            record.state, record.ended_at = state, self.now if state.ended else None
            self.emit(EventType.RUN_STATE, None, message or state, state=state)

    def end_as(self, state: State, error: Failure | None = None, *, hold: bool = False) -> None:
        """Begin the end of the run. The first failure is the run's, and a cancel overrides it."""
        record = self.record
        if record.ending is None or state is State.CANCELLED:
            record.ending, record.error = state, record.error or error
            hold = hold or self.plan.workflow.on_failure == "pause"
            record.held_for_repair = hold and state is State.FAILED and not self.is_preview
            self.jobs.pop(RUN, None)
            self.changed()
            self.wake_working()

    def fail_for_limit(self, error: LimitExceeded) -> LimitExceeded:
        """No retry rule, fallback or `optional` can get round a limit on the run as a whole."""
        self.end_as(State.FAILED, Failure.of(error))
        return error

    def set_plan(self, plan: Plan) -> None:
        self._use(plan)
        self.changed().documents["plan"] = plan.as_stored()

    def _use(self, plan: Plan) -> None:
        self.plan = plan
        self.secrets = Secrets([*plan.secrets, *plan.retry_secrets])

    def emit(self, kind: EventType, step: Step | None, message: str, /, **data: Any) -> None:
        record = self.record
        record.last_sequence += 1
        # PostgreSQL's text cannot hold NUL.
        text = mask(message[: 2 * _MAX_MESSAGE_LENGTH])[:_MAX_MESSAGE_LENGTH].replace("\0", "\ufffd")
        body = payloads.dump(({"skill": step.skill} if step else {}) | data)
        step_id = step.id if step else ""
        self.changed().events.append(
            Event(record.id, record.last_sequence, kind, self.now, step_id, text, body)
        )
        record.event_bytes += len(body) + len(text) + _EVENT_OVERHEAD_BYTES

    # Having things done.

    def wake(self, step: Step) -> None:
        """Have the scheduler look at a step before the current input is done with."""
        self.schedule.due[step.id] = None

    def wake_working(self) -> None:
        for step_id in (*self.attempts, *self.jobs, *self._timers, *self.open_children):
            if step_id in self.steps:
                self.wake(self.steps[step_id])

    def start_job(
        self,
        step_id: str,
        work: effects.Work,
        on_value: Callable[[Any], None],
        on_failure: Callable[[Failure], None],
    ) -> None:
        self._tickets += 1
        self.jobs[step_id] = Job(self._tickets, on_value, on_failure)
        self.effects.append(effects.StartJob(step_id, self._tickets, work))

    def wake_at(self, step_id: str, time: float) -> None:
        if self._timers.get(step_id) != time:
            self._timers[step_id] = time
            heapq.heappush(self._timer_heap, (time, step_id))

    def cancel_timer(self, step_id: str) -> None:
        self._timers.pop(step_id, None)

    def has_timer(self, step: Step) -> bool:
        return step.id in self._timers

    def next_timer(self) -> float | None:
        """When the run needs a `Tick`."""
        heap = self._timer_heap
        while heap and self._timers.get(heap[0][1]) != heap[0][0]:
            heapq.heappop(heap)
        return heap[0][0] if heap else None

    def wake_due(self) -> None:
        while (time := self.next_timer()) is not None and time <= self.now:
            step_id = self._timer_heap[0][1]
            self.cancel_timer(step_id)
            if step_id in self.steps:
                self.wake(self.steps[step_id])

    def _register(self, step: Step) -> None:
        self.steps[step.id] = step
        self.record.step_count = len(self.steps)
        self.size.count(step)
        self._index(step)
        if step.parent_id:
            self._children.setdefault(step.parent_id, {})[step.call_key or step.id] = step

    def _index(self, step: Step) -> None:
        wait = step.wait
        has_child = isinstance(wait, waits.Child)
        for index, belongs in (
            (self.asking, isinstance(wait, waits.Approval | waits.Question)),
            (self.open_children, has_child),
            (self.paused_children, has_child and waits.is_for_an_answer(wait)),
        ):
            if belongs:
                index[step.id] = None
            elif index:
                index.pop(step.id, None)
        if not has_child and self.hungry_children:
            self.hungry_children.pop(step.id, None)
