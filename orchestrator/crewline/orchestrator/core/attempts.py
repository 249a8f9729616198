"""One attempt of a step, from its agent's queue to its end, and the moment at which it is suspended."""

from __future__ import annotations

import math

from crewline.orchestrator.core import approvals, calls, effects, inputs, lifecycle, outcomes, tokens, waits
from crewline.orchestrator.core.open_attempt import OpenAttempt, StopReason
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Phase, Step
from crewline.protocol import limits
from crewline.protocol.states import EventType, State

# A skill that was started again for an answered call may first reach one that still waits. It gets this long.
_SECONDS_TO_REPEAT_A_CALL = 1
_MAX_SLEEP_IN_AN_ATTEMPT = 1


def dispatch(run: RunState, step: Step) -> None:
    wait = step.wait if isinstance(step.wait, waits.Agent) else waits.SLOT
    run.attempts[step.id] = OpenAttempt()
    run.move(step, Phase.READY, wait, queued_at=step.queued_at or run.now)
    run.effects.append(effects.Dispatch(step.id, wait.until))


def start(run: RunState, step: Step, attempt: OpenAttempt, reached: inputs.AgentReached) -> None:
    resumed, call = step.resuming, lifecycle.definition(run, step)
    attempt.started, attempt.may_have_run = True, step.unfinished
    attempt.deadline = min(
        run.now + (call.attempt_seconds if call else math.inf), outcomes.deadline(run, step)
    )
    # A step starts from the files and the context as they are now, unless it has saved work to go on from.
    if step.base_snapshot is None or not (step.saved.snapshot is not None or run.has_children(step)):
        run.update(step, base_snapshot=lifecycle.snapshot_to_start_from(run, step))
    if not (step.saved.context_updates or step.saved.finished_calls or (resumed and run.has_children(step))):
        run.update(step, context_read_at=run.record.last_sequence)
    run.move(
        step,
        Phase.RUNNING,
        attempts=step.attempts if resumed else step.attempts + 1,
        resuming=False,
        unfinished=True,
        failed_snapshot="",
        context_keys=tuple(reached.context_keys) or step.context_keys,
    )
    message = "resumed" if resumed else "started" if step.attempts == 1 else f"attempt {step.attempts}"
    run.emit(EventType.SKILL_STARTED, step, message, attempt=step.attempts, resumed=resumed)


def review(run: RunState, step: Step) -> None:
    """Look at a step whose attempt is open."""
    attempt = run.attempts[step.id]
    if attempt.ended:
        _conclude_once_quiet(run, step, attempt, attempt.ended)
    elif run.record.ending is State.CANCELLED and not run.is_undoing(step):
        lifecycle.stop(run, step, StopReason.CANCEL)
    elif attempt.stop:
        return
    elif not attempt.started:
        if run.is_paused or is_ruled_out(run, step):
            lifecycle.stop(run, step, StopReason.SUSPEND)
    elif _must_be_suspended(run, step, attempt):
        lifecycle.stop(run, step, StopReason.SUSPEND)


def is_ruled_out(run: RunState, step: Step) -> bool:
    """Whether the run's end forbids another attempt. A failing run lets started work finish, calls included."""
    if step.kind is Kind.CALL:
        return calls.request_for(run, step) is None
    if run.record.ending is None or step.kind is Kind.UNDO:
        return False
    return not (run.record.ending is State.FAILED and step.unfinished)


def end(run: RunState, step: Step, attempt: OpenAttempt, ended: inputs.Ended) -> None:
    outcome = ended.outcome
    if not (attempt.started or attempt.stop) and _counts_as_an_attempt(run, step, outcome):
        start(run, step, attempt, inputs.AgentReached(step.id))
    attempt.ended = ended
    outcomes.note_reply(run, step, ended)
    tokens.close(run, step, attempt, ended.stated_tokens)
    if ended.gaps:
        run.add_gaps(run.unit_of(step), ended.gaps)
    if not ended.cleaned_up:
        late = f"{step.id} was still at work {limits.CLEAN_UP_SECONDS} s after it was stopped"
        run.add_gaps(run.unit_of(step), [f"{late}, and may have had effects since"])
    if attempt.started and not _is_suspended(attempt):
        lifecycle.cancel_calls(run, step)
        run.move(step, Phase.STOPPING)
    _conclude_once_quiet(run, step, attempt, ended)


def _counts_as_an_attempt(run: RunState, step: Step, outcome: inputs.Outcome) -> bool:
    if isinstance(outcome, inputs.AgentAway):
        return not outcomes.waits_for_agent(run, step)
    return isinstance(outcome, inputs.Failed)


def _is_suspended(attempt: OpenAttempt) -> bool:
    """An answer that came before the agent was told to stop still counts."""
    assert attempt.ended
    return attempt.stop in (StopReason.SUSPEND, None) and isinstance(attempt.ended.outcome, inputs.Stopped)


def _conclude_once_quiet(run: RunState, step: Step, attempt: OpenAttempt, ended: inputs.Ended) -> None:
    """Nothing follows an attempt while a nested call of it is still cleaning up."""
    if attempt.calls and any(call_id in run.attempts for call_id in attempt.calls.unanswered):
        # A crash meanwhile loses the outcome, and must not lose the undo with it.
        outcomes.note_any_effect(run, step, ended.outcome)
        return
    del run.attempts[step.id]
    run.wake(step)
    if step.kind is Kind.CALL:
        run.wake(run.steps[step.parent_id])
    outcome = ended.outcome
    if attempt.stop is StopReason.CANCEL:
        outcomes.note_any_effect(run, step, outcome)
        lifecycle.cancel(run, step)
    elif attempt.stop is StopReason.REJECT:
        assert step.error
        outcomes.note_any_effect(run, step, outcome)
        lifecycle.fail(run, step, step.error)
    elif not attempt.started:
        if isinstance(outcome, inputs.AgentAway) and not attempt.stop:
            outcomes.agent_is_away(run, step, outcome.failure)
        elif isinstance(outcome, inputs.Unapproved) and not attempt.stop:
            approvals.ask_for_the_operator(run, step, outcome.question)
    elif isinstance(outcome, inputs.Succeeded):
        outcomes.succeeded(run, step, outcome, outcome.metadata | {"tokens_used": attempt.tokens})
    elif isinstance(outcome, inputs.Stopped):
        _suspend(run, step, attempt)
    elif isinstance(outcome, inputs.AgentAway):
        outcomes.agent_stayed_away(run, step, outcome.failure, may_have_run=attempt.may_have_run)
    else:
        assert isinstance(outcome, inputs.Failed)
        outcomes.failed(run, step, outcome, may_have_run=outcome.sent or attempt.may_have_run)


def _must_be_suspended(run: RunState, step: Step, attempt: OpenAttempt) -> bool:
    """Once something must wait and no nested call is at work, so that stopping cuts off no effect."""
    if attempt.keep_running_for:
        return False
    open_calls = attempt.calls.unanswered if attempt.calls else {}
    if not (attempt.must_wait or open_calls) or any(_is_at_work(run, run.steps[x]) for x in open_calls):
        return False
    if attempt.idle_on is not None and not attempt.must_wait:
        return attempt.idle_on == {called.request_id for called in open_calls.values()}
    if attempt.must_wait or run.is_paused:
        return True
    assert attempt.calls
    could_go_on = (x for x in run.children(step, Kind.CALL) if not (x.ended or _is_parked(x)))
    if all(call.id in open_calls for call in could_go_on):
        return True
    until = attempt.calls.grace_until = attempt.calls.grace_until or run.now + _SECONDS_TO_REPEAT_A_CALL
    if run.now < until:
        run.wake_at(step.id, until)
    return run.now >= until


def _is_at_work(run: RunState, call: Step) -> bool:
    # One that has ended is about to be answered.
    if call.ended or call.id in run.attempts:
        return True
    if run.is_paused:
        return False
    if call.phase is not Phase.WAITING:
        return not _is_parked(call)
    if isinstance(call.wait, waits.Timer):
        # Starting the skill again would cost more than a short sleep does.
        limit = min(
            run.now + _MAX_SLEEP_IN_AN_ATTEMPT, outcomes.deadline(run, call) - _MAX_SLEEP_IN_AN_ATTEMPT
        )
        return call.wait.until <= limit and run.record.ending is None
    # A signal may be at hand.
    return isinstance(call.wait, waits.Signal) and (call.id in run.jobs or call.id in run.schedule.due)


def _is_parked(call: Step) -> bool:
    return call.phase is Phase.WAITING or waits.holds_back(call.wait)


def _suspend(run: RunState, step: Step, attempt: OpenAttempt) -> None:
    open_calls = [run.steps[x] for x in attempt.calls.unanswered] if attempt.calls else []
    wait: waits.Wait | None = None
    if isinstance(step.wait, waits.Approval):
        wait = step.wait
    elif attempt.tokens_needed and run.record.paused:
        wait = waits.Budget("budget", attempt.tokens_needed)
    elif open_calls and not attempt.must_wait and all(map(_is_parked, open_calls)):
        wait = waits.Children("children", paused=any(waits.is_for_an_answer(x.wait) for x in open_calls))
    elif run.is_paused:
        wait = waits.RESUME
    unfinished = not waits.holds_back(wait)
    run.update(step, resuming=True, unfinished=unfinished, reply_lost=step.reply_lost and unfinished)
    lifecycle.suspend(run, step, Phase.READY, wait)
