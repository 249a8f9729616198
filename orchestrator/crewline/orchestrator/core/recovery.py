"""What a step does once its own attempts have failed: its `recover` call, and then its fallback.

A recovery works on the step's own starting files. What it changes reaches the run only if the step completes.
"""

from __future__ import annotations

from functools import partial
from typing import Literal

from pydantic import BaseModel, ValidationError

from crewline.orchestrator.core import effects, lifecycle, waits
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Phase, Saved, Step
from crewline.protocol import errors, status
from crewline.protocol.masking import mask
from crewline.protocol.states import State


class _Verdict(BaseModel):
    action: Literal["retry", "roll_back"]
    suggested_fix: str = ""


def give_up(run: RunState, step: Step, failure: Failure) -> None:
    call = run.node(step).recover
    if not (call and step.recoveries < call.rounds and _may_work_around(run, step, failure)):
        fall_back(run, step, failure)
        return
    earlier = len(run.children(step, Kind.RECOVER))
    try:
        recovery = run.add(
            f"{step.id}:{Kind.RECOVER}" + (f"#{earlier + 1}" if earlier else ""),
            call.skill,
            kind=Kind.RECOVER,
            parent_id=step.id,
            base_snapshot=step.base_snapshot,
            saved=Saved(snapshot=step.repaired_snapshot or step.base_snapshot),
        )
    except errors.LimitExceeded as error:
        lifecycle.fail(run, step, Failure.of(error))
        return
    _wait_for(run, step, Phase.RECOVERING, recovery, recoveries=step.recoveries + 1)
    lifecycle.note_failure(run, step, failure, f"handing it to {call.skill}")


def follow(run: RunState, step: Step) -> None:
    """Look at a step that waits for its recovery or its fallback."""
    assert isinstance(step.wait, waits.Children)
    assert step.error
    child = run.steps[step.wait.step_id]
    if child.phase is Phase.FAILED and child.kind is Kind.FALLBACK:
        lifecycle.fail(run, step, child.error or step.error)
    elif child.phase is Phase.FAILED:
        run.effects.append(effects.Count(step.skill, "failed"))
        fall_back(run, step, step.error)
    elif child.phase is Phase.COMPLETED and child.result:
        work = effects.Compute(partial(read_verdict, child.skill, child.result), [child.result])
        run.start_job(step.id, work, partial(_obey, run, step, child), partial(lifecycle.fail, run, step))
    else:
        lifecycle.show_paused(run, step, child.state is State.PAUSED)


def read_verdict(skill: str, result: Payload) -> _Verdict:
    try:
        return _Verdict.model_validate(result.value)
    except ValidationError:
        problem = f"the result of {skill} must have an `action` of retry or roll_back"
        raise errors.SkillExecutionFailed(problem) from None


def _obey(run: RunState, step: Step, recovery: Step, verdict: _Verdict) -> None:
    assert step.error
    run.effects.append(effects.Count(step.skill, verdict.action))
    if verdict.action == "roll_back":
        fix = mask(status.cut(verdict.suggested_fix, 2000)) or step.error.suggested_fix
        fall_back(run, step, step.error.model_copy(update={"suggested_fix": fix}))
        return
    if recovery.snapshot != (step.repaired_snapshot or recovery.base_snapshot):
        lifecycle.renew(run, step)
        repaired = {"saved": Saved(snapshot=recovery.snapshot), "repaired_snapshot": recovery.snapshot}
        run.update(step, base_snapshot=recovery.base_snapshot, **repaired)
    run.move(step, Phase.READY, failures=0)


def fall_back(run: RunState, step: Step, failure: Failure) -> None:
    call = run.node(step).fallback
    if not (call and _may_work_around(run, step, failure)):
        lifecycle.fail(run, step, failure)
        return
    try:
        fallback = lifecycle.child(run, step, Kind.FALLBACK, call)
    except errors.LimitExceeded as error:
        lifecycle.fail(run, step, Failure.of(error))
        return
    if fallback.ended:
        lifecycle.reopen(run, fallback, parameters=None)
    _wait_for(run, step, Phase.FALLING_BACK, fallback)
    lifecycle.note_failure(run, step, failure, f"falling back to {call.skill}")


def _may_work_around(run: RunState, step: Step, failure: Failure) -> bool:
    """A person's "no" is not a fault to be worked around."""
    is_fault = failure.code != errors.ApprovalRejected.code
    return is_fault and step.kind in (Kind.SKILL, Kind.ITEM) and run.record.ending is None


def _wait_for(run: RunState, step: Step, phase: Phase, child: Step, **fields: object) -> None:
    run.move(step, phase, waits.Children("children", child.id), unfinished=False, **fields)
    run.wake(child)
