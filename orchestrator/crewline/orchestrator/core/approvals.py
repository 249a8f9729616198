"""Questions for a person: which answer covers which asking, and what an answer does."""

from __future__ import annotations

from dataclasses import replace

from crewline.orchestrator.core import effects, inputs, lifecycle, recovery, replays, waits
from crewline.orchestrator.core.open_attempt import OpenAttempt, StopReason
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Phase, Step
from crewline.protocol import limits
from crewline.protocol.errors import ApprovalRejected, IllegalTransition, LimitExceeded, WaitTimeout
from crewline.protocol.states import EventType, State

_NO_VALUES = "none"


def ask_before(run: RunState, step: Step, question: str, values: str) -> bool:
    """Whether a person has agreed to the workflow's question about these values. If not, the step now asks."""
    _check_length(step, question)
    question = (
        run.secrets.text(" ".join(filter(None, [question, step.correction_note]))) or f"May {step.id} run?"
    )
    values = values or _NO_VALUES
    # An answer that an earlier format stored has no digest of its values.
    if any(x.question == question and x.values in ("", values) for x in step.approvals):
        return True
    node = run.node(step)
    timeout = node.approval_timeout or (node.timeout if node.action == "approval" else None)
    _ask(run, step, question, key=step.parent_id or step.id, values=values, timeout=timeout)
    return False


def ask_within(run: RunState, step: Step, attempt: OpenAttempt, asked: inputs.Asked) -> None:
    try:
        _check_length(step, asked.question)
    except LimitExceeded as error:
        run.effects.append(effects.Reply(step.id, asked.request_id, Failure.of(error)))
        return
    question = run.secrets.text(asked.question) or f"May {step.skill} go on?"
    if not attempt.must_wait and (answer := _covering(run, step, attempt, question, once=asked.once)):
        attempt.used_approvals.add(answer.id)
        run.effects.append(effects.Reply(step.id, asked.request_id))
        return
    # Of several questions at once, the others are asked when the skill starts again.
    if not isinstance(step.wait, waits.Approval) and not _covering(
        run, step, attempt, question, once=asked.once
    ):
        _ask(run, step, question, key=asked.key[:200], once=asked.once, timeout=asked.timeout)
    attempt.must_wait = True


def ask_for_the_operator(run: RunState, step: Step, question: str) -> None:
    """The answer covers this step's parameters alone, so a correction elsewhere does not ask it again."""
    _ask(run, step, question, key=step.skill, values=_operators_values(step), timeout=None, once=True)


def satisfies_the_operator(step: Step) -> bool:
    values = _operators_values(step)
    return any(x.values == values for x in step.approvals)


def _operators_values(step: Step) -> str:
    return f"operator:{step.skill}:{step.parameters.digest() if step.parameters else ''}"


def spend_used(run: RunState, step: Step, attempt: OpenAttempt) -> None:
    """The skill has saved a checkpoint, after which it may skip the askings that it has passed."""
    if attempt.used_approvals:
        marked = (replace(x, spent=True) if x.id in attempt.used_approvals else x for x in step.approvals)
        run.update(step, approvals=tuple(marked))


def answer(run: RunState, given: inputs.Answer) -> None:
    step = run.find(given.step_id)
    asked = step.wait
    if isinstance(asked, waits.Question) and given.approved:
        raise IllegalTransition(
            f"the step {step.id} asks for a value: {asked.question}",
            suggested_fix=f"Give it with: crewline runs answer {run.record.id} '{step.id}' --value JSON",
        )
    if not isinstance(asked, waits.Approval | waits.Question):
        fix = f"These steps are: {', '.join(list(run.asking)[:10])}" if run.asking else ""
        raise IllegalTransition(
            f"the step {step.id} is {step.state}, and is not asking anything", suggested_fix=fix
        )
    if given.question not in ("", asked.question) or given.approval_id not in ("", asked.id):
        raise IllegalTransition(f"the step {step.id} is now asking something else: {asked.question}")
    reason = f" ({given.comment})" if given.comment else ""
    verdict = f"{'approved' if given.approved else 'rejected'} by {given.by}: {asked.question}{reason}"
    data = {"approved": given.approved, "by": given.by, "id": asked.id, "key": asked.key}
    run.emit(EventType.APPROVAL_RESOLVED, step, verdict, **data)
    if run.record.state is State.PAUSED and not (run.record.paused or run.record.held_for_repair):
        run.move_run(State.RUNNING)
    run.update(step, answered_by=given.by)
    if given.approved and isinstance(asked, waits.Approval):
        _go_on(run, step, asked)
    elif step.id in run.attempts:
        run.update(step, error=Failure.of(ApprovalRejected(verdict)))
        lifecycle.stop(run, step, StopReason.REJECT)
    else:
        lifecycle.fail(run, step, Failure.of(ApprovalRejected(verdict)))
    lifecycle.resume_above(run, step)


def expire_if_due(run: RunState, step: Step, asked: waits.Approval) -> None:
    if asked.until is None or run.is_paused or (run.record.ending and not run.is_undoing(step)):
        return
    if run.now < asked.until:
        run.wake_at(step.id, asked.until)
        return
    failure = Failure.of(WaitTimeout(f"nobody answered in time: {asked.question}"))
    # Only a gate has a fallback for this. Any other step's would do, unapproved, what was being asked about.
    if step.action == "approval":
        recovery.fall_back(run, step, failure)
    else:
        lifecycle.fail(run, step, failure)
    if step.kind is Kind.CALL:
        lifecycle.resume_above(run, step)


def _go_on(run: RunState, step: Step, asked: waits.Approval) -> None:
    run.update(step, approvals=(*step.approvals, asked))
    if step.kind is Kind.APPROVAL:
        lifecycle.complete(run, step)
    else:
        # A `for_each` step has no parameters. It evaluates its list again, and asks again if that has changed.
        has_parameters = step.phase is Phase.PREPARING and step.parameters
        run.move(step, Phase.READY if has_parameters else step.phase)


def _covering(
    run: RunState, step: Step, attempt: OpenAttempt, question: str, *, once: bool
) -> waits.Approval | None:
    """The answer that covers this asking. A skill that starts again uses its answers again, one for each asking."""
    own = [x for x in step.approvals if not x.values]
    unused = own if once else [x for x in own if x.id not in attempt.used_approvals]
    same = [x for x in unused if x.question == question]
    if fresh := next((x for x in same if once or not x.spent), None):
        return fresh
    return same[0] if same and replays.is_replay(run, step, attempt) else None


def _check_length(step: Step, question: str) -> None:
    limits.QUESTION.check(len(question.encode()), f"the question of {step.id}")


def _ask(
    run: RunState,
    step: Step,
    question: str,
    *,
    key: str,
    timeout: float | None,
    values: str = "",
    once: bool = False,
) -> None:
    until = timeout and run.now + timeout
    asked = waits.Approval(
        "approval", str(run.record.last_sequence + 1), question, key, values, once, until=until
    )
    run.emit(EventType.APPROVAL_REQUESTED, step, question, id=asked.id, key=key)
    run.move(step, step.phase, asked)
