"""Copies the records of Python's `logging` to the attempt that logs them.

A handler and a level on the root logger would change what the program's own handlers get, and `basicConfig` or
`dictConfig` in an agent's module would remove them. So `install` wraps two methods of Logger, and the program's
configuration stays as it is.
"""

from __future__ import annotations

import functools
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from crewline.protocol import status
from crewline.protocol.secret_texts import SecretTexts
from crewline.sdk import _tracebacks
from crewline.sdk._attempt_log import AttemptLog
from crewline.sdk._authorship import PLUMBING, AuthorsFiles
from crewline.v1.agent_pb2 import Log

_MAX_MESSAGE_CHARACTERS = 8000
# `ctx.log` sends its own lines. asyncio reports a forgotten task when it is collected, which may be in any attempt.
_LEFT_OUT = ("crewline", "asyncio")
_QUERY_VALUE = re.compile(r"([?&][\w.%\[\]-]{1,64}=)[^\s&\"'<>]+")


class LogCapture:
    """Chooses and masks one attempt's records: its author's from INFO up, and libraries' from WARNING up.

    A logger with a level of its own is obeyed, and one that does not propagate is left out.
    """

    def __init__(self, log: AttemptLog, authors: AuthorsFiles, secrets: SecretTexts) -> None:
        self._log = log
        self._authors = authors
        self._secrets = secrets
        self._process = os.getpid()

    @contextmanager
    def capturing(self) -> Iterator[None]:
        token = current_capture.set(self)
        try:
            yield
        finally:
            current_capture.reset(token)

    def take(self, logger: logging.Logger, record: logging.LogRecord) -> None:
        # A forked worker inherits the capture, but not the stream.
        if self._log.is_closed or os.getpid() != self._process or logger.name.partition(".")[0] in _LEFT_OUT:
            return
        # The plumbing is the caller when a logger's method is handed over, as in `to_thread(log.info, ...)`.
        from_library = not (record.pathname in self._authors or record.pathname.startswith(PLUMBING))
        lineage = _lineage(logger)
        is_chatter = from_library and record.levelno < logging.WARNING and not any(x.level for x in lineage)
        if is_chatter or not all(x.propagate for x in lineage):
            return
        message, error = self._secrets.text(_message_of(record)), record.exc_info and record.exc_info[1]
        exception = _tracebacks.as_text(error, self._secrets) if error else ""
        if from_library:
            # A library logs the addresses that it asks for, whose keys and signatures may have any name.
            message, exception = (_QUERY_VALUE.sub(r"\1***", text) for text in (message, exception))
        self._log.add(
            Log(
                level=_level_name(record.levelno),
                message=status.shortened(message, _MAX_MESSAGE_CHARACTERS),
                logger=record.name,
                exception=exception,
                from_library=from_library,
            )
        )


current_capture: ContextVar[LogCapture | None] = ContextVar("crewline_log_capture", default=None)


@functools.cache
def install() -> None:
    # Read only now, since a library such as an error tracker may have wrapped them when the agent was loaded.
    is_enabled, call_handlers = logging.Logger.isEnabledFor, logging.Logger.callHandlers

    def is_enabled_or_wanted(logger: logging.Logger, level: int) -> bool:
        return is_enabled(logger, level) or _is_wanted_by_attempt(logger, level)

    def call_handlers_and_capture(logger: logging.Logger, record: logging.LogRecord) -> None:
        if is_enabled(logger, record.levelno) or not _is_wanted_by_attempt(logger, record.levelno):
            call_handlers(logger, record)
        # After the handlers, whose filters may have redacted the record. As with them, a fault is not the caller's.
        if capture := current_capture.get():
            with suppress(Exception):
                capture.take(logger, record)

    # mypy refuses an assignment to a method.
    setattr(logging.Logger, "isEnabledFor", is_enabled_or_wanted)  # noqa: B010
    setattr(logging.Logger, "callHandlers", call_handlers_and_capture)  # noqa: B010


def _is_wanted_by_attempt(logger: logging.Logger, level: int) -> bool:
    """Within an attempt, a logger whose level nobody has chosen makes INFO records too."""
    return (
        level >= logging.INFO
        and current_capture.get() is not None
        and logger.root.level == logging.WARNING
        and not (logger.disabled or level <= logger.manager.disable)
        and not any(x.level for x in _lineage(logger))
    )


def _lineage(logger: logging.Logger) -> list[logging.Logger]:
    """The logger and its parents, without the root."""
    found = []
    while logger.parent:
        found.append(logger)
        logger = logger.parent
    return found


def _message_of(record: logging.LogRecord) -> str:
    try:
        return record.getMessage()
    except Exception as error:
        return f"{record.msg} (its arguments could not be filled in: {type(error).__name__})"


def _level_name(level: int) -> str:
    if level >= logging.WARNING:
        return "error" if level >= logging.ERROR else "warning"
    return "info" if level >= logging.INFO else "debug"
