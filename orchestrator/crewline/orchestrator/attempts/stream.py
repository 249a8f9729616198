"""The orchestrator's end of one Execute stream: its envelopes, its deadline, and what its status means."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import grpc

from crewline.orchestrator.attempts import metrics
from crewline.orchestrator.attempts.kept_streams import SPARE_SECONDS, ExecuteCall, in_background
from crewline.orchestrator.attempts.registry import Connection, call_failure
from crewline.orchestrator.core.records import Run
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import errors, limits, messages
from crewline.transport import channels, telemetry
from crewline.v1 import agent_pb2
from crewline.v1.agent_pb2 import AgentMessage

_MAX_EXCUSED_SECONDS = 5


class StreamLost(errors.AgentUnavailable):
    """The connection broke. An agent's own report of that code, for a nested call, is not of this class."""


class StreamTimedOut(errors.SkillTimeout):
    """Likewise, for the stream's deadline."""


class Stream:
    """It is cancelled to fence an agent. One that `confirms_stop` is first told to stop, and ends it by itself."""

    def __init__(
        self, connection: Connection, run: Run, step: Step, deadline: float, confirms_stop: bool
    ) -> None:
        self.answered = False
        """The agent has sent its response or its error."""
        self.timed_out = False
        """The stream's own deadline has passed."""
        self._connection = connection
        self._run, self._step = run, step
        self._agent = agent_of(step.skill)
        self._metrics = metrics.of(self._agent)
        self._writing = asyncio.Lock()
        self._confirms_stop = confirms_stop
        self._stopped_at: float | None = None
        self._excused = 0.0
        self._excused_since: float | None = None
        self._started = time.monotonic()
        self._seconds = max(deadline - self._started, 0)
        seconds = self._seconds + (limits.CLEAN_UP_SECONDS + 1 if confirms_stop else 0)
        # With several replicas, each attempt opens its own stream, so that it goes to the least busy one.
        self._may_keep = confirms_stop and connection.has_one_replica
        self._is_kept = False
        kept = connection.kept_streams.take(seconds) if self._may_keep else None
        self._execute = kept or _open(connection, seconds + (SPARE_SECONDS if self._may_keep else 0))
        self._call = self._execute.rpc
        self._is_reused = kept is not None
        self._request_id = ""

    @property
    def is_stopping(self) -> bool:
        return self._stopped_at is not None

    def seconds_to_clean_up(self) -> float:
        return (self._stopped_at or 0) + limits.CLEAN_UP_SECONDS - time.monotonic()

    def on_deadline(self, fail: Callable[[errors.CrewlineError], None]) -> asyncio.TimerHandle:
        """Time the attempt, where the stream's own deadline is later."""
        return asyncio.get_running_loop().call_later(self._seconds, self._expire, fail)

    def _expire(self, fail: Callable[[errors.CrewlineError], None]) -> None:
        # As a closure that names itself, this would keep the whole run in memory until a garbage collection.
        if not self._confirms_stop or self.answered or self.is_stopping or self._call.done():
            return
        now = time.monotonic()
        excused = min(self._excused + now - (self._excused_since or now), _MAX_EXCUSED_SECONDS)
        if (left := self._started + self._seconds + excused - now) > 0 and excused:
            asyncio.get_running_loop().call_later(max(left, 0.01), self._expire, fail)
        else:
            fail(self._time_out())

    @contextmanager
    def excusing(self) -> Iterator[None]:
        """Put the deadline off by the time of the block, in which an answer that came in time may lie unread."""
        since = self._excused_since = time.monotonic()
        try:
            yield
        finally:
            self._excused += time.monotonic() - since
            self._excused_since = None

    async def read(self) -> AgentMessage:
        """The agent's next message. A stream that ends has failed, since nothing is read after the answer."""
        try:
            message = await anext(self._execute.messages, None)
            while self._is_reused and message is not None and message.context.request_id != self._request_id:
                # It belongs to an earlier attempt, and must not count for this one.
                message = await anext(self._execute.messages, None)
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
            self._is_kept = self._may_keep and message.response.keeps_stream
            if message.error.code != errors.AgentDraining.code and not self.is_stopping:
                self._metrics.responded(self._step.skill, time.monotonic() - self._started)
        return message

    async def send(self, message: AgentMessage, request_id: str = "") -> bool:
        """Returns False if the stream takes no more. Reading it tells why."""
        if self.is_stopping and not message.HasField("stop"):
            return False
        message.task = self._step.id
        message.priority = self._run.priority.wire
        message.context.run_id = self._run.id
        messages.seal(message, messages.ORCHESTRATOR, self._agent, request_id)
        if self._confirms_stop and message.HasField("request"):
            self._request_id = message.message_id
            message.request.timeout.FromNanoseconds(int(self._seconds * 1e9))
            message.request.may_keep_stream = self._may_keep
            if self._is_reused:
                telemetry.propagator.inject(message.request.trace_context)
        try:
            async with self._writing:
                await self._call.write(message)
        except (grpc.aio.AioRpcError, asyncio.InvalidStateError):
            return False
        self._metrics.sent.inc()
        return True

    def stop(self, *, abandoned: bool) -> None:
        """Have an agent that is still at work stop."""
        if self.answered or self._call.done():
            return
        if self._confirms_stop:
            self._stopped_at = time.monotonic()
            in_background(self.send(AgentMessage(stop=agent_pb2.Stop(abandoned=abandoned))))
        else:
            self._call.cancel()

    def close(self) -> None:
        """Cancel, which fences the agent; but let one that has answered end its RPC with OK, or keep it."""
        if not self.answered:
            self._call.cancel()
        elif self._is_kept and not (self.is_stopping or self._writing.locked()):
            self._connection.kept_streams.keep(self._execute)
        elif not self._call.done():
            self._connection.kept_streams.end(self._execute)

    def _time_out(self) -> StreamTimedOut:
        self._metrics.responded(self._step.skill, time.monotonic() - self._started)
        return StreamTimedOut(f"{self._step.skill} did not finish within {self._seconds:.3g} s")

    def _failure(self, error: grpc.aio.AioRpcError) -> errors.CrewlineError:
        # Each end runs its own clock, so the agent's may close the stream a moment early.
        if (
            error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
            or self._execute.deadline - time.monotonic() < 0.02
        ):
            self.timed_out = True
            return self._time_out()
        failure = call_failure(self._agent, self._connection.address, error)
        self._metrics.failed = isinstance(failure, errors.AgentUnavailable)
        return StreamLost(failure.message) if self._metrics.failed else failure


def _open(connection: Connection, seconds: float) -> ExecuteCall:
    deadline = time.monotonic() + seconds
    rpc = connection.stub.Execute(metadata=channels.call_metadata(connection.token), timeout=seconds)
    # Once a write has failed, `read()` would drop what the agent sent before it ended the call.
    return ExecuteCall(rpc, aiter(rpc), deadline)
