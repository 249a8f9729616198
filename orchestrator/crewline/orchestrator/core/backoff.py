"""Whether a failed attempt is followed by another, and when."""

from __future__ import annotations

from collections.abc import Sequence

from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.workflow.definition import RetryRule
from crewline.protocol.errors import ApprovalRejected

_DEFAULT = RetryRule()
_JITTER = 0.25
_MAX_RETRY_AFTER = 3600


def next_delay(rules: Sequence[RetryRule], failure: Failure, failures: int, chance: float) -> float | None:
    """Seconds until the next attempt after this many failures, or None for no more. `chance` is from 0 to 1."""
    if failure.code == ApprovalRejected.code:
        return None
    fitting = (
        rule for rule in (*rules, _DEFAULT) if (failure.code in rule.on if rule.on else failure.retryable)
    )
    rule = next(fitting, None)
    if rule is None or failures >= rule.attempts:
        return None
    asked = failure.details.get("retry_after")
    least = asked if isinstance(asked, int | float) else 0
    if least > max(_MAX_RETRY_AFTER, rule.max_delay):
        return None
    grown = rule.delay * rule.backoff ** min(failures - 1, 100)
    return max(least, min(grown, max(rule.max_delay, rule.delay))) * (1 + _JITTER * chance)
