"""An agent's progress, texts, log lines and tools, on their way to its run's events."""

from __future__ import annotations

import asyncio
import math
import time
from contextlib import suppress

from opentelemetry import trace

from crewline.orchestrator.attempts.host import Host
from crewline.orchestrator.core.inputs import Logged, Reported
from crewline.protocol import payloads, status
from crewline.protocol.errors import CrewlineError
from crewline.protocol.masked_pieces import MaskedPieces
from crewline.protocol.masking import mask, mask_values
from crewline.protocol.payloads import JsonObject
from crewline.protocol.secret_texts import SecretTexts
from crewline.protocol.states import EventType
from crewline.v1.agent_pb2 import Log, Progress, TextPiece, ToolUse

# Progress passes untouched in bursts of this many, and beyond that only the newest, this often.
_BURST = 20
_INTERVAL = 0.1

_TOOL_EVENTS = {
    ToolUse.PHASE_COMPLETED: EventType.TOOL_COMPLETED,
    ToolUse.PHASE_FAILED: EventType.TOOL_FAILED,
}


class Reports:
    """It masks secrets, and thins out a flood of progress."""

    def __init__(self, host: Host, step_id: str, secrets: SecretTexts) -> None:
        self._secrets = secrets
        self._host = host
        self._step_id = step_id
        self._percent: float | None = None
        self._open_texts: dict[str, MaskedPieces] = {}
        self._busy_until = 0.0
        self._withheld: str | None = None
        self._timer: asyncio.TimerHandle | None = None

    def progress(self, progress: Progress) -> None:
        if progress.HasField("text"):
            self._text(progress.message, progress.text)
            return
        if progress.HasField("partial_result"):
            self.flush()
        if progress.HasField("percent") and not math.isnan(progress.percent):
            self._percent = progress.percent
        if progress.HasField("partial_result"):
            partial = payloads.decode(progress.partial_result, "the partial result")
            self._report(EventType.SKILL_PROGRESS, progress.message, partial_result=mask_values(partial))
            return
        self._withheld = progress.message
        if self._busy_until - time.monotonic() < _BURST * _INTERVAL:
            self._release()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_INTERVAL, self.flush)

    def log(self, log: Log) -> None:
        self.flush()
        self._host.feed(Logged(self._step_id, [self._line(x) for x in (log, *log.following)]))

    def tool(self, tool: ToolUse) -> None:
        self.flush()
        kind, name = _TOOL_EVENTS.get(tool.phase, EventType.TOOL_CALLED), mask(tool.name[:200])
        self._report(kind, f"{name}: {tool.message}" if tool.message else name, tool=name)

    def flush(self) -> None:
        """Report the progress that is being withheld, so that the newest is never lost or out of order."""
        # If the run has too many events, the attempt's next message is refused for that.
        with suppress(CrewlineError):
            self._release()

    def _text(self, label: str, piece: TextPiece) -> None:
        self.flush()
        text_id, secrets = piece.id[:200], self._secrets
        masked = self._open_texts.pop(text_id, None)
        if piece.discarded:
            self._report(EventType.TEXT_DISCARDED, label, id=text_id)
            return
        is_first = piece.first or masked is None
        if piece.first or masked is None:
            masked = MaskedPieces(secrets.text, secrets.forms)
        if not piece.last:
            self._open_texts[text_id] = masked
        text = masked.add(piece.text, is_last=piece.last)
        if text or is_first or piece.last:
            self._report(
                EventType.TEXT_WRITTEN, label, id=text_id, text=text, first=is_first, last=piece.last
            )

    def _line(self, log: Log) -> tuple[str, JsonObject]:
        level = log.level if log.level in ("debug", "warning", "error") else "info"
        message = self._secrets.text(log.message)
        data: JsonObject = {"level": level}
        if log.logger:
            data["logger"] = self._secrets.text(log.logger)[:200]
        elif (span := trace.get_current_span()).is_recording():
            span.add_event("log", {"level": level, "message": message[:2000]})
        if log.exception:
            exception = self._secrets.text(log.exception)
            data["exception"] = status.shortened(exception, status.MAX_TRACEBACK_CHARACTERS)
        if log.from_library:
            data["from_library"] = True
        return message, data

    def _release(self) -> None:
        if self._timer:
            self._timer.cancel()
        message, self._withheld, self._timer = self._withheld, None, None
        if message is not None:
            self._busy_until = max(self._busy_until, time.monotonic()) + _INTERVAL
            self._report(EventType.SKILL_PROGRESS, message)

    def _report(self, kind: EventType, message: str, **data: object) -> None:
        self._host.feed(Reported(self._step_id, kind, message, data, self._percent))
