"""Signals: each is kept until a step waits for it, and those of one name are delivered in order."""

from __future__ import annotations

from collections import OrderedDict, deque
from functools import partial

from crewline.orchestrator.core import effects, inputs, outcomes, waits
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure, KeptSignal
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.workflow.schemas import Schema
from crewline.protocol import limits
from crewline.protocol.errors import IllegalTransition
from crewline.protocol.states import EventType

# A step whose time is up lets those ahead of it take the signals that came in time, and then looks again.
_SECONDS_BEHIND_ANOTHER = 0.01


def receive(run: RunState, given: inputs.Signal) -> None:
    check_open(run)
    kept = [signal for signals in run.signals.values() for signal in signals]
    limits.UNREAD_SIGNALS.check(len(kept) + 1, "the run")
    limits.UNREAD_SIGNAL_BYTES.check(sum(len(x.value) for x in kept) + len(given.value), "the run")
    shown = run.secrets.text(given.name)
    run.emit(EventType.SIGNAL_RECEIVED, None, f"signal {shown} from {given.by}", name=shown, by=given.by)
    signal = KeptSignal(run.record.last_sequence, given.name, run.now, given.value)
    run.signals.setdefault(given.name, deque()).append(signal)
    run.changed().signals[signal.sequence] = signal
    _wake_first(run, given.name)


def check_open(run: RunState) -> None:
    record = run.record
    if record.ending and not record.held_for_repair and not run.schedule.listeners:
        stage = record.state if record.state.ended else f"ending as {record.ending}"
        raise IllegalTransition(f"the run {record.id} is {stage}, and takes no signal")


def listen(run: RunState, step: Step, wait: waits.Signal) -> None:
    run.schedule.listeners.setdefault(wait.name, OrderedDict())[step.id] = None
    run.schedule.listening[step.id] = wait.name


def stop_listening(run: RunState, step: Step) -> None:
    """Call this for a step that is not WAITING."""
    if (name := run.schedule.listening.pop(step.id, None)) is not None:
        line = run.schedule.listeners[name]
        del line[step.id]
        if not line:
            del run.schedule.listeners[name]
        _wake_first(run, name)


def deliver(run: RunState, step: Step, wait: waits.Signal) -> bool:
    """Whether there is a signal that came in time. The step that has waited longest gets it."""
    kept = run.signals.get(wait.name)
    if not kept or (wait.until is not None and kept[0].time > wait.until):
        return False
    if next(iter(run.schedule.listeners[wait.name])) == step.id:
        work = effects.Compute(partial(kept[0].checked, Schema(wait.schema or {})))
        run.start_job(step.id, work, partial(_take, run, step, kept[0]), partial(_drop, run, step, kept[0]))
    elif wait.until is not None:
        run.wake_at(step.id, max(wait.until, run.now + _SECONDS_BEHIND_ANOTHER))
    return True


def unread(run: RunState) -> list[str]:
    """The gaps that name the signals which no step has read."""
    return [
        f"the signal {run.secrets.text(name)} came {'once' if len(kept) == 1 else f'{len(kept):,} times'} "
        "with no step to read it"
        for name, kept in run.signals.items()
    ]


def _take(run: RunState, step: Step, signal: KeptSignal, value: Payload) -> None:
    _remove(run, signal)
    outcomes.succeed_with(run, step, value)


def _drop(run: RunState, step: Step, signal: KeptSignal, failure: Failure) -> None:
    _remove(run, signal)
    gap = run.secrets.text(f"a signal {signal.name} was dropped: {failure.message[:500]}")
    run.emit(EventType.LOG, step, gap, level="warning")
    run.add_gaps(run.unit_of(step), [gap])


def _remove(run: RunState, signal: KeptSignal) -> None:
    kept = run.signals[signal.name]
    kept.popleft()
    if not kept:
        del run.signals[signal.name]
    run.changed().signals[signal.sequence] = None


def _wake_first(run: RunState, name: str) -> None:
    if line := run.schedule.listeners.get(name):
        run.wake(run.steps[next(iter(line))])
