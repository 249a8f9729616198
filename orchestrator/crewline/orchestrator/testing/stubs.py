"""The skills that a test answers itself. They are served over gRPC, so an attempt of one is like any other."""

from __future__ import annotations

import asyncio
import inspect
import secrets
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import grpc

from crewline.config.settings import Settings
from crewline.orchestrator.attempts.registry import Connection
from crewline.orchestrator.workflow.schemas import Schema
from crewline.protocol import errors, limits, messages, payloads, status, values
from crewline.transport import channels
from crewline.v1 import agent_pb2, agent_pb2_grpc
from crewline.v1.agent_pb2 import AgentMessage

NOTHING = object()
"""What an iterator gives once it is used up."""


async def next_value(scripted: Any, *arguments: Any) -> Any:
    """A test gives a value, an iterator of values, or a function, which may be async."""
    if isinstance(scripted, Iterator):
        return next(scripted, NOTHING)
    is_error_class = isinstance(scripted, type) and issubclass(scripted, Exception)
    value = scripted(*arguments) if callable(scripted) and not is_error_class else scripted
    return await value if inspect.isawaitable(value) else value


class Stubs:
    """One server for the stubs of all agents."""

    connection: Connection

    def __init__(self, calls: Mapping[str, Any], fail_test: Callable[[BaseException], None]) -> None:
        self.calls = calls
        self.result_schemas: dict[str, Schema] = {}
        """Those of the real skills that are replaced."""
        self.fail_test = fail_test
        self._handlers: set[asyncio.Task[Any]] = set()

    @asynccontextmanager
    async def serving(self, settings: Settings) -> AsyncIterator[None]:
        server = grpc.aio.server(options=[("grpc.max_receive_message_length", limits.MESSAGE_BYTES)])
        agent_pb2_grpc.add_AgentServiceServicer_to_server(self, server)  # type: ignore[arg-type]
        address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        await server.start()
        try:
            async with channels.open_channel(address, settings) as channel:
                stub = agent_pb2_grpc.AgentServiceStub(channel)
                self.connection = Connection(address, secrets.token_hex(), channel, stub)
                yield
        finally:
            await server.stop(1)
            # gRPC prints a traceback for a call that is still unwinding when the event loop ends.
            if self._handlers:
                await asyncio.wait(self._handlers, timeout=limits.CLEAN_UP_SECONDS)

    async def Describe(self, request: agent_pb2.DescribeRequest, context: Any) -> agent_pb2.DescribeResponse:
        """After a time-out, the orchestrator asks this to see whether the agent is frozen."""
        return agent_pb2.DescribeResponse()

    async def Execute(self, requests: object, stream: Any) -> None:
        if handler := asyncio.current_task():
            self._handlers.add(handler)
            handler.add_done_callback(self._handlers.discard)
        if ("authorization", f"Bearer {self.connection.token}") not in stream.invocation_metadata():
            await stream.abort(grpc.StatusCode.UNAUTHENTICATED)
        message = await stream.read()
        if not isinstance(message, AgentMessage):
            return
        skill = f"{message.to_agent}/{message.request.skill_name}"
        try:
            answer = await self._answer(skill, payloads.unwrap(message.request.parameters))
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            # A failed assertion, or `pytest.fail`, is the test's failure and not the step's.
            self.fail_test(error)
            return
        await stream.write(messages.seal(answer, message.to_agent, messages.ORCHESTRATOR, message.message_id))

    async def _answer(self, skill: str, parameters: Any) -> AgentMessage:
        try:
            value = await next_value(self.calls[skill], parameters)
        except errors.CrewlineError as error:
            value = error
        if value is NOTHING:
            raise errors.SkillNotFound(f"{skill} was called more often than the test has answers for it")
        if isinstance(value, type) and issubclass(value, Exception):
            value = value(f"the test fails {skill}")
        if isinstance(value, Exception):
            crash = errors.SkillExecutionFailed(f"{type(value).__name__}: {value}")
            return AgentMessage(
                error=status.to_message(value if isinstance(value, errors.CrewlineError) else crash)
            )
        result = values.encode_output(value, f"the test's result for {skill}")
        if schema := self.result_schemas.get(skill):
            schema.check(
                payloads.unwrap(result), f"the test's result for {skill} does not fit the real skill"
            )
        return AgentMessage(response=agent_pb2.SkillResponse(result=result))
