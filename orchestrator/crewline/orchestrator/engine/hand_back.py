"""An attempt that a draining agent gives back, and the wait for a replica to take it.

Like one that the orchestrator's death cuts short, it is repeated under the same idempotency key whatever the
retry policy says: the skill has neither failed nor finished.
"""

from __future__ import annotations

import time

from crewline.orchestrator.engine import lifecycle
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Failure, Step
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import errors

_MOST = 10
_DELAY_GROWTH = 0.1
MAX_ABSENCE_SECONDS = 300


def is_one(failure: Failure | None) -> bool:
    return failure is not None and failure.code == errors.AgentDraining.code


def accept(live: LiveRun, step: Step, failure: Failure, earlier: int) -> Failure | None:
    """Have the step go on. After too many hand-backs, returns a failure for its retry policy instead."""
    if earlier >= _MOST:
        # Under its own code, it would reach the caller of a nested call and be taken for that one's hand-back.
        problem = f"{agent_of(step.skill)} has handed {step.id} back {earlier + 1} times"
        return Failure.of(errors.AgentUnavailable(problem))
    delay = earlier * _DELAY_GROWTH
    step.retry_at, step.under_way = time.time() + delay, True
    lifecycle.note_failure(live, step, failure, "handed back; it uses no retry", retry_in=delay)
    return None


def is_awaiting_agent(step: Step, timeout: float) -> bool:
    """Whether an agent that does not answer is still expected back, so that trying it would waste a retry."""
    return is_one(step.error) and time.time() < step.retry_at + min(timeout, MAX_ABSENCE_SECONDS)
