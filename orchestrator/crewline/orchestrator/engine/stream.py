"""The orchestrator's end of one Execute stream: its envelopes, its deadline, and what its status means."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress

import grpc

from crewline.orchestrator.attempts.registry import Connection, call_failure
from crewline.orchestrator.engine import metrics
from crewline.orchestrator.records import Run, Step
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import errors, messages
from crewline.transport import channels
from crewline.v1.agent_pb2 import AgentMessage

_SECONDS_BEFORE_EOF = 0.1

_closing: set[asyncio.Task[None]] = set()


class StreamLost(errors.AgentUnavailable):
    """The connection broke. An agent's own report of that code, for a nested call, is not of this class."""


class StreamTimedOut(errors.SkillTimeout):
    """Likewise, for the stream's deadline."""


class Stream:
    def __init__(self, connection: Connection, run: Run, step: Step, deadline: float) -> None:
        self.answered = False
        """The agent has sent its response or its error."""
        self._address = connection.address
        self._run, self._step = run, step
        self._agent = agent_of(step.skill)
        self._metrics = metrics.of(self._agent)
        self._writing = asyncio.Lock()
        self._started, self._deadline = time.monotonic(), deadline
        self._seconds = max(deadline - self._started, 0)
        self._call = connection.stub.Execute(
            metadata=channels.call_metadata(connection.token), timeout=self._seconds
        )
        # Once a write has failed, `read()` would drop what the agent sent before it ended the call.
        self._messages = aiter(self._call)

    async def read(self) -> AgentMessage:
        """The agent's next message. A stream that ends has failed, since nothing is read after the answer."""
        try:
            message = await anext(self._messages, None)
        except grpc.aio.AioRpcError as error:
            raise self._failure(error) from None
        self._metrics.failed = False
        if message is None:
            raise errors.SkillExecutionFailed(
                f"{self._agent} closed the stream with neither a response nor an error"
            )
        self._metrics.received.inc()
        if message.WhichOneof("payload") in ("response", "error"):
            self.answered = True
            if message.error.code != errors.AgentDraining.code:
                self._metrics.responded(self._step.skill, time.monotonic() - self._started)
        return message

    async def send(self, message: AgentMessage, request: AgentMessage | None = None) -> None:
        message.task = self._step.id
        message.priority = self._run.priority.wire
        message.context.run_id = self._run.id
        messages.seal(message, messages.ORCHESTRATOR, self._agent, request.message_id if request else "")
        # A stream that takes no more has ended, and reading it tells why.
        with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):
            async with self._writing:
                await self._call.write(message)
            self._metrics.sent.inc()

    def close(self) -> None:
        """Cancel, which fences the agent; but let one that has answered end its RPC with OK."""
        if not self.answered:
            self._call.cancel()
        elif not self._call.done():
            # Nearly every agent ends the call with its answer, and needs no EOF.
            timer = asyncio.get_running_loop().call_later(_SECONDS_BEFORE_EOF, self._send_eof)
            self._call.add_done_callback(lambda _: timer.cancel())

    def _send_eof(self) -> None:
        task = asyncio.create_task(self._let_end())
        _closing.add(task)
        task.add_done_callback(_closing.discard)

    async def _let_end(self) -> None:
        try:
            async with asyncio.timeout(5):
                await self._call.done_writing()
                await self._call.code()
        except (TimeoutError, grpc.aio.BaseError):
            pass
        finally:
            self._call.cancel()

    def _failure(self, error: grpc.aio.AioRpcError) -> errors.CrewlineError:
        now = time.monotonic()
        # Each end runs its own clock, so the agent's may close the stream a moment early.
        if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED or self._deadline - now < 0.02:
            self._metrics.responded(self._step.skill, now - self._started)
            return StreamTimedOut(f"{self._step.skill} did not finish within {self._seconds:.3g} s")
        failure = call_failure(self._agent, self._address, error)
        self._metrics.failed = isinstance(failure, errors.AgentUnavailable)
        return StreamLost(failure.message) if self._metrics.failed else failure
