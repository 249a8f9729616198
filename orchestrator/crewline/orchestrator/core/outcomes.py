"""What follows an attempt that has succeeded or failed: a completion, a retry, a wait, or the step's failure."""

from __future__ import annotations

import math
import zlib
from functools import partial
from typing import Any

from crewline.orchestrator.core import (
    backoff,
    effects,
    inputs,
    lifecycle,
    merging,
    preparing,
    recovery,
    waits,
)
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.scope import Scope
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import NOTHING_SAVED, UNDOABLE, Kind, Phase, Step
from crewline.orchestrator.workflow.definition import Node, agent_of
from crewline.protocol import errors, limits
from crewline.protocol.payloads import JsonObject
from crewline.protocol.states import EventType

_MAX_HAND_BACKS = 10
_HAND_BACK_DELAY_GROWTH = 0.1
_MAX_ABSENCE_AFTER_A_HAND_BACK = 300
# A nested call gives up on an absent agent while its caller still has this share of its time left to react.
_CALLERS_SHARE = 0.1


def succeeded(run: RunState, step: Step, success: inputs.Succeeded, metadata: JsonObject) -> None:
    try:
        if step.kind is not Kind.UNDO:
            run.make_room(step, success.result.size, "the result")
    except errors.LimitExceeded as error:
        return _fail_with_too_large_a_result(run, step, success.result, Failure.of(error))
    note_effect(run, step, success.result)
    try:
        if step.kind is Kind.RECOVER:
            recovery.read_verdict(step.skill, success.result)
        gaps, updates = _reported(run, step, success)
    except errors.CrewlineError as error:
        return lifecycle.fail(run, step, Failure.of(error))
    run.add_gaps(step, gaps)
    fields: dict[str, Any] = {"result": success.result, "snapshot": success.snapshot}
    fields["context_updates"] = updates or None
    if step.kind in (Kind.SKILL, Kind.ITEM):
        return merging.begin(run, step, metadata, **fields)
    run.update(step, **fields)
    lifecycle.complete(run, step, **metadata)
    if step.kind is Kind.FALLBACK:
        owner = run.steps[step.parent_id]
        run.add_gaps(owner, gaps)
        read = {"base_snapshot": step.base_snapshot, "context_read_at": step.context_read_at}
        run.update(owner, context_keys=tuple(dict.fromkeys([*owner.context_keys, *step.context_keys])))
        merging.begin(run, owner, metadata, **read, **fields)
    return None


def succeed_with(run: RunState, step: Step, result: Payload) -> None:
    """For a wait, whose files only a recovery can have changed."""
    if step.base_snapshot is None:
        run.update(step, base_snapshot=lifecycle.snapshot_to_start_from(run, step))
    succeeded(run, step, inputs.Succeeded(result, step.own_snapshot), {})
    lifecycle.show_above(run, step)


def fail_with(run: RunState, step: Step, error: errors.CrewlineError) -> None:
    """For a wait or a child workflow. The step's retry rules, recovery and fallback apply."""
    _retry_or_give_up(run, step, Failure.of(error))
    lifecycle.show_above(run, step)


def note_effect(run: RunState, step: Step, result: Payload) -> None:
    """A skill has succeeded. Its step may yet be cancelled or fail, but the effect stands, and its undo is owed."""
    if step.kind in UNDOABLE:
        fits = run.size.fits(result.size, for_undo=True)
        _owe_undo(run, step, result=result if fits else None)
    elif step.action == "workflow":
        lifecycle.mark_succeeded(run, step)


def note_reply(run: RunState, step: Step, ended: inputs.Ended) -> None:
    """Record what an attempt's end says of its effect, whatever then becomes of the step."""
    outcome, cut_short = ended.outcome, (errors.AgentDraining.code, errors.SkillTimeout.code)
    if isinstance(outcome, inputs.Failed) and outcome.sent and outcome.failure.code not in cut_short:
        run.update(step, reply_lost=outcome.failure.code == errors.AgentUnavailable.code)
    if ended.late_result:
        note_effect(run, step, ended.late_result)


def _owe_undo(run: RunState, step: Step, **fields: Any) -> None:
    owner, fell_back = run.unit_of(step), step.kind is Kind.FALLBACK
    run.update(step, reply_lost=False)
    # Only one undo runs, although the step's skill and its fallback have both had their effects.
    if owner.succeeded_at and owner.fell_back != fell_back:
        lifecycle.write_off(run, owner)
    run.update(owner, fell_back=fell_back, **fields)
    lifecycle.mark_succeeded(run, owner)


def note_any_effect(run: RunState, step: Step, outcome: inputs.Outcome) -> None:
    if isinstance(outcome, inputs.Succeeded):
        note_effect(run, step, outcome.result)
    elif isinstance(outcome, inputs.Failed) and outcome.failure.after_success:
        note_effect(run, step, Payload.of(outcome.failure.result))


def failed(run: RunState, step: Step, outcome: inputs.Failed, *, may_have_run: bool) -> None:
    failure = outcome.failure
    # A skill whose reply was lost may have had its effect, which is undone only if it answers again.
    unfinished = may_have_run and failure.code == errors.AgentUnavailable.code
    run.update(step, unfinished=unfinished, failed_snapshot=outcome.kept_snapshot)
    if outcome.start_over:
        run.update(step, saved=NOTHING_SAVED)
    if outcome.lost:
        run.update(step, losses=step.losses + 1)
    if failure.after_success:
        note_any_effect(run, step, outcome)
        lifecycle.fail(run, step, failure)
    elif outcome.outdated and step.kind in (Kind.SKILL, Kind.ITEM) and not _may_do_without(run, step):
        lifecycle.fail(run, step, failure, hold=True)
    elif outcome.blameless:
        _repeat(run, step, failure, 0, "it shared the agent; this uses no retry")
    elif failure.code != errors.AgentDraining.code:
        _retry_or_give_up(run, step, failure)
    elif step.hand_backs < _MAX_HAND_BACKS:
        delay = step.hand_backs * _HAND_BACK_DELAY_GROWTH
        run.update(step, hand_backs=step.hand_backs + 1, unfinished=True)
        _repeat(run, step, failure, delay, "handed back; it uses no retry")
    else:
        # Under its own code, the error would reach the caller of a nested call and be taken for that one's hand-back.
        problem = f"{agent_of(step.skill)} has handed {step.id} back {step.hand_backs + 1} times"
        run.update(step, hand_backs=step.hand_backs + 1)
        _retry_or_give_up(run, step, Failure.of(errors.AgentUnavailable(problem)))


def _may_do_without(run: RunState, step: Step) -> bool:
    node = run.node(step)
    return node.optional or node.fallback is not None


def waits_for_agent(run: RunState, step: Step) -> bool:
    """Whether an absent agent is to be waited for, as against using up one of the step's attempts."""
    until = step.wait.until if isinstance(step.wait, waits.Agent) else None
    return run.now < until if until else _patience(run, step) > 0


def agent_is_away(run: RunState, step: Step, failure: Failure) -> None:
    if isinstance(step.wait, waits.Agent) and step.wait.until:
        return
    seconds = _patience(run, step)
    run.move(step, Phase.READY, waits.Agent("agent", run.now + seconds, failure.message[:2000]))
    message = f"waiting up to {seconds:.0f} s for {agent_of(step.skill)}: {failure.message}"
    run.emit(EventType.SKILL_WAITING, step, message, kind="agent", seconds=seconds)


def deadline(run: RunState, step: Step) -> float:
    """A nested call must end before its caller's attempt does."""
    caller = run.attempts.get(step.parent_id) if step.kind is Kind.CALL else None
    return caller.deadline if caller else math.inf


def _patience(run: RunState, step: Step) -> float:
    call = lifecycle.definition(run, step)
    if run.is_preview:
        return 0
    if call is None:
        return (deadline(run, step) - run.now) * (1 - _CALLERS_SHARE)
    if not _has_own_policy(run, step):
        return call.attempt_seconds
    was_handed_back = step.error is not None and step.error.code == errors.AgentDraining.code
    return min(call.attempt_seconds, _MAX_ABSENCE_AFTER_A_HAND_BACK) if was_handed_back else 0


def _has_own_policy(run: RunState, step: Step) -> bool:
    call = lifecycle.definition(run, step)
    return call is not None and bool(call.retry or (isinstance(call, Node) and call.fallback))


def agent_stayed_away(run: RunState, step: Step, failure: Failure, *, may_have_run: bool) -> None:
    """The step has waited for as long as it may, or does not wait."""
    if _has_own_policy(run, step) or run.is_preview:
        failed(run, step, inputs.Failed(failure, sent=False), may_have_run=may_have_run)
    else:
        recovery.give_up(run, step, failure)


def _retry_or_give_up(run: RunState, step: Step, failure: Failure) -> None:
    call = lifecycle.definition(run, step)
    run.update(step, failures=step.failures + 1)
    # The jitter is drawn from the step's name, so that a history can be replayed.
    chance = zlib.crc32(f"{run.record.id}/{step.id}/{step.attempts}".encode()) / 2**32
    delay = backoff.next_delay(call.retry if call else (), failure, step.failures, chance)
    is_ending = run.record.ending and step.kind not in (Kind.CALL, Kind.UNDO)
    if delay is None or (is_ending and not step.unfinished) or run.now + delay >= deadline(run, step):
        recovery.give_up(run, step, failure)
    else:
        run.effects.append(effects.Count(step.skill, "retries"))
        _repeat(run, step, failure, delay, f"next attempt in {delay:.1f} s")


def _repeat(run: RunState, step: Step, failure: Failure, delay: float, then: str) -> None:
    run.move(step, Phase.READY, waits.Timer("timer", run.now + delay) if delay else None)
    lifecycle.note_failure(run, step, failure, then, retry_in=delay)


def _reported(run: RunState, step: Step, success: inputs.Succeeded) -> tuple[list[str], dict[str, Payload]]:
    """The gaps and context updates of the skill's nested calls, of its checkpoints and of its response."""
    calls = [run.steps[call_id] for call_id in success.finished_calls]
    writers: dict[str, Step] = {}
    for call in sorted(calls, key=lambda call: call.succeeded_at):
        merging.check_context(call, writers)
        writers |= dict.fromkeys(call.context_updates or (), call)
    updates = {key: (call.context_updates or {})[key] for key, call in writers.items()}
    updates |= {**step.saved.context_updates, **success.context_updates}
    gaps = [*(gap for call in calls for gap in call.gaps), *step.saved.gaps, *success.gaps]
    size = sum(map(len, gaps)) + sum(len(key) + value.size for key, value in updates.items())
    run.make_room(step, size, "the gaps and context updates")
    return gaps, updates


def _fail_with_too_large_a_result(run: RunState, step: Step, result: Payload, failure: Failure) -> None:
    """Keep only what the step's undo reads of the result."""
    owner = run.unit_of(step)
    undo = lifecycle.undo_for_skill(run, step)
    if undo is None or undo is lifecycle.UNDO_CHILD:
        note_effect(run, step, Payload.of(None))
        lifecycle.fail(run, step, failure)
        return

    def keep(parameters: JsonObject) -> None:
        payload = Payload.of(parameters)
        if run.size.fits(payload.size, for_undo=True):
            _owe_undo(run, step, undo_parameters=payload)
            lifecycle.fail(run, step, failure)
        else:
            give_up(Failure.of(limits.RUN_SIZE.exceeded("the run, with the parameters of its undo,")))

    def give_up(cause: Failure) -> None:
        lifecycle.note_not_undone(run, owner, f"{cause.code}: {cause.message[:500]}")
        lifecycle.fail(run, step, failure)

    scope = Scope(run, undo.parameters, owner).with_result(owner, result)
    evaluate = partial(preparing.evaluate_parameters, undo.parameters, step_id=f"the undo of {owner.id}")
    run.start_job(step.id, scope.compute(evaluate), keep, give_up)
