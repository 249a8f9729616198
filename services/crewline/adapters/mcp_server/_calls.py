"""Requests under way, and which of them a server's question or log line belongs to.

Before the revision 2026-07-28, a server asks its questions in the middle of a call. Such a call stays open while its
attempt is stopped, and the step's next attempt takes it up.
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp import types

from crewline.protocol import payloads
from crewline.sdk import SkillContext

from ._outcomes import UnknownOutcome

Reply = types.CallToolResult | types.InputRequiredResult

_log = logging.getLogger("crewline.mcp")
_LEVELS: dict[str, Any] = {"debug": "debug", "info": "info", "notice": "info", "warning": "warning"}
_MAX_UNSENT_LINES = 10_000
# A server may go on with a call that was cancelled, and still ask its question.
_SECONDS_AFTER_A_CANCEL = 60

current_call: ContextVar[Call | None] = ContextVar("mcp_call", default=None)
"""Over Streamable HTTP, the SDK handles what arrives on a request's stream in the context of that request."""


@dataclass
class Question:
    request: types.ElicitRequestParams
    answer: asyncio.Future[types.ElicitResult]
    key: str = ""
    """The key of the step's wait for the answer. Empty until an attempt has asked the question."""


class Call:
    """One `tools/call` request."""

    def __init__(self, calls: Calls, ctx: SkillContext) -> None:
        self.ctx = ctx
        """The context of the latest attempt that made or resumed this call."""
        self.outcome: asyncio.Future[Reply | Exception] = asyncio.get_running_loop().create_future()
        self.response: httpx2.Response | None = None
        self.questions: list[Question] = []
        self.asked = Counter[str]()
        self.was_impatient = False
        """The server stopped waiting for an answer."""
        self._calls = calls
        self._task: asyncio.Task[None] | None = None
        self._reports: set[asyncio.Task[None]] = set()

    @property
    def is_sent(self) -> bool:
        return self._task is not None

    def send(self, request: Callable[[], Awaitable[Reply | Exception]]) -> None:
        async def run() -> None:
            current_call.set(self)
            self._end(await request())

        self._task = asyncio.create_task(run())

    def abandon(self, reason: str) -> None:
        """End it, unless it has ended. The SDK then tells the server to cancel."""
        if self._task and not self.outcome.done():
            self._task.cancel()
            self._calls.note_cancel()
        self._end(UnknownOutcome(reason))

    async def next_question(self) -> Question | None:
        """Returns None once the call has ended."""
        await self._calls.until(lambda: self.questions or self.outcome.done())
        if not self.outcome.done():
            return self.questions[0]
        if self._reports:
            await asyncio.wait(self._reports)
        return None

    async def answer(self, question: Question, answer: types.ElicitResult) -> None:
        await self._calls.until(lambda: question not in self.questions or self._calls.may_proceed())
        if question in self.questions:
            self.questions.remove(question)
            question.answer.set_result(answer)

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        # With no total, the number counts items and is no share of the work.
        percent = 100 * progress / total if total else None
        self._report(self.ctx.progress, percent, message or ("" if total else f"{progress:g}"))

    def log(self, text: str, level: str) -> None:
        self._report(self.ctx.log, text, level)

    def _report(self, send: Callable[..., Any], *arguments: Any) -> None:
        # In a task of its own, since a stopped attempt cancels whoever sends to it.
        if len(self._reports) < _MAX_UNSENT_LINES:
            self._reports.add(task := asyncio.create_task(send(*arguments)))
            task.add_done_callback(self._reports.discard)

    def _end(self, outcome: Reply | Exception) -> None:
        if not self.outcome.done():
            self.was_impatient |= bool(self.questions)
            self.outcome.set_result(outcome)
            for question in self.questions:
                question.answer.set_result(types.ElicitResult(action="cancel"))
            self.questions.clear()
            self._calls.remove(self)


class Calls:
    """The open calls of one connection.

    On standard input and output, and over SSE, a question or a log line does not say which call it is from. It is
    given to a call only if no other is at work. From a server's first such question on, its calls take turns.
    """

    def __init__(self, on_confusion: Callable[[], None], *, take_turns: bool) -> None:
        """`on_confusion` is told when calls were ended because a question could have been any one's."""
        self.take_turns = take_turns
        self._on_confusion = on_confusion
        self._doubtful_until = 0.0
        self._open: list[Call] = []
        self._unassigned = 0
        self._changed = asyncio.Event()

    async def begin(self, ctx: SkillContext) -> Call:
        """The caller must see to it that the call ends, if only by `abandon`."""
        await self.until(self.may_proceed)
        self._open.append(call := Call(self, ctx))
        return call

    def may_proceed(self) -> bool:
        """While calls take turns, one goes on only when every open call waits for a person."""
        return not self.take_turns or all(x.questions for x in self._open)

    def note_cancel(self) -> None:
        self._doubtful_until = time.monotonic() + _SECONDS_AFTER_A_CANCEL

    def remove(self, call: Call) -> None:
        self._open.remove(call)
        self._notify()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._changed.wait()

    async def until_none_is_open(self) -> None:
        await self.until(lambda: not self._open)

    def abandon_all(self, reason: str) -> None:
        for call in list(self._open):
            call.abandon(reason)

    async def on_question(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        call = current_call.get() or await self._find_asker()
        if call is None or call.outcome.done():
            return types.ElicitResult(action="cancel")
        call.questions.append(question := Question(params, asyncio.get_running_loop().create_future()))
        self._notify()
        try:
            return await asyncio.shield(question.answer)
        finally:
            if question in call.questions:
                call.questions.remove(question)
                call.was_impatient = True
                self._notify()

    async def on_log(self, params: types.LoggingMessageNotificationParams) -> None:
        text = params.data if isinstance(params.data, str) else payloads.dump(params.data)
        self.log(text, _LEVELS.get(params.level, "error"))

    def log(self, text: str, level: str = "debug") -> None:
        """A line that may be another run's goes only to the agent's own log."""
        call = current_call.get() or (self._open[0] if len(self._open) == 1 else None)
        if call is None or level == "debug":
            _log.info("%s", text)
        if call:
            call.log(text, level)

    async def _find_asker(self) -> Call | None:
        """Waits until the other calls that could have asked have ended, or have all asked too."""
        possible = [x for x in self._open if x.is_sent and not x.questions]
        is_doubtful, last_cancel = time.monotonic() < self._doubtful_until, self._doubtful_until

        def left() -> list[Call]:
            return [x for x in possible if not x.outcome.done()]

        self.take_turns = True
        self._unassigned += 1
        self._notify()
        try:
            await self.until(lambda: len(left()) <= self._unassigned)
        finally:
            self._unassigned -= 1
        found = left()
        if len(found) == 1 and not (self._unassigned or is_doubtful or self._doubtful_until != last_cancel):
            return found[0]
        # A guess could have a person agree to one call's question for another call.
        if found:
            self._on_confusion()
        for call in found:
            call.abandon("the server asked a question without saying which of its calls it was for")
        return None

    def _notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
