"""The run's budget of model tokens.

Tokens are charged when they are granted, and a reservation is corrected afterwards. So whatever dies in between,
the run has counted at least what was spent.
"""

from __future__ import annotations

from crewline.orchestrator.core import effects, inputs
from crewline.orchestrator.core.open_attempt import OpenAttempt
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Step
from crewline.protocol import errors
from crewline.protocol.states import EventType, State

MAX_TOKENS = 2**63 - 1


def request(run: RunState, step: Step, attempt: OpenAttempt, asked: inputs.TokensAsked) -> None:
    record = run.record
    if run.is_paused:
        attempt.must_wait = True
    elif not asked.tokens or record.tokens_used + asked.tokens <= record.token_budget:
        _charge(run, step, attempt, asked.tokens)
        if asked.reservation and asked.request_id not in attempt.reservations:
            attempt.reservations[asked.request_id] = asked.tokens
        else:
            _report(run, step, asked.tokens)
        run.effects.append(effects.Reply(step.id, asked.request_id))
    elif _may_get_some_back(run, step):
        run.token_requests.append(asked)
    else:
        _run_out(run, step, attempt, asked)


def serve_waiting(run: RunState) -> None:
    waiting, run.token_requests = run.token_requests, []
    for asked in waiting:
        if (attempt := run.attempts.get(asked.step_id)) and not (attempt.stop or attempt.ended):
            request(run, run.steps[asked.step_id], attempt, asked)
            run.wake(run.steps[asked.step_id])


def settle(run: RunState, step: Step, attempt: OpenAttempt, usage: inputs.TokensSettled) -> None:
    if usage.request_id not in attempt.reservations:
        raise errors.SkillExecutionFailed(f"{step.skill} settled a reservation that it does not hold")
    tokens = usage.input_tokens + usage.output_tokens
    _charge(run, step, attempt, tokens - attempt.reservations.pop(usage.request_id))
    counts = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    _report(run, step, tokens, **counts, model=usage.model[:200])
    serve_waiting(run)


def close(run: RunState, step: Step, attempt: OpenAttempt, total: int) -> None:
    """`total` is what the agent says that it used. One that asks for nothing may still say that."""
    if (unasked := total - attempt.tokens) > 0:
        _charge(run, step, attempt, unasked)
        _report(run, step, unasked)
    for tokens in attempt.reservations.values():
        _report(run, step, tokens, "reserved, and never settled")
    attempt.reservations.clear()
    serve_waiting(run)


def _may_get_some_back(run: RunState, step: Step) -> bool:
    # A caller cannot settle while it waits for this step.
    callers = {caller.id for caller in run.ancestors(step)}
    return any(x.reservations for step_id, x in run.attempts.items() if step_id not in callers)


def _run_out(run: RunState, step: Step, attempt: OpenAttempt, asked: inputs.TokensAsked) -> None:
    record = run.record
    left = max(record.token_budget - record.tokens_used, 0)
    reason = f"{step.id} needs {asked.tokens:,} tokens, and {left:,} of {record.token_budget:,} are left"
    if record.ending or run.is_preview:
        refusal = Failure.of(errors.TokenBudgetExhausted(reason))
        run.effects.append(effects.Reply(step.id, asked.request_id, refusal))
        return
    attempt.must_wait, attempt.tokens_needed = True, asked.tokens
    record.paused, record.token_budget_needed = True, min(record.tokens_used + asked.tokens, MAX_TOKENS)
    run.move_run(State.PAUSED, reason)
    run.wake_working()
    serve_waiting(run)


def _charge(run: RunState, step: Step, attempt: OpenAttempt, tokens: int) -> None:
    attempt.tokens += tokens
    run.record.tokens_used = min(run.record.tokens_used + tokens, MAX_TOKENS)
    run.update(step, tokens_used=min(step.tokens_used + tokens, MAX_TOKENS))


def _report(run: RunState, step: Step, tokens: int, remark: str = "", /, **data: object) -> None:
    run.effects.append(effects.Count(step.skill, "tokens", tokens))
    message = f"{tokens:,} tokens {remark}".strip()
    run.emit(EventType.TOKENS_USED, step, message, tokens=tokens, attempt=step.attempts, **data)
