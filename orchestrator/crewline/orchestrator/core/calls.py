"""Nested calls. Each is a child step, which goes on only while its caller's open attempt waits for it."""

from __future__ import annotations

from collections import Counter
from itertools import chain, count
from typing import Any

from crewline.orchestrator.core import effects, inputs, lifecycle, replays
from crewline.orchestrator.core.open_attempt import OpenAttempt, OpenCalls
from crewline.orchestrator.core.payload import value_of
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Phase, Step
from crewline.protocol import errors, limits, payloads


def make(run: RunState, caller: Step, attempt: OpenAttempt, called: inputs.Called) -> None:
    """Find the step that an earlier attempt made for this call, or else make one."""
    if attempt.calls is None:
        names = Counter(_name(call) for call in run.children(caller, Kind.CALL))
        attempt.calls = OpenCalls(names, {x.call_key: x.id for x in with_former_keys(run, caller)})
    if called.sends_idle and attempt.idle_on is None:
        attempt.idle_on = frozenset()
    calls = attempt.calls
    try:
        depth = 1 + sum(step.kind is Kind.CALL for step in (caller, *run.ancestors(caller)))
        limits.NESTING.check(depth, f"the call of {called.skill}")
        key = _key(run, caller, calls, called)
        step = run.call_with_key(caller, key) or _add(run, caller, calls, called, key)
        if step.id in calls.unanswered:
            if calls.abandoned.get(step.id, called):
                raise errors.ParameterInvalid(f"a call with the key {called.key!r} is already under way")
            calls.abandoned[step.id] = called
            return
        _take_up(run, caller, step, called)
    except errors.CrewlineError as error:
        run.effects.append(effects.Reply(caller.id, called.request_id, Failure.of(error)))
    else:
        calls.unanswered[step.id] = called
        if step.action != "skill":
            calls.made_waits[step.id] = None
        run.wake(step)


def abandon(run: RunState, attempt: OpenAttempt, request_id: str) -> None:
    calls = attempt.calls
    for step_id, called in calls.unanswered.items() if calls else ():
        assert calls
        if called.request_id == request_id and step_id not in calls.abandoned:
            calls.abandoned[step_id] = None
            lifecycle.cancel(run, run.steps[step_id])
        elif (again := calls.abandoned.get(step_id)) and again.request_id == request_id:
            calls.abandoned[step_id] = None
            run.effects.append(effects.Reply(again.step_id, request_id, _cancelled(step_id)))


def request_for(run: RunState, call: Step) -> inputs.Called | None:
    """The request with which the caller is waiting for this call, if it is."""
    attempt = run.attempts.get(call.parent_id)
    if attempt is None or attempt.stop or attempt.ended or attempt.calls is None:
        return None
    return attempt.calls.unanswered.get(call.id)


def answer(run: RunState, call: Step) -> None:
    """Tell the caller how its call has ended."""
    caller = run.steps[call.parent_id]
    if (called := request_for(run, call)) is None:
        is_awaited = call.phase is not Phase.CANCELLED or (
            call.action == "workflow" and caller.phase is Phase.READY
        )
        if call.action != "skill" and is_awaited and caller.id not in run.attempts:
            lifecycle.resume_above(run, call)
        return
    attempt = run.attempts[call.parent_id]
    assert attempt.calls
    if _was_cancelled_for_an_earlier_attempt(run, call, attempt.calls):
        lifecycle.reopen(run, call, Phase.READY)
        return
    del attempt.calls.unanswered[call.id]
    if call.phase is Phase.COMPLETED:
        run.effects.append(effects.AnswerCall(call.parent_id, called.request_id, call.id))
    else:
        failure = call.error if call.phase is Phase.FAILED and call.error else _cancelled(call.id)
        # The call has had its retries. Its caller's would multiply them at every level.
        failure = failure.model_copy(update={"retryable": False, "after_success": False})
        run.effects.append(effects.Reply(call.parent_id, called.request_id, failure))
    if again := attempt.calls.abandoned.pop(call.id, None):
        make(run, caller, attempt, again)
    run.wake(caller)


def _was_cancelled_for_an_earlier_attempt(run: RunState, call: Step, calls: OpenCalls) -> bool:
    """A child workflow takes a while to cancel, and its caller's next attempt may ask for it meanwhile."""
    may_run = run.record.ending is None or run.is_undoing(call)
    is_cancelled_child = call.action == "workflow" and call.phase is Phase.CANCELLED
    return is_cancelled_child and may_run and call.id not in calls.abandoned


def with_former_keys(run: RunState, caller: Step) -> list[Step]:
    """The calls whose keys were made from parameters that the SDK may now write differently."""
    return [
        step
        for step in run.children(caller, Kind.CALL)
        if step.has_former_key
        and step.call_key.startswith(f"{caller.generation}:")
        and not step.call_key.startswith(f"{caller.generation}:{step.skill}:key:")
    ]


def _key(run: RunState, caller: Step, calls: OpenCalls, called: inputs.Called) -> str:
    if called.key:
        return f"{caller.generation}:{called.skill or called.action}:key:{called.key}"
    if called.action != "skill":
        return _key_of_wait(run, caller, calls, f"{caller.generation}:{called.action}:{called.digest}")
    same = f"{called.skill}:{called.digest}"
    calls.repeats[same] += 1
    key = _former_key(run, calls, called) or f"{caller.generation}:{same}:{calls.repeats[same]}"
    calls.former.pop(key, None)
    return key


def _key_of_wait(run: RunState, caller: Step, calls: OpenCalls, subject: str) -> str:
    """The first wait with this subject that the attempt has neither made nor skipped, or else a new one."""
    attempt, first_spent = run.attempts[caller.id], None
    # Waits are made in order, so the search can begin after those that were.
    while (step := run.call_with_key(caller, f"{subject}:{calls.repeats[subject] + 1}")) and (
        step.id in calls.made_waits
    ):
        calls.repeats[subject] += 1
    for number in count(calls.repeats[subject] + 1):
        step = run.call_with_key(caller, key := f"{subject}:{number}")
        if step is None:
            break
        if step.id in calls.made_waits:
            continue
        if attempt.replaying or not step.spent:
            return key
        first_spent = first_spent or key
    return first_spent if first_spent and replays.is_replay(run, caller, attempt) else key


def spend_answered(run: RunState, attempt: OpenAttempt) -> None:
    """The skill has saved a checkpoint, after which it may skip the waits that it has passed."""
    for step in map(run.steps.__getitem__, attempt.calls.made_waits if attempt.calls else ()):
        if step.ended and not step.spent:
            run.update(step, spent=True)


def _add(run: RunState, caller: Step, calls: OpenCalls, called: inputs.Called, key: str) -> Step:
    run.make_room(caller, len(key), "a call's key")
    name = _name(called)
    suffix = f"#{calls.names[name] + 1}" if calls.names[name] else ""
    fields = {"kind": Kind.CALL, "parent_id": caller.id, "call_key": key, "phase": Phase.READY}
    fields |= {"action": called.action, "workflow": called.workflow}
    step = run.add(f"{caller.id}/{name}{suffix}", called.skill, **fields)
    calls.names[name] += 1
    return step


def _take_up(run: RunState, caller: Step, step: Step, called: inputs.Called) -> None:
    # A caller that only resumes must see the failures that it saw before. One that is retried tries again.
    # A wait that has run out stays so through a crash or a hand-back too.
    this_try = caller.attempts if step.action == "skill" else caller.failures
    failed_earlier = step.phase is Phase.FAILED and step.caller_attempt != this_try
    if failed_earlier or step.phase is Phase.CANCELLED:
        lifecycle.reopen(run, step, Phase.READY, parameters=None)
    # A call that was suspended keeps its parameters, which are the ones that a person was asked about.
    if not (step.ended or step.parameters):
        run.make_room(step, called.parameters.size, "the parameters")
        digest = called.digest
        if step.parameters_digest not in ("", digest):
            run.update(step, approvals=())
        run.update(
            step, parameters=called.parameters, parameters_digest=digest, unset_fields=called.unset_fields
        )
    run.update(step, caller_attempt=this_try, timeout=called.timeout)


def _former_key(run: RunState, calls: OpenCalls, called: inputs.Called) -> str:
    """The key of the first call in the former format that this one repeats, and that none has repeated yet."""
    if (former := called.former_parameters) is None:
        return ""
    steps = [run.steps[x] for x in calls.former.values() if run.steps[x].skill == called.skill]
    exact = (x for x in steps if value_of(x.parameters) in (former, called.parameters.value))
    reordered = (x for x in steps if _unordered(value_of(x.parameters)) == _unordered(former))
    return next((step.call_key for step in chain(exact, reordered)), "")


def _unordered(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unordered(item) for key, item in value.items()}
    return sorted(map(_unordered, value), key=payloads.canonical) if isinstance(value, list) else value


def _cancelled(step_id: str) -> Failure:
    return Failure.of(errors.CallCancelled(f"the call {step_id} was cancelled"))


def _name(call: Step | inputs.Called) -> str:
    return call.skill.partition("/")[2] or call.workflow or call.action
