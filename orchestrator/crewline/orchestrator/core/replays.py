"""Whether a skill that has started again from a checkpoint is going over what it did before that checkpoint."""

from __future__ import annotations

from crewline.orchestrator.core.open_attempt import OpenAttempt
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Step


def is_replay(run: RunState, step: Step, attempt: OpenAttempt) -> bool:
    """After a checkpoint, a question or a wait like an earlier one may well be a new one.

    It is the old one only if the skill is seen to go over its earlier work: it has saved an earlier checkpoint
    again, or has yet to reach a question or a wait that came later.
    """
    if attempt.replaying:
        return True
    if any(not (x.values or x.spent or x.id in attempt.used_approvals) for x in step.approvals):
        return True
    made = attempt.calls.made_waits if attempt.calls else {}
    own = (x for x in run.children(step, Kind.CALL) if x.call_key.startswith(f"{step.generation}:"))
    return any(x.action != "skill" and not (x.spent or x.id in made) for x in own)
