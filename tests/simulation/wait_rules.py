"""What timers, signals, time-outs and child workflows promise."""

import json
from typing import NamedTuple

from crewline.orchestrator.core import inputs, waits
from crewline.orchestrator.core.step import Phase
from crewline.protocol.states import State
from simulation.invariants import require

_ONCE_AND_IN_ORDER = "signals come once, in order"
_MAX_SECONDS_WAITING_IN_AN_ATTEMPT = 2


class _Signal(NamedTuple):
    name: str
    value: str
    time: float


class Waits:
    """Watches one run's waits begin and end, and keeps its own list of the signals that are unread."""

    def __init__(self, life):
        self._life = life
        self._unread = self._committed = ()
        self._open = {}

    def commit(self):
        self._committed = self._unread

    def crash(self):
        self._unread = self._committed

    def before_input(self, run):
        self._open = {x.id: (x.phase, x.wait) for x in run.steps.values() if x.wait}

    def after_input(self, run, given, refusal, events):
        now = self._life.now
        if isinstance(given, inputs.Signal) and not refusal:
            self._unread += (_Signal(given.name, given.value, now),)
        for event in events:
            step = run.steps.get(event.step_id)
            if event.type == "log" and " was dropped" in event.message:
                dropped = self._take(step)
                require(not dropped.value.startswith("{"), _ONCE_AND_IN_ORDER, "one that fits was dropped")
            elif event.type in ("skill_waiting", "question_asked") and step and step.phase is Phase.WAITING:
                self._check_length(step)
        for step_id, (phase, wait) in self._open.items():
            step = run.steps[step_id]
            has_result = step.phase in (Phase.MERGING, Phase.COMPLETED)
            if isinstance(wait, waits.Timer) and (
                has_result or (phase is Phase.READY and step_id in run.attempts)
            ):
                require(now >= wait.until, "no timer is early", f"that of {step_id} is")
            elif isinstance(wait, waits.Signal) and (has_result or _had_no_room(step, given)):
                taken = self._take(step)
                is_its_own = not has_result or step.result.value == json.loads(taken.value)
                require(is_its_own, _ONCE_AND_IN_ORDER, f"{step_id} did not get the oldest")
        for event in events:
            if event.type == "skill_failed" and event.step_id in self._open and " in time" in event.message:
                self._check_time_out(run.steps[event.step_id])
        kept = sorted((x for line in run.signals.values() for x in line), key=lambda x: x.sequence)
        is_same = [x.value for x in kept] == [x.value for x in self._unread]
        require(is_same, _ONCE_AND_IN_ORDER, "one has been lost, or is kept after it was read")

    def check_end(self, record):
        for signal in self._unread if record.state is State.COMPLETED else ():
            is_told = any(gap.startswith(f"the signal {signal.name} came") for gap in record.gaps)
            require(is_told, _ONCE_AND_IN_ORDER, f"no gap says that {signal.name} was not read")

    def _take(self, step):
        _, wait = self._open[step.id]
        signal = next((x for x in self._unread if x.name == wait.name), None)
        require(signal, _ONCE_AND_IN_ORDER, f"{step.id} got one that was not sent, or was read already")
        is_in_time = wait.until is None or signal.time <= wait.until
        require(is_in_time, "what is in time wins", f"{step.id} got a late signal")
        rivals = (x for _, x in self._open.values() if isinstance(x, waits.Signal) and x.name == wait.name)
        is_first = all(x.sequence >= wait.sequence or (x.until and x.until < signal.time) for x in rivals)
        require(is_first, _ONCE_AND_IN_ORDER, f"another step has waited longer than {step.id}")
        self._unread = tuple(x for x in self._unread if x is not signal)
        return signal

    def _check_time_out(self, step):
        _, wait = self._open[step.id]
        if isinstance(wait, waits.Signal | waits.Question | waits.Approval):
            require(wait.until and self._life.now >= wait.until, "no timer is early", f"that of {step.id} is")
        if isinstance(wait, waits.Signal):
            missed = [x for x in self._unread if x.name == wait.name and x.time <= wait.until]
            require(not missed, "what is in time wins", f"{step.id} timed out with a signal at hand")

    def _check_length(self, step):
        if isinstance(step.wait, waits.Child):
            return
        given = self._life.store.value(step.parameters)
        seconds = given.get("sleep", given.get("timeout"))
        expected = None if seconds is None else self._life.now + seconds
        require(step.wait.until == expected, "no timer is early", f"{step.id} waits for another time")


def _had_no_room(step, given):
    """A signal was read, and made the run too large, which is the run's error."""
    is_read = isinstance(given, inputs.Done) and given.step_id == step.id and step.phase is Phase.FAILED
    return is_read and step.error.code == "LIMIT_EXCEEDED"


def check_no_attempt_is_held(life):
    """Nothing in the world can move until time passes or a person acts."""
    for attempt in life.actor.attempts.values() if life.actor else ():
        requests = attempt.skill.unanswered.values() if attempt.skill else ()
        if requests and all(isinstance(x, inputs.Called) and x.action != "skill" for x in requests):
            timer = life.run.next_timer()
            is_brief = timer is not None and timer <= life.now + _MAX_SECONDS_WAITING_IN_AN_ATTEMPT
            require(is_brief, "a wait holds no attempt", f"{attempt.step.id} waits at its agent")


def check_place(life):
    """A request is about to reach its agent."""
    if life.run.record.place and not life.run.record.ending:
        start_at = life.line.start_at
        require(start_at is not None and life.now >= start_at, "limits hold", "it has started out of turn")


def check_children(life, run):
    """The run's end is stored."""
    has_completed = life.ledger.has_completed and not life.depth
    for child in life.children:
        record = child.store.read_record()
        require(record.state.ended, "no child outlives its parent", f"{child.id} is {record.state}")
        if record.state is State.COMPLETED and not (run.record.state is State.COMPLETED or has_completed):
            step = run.steps[record.parent.step_id]
            # Nothing undoes an undo, and the undo of a step takes the place of those in its child.
            is_exempt = run.is_undoing(step) or (not step.call_key and run.node(step).undo)
            is_told = any(gap.startswith(f"{step.id} ") and "not undone" in gap for gap in run.record.gaps)
            require(is_exempt or is_told, "every effect is undone", f"the child {child.id} stands")
