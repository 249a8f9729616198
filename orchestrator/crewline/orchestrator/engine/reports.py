"""An agent's progress, log lines and tools, as events of its run."""

from __future__ import annotations

import asyncio
import math
import time

from opentelemetry import trace

from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Step
from crewline.protocol import payloads
from crewline.protocol.masking import mask, mask_values
from crewline.protocol.states import EventType
from crewline.v1.agent_pb2 import Log, Progress, ToolUse

# Progress passes untouched in bursts of this many, and beyond that only the newest, this often.
_BURST = 20
_INTERVAL = 0.1

_TOOL_EVENTS = {
    ToolUse.PHASE_COMPLETED: EventType.TOOL_COMPLETED,
    ToolUse.PHASE_FAILED: EventType.TOOL_FAILED,
}


class Reports:
    def __init__(self, live: LiveRun, step: Step) -> None:
        self._live = live
        self._step = step
        self._busy_until = 0.0
        self._withheld: str | None = None
        self._timer: asyncio.TimerHandle | None = None

    def progress(self, progress: Progress) -> None:
        if progress.HasField("partial_result"):
            self.flush()
        if progress.HasField("percent") and not math.isnan(progress.percent):
            self._step.progress = min(max(progress.percent, 0), 100)
        if progress.HasField("partial_result"):
            partial = payloads.decode(progress.partial_result, "the partial result")
            self._emit_progress(progress.message, partial_result=mask_values(partial))
            return
        self._withheld = progress.message
        if self._busy_until - time.monotonic() < _BURST * _INTERVAL:
            self.flush()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_INTERVAL, self.flush)

    def log(self, log: Log) -> None:
        self.flush()
        level = log.level if log.level in ("debug", "warning", "error") else "info"
        trace.get_current_span().add_event("log", {"level": level, "message": mask(log.message[:2000])})
        self._live.emit(EventType.LOG, self._step, log.message, level=level)

    def tool(self, tool: ToolUse) -> None:
        self.flush()
        kind, name = _TOOL_EVENTS.get(tool.phase, EventType.TOOL_CALLED), mask(tool.name[:200])
        self._live.emit(kind, self._step, f"{name}: {tool.message}" if tool.message else name, tool=name)

    def flush(self) -> None:
        """Emit the progress that is being withheld, so that the newest is never lost or out of order."""
        if self._timer:
            self._timer.cancel()
        message, self._withheld, self._timer = self._withheld, None, None
        if message is not None:
            self._busy_until = max(self._busy_until, time.monotonic()) + _INTERVAL
            self._emit_progress(message)

    def _emit_progress(self, message: str, **data: object) -> None:
        self._live.emit(EventType.SKILL_PROGRESS, self._step, message, percent=self._step.progress, **data)
        self._live.touch(self._step)
