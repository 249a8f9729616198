"""The run's budget of model tokens.

Tokens are charged when they are granted, and a reservation is corrected afterwards. So whatever dies in between,
the run has counted at least what was spent. A child run has no budget of its own: it asks its parent for what it lacks,
and gives back what it has not used.
"""

from __future__ import annotations

from collections.abc import Container
from itertools import chain
from typing import Literal

from crewline.orchestrator.core import effects, inputs, waits
from crewline.orchestrator.core.open_attempt import OpenAttempt
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Step
from crewline.protocol import errors
from crewline.protocol.states import EventType, State

MAX_TOKENS = 2**63 - 1


def request(run: RunState, step: Step, attempt: OpenAttempt, asked: inputs.TokensAsked) -> None:
    if asked.spare or asked.keep_running:
        _note_demand(run, attempt, asked)
    if asked.keep_running and attempt.must_wait and not run.is_paused:
        # The attempt is about to be suspended, and asks again when it goes on.
        return
    match "pause" if run.is_paused else decide(run, step, asked.tokens, asked.spare):
        case "grant":
            granted = fit(run, asked.tokens)
            _charge(run, step, attempt, granted)
            if asked.reservation and asked.request_id not in attempt.reservations:
                attempt.reservations[asked.request_id] = granted
                if asked.keep_running:
                    attempt.keep_running_for.add(asked.request_id)
            else:
                _report(run, step, granted)
            run.effects.append(effects.Reply(step.id, asked.request_id, tokens=granted))
        case "wait":
            run.token_requests.append(asked)
        case "refuse":
            refusal = Failure.of(errors.TokenBudgetExhausted(_reason(run, step, asked.tokens, asked.spare)))
            run.effects.append(effects.Reply(step.id, asked.request_id, refusal))
        case "pause":
            attempt.must_wait = True
            attempt.tokens_needed = asked.tokens if run.record.token_budget_needed else 0


def decide(run: RunState, step: Step, tokens: int, spare: int) -> Literal["grant", "wait", "refuse", "pause"]:
    """What becomes of a request of a step's or of its child's. With "pause", the run has been paused for it.

    A request that can do without `spare` of its tokens gets fewer only if no more can be had.
    """
    record = run.record
    lacking = tokens - fit(run, tokens)
    if not lacking:
        return "grant"
    if _may_get_some_back(run, step):
        return "wait"
    if record.parent:
        order = record.parent.order
        wanted = order.granted + _missing(run, tokens)
        if order.fitted == wanted and lacking <= spare:
            return "grant"
        return "refuse" if order.refused >= wanted else "wait"
    if lacking <= spare:
        return "grant"
    if record.ending or run.is_preview:
        return "refuse"
    record.paused, record.token_budget_needed = (
        True,
        min(record.tokens_used + max(tokens, demand(run)), MAX_TOKENS),
    )
    record.token_budget_spare = record.token_budget_needed - min(
        record.tokens_used + tokens - spare, MAX_TOKENS
    )
    run.changed()
    run.move_run(State.PAUSED, _reason(run, step, tokens, spare))
    run.wake_working()
    serve_waiting(run)
    return "pause"


def fit(run: RunState, tokens: int) -> int:
    """As many of these tokens as the budget has left."""
    return min(tokens, max(run.record.token_budget - run.record.tokens_used, 0))


def serve_waiting(run: RunState) -> None:
    waiting, run.token_requests = run.token_requests, []
    for asked in waiting:
        if (attempt := run.attempts.get(asked.step_id)) and not (attempt.stop or attempt.ended):
            request(run, run.steps[asked.step_id], attempt, asked)
            run.wake(run.steps[asked.step_id])
    for step_id in run.hungry_children:
        run.wake(run.steps[step_id])


def shortfall(run: RunState) -> tuple[int, int]:
    """What a child run wants from its parent for the first of its requests, and how many it can do without."""
    waiting = ((x.step_id, (x.tokens, x.spare)) for x in run.token_requests if x.step_id in run.attempts)
    for step_id, (tokens, spare) in chain(waiting, run.hungry_children.items()):
        if not _may_get_some_back(run, run.steps[step_id]):
            return max(_missing(run, tokens), 0), spare
    return 0, 0


def demand(run: RunState) -> int:
    """What the open attempts that use a model ask for at once, with those of the run's children.

    The budget that is offered for resuming has room for them all, or one would take the tokens meant for another.
    """
    children = (run.steps[x].wait for x in run.open_children)
    own = sum(attempt.token_demand for attempt in run.attempts.values())
    return own + sum(x.report.demand for x in children if isinstance(x, waits.Child))


def has_reservations(run: RunState, others: Container[str] = ()) -> bool:
    """Whether any tokens are charged that may come back, except to those steps."""
    if any(x.reservations for step_id, x in run.attempts.items() if step_id not in others):
        return True
    children = (run.steps[x].wait for x in run.open_children if x not in others)
    return any(
        isinstance(x, waits.Child) and (x.report.has_reservations or x.report.granted < x.order.granted)
        for x in children
    )


def charge(run: RunState, step: Step, tokens: int) -> None:
    run.record.tokens_used = min(run.record.tokens_used + tokens, MAX_TOKENS)
    run.update(step, tokens_used=min(step.tokens_used + tokens, MAX_TOKENS))


def settle(run: RunState, step: Step, attempt: OpenAttempt, usage: inputs.TokensSettled) -> None:
    if usage.request_id not in attempt.reservations:
        raise errors.SkillExecutionFailed(f"{step.skill} settled a reservation that it does not hold")
    tokens = usage.input_tokens + usage.output_tokens
    _charge(run, step, attempt, tokens - attempt.reservations.pop(usage.request_id))
    attempt.keep_running_for.discard(usage.request_id)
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


def _note_demand(run: RunState, attempt: OpenAttempt, asked: inputs.TokensAsked) -> None:
    waiting = sum(x.tokens for x in run.token_requests if x.step_id == asked.step_id)
    at_once = waiting + asked.tokens * (1 + len(attempt.reservations))
    attempt.token_demand = max(attempt.token_demand, at_once)


def _may_get_some_back(run: RunState, step: Step) -> bool:
    # A caller cannot settle while it waits for this step, nor can a child that is itself asking.
    waiting = {caller.id for caller in run.ancestors(step)} | ({step.id} & run.open_children.keys())
    return has_reservations(run, waiting)


def _missing(run: RunState, tokens: int) -> int:
    return run.record.tokens_used + tokens - run.record.token_budget


def _reason(run: RunState, step: Step, tokens: int, spare: int) -> str:
    record = run.record
    needs = f"{step.id} needs {tokens - spare:,} to {tokens:,}" if spare else f"{step.id} needs {tokens:,}"
    if record.parent:
        return f"{needs} tokens, which its parent run does not have left"
    left = max(record.token_budget - record.tokens_used, 0)
    return f"{needs} tokens, and {left:,} of {record.token_budget:,} are left"


def _charge(run: RunState, step: Step, attempt: OpenAttempt, tokens: int) -> None:
    attempt.tokens += tokens
    charge(run, step, tokens)


def _report(run: RunState, step: Step, tokens: int, remark: str = "", /, **data: object) -> None:
    run.effects.append(effects.Count(step.skill, "tokens", tokens))
    message = f"{tokens:,} tokens {remark}".strip()
    run.emit(EventType.TOKENS_USED, step, message, tokens=tokens, attempt=step.attempts, **data)
