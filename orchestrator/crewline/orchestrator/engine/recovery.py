"""A step's `recover` call: when it is made, and what its verdict does to the step.

A recovery works on the step's own starting files. What it changes reaches the run only if the step completes.
"""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ValidationError

from crewline.orchestrator.engine import lifecycle, metrics, scope
from crewline.orchestrator.engine.lifecycle import Success
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Failure, Kind, Step
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import errors, status
from crewline.protocol.masking import mask


class _Verdict(BaseModel):
    action: Literal["retry", "roll_back"]
    suggested_fix: str = ""


def begin(live: LiveRun, step: Step, failure: Failure) -> bool:
    """Hand the error over, if the step has a recovery and a round of it left."""
    call = scope.node_of(live, step).recover
    if call is None or step.recoveries >= call.rounds or live.run.ending:
        return False
    earlier = sum(child.kind is Kind.RECOVER for child in live.children.get(step.id, {}).values())
    step.recovering = live.add(
        f"{step.id}:{Kind.RECOVER}" + (f"#{earlier + 1}" if earlier else ""),
        call.skill,
        kind=Kind.RECOVER,
        parent_id=step.id,
        base_snapshot=step.base_snapshot,
        snapshot=step.repaired_snapshot or step.base_snapshot,
    ).id
    step.recoveries += 1
    lifecycle.note_failure(live, step, failure, f"handing it to {call.skill}")
    return True


def conclude(live: LiveRun, step: Step, outcome: Success | Failure) -> Failure | None:
    """Returns the step's failure if that stands, and None if the step is to run again."""
    recovery, failure = live.steps[step.recovering], step.error
    assert failure
    step.recovering = ""
    live.touch(step)
    counts = metrics.of(agent_of(step.skill)).recoveries
    if isinstance(outcome, Failure):
        counts["failed"].inc()
        lifecycle.fail(live, recovery, outcome)
        return failure
    try:
        verdict = _Verdict.model_validate(outcome.result)
    except ValidationError:
        counts["failed"].inc()
        problem = f"the result of {recovery.skill} must have an `action` of retry or roll_back"
        lifecycle.fail(live, recovery, Failure.of(errors.SkillExecutionFailed(problem)))
        return failure
    counts[verdict.action].inc()
    lifecycle.complete(live, recovery, outcome)
    if verdict.action == "roll_back":
        fix = mask(status.cut(verdict.suggested_fix, 2000)) or failure.suggested_fix
        return failure.model_copy(update={"suggested_fix": fix})
    if outcome.snapshot != (step.repaired_snapshot or recovery.base_snapshot):
        lifecycle.renew(step)
        step.base_snapshot = recovery.base_snapshot
        step.snapshot = step.repaired_snapshot = outcome.snapshot
    step.failures = 0
    return None
