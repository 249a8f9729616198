"""A run's log lines, and which of them a reader has asked for."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from crewline.client._models import Event
from crewline.protocol.errors import ParameterInvalid, suggest

LEVELS = ("debug", "info", "warning", "error")


@dataclass(frozen=True)
class LogLine:
    sequence: int
    """That of its event."""
    run_id: str
    step_id: str
    """Empty for a line about the whole run."""
    time: datetime
    level: str
    """debug, info, warning or error."""
    logger: str
    """The name of the logger. Empty for a line of `ctx.log`."""
    message: str
    exception: str
    """The traceback that was logged with it, if any."""

    @classmethod
    def from_event(cls, event: Event) -> Self:
        level, logger, exception = (event.data.get(key, "") for key in ("level", "logger", "exception"))
        return cls(
            event.sequence,
            event.run_id,
            event.step_id,
            event.time,
            level or "info",
            logger,
            event.message,
            exception,
        )


def levels_from(lowest: str) -> tuple[str, ...]:
    if lowest.lower() not in LEVELS:
        raise ParameterInvalid(f"unknown level {lowest!r}{suggest(lowest.lower(), LEVELS)}")
    return LEVELS[LEVELS.index(lowest.lower()) :]


def is_within(step_id: str, outer: str) -> bool:
    """Whether a step is `outer` or one that it made: an item, a nested call, a recovery, a fallback or an undo."""
    return step_id == outer or step_id.startswith((f"{outer}[", f"{outer}/", f"{outer}:"))
