"""The check's end of one Execute stream. Each wait has a bound, whatever the agent does."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Self

import grpc

from crewline.conformance._target import Metadata, Target
from crewline.conformance._transcript import ASKING, Transcript
from crewline.protocol import messages
from crewline.v1.agent_pb2 import AgentMessage
from crewline.v1.values_pb2 import PRIORITY_MEDIUM

Answerer = Callable[[AgentMessage], Iterable[AgentMessage] | None]
"""The messages that answer an agent's request, or None to leave it waiting."""

# The check gives up a moment before the deadline does, so that silence is not taken for a status.
_SPARE_SECONDS = 1
_MOST_UNREAD = 10_000


def no_answer(_: AgentMessage) -> None:
    return None


class Stream:
    """Leaving its block cancels the RPC, unless the agent has answered."""

    def __init__(self, target: Target, deadline: float) -> None:
        self.heard = Transcript(messages.new_id())
        self._target = target
        self._started = time.monotonic()
        self._call = target.stub.Execute(metadata=target.credential, timeout=deadline)
        self._messages = aiter(self._call)
        # Cancelling a read or a write would cancel the RPC, so they are tasks that a wait can leave running.
        self._reading: asyncio.Task[AgentMessage | None] | None = None
        self._writing = asyncio.Lock()
        self._writers: set[asyncio.Task[None]] = set()
        self._request = AgentMessage()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.heard.answer:
            await self.close_own_side()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._call.code(), self._target.patience / 10)
        self._call.cancel()
        tasks = [*self._writers, *filter(None, [self._reading])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def begin(self, request: AgentMessage) -> None:
        request.message_id = self.heard.request_id
        self._request = request
        self._send([request], "")

    async def close_own_side(self) -> None:
        with suppress(TimeoutError, grpc.aio.AioRpcError, grpc.aio.BaseError):
            async with asyncio.timeout(self._target.patience), self._writing:
                await self._call.done_writing()

    async def listen(self, seconds: float, answerer: Answerer = no_answer) -> Transcript:
        """Until the attempt ends, the time is up, or the agent is first left waiting."""
        heard, until = self.heard, time.monotonic() + seconds
        while not heard.ended and (message := await self._read(until)):
            heard.hear(message)
            if messages.kind(message) not in ASKING:
                continue
            if message.HasField("read_files"):
                heard.read_files = True
            elif heard.first_asked_at is None:
                heard.first_asked_at = time.monotonic() - self._started
            if (answers := answerer(message)) is not None:
                self._send(answers, message.message_id)
            elif heard.unanswered is None:
                heard.unanswered = message
                break
        heard.seconds = time.monotonic() - self._started
        return heard

    async def _read(self, until: float) -> AgentMessage | None:
        if time.monotonic() >= until:
            return None
        if len(self._writers) > _MOST_UNREAD:
            await asyncio.wait(self._writers, timeout=until - time.monotonic())
        reading = self._reading = self._reading or asyncio.create_task(self._next())
        await asyncio.wait([reading], timeout=max(until - time.monotonic(), 0))
        if not reading.done():
            return None
        self._reading = None
        return reading.result()

    async def _next(self) -> AgentMessage | None:
        try:
            message: AgentMessage | None = await anext(self._messages, None)
        except grpc.aio.AioRpcError as error:
            self.heard.refusal = error
            return None
        self.heard.closed = message is None
        return message

    def _send(self, batch: Iterable[AgentMessage], answers: str) -> None:
        async def write() -> None:
            # A stream that takes no more has ended, and reading it tells why.
            with suppress(grpc.aio.AioRpcError, grpc.aio.BaseError, asyncio.InvalidStateError):
                async with self._writing:
                    for message in batch:
                        message.context.run_id = self._request.context.run_id
                        await self._call.write(_sealed(message, self._target, answers))

        task = asyncio.create_task(write())
        self._writers.add(task)
        task.add_done_callback(self._writers.discard)


async def exchange(
    target: Target,
    request: AgentMessage,
    seconds: float,
    answerer: Answerer = no_answer,
) -> Transcript:
    """One whole attempt."""
    async with Stream(target, seconds + _SPARE_SECONDS) as stream:
        stream.begin(request)
        return await stream.listen(seconds, answerer)


async def send_once(target: Target, request: AgentMessage, metadata: Metadata) -> Transcript:
    """Send one message and EOF, and hear the first thing that comes back.

    It is for a refusal of the headers, whose status gRPC loses if it crosses a separate write.
    """
    heard = Transcript(_sealed(request, target).message_id)
    execute = target.channel.unary_stream(
        "/crewline.v1.AgentService/Execute", AgentMessage.SerializeToString, AgentMessage.FromString
    )
    call = execute(request, metadata=metadata, timeout=target.patience)
    try:
        if message := await anext(aiter(call), None):
            heard.hear(message)
            heard.unanswered = message
        heard.closed = message is None
    except grpc.aio.AioRpcError as error:
        heard.refusal = error
    finally:
        call.cancel()
    return heard


def _sealed(message: AgentMessage, target: Target, answers: str = "") -> AgentMessage:
    message.task = "check"
    message.priority = PRIORITY_MEDIUM
    return messages.seal(message, messages.ORCHESTRATOR, target.name, answers)
