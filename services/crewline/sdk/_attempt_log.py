"""The lines that an attempt logs, on their way to its stream."""

from __future__ import annotations

import asyncio
import contextvars
import threading
import time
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
# `ctx.log` sends this many lines a second one by one. Further short ones wait a moment to share a message.
_SINGLE_LINES_A_SECOND = 100
_SHARING_SECONDS = 0.05
_MAX_SHARING_CHARACTERS = 8000


class AttemptLog:
    """Sends lines in order, ahead of the attempt's next message."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._loop = asyncio.get_running_loop()
        # Reentrant, because a signal handler or a finalizer may log at any point.
        self._lock = threading.RLock()
        self._first: list[Log] = []
        self._newest = deque[Log](maxlen=_LINES_A_SECOND)
        self._lines = self._bytes = self._dropped = 0
        self._is_due = False
        self._second = self._sent_this_second = 0
        self.is_closed = False
        link.before_each_message = self._flush

    async def send(self, line: Log) -> None:
        """For `ctx.log`. No line is dropped: a flood waits for the stream."""
        if (second := int(time.monotonic())) != self._second:
            self._second, self._sent_this_second = second, 0
        self._sent_this_second += 1
        may_wait = (
            self._sent_this_second > _SINGLE_LINES_A_SECOND and len(line.message) < _MAX_SHARING_CHARACTERS
        )
        if not may_wait or self.is_closed or self._newest or len(self._first) >= _LINES_A_MESSAGE:
            await self._link.send(AgentMessage(log=line))
            return
        with self._lock:
            self._first.append(line)
        if len(self._first) == 1:
            self._loop.call_later(_SHARING_SECONDS, self._flush, context=contextvars.Context())

    def add(self, line: Log) -> None:
        """For Python's `logging`, from any thread, which it never blocks.

        A flood is thinned, so it takes bounded memory, and a line says how much was dropped.
        """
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
