"""An attempt's log lines, as events. However many there are, they do not fail its run."""

from __future__ import annotations

from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.open_attempt import OpenAttempt
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Step
from crewline.protocol import limits
from crewline.protocol.states import EventType


def add(run: RunState, step: Step, attempt: OpenAttempt, logged: inputs.Logged) -> None:
    record = run.record
    for message, data in logged.lines:
        if record.log_bytes >= limits.RUN_LOGS.value:
            if not attempt.drops_logs:
                attempt.drops_logs = True
                notice = f"further lines are dropped, because the run has logged {limits.RUN_LOGS.shown}"
                run.emit(EventType.LOG, step, notice, level="warning")
            return
        before = record.event_bytes
        run.emit(EventType.LOG, step, message, **data)
        record.log_bytes += record.event_bytes - before
