"""The agent's end of one Execute stream."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import grpc

from crewline.protocol import messages, status
from crewline.v1.agent_pb2 import AgentMessage
from crewline.v1.values_pb2 import FileChunk

Stream = grpc.aio.ServicerContext[AgentMessage, AgentMessage]
_FileSink = Callable[[FileChunk], Awaitable[None]]
_AnswerSink = Callable[[AgentMessage], None]


@dataclass(frozen=True)
class _Question:
    answered: asyncio.Future[AgentMessage]
    on_file: _FileSink | None
    if_abandoned: _AnswerSink | None


class Link:
    """Messages go out whole and in the order of the calls that send them, even if the sender is cancelled."""

    def __init__(self, stream: Stream, agent: str, request: AgentMessage) -> None:
        self._stream = stream
        self._agent = agent
        self._request = request
        self._writing = asyncio.Lock()
        self._writes: set[asyncio.Task[None]] = set()
        self._questions: dict[str, _Question] = {}
        self.closed = False

    def seconds_left(self) -> float | None:
        return self._stream.time_remaining()

    def post(self, message: AgentMessage) -> asyncio.Task[None]:
        """Queue a message without waiting, as a task that is being cancelled must."""
        message.task = self._request.task
        message.context.run_id = self._request.context.run_id
        messages.seal(message, self._agent, self._request.from_agent, self._request.message_id)
        write = asyncio.create_task(self._write(message))
        self._writes.add(write)
        write.add_done_callback(self._writes.discard)
        return write

    async def send(self, message: AgentMessage) -> None:
        # gRPC takes no new write while one is unfinished, so a write is never cancelled.
        await asyncio.shield(self.post(message))
        if self.closed and self._stream.done():
            raise asyncio.CancelledError

    async def ask(
        self,
        message: AgentMessage,
        *,
        on_file: _FileSink | None = None,
        if_abandoned: _AnswerSink | None = None,
    ) -> AgentMessage:
        """Send a request and return its answer, or raise the error that answers it.

        A request cannot be taken back. If the asker is cancelled, its answer goes to `if_abandoned`.
        """
        if self.closed:
            raise asyncio.CancelledError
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
            raise
        if answer.HasField("error"):
            raise status.from_message(answer.error)
        return answer

    async def listen(self) -> None:
        """Hand each answer to whoever awaits it, until the caller's side closes."""
        try:
            while isinstance(message := await self._stream.read(), AgentMessage):
                if question := self._questions.get(message.context.request_id):
                    await self._deliver(message, question)
        finally:
            # gRPC reports a dead orchestrator as a plain EOF. No answer can come, so whoever waits is cancelled.
            self._close()

    async def _deliver(self, message: AgentMessage, question: _Question) -> None:
        answered = question.answered
        if not (question.on_file and message.HasField("file")):
            del self._questions[message.context.request_id]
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

    async def _write(self, message: AgentMessage) -> None:
        async with self._writing:
            try:
                await self._stream.write(message)
            except grpc.aio.BaseError:
                self._close()

    def _close(self) -> None:
        self.closed = True
        for question in self._questions.values():
            question.answered.cancel()
