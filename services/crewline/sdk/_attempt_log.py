"""The lines that an attempt logs with Python's `logging`, on their way to its stream."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections import deque
from contextlib import suppress

from crewline.sdk._link import Link
from crewline.v1.agent_pb2 import AgentMessage, Log

OWN_LOGGER = "crewline.sdk"

# An attempt's first lines all go at once. After that it sends the newest few, once a second.
_FIRST_LINES = 10_000
_FIRST_BYTES = 4 * 1024 * 1024
_LINES_A_SECOND = 200
_LINES_A_MESSAGE = 200


class AttemptLog:
    """Takes lines from any thread without blocking it, and sends them in order, ahead of the attempt's next message.

    A flood is thinned, so it takes bounded memory, and a line says how much was dropped.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self._loop = asyncio.get_running_loop()
        # Reentrant, because a signal handler or a finalizer may log at any point.
        self._lock = threading.RLock()
        self._first: list[Log] = []
        self._newest = deque[Log](maxlen=_LINES_A_SECOND)
        self._lines = self._bytes = self._dropped = 0
        self._is_due = False
        self.is_closed = False
        link.before_each_message = self._flush

    def add(self, line: Log) -> None:
        with self._lock:
            if self.is_closed:
                return
            self._lines += 1
            self._bytes += line.ByteSize()
            is_thinned = self._lines > _FIRST_LINES or self._bytes > _FIRST_BYTES
            if len(self._newest) == _LINES_A_SECOND:
                self._dropped += 1
            (self._newest if is_thinned else self._first).append(line)
            was_due, self._is_due = self._is_due, True
        if not was_due:
            # The loop may have closed under a thread that lives on.
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(
                    self._loop.call_later,
                    1 if is_thinned else 0,
                    self._flush_when_due,
                    context=contextvars.Context(),
                )

    def close(self) -> None:
        """Send what is left, and take no more."""
        with self._lock:
            self.is_closed = True
        self._flush()
        self._link.before_each_message = None

    def _flush_when_due(self) -> None:
        self._is_due = False
        self._flush()

    def _flush(self) -> None:
        if not (self._first or self._newest):
            return
        with self._lock:
            lines, self._first = self._first, []
            if self._dropped:
                text = f"{self._dropped:,} lines were dropped here, because the skill logged too much"
                lines.append(Log(level="warning", message=text, logger=OWN_LOGGER))
            lines += self._newest
            self._newest.clear()
            self._dropped = 0
        for start in range(0, len(lines), _LINES_A_MESSAGE):
            message = AgentMessage(log=lines[start])
            message.log.following.extend(lines[start + 1 : start + _LINES_A_MESSAGE])
            self._link.post_at_once(message)
