"""AgentService for a Python agent."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import grpc
import psutil
from prometheus_client import Counter, Gauge, Histogram

from crewline.protocol import errors, payloads, validation
from crewline.protocol.errors import CrewlineError, Violation
from crewline.protocol.secret_texts import NO_SECRETS
from crewline.sdk import _exits, _inheritance, _leftovers, _log_capture
from crewline.sdk._agent import Agent, Skill
from crewline.sdk._attempt import Attempt, Attempts, Stopped, is_being_cancelled
from crewline.sdk._drain import Drain
from crewline.sdk._failures import error_message
from crewline.sdk._link import Link, Stream
from crewline.sdk._workspace import Workspace
from crewline.server import KeptStream, Service
from crewline.transport import telemetry
from crewline.v1 import agent_pb2, agent_pb2_grpc, values_pb2
from crewline.v1.agent_pb2 import AgentMessage

_ACTIVE = Gauge("crewline_skills_active", "Attempts under way.", ["agent"])
_ENDED = Counter("crewline_skill_attempts", "Attempts, by how they ended.", ["agent", "skill", "outcome"])
_SECONDS = Histogram(
    "crewline_skill_duration_seconds",
    "Time spent in an attempt.",
    ["agent", "skill"],
    buckets=telemetry.SECONDS_BUCKETS,
)


def agent_service(agent: Agent, drain: Drain | None = None) -> Service:
    _exits.install()
    _leftovers.install()
    _log_capture.install()
    _inheritance.install()
    servicer = _Servicer(agent, drain or Drain())
    return Service("crewline.v1.AgentService", servicer, agent_pb2_grpc.add_AgentServiceServicer_to_server)


class _Servicer:
    """The gRPC handlers of one agent."""

    def __init__(self, agent: Agent, drain: Drain) -> None:
        self._agent = agent
        self._drain = drain
        self._attempts = Attempts()
        self._process = psutil.Process()
        # Series start at zero, so that `rate()` sees the first attempt.
        _ACTIVE.labels(agent.name)
        for skill in agent.skills:
            _SECONDS.labels(agent.name, skill)
            for outcome in ("completed", "failed", "cancelled", "handed_back"):
                _ENDED.labels(agent.name, skill, outcome)

    async def Describe(self, request: agent_pb2.DescribeRequest, context: Any) -> agent_pb2.DescribeResponse:
        skills = [
            values_pb2.Skill(
                name=skill.name,
                description=skill.description,
                input_schema=payloads.wrap(skill.input_schema),
                output_schema=payloads.wrap(skill.output_schema),
                context_keys=skill.context_keys,
                optional_context_keys=skill.optional_context_keys,
            )
            for skill in self._agent.skills.values()
        ]
        return agent_pb2.DescribeResponse(
            name=self._agent.name, description=self._agent.description, skills=skills, confirms_stop=True
        )

    async def Execute(self, first: object, stream: Stream) -> KeptStream | None:
        """On a kept stream, the `first` message has been read already."""
        self._drain.track()
        message = self._checked(first if isinstance(first, AgentMessage) else await stream.read())
        link = Link(stream, self._agent.name, message)
        listening = asyncio.create_task(link.listen())
        workspace = Workspace(link)
        is_kept = False
        try:
            reply = await self._answer(message, link, workspace)
            # The next attempt must not wait for a folder to be removed, nor keep a draining server up.
            is_free = workspace.is_unused and self._drain.seconds_left() is None and not link.closed
            if reply and reply.HasField("response"):
                reply.response.keeps_stream = message.request.may_keep_stream and is_free
            await link.finish(reply)
            is_kept = reply is not None and reply.response.keeps_stream
        except asyncio.CancelledError:
            # gRPC sends no status for a cancelled handler, and a caller that only closed its side waits for one.
            if not (is_being_cancelled() or stream.done()):
                with suppress(grpc.aio.BaseError):
                    await stream.abort(grpc.StatusCode.CANCELLED, "EOF came in place of an answer")
            raise
        finally:
            if not is_kept:
                listening.cancel()
            await workspace.remove()
        return KeptStream(partial(_next_call, listening)) if is_kept else None

    def _checked(self, message: object) -> AgentMessage:
        if not isinstance(message, AgentMessage):
            raise errors.ParameterMissing("the stream ended before its first message")
        required = {
            "message_id": message.message_id,
            "to_agent": message.to_agent,
            "request.skill_name": message.request.skill_name,
        }
        found = [Violation(field, validation.REQUIRED) for field, value in required.items() if not value]
        if message.message_type != agent_pb2.MESSAGE_TYPE_REQUEST:
            found.append(Violation("message_type", "must be MESSAGE_TYPE_REQUEST in the first message"))
        if found:
            raise validation.parameter_error(found, "bad request")
        if message.to_agent != self._agent.name:
            problem = f"this is {self._agent.name}, not {message.to_agent!r}"
            raise errors.NotFound.of([Violation("to_agent", problem)])
        return message

    async def _answer(self, message: AgentMessage, link: Link, workspace: Workspace) -> AgentMessage | None:
        attempt = None
        try:
            skill = self._agent.find(message.request.skill_name)
            attempt = Attempt(skill, message, link, workspace, self._drain)
            response = await self._measured(attempt, skill, message)
            return AgentMessage(response=response) if response else None
        except CrewlineError as error:
            reply = AgentMessage(error=error_message(error, attempt.secrets if attempt else NO_SECRETS))
            # This is about the attempt itself, whatever a nested call's error that it passes on has said.
            reply.error.after_success = attempt is not None and attempt.succeeded
            reply.error.start_over = attempt is not None and attempt.start_over
            reply.error.gaps.extend(attempt.gaps if attempt else ())
            return reply

    async def _measured(
        self, attempt: Attempt, skill: Skill, message: AgentMessage
    ) -> agent_pb2.SkillResponse | None:
        """The attempt's response, or None if it was stopped."""
        name = self._agent.name
        attributes: dict[str, str | int] = {
            telemetry.SKILL: f"{name}/{skill.name}",
            telemetry.RUN_ID: message.context.run_id,
            telemetry.STEP_ID: message.task,
            telemetry.ATTEMPT: message.request.attempt,
        }
        started, outcome = time.monotonic(), "cancelled"
        with (
            telemetry.span(f"skill {name}/{skill.name}", attributes) as span,
            _ACTIVE.labels(name).track_inprogress(),
        ):
            try:
                response = await self._attempts.run(attempt, message.request.idempotency_key)
                outcome = "completed"
            except CrewlineError as error:
                outcome = "handed_back" if error.code == errors.AgentDraining.code else "failed"
                raise
            except Stopped:
                return None
            finally:
                seconds = time.monotonic() - started
                span.set_attribute(telemetry.OUTCOME, outcome)
                _ENDED.labels(name, skill.name, outcome).inc()
                _SECONDS.labels(name, skill.name).observe(seconds)
        response.metadata.execution_time.FromNanoseconds(int(seconds * 1e9))
        response.metadata.memory_used_bytes = self._process.memory_info().rss
        return response


async def _next_call(
    listening: asyncio.Task[AgentMessage | None],
) -> tuple[Mapping[str, str], AgentMessage] | None:
    message = await listening
    return None if message is None else (dict(message.request.trace_context), message)
