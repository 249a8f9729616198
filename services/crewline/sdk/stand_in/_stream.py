"""The caller's end of one Execute stream. Each wait has a bound, whatever the agent does."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Coroutine, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import grpc

from crewline.protocol import errors, limits, messages
from crewline.sdk.stand_in._answers import Answerer, error_answer, no_answer
from crewline.sdk.stand_in._transcript import Transcript, expects_answer
from crewline.transport import channels
from crewline.v1.agent_pb2 import AgentMessage, Stop
from crewline.v1.agent_pb2_grpc import AgentServiceStub
from crewline.v1.values_pb2 import PRIORITY_MEDIUM

# The RPC's deadline is this much later than the caller's own, so that silence is not mistaken for a status.
_SPARE_SECONDS = 1
# An agent that makes requests and reads no answers is not read from beyond this.
_MAX_UNSENT_ANSWERS = 10_000


@dataclass
class Callee:
    """The agent at the other end."""

    channel: grpc.aio.Channel
    token: str = field(repr=False)
    name: str
    patience: float = 5
    """The seconds that it has for an answer that takes no work."""
    confirms_stop: bool = False

    @property
    def stub(self) -> AgentServiceStub:
        return AgentServiceStub(self.channel)

    @property
    def credential(self) -> tuple[tuple[str, str], ...]:
        return channels.call_metadata(self.token)

    def seal(self, message: AgentMessage, answers: str = "") -> AgentMessage:
        message.priority = PRIORITY_MEDIUM
        return messages.seal(message, messages.ORCHESTRATOR, self.name, answers)


class Stream:
    """One attempt, written down in `transcript`. Leaving its block cancels the RPC if it is still open."""

    def __init__(self, callee: Callee, deadline: float, transcript: Transcript) -> None:
        self._callee = callee
        self._transcript = transcript
        self._started = time.monotonic()
        self._rpc = callee.stub.Execute(metadata=callee.credential, timeout=deadline)
        self._messages = aiter(self._rpc)
        self._request = AgentMessage()
        # Cancelling a read or a write would cancel the RPC, so they are tasks that a wait can leave running.
        self._reading: asyncio.Task[AgentMessage | None] | None = None
        self._writing = asyncio.Lock()
        self._senders: set[asyncio.Task[None]] = set()
        self._open_calls: dict[str, asyncio.Future[AgentMessage]] = {}
        self._open_waits: dict[str, AgentMessage] = {}
        """Those that get no answer, of an agent that may be waiting for something else too."""
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        """What went wrong in making an answer. `listen` raises it."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._transcript.answer:
            await self.close_own_side()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._rpc.code(), self._callee.patience / 10)
        self._rpc.cancel()
        tasks: list[asyncio.Future[Any]] = [
            *self._senders,
            *self._open_calls.values(),
            *filter(None, [self._reading]),
        ]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def begin(self, request: AgentMessage, seconds: float | None = None) -> None:
        """`seconds` is the attempt's time, which an agent that confirms stops is told."""
        request.message_id = self._transcript.request_id
        if seconds is not None and self._callee.confirms_stop:
            request.request.timeout.FromNanoseconds(int(seconds * 1e9))
        self._request = request
        self._start_sender(self._write([request]))

    async def listen(self, seconds: float, answerer: Answerer = no_answer) -> None:
        """Until the attempt ends, the time is up, or the agent is first left waiting."""
        transcript, until = self._transcript, time.monotonic() + seconds
        while not transcript.ended and (message := await self._read(until, transcript)):
            if message.HasField("cancel_call"):
                self._cancel_call(message.cancel_call.call_id)
            if message.HasField("idle") and self._is_stuck(message.idle.waiting_for):
                transcript.unanswered = self._open_waits[message.idle.waiting_for[0]]
                break
            if message.HasField("token_usage"):
                answerer(message)
            if not expects_answer(message):
                continue
            if message.HasField("read_files"):
                transcript.read_files = True
            elif transcript.first_asked_at is None:
                transcript.first_asked_at = time.monotonic() - self._started
            answer = answerer(message)
            if isinstance(answer, asyncio.Future):
                self._open_calls[message.message_id] = answer
                self._start_sender(self._write_when_done(answer, message.message_id))
            elif answer is not None:
                self._start_sender(self._write(answer, message.message_id))
            elif message.wait.sends_idle and answerer is not no_answer:
                self._open_waits[message.message_id] = message
            elif transcript.unanswered is None:
                transcript.unanswered = message
                break
        transcript.seconds = time.monotonic() - self._started

    async def stop(self, *, abandoned: bool = True) -> Transcript:
        """Send `stop`, and give the agent its time to clean up and end the RPC. Returns what followed the stop."""
        for call in self._open_calls.values():
            call.cancel()
        self._start_sender(self._write([AgentMessage(stop=Stop(abandoned=abandoned))]))
        after, until = Transcript(self._transcript.request_id), time.monotonic() + limits.CLEAN_UP_SECONDS
        while await self._read(until, after):
            pass
        return after

    async def close_own_side(self) -> None:
        with suppress(TimeoutError, grpc.aio.AioRpcError, grpc.aio.BaseError):
            async with asyncio.timeout(self._callee.patience), self._writing:
                await self._rpc.done_writing()

    async def _read(self, until: float, transcript: Transcript) -> AgentMessage | None:
        """The next message, or None if the RPC ends or the time is up first."""
        if time.monotonic() >= until:
            return None
        if len(self._senders) > _MAX_UNSENT_ANSWERS:
            await asyncio.wait(self._senders, timeout=until - time.monotonic())
        reading = self._reading = self._reading or asyncio.create_task(self._next())
        seconds = max(until - time.monotonic(), 0)
        either: list[asyncio.Future[Any]] = [reading, self._failure]
        await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if self._failure.done():
            raise self._failure.result()
        if not reading.done():
            return None
        self._reading = None
        try:
            message = reading.result()
        except grpc.aio.AioRpcError as error:
            transcript.refusal = error
            return None
        if message is None:
            transcript.closed = True
        else:
            transcript.record(message)
        return message

    async def _next(self) -> AgentMessage | None:
        return await anext(self._messages, None)

    def _is_stuck(self, waiting_for: Sequence[str]) -> bool:
        return bool(waiting_for) and all(request_id in self._open_waits for request_id in waiting_for)

    def _cancel_call(self, call_id: str) -> None:
        # A call that is already answered keeps that answer.
        if self._open_waits.pop(call_id, None) or ((call := self._open_calls.get(call_id)) and call.cancel()):
            cancelled = error_answer(errors.CallCancelled("the caller gave up on this call"))
            self._start_sender(self._write([cancelled], call_id))

    def _start_sender(self, work: Coroutine[Any, Any, None]) -> None:
        def forget(task: asyncio.Task[None]) -> None:
            self._senders.discard(task)
            if not task.cancelled() and (error := task.exception()) and not self._failure.done():
                self._failure.set_result(error)

        task = asyncio.create_task(work)
        self._senders.add(task)
        task.add_done_callback(forget)

    async def _write_when_done(self, call: asyncio.Future[AgentMessage], call_id: str) -> None:
        try:
            answer = await call
        finally:
            self._open_calls.pop(call_id, None)
        await self._write([answer], call_id)

    async def _write(self, batch: Iterable[AgentMessage], answers: str = "") -> None:
        # A stream that takes no more has ended, and reading it tells why.
        with suppress(grpc.aio.AioRpcError, grpc.aio.BaseError, asyncio.InvalidStateError):
            async with self._writing:
                for message in batch:
                    message.task, message.context.run_id = self._request.task, self._request.context.run_id
                    await self._rpc.write(self._callee.seal(message, answers))


async def exchange(
    callee: Callee,
    request: AgentMessage,
    seconds: float,
    transcript: Transcript,
    answerer: Answerer = no_answer,
) -> None:
    """One whole attempt. One that runs out of time or is left waiting is ended as the orchestrator would end it."""
    clean_up = limits.CLEAN_UP_SECONDS if callee.confirms_stop else 0
    async with Stream(callee, seconds + clean_up + _SPARE_SECONDS, transcript) as stream:
        stream.begin(request, seconds)
        await stream.listen(seconds, answerer)
        if callee.confirms_stop and not transcript.ended:
            await stream.stop(abandoned=transcript.unanswered is None)
