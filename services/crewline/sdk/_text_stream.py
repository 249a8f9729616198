"""Text that a skill shows to the run's watchers while it is being written."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Self

from crewline.protocol.masked_pieces import MaskedPieces
from crewline.protocol.masking import mask
from crewline.sdk._link import Link
from crewline.v1.agent_pb2 import AgentMessage, Progress, TextPiece

# Each piece is stored as an event, so pieces come less often as the text goes on.
_MIN_INTERVAL = 0.1
_MAX_INTERVAL = 1.0
_INTERVAL_PER_SECOND = 0.1


class TextStream:
    """Sends what is written in batches, masked. A `with` block ends the text, or on an exception discards it.

    Its methods never block, and may be called from any thread.
    """

    def __init__(self, link: Link, loop: asyncio.AbstractEventLoop, label: str, text_id: str) -> None:
        self._loop = loop
        self._link = link
        self._label = mask(label)
        self._id = text_id
        self._masked = MaskedPieces()
        self._unsent: list[str] = []
        self._timer: asyncio.TimerHandle | None = None
        self._shown_since: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type:
            self.discard()
        else:
            self._on_loop(lambda: self._send(is_last=True))

    def write(self, text: str) -> None:
        self._on_loop(lambda: self._add(text))

    def discard(self) -> None:
        """Tell the watchers that the text so far does not count, even if it has ended."""
        self._on_loop(self._discard)

    def _on_loop(self, action: Callable[[], None]) -> None:
        """At once if possible, so that pieces keep their place among the skill's other messages."""
        try:
            is_on_loop = asyncio.get_running_loop() is self._loop
        except RuntimeError:
            is_on_loop = False
        if is_on_loop:
            action()
        else:
            self._loop.call_soon_threadsafe(action)

    def _add(self, text: str) -> None:
        self._unsent.append(text)
        if self._timer is None:
            self._timer = self._loop.call_later(self._interval(), self._send)

    def _discard(self) -> None:
        self._take_unsent()
        self._masked = MaskedPieces()
        if self._shown_since is not None:
            self._shown_since = None
            self._post(TextPiece(id=self._id, discarded=True))

    def _interval(self) -> float:
        if self._shown_since is None:
            return 0
        interval = (monotonic() - self._shown_since) * _INTERVAL_PER_SECOND
        return min(max(interval, _MIN_INTERVAL), _MAX_INTERVAL)

    def _take_unsent(self) -> str:
        if self._timer:
            self._timer.cancel()
        text, self._unsent, self._timer = "".join(self._unsent), [], None
        return text

    def _send(self, *, is_last: bool = False) -> None:
        text, is_first = self._masked.add(self._take_unsent(), is_last=is_last), self._shown_since is None
        if text or (is_last and not is_first):
            self._shown_since = self._shown_since or monotonic()
            self._post(TextPiece(id=self._id, text=text, first=is_first, last=is_last))

    def _post(self, piece: TextPiece) -> None:
        if not self._link.closed:
            self._link.post(AgentMessage(progress=Progress(message=self._label, text=piece)))
