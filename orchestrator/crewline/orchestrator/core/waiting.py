"""Steps that wait for a time, a signal or an answer. They have no attempt, and hold nothing while they wait."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from crewline.config import durations
from crewline.orchestrator.core import children, effects, inputs, lifecycle, outcomes, signals, waits
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Phase, Step
from crewline.orchestrator.workflow import times
from crewline.protocol import errors, limits, spellings
from crewline.protocol.payloads import JsonObject
from crewline.protocol.states import EventType


@dataclass(frozen=True)
class _Subject:
    """A waiting step's parameters, read and checked."""

    text: str = ""
    schema: JsonObject | None = None
    seconds: float | None = None
    until: float | None = None


def begin(run: RunState, step: Step) -> None:
    """For a step that is READY and calls no skill."""
    if step.action == "workflow":
        children.begin(run, step)
    elif step.action == "approval":
        outcomes.succeed_with(run, step, Payload.of(None))
    else:
        assert step.parameters
        work = effects.Compute(partial(_read, step.id, step.parameters), [step.parameters])
        run.start_job(step.id, work, partial(_wait, run, step), partial(lifecycle.fail, run, step))


def follow(run: RunState, step: Step) -> None:
    """Look at a step that is WAITING."""
    wait = step.wait
    if isinstance(wait, waits.Child):
        children.follow(run, step, wait)
        return
    # In a pause or an ending run, nothing is delivered and no time runs out.
    if run.is_paused or (run.record.ending and not run.is_undoing(step)):
        return
    is_delivering = isinstance(wait, waits.Signal) and signals.deliver(run, step, wait)
    if is_delivering or (until := waits.end_of(wait)) is None:
        return
    if run.now < until:
        run.wake_at(step.id, until)
    elif isinstance(wait, waits.Timer):
        outcomes.succeed_with(run, step, Payload.of(None))
    else:
        what = f"signal {wait.shown_name!r}" if isinstance(wait, waits.Signal) else "answer"
        outcomes.fail_with(run, step, errors.WaitTimeout(f"no {what} came for {step.id} in time"))


def answer(run: RunState, given: inputs.AnswerValue) -> None:
    step = run.find(given.step_id)
    asked = question_of(run, step)
    if given.question_id not in ("", asked.id):
        raise errors.IllegalTransition(f"the step {step.id} is now asking something else: {asked.question}")
    message = f"answered by {given.by}: {asked.question}"
    run.emit(EventType.QUESTION_ANSWERED, step, message, by=given.by, id=asked.id, key=asked.key)
    run.update(step, answered_by=given.by)
    outcomes.succeed_with(run, step, given.value)


def question_of(run: RunState, step: Step) -> waits.Question:
    if isinstance(step.wait, waits.Question):
        return step.wait
    is_approval = isinstance(step.wait, waits.Approval)
    raise errors.IllegalTransition(
        f"the step {step.id} is {step.state}, and is not asking for a value",
        suggested_fix=f"It waits for: crewline runs approve {run.record.id} '{step.id}'"
        if is_approval
        else "",
    )


def _read(step_id: str, parameters: Payload) -> _Subject:
    given = parameters.value
    try:
        if "sleep_until" in given:
            return _Subject(until=times.instant(given["sleep_until"]))
        if "sleep" in given:
            return _Subject(seconds=times.length(given["sleep"]))
        seconds = durations.seconds(given["timeout"]) if given.get("timeout") is not None else None
    except ValueError as error:
        raise errors.ParameterInvalid(f"the time of {step_id}: {error}") from None
    value = given["wait_for" if "wait_for" in given else "ask"]
    text = value if isinstance(value, str) else spellings.dump(value)
    if value is None or not text.strip():
        raise errors.ParameterInvalid(f"{step_id} names no signal, or asks nothing")
    limits.QUESTION.check(len(text.encode()), f"the question or the signal's name in {step_id}")
    return _Subject(text, given.get("schema") or None, seconds)


def _wait(run: RunState, step: Step, subject: _Subject) -> None:
    until = subject.until if subject.seconds is None else run.now + subject.seconds
    sequence = run.record.last_sequence + 1
    wait: waits.Wait
    if step.action == "question":
        question, key = run.secrets.text(subject.text), run.unit_of(step).id.partition("[")[0]
        wait = waits.Question("answer", str(sequence), question, key, subject.schema, until)
        run.emit(EventType.QUESTION_ASKED, step, question, id=wait.id, key=key, until=until)
    elif step.action == "signal":
        shown = run.secrets.text(subject.text)
        masked = "" if shown == subject.text else shown
        wait = waits.Signal("signal", subject.text, sequence, subject.schema, until, masked)
        message = f"waiting for the signal {shown}"
        run.emit(EventType.SKILL_WAITING, step, message, kind=wait.kind, name=shown, until=until)
        signals.listen(run, step, wait)
    else:
        wait = waits.Timer("timer", until or 0)
        seconds = max(wait.until - run.now, 0)
        message = f"sleeping for {durations.shown(seconds)}"
        run.emit(EventType.SKILL_WAITING, step, message, kind=wait.kind, seconds=seconds, until=until)
    run.move(step, Phase.WAITING, wait, attempts=step.attempts + 1, started_at=step.started_at or run.now)
