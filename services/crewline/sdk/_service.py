"""AgentService for a Python agent."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from typing import Any

import grpc
import psutil
from prometheus_client import Counter, Gauge, Histogram

from crewline.protocol import errors, payloads, validation
from crewline.protocol.errors import CrewlineError, Violation
from crewline.protocol.values import mark_unset
from crewline.sdk import _exits
from crewline.sdk._agent import Agent, Skill
from crewline.sdk._context import SkillContext
from crewline.sdk._drain import Drain
from crewline.sdk._failures import as_skill_error, cause_of, error_message
from crewline.sdk._link import Link, Stream
from crewline.sdk._workspace import Workspace
from crewline.server import Service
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
    servicer = _Servicer(agent, drain or Drain())
    return Service("crewline.v1.AgentService", servicer, agent_pb2_grpc.add_AgentServiceServicer_to_server)


class _Servicer:
    def __init__(self, agent: Agent, drain: Drain) -> None:
        self._agent = agent
        self._drain = drain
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
            )
            for skill in self._agent.skills.values()
        ]
        return agent_pb2.DescribeResponse(
            name=self._agent.name, description=self._agent.description, skills=skills
        )

    async def Execute(self, requests: object, stream: Stream) -> None:
        self._drain.track()
        message = self._checked(await stream.read())
        link = Link(stream, self._agent.name, message)
        listening = asyncio.create_task(link.listen())
        workspace = Workspace(link)
        try:
            try:
                reply = AgentMessage(response=await self._attempt(message, link, workspace))
            except CrewlineError as error:
                reply = AgentMessage(error=error_message(error))
            await link.send(reply)
        except asyncio.CancelledError:
            # gRPC sends no status for a cancelled handler, and a caller that only closed its side waits for one.
            if not (_is_being_cancelled() or stream.done()):
                with suppress(grpc.aio.BaseError):
                    await stream.abort(grpc.StatusCode.CANCELLED, "EOF came in place of an answer")
            raise
        finally:
            listening.cancel()
            await workspace.remove()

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

    async def _attempt(
        self, message: AgentMessage, link: Link, workspace: Workspace
    ) -> agent_pb2.SkillResponse:
        name, skill = self._agent.name, self._agent.find(message.request.skill_name)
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
                async with self._drain.limit(), _exits.contained():
                    response = await _run(skill, message, link, workspace)
                outcome = "completed"
            except CrewlineError as error:
                outcome = "handed_back" if error.code == errors.AgentDraining.code else "failed"
                raise
            except BaseException as error:
                # A skill that awaits a cancelled task of its own lets this out with nobody having cancelled it.
                if isinstance(error, asyncio.CancelledError) and (link.closed or _is_being_cancelled()):
                    raise
                outcome = "failed"
                raise as_skill_error(error, skill.name) from None
            finally:
                seconds = time.monotonic() - started
                span.set_attribute(telemetry.OUTCOME, outcome)
                _ENDED.labels(name, skill.name, outcome).inc()
                _SECONDS.labels(name, skill.name).observe(seconds)
        response.metadata.execution_time.FromNanoseconds(int(seconds * 1e9))
        response.metadata.memory_used_bytes = self._process.memory_info().rss
        return response


async def _run(
    skill: Skill, message: AgentMessage, link: Link, workspace: Workspace
) -> agent_pb2.SkillResponse:
    given = payloads.decode_object(message.request.parameters, "parameters")
    parameters = skill.read_parameters(given)
    if message.request.HasField("unset_fields"):
        mark_unset(parameters, payloads.decode_object(message.request.unset_fields, "unset_fields"))
    values = payloads.decode_object(message.context.values, "context.values")
    if missing := [key for key in skill.context_keys if key not in values]:
        raise errors.ContextNotFound(f"{skill.name} needs the context keys {', '.join(missing)}")
    if skill.files and message.request.workspace.files:
        await workspace.fetch_all()
    context = {key: values[key] for key in skill.context_keys}
    ctx = SkillContext(message, link, workspace if skill.files else None, context, given)
    try:
        result = await skill.function(parameters, ctx)
    except Exception as error:
        if isinstance(cause := cause_of(error), CrewlineError) and cause.keeps_files:
            await workspace.send_changes()
        raise
    return await ctx._respond(skill.write_result(result))


def _is_being_cancelled() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
