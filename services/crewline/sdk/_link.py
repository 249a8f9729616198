"""The agent's end of one Execute stream."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import grpc

from crewline.protocol import messages, status
from crewline.sdk._idleness import Idleness
from crewline.v1.agent_pb2 import AgentMessage, CancelCall, Idle
from crewline.v1.values_pb2 import FileChunk

Stream = grpc.aio.ServicerContext[AgentMessage, AgentMessage]
_FileSink = Callable[[FileChunk], Awaitable[None]]
_AnswerSink = Callable[[AgentMessage], None]
_CallName = tuple[str, str]


@dataclass(frozen=True)
class _Question:
    """A request of the agent's that waits for its answer."""

    answered: asyncio.Future[AgentMessage]
    on_file: _FileSink | None
    if_abandoned: _AnswerSink | None


class Link:
    """The agent's end of an attempt's stream: sends messages, and hands each answer to the task that asked.

    Messages go out whole and in the order of the calls that send them, even if the sender is cancelled.
    """

    def __init__(self, stream: Stream, agent: str, request: AgentMessage) -> None:
        self._stream = stream
        self._agent = agent
        self._request = request
        self._writing = asyncio.Lock()
        self._writes: set[asyncio.Task[None]] = set()
        self._questions: dict[str, _Question] = {}
        self._cancelled_calls: dict[str, tuple[_CallName, asyncio.Event]] = {}
        self._stoppable: asyncio.Task[Any] | None = None
        self._deadline: float | None = None
        if request.request.HasField("timeout"):
            self._deadline = time.monotonic() + request.request.timeout.ToNanoseconds() / 1e9
        self._idle_on: list[str] = []
        self._keeps_stream = self._is_finished = False
        self.idleness = Idleness(self._report_idle)
        self.before_each_message: Callable[[], None] | None = None
        """May send, with `post_at_once`, what has to come first."""
        self.closed = False
        """No more answers can come."""
        self.stopped_at: float | None = None
        """When `stop` came, by the monotonic clock."""
        self.is_abandoned = False
        """`stop` has said that the step will not go on."""

    def seconds_left(self) -> float | None:
        if self._deadline is None:
            return self._stream.time_remaining()
        return max(self._deadline - time.monotonic(), 0)

    @contextmanager
    def cancelling_on_stop(self) -> Iterator[None]:
        """Cancel the block when `stop` comes. The task counts as cancelled only within the block."""
        if self.stopped_at is not None:
            raise asyncio.CancelledError
        task = self._stoppable = asyncio.current_task()
        try:
            yield
        finally:
            self._stoppable = None
            if task and self.stopped_at is not None:
                task.uncancel()

    def post(self, message: AgentMessage) -> asyncio.Task[None]:
        """Queue a message without waiting, as a task that is being cancelled must."""
        if self.before_each_message:
            self.before_each_message()
        return self.post_at_once(message)

    def post_at_once(self, message: AgentMessage) -> asyncio.Task[None]:
        write = asyncio.create_task(self._write(self._sealed(message)))
        self._writes.add(write)
        write.add_done_callback(self._written)
        return write

    async def send(self, message: AgentMessage) -> None:
        # gRPC takes no new write while one is unfinished, so a write is never cancelled.
        await asyncio.shield(self.post(message))
        if self.closed and (self._is_finished or self._stream.done()):
            raise asyncio.CancelledError

    async def finish(self, answer: AgentMessage | None) -> None:
        """Send what is queued, and then the answer. Whatever a task that outlives its skill sends later is dropped."""
        if self._writes:
            await asyncio.wait(self._writes)
        if answer:
            self._keeps_stream = answer.response.keeps_stream
            await self._write(self._sealed(answer), is_last=True)
            if self.closed and self._stream.done():
                raise asyncio.CancelledError
        self._close()

    async def ask(
        self,
        message: AgentMessage,
        *,
        on_file: _FileSink | None = None,
        if_abandoned: _AnswerSink | None = None,
    ) -> AgentMessage:
        """Send a request and return its answer, or raise the error that answers it.

        If the asker is cancelled, so is a call or a wait, but any request may have been carried out by then. Its answer
        goes to `if_abandoned`.
        """
        if self.closed:
            raise asyncio.CancelledError
        if message.HasField("wait"):
            message.wait.sends_idle = self.idleness.is_watched = True
        message.message_id = messages.new_id()
        answered: asyncio.Future[AgentMessage] = asyncio.get_running_loop().create_future()
        self._questions[message.message_id] = _Question(answered, on_file, if_abandoned)
        try:
            await self.send(message)
            answer = await answered
        except asyncio.CancelledError:
            # The answer may have come in the same moment.
            if not (answered.cancel() or answered.cancelled() or answered.exception()) and if_abandoned:
                if_abandoned(answered.result())
            if messages.kind(message) in ("call", "wait"):
                self._cancel_call(message)
            raise
        if answer.HasField("error"):
            raise status.from_message(answer.error)
        return answer

    async def wait_until_free(self, call: AgentMessage) -> None:
        """Wait for the end of this same call or wait if it was cancelled, since two cannot share one key."""
        for name, ended in list(self._cancelled_calls.values()):
            if name == _name_of(call):
                await ended.wait()

    async def listen(self) -> AgentMessage | None:
        """Hand each answer to whoever awaits it, until EOF, or a kept stream's next request, which it returns."""
        try:
            while isinstance(message := await self._stream.read(), AgentMessage):
                if message.HasField("stop"):
                    self.is_abandoned = message.stop.abandoned
                    self._stop()
                elif self._keeps_stream and message.HasField("request"):
                    return message
                elif question := self._questions.get(message.context.request_id):
                    await self._deliver(message, question)
            return None
        finally:
            # gRPC reports a dead orchestrator as a plain EOF. No answer can come, so whoever waits is cancelled.
            self._close()

    async def _deliver(self, message: AgentMessage, question: _Question) -> None:
        answered = question.answered
        if not (question.on_file and message.HasField("file")):
            del self._questions[message.context.request_id]
            self.idleness.note_change()
            if cancelled := self._cancelled_calls.pop(message.context.request_id, None):
                cancelled[1].set()
            if not answered.done():
                answered.set_result(message)
            elif question.if_abandoned:
                question.if_abandoned(message)
        elif not answered.done():
            try:
                await question.on_file(message.file)
            except Exception as error:
                if not answered.done():
                    answered.set_exception(error)

    def _written(self, write: asyncio.Task[None]) -> None:
        self._writes.discard(write)
        self.idleness.note_change()

    def _report_idle(self) -> None:
        unanswered = list(self._questions)
        is_waiting = any(not x.answered.done() for x in self._questions.values())
        if is_waiting and unanswered != self._idle_on and not self._writes:
            self._idle_on = unanswered
            self.post(AgentMessage(idle=Idle(waiting_for=unanswered)))

    def _cancel_call(self, call: AgentMessage) -> None:
        if self._request.request.can_cancel_calls and call.message_id in self._questions and not self.closed:
            self._cancelled_calls[call.message_id] = _name_of(call), asyncio.Event()
            self.post(AgentMessage(cancel_call=CancelCall(call_id=call.message_id)))

    def _stop(self) -> None:
        if self.stopped_at is None:
            self.stopped_at = time.monotonic()
            # Before its questions are cancelled, so that the skill gets one CancelledError and not two.
            if self._stoppable:
                self._stoppable.cancel()
            self._close()

    def _sealed(self, message: AgentMessage) -> AgentMessage:
        message.task = self._request.task
        message.context.run_id = self._request.context.run_id
        return messages.seal(message, self._agent, self._request.from_agent, self._request.message_id)

    async def _write(self, message: AgentMessage, *, is_last: bool = False) -> None:
        async with self._writing:
            if self._is_finished:
                return
            self._is_finished = is_last
            try:
                await self._stream.write(message)
            except grpc.aio.BaseError:
                self._close()

    def _close(self) -> None:
        self.closed = True
        for question in self._questions.values():
            question.answered.cancel()
        for _, ended in self._cancelled_calls.values():
            ended.set()


def _name_of(request: AgentMessage) -> _CallName:
    if request.HasField("wait"):
        return "", request.wait.key or str(request.wait)
    return request.call.skill, request.call.key or request.call.parameters.json
