"""The steps that an attempt has the orchestrator run for it: nested calls, waits and child workflows."""

from __future__ import annotations

import asyncio
from collections import Counter
from contextlib import nullcontext, suppress
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from crewline.protocol import messages, payloads, values
from crewline.protocol.errors import CrewlineError, SkillTimeout
from crewline.protocol.payloads import JsonObject
from crewline.sdk import _waits
from crewline.sdk._link import Link
from crewline.sdk._saving import Saving
from crewline.sdk._steps import current_step, digest, refuse_within_a_step
from crewline.sdk._workspace import Workspace
from crewline.v1.agent_pb2 import AgentMessage, SkillCall, SkillRequest, WaitRequest


class Calls:
    """Sends calls and waits, with the files that they need, and names them so that a later attempt finds them."""

    def __init__(
        self, request: SkillRequest, link: Link, files: Workspace | None, saving: Saving, received: JsonObject
    ) -> None:
        """`received` are the attempt's own parameters, which a call may pass on."""
        self._attempt = request.attempt or 1
        self._has_former_calls = request.has_former_calls
        self._link = link
        self._files = files
        self._saving = saving
        self._received = received
        self._uses = Counter[str]()

    def as_input(self, value: Any, field: str) -> Any:
        return values.as_input({} if value is None else value, field, self._received)

    async def call(self, skill: str, parameters: Any, key: str, timeout: _waits.Seconds | None) -> Any:
        written = self.as_input(parameters, "parameters")
        call = SkillCall(skill=skill, parameters=payloads.encode(written, "parameters"), key=key)
        if isinstance(parameters, BaseModel) and (unset := values.unset_fields(parameters)):
            call.unset_fields.CopyFrom(payloads.wrap(unset))
        if self._has_former_calls and written != parameters:
            # What pydantic cannot dump cannot have been sent in the former format.
            with suppress(ValueError, CrewlineError):
                call.former_parameters.CopyFrom(payloads.encode(to_jsonable_python(parameters), "parameters"))
        # A replay may skip these calls, which would upset the orchestrator's count of identical ones.
        if not key and ((step := current_step.get()) or timeout is not None):
            call.key = self._count(digest([step and step.checkpoint, skill, written]))
        if timeout is None:
            return await self._run_child(AgentMessage(call=call))
        return await self._call_within(call, _waits.seconds(timeout, "timeout"))

    async def wait(self, request: WaitRequest) -> Any:
        refuse_within_a_step()
        return await self._run_child(AgentMessage(wait=request))

    async def _run_child(self, request: AgentMessage, limit: asyncio.Timeout | None = None) -> Any:
        """Send a call or a wait, and return its result."""
        files = self._files if messages.shares_files(request) else None
        async with limit or nullcontext():
            await self._link.wait_until_free(request)
            sent = await files.send_changes() if files else 0
            answer = await self._link.ask(request, if_abandoned=files.note_call if files else None)
        if files:
            await files.fetch_call(answer, sent)
        return payloads.decode(answer.response.result, "the result")

    async def _call_within(self, call: SkillCall, seconds: float) -> Any:
        name = f"crewline.timeout/{self._count(digest([call.skill, call.key]))}"
        if self._saving.last_checkpoints.get(name) != self._attempt:
            with suppress(TimeoutError):
                return await self._run_child(AgentMessage(call=call), asyncio.timeout(seconds))
            await self._saving.checkpoint(self._attempt, name, files=False)
        raise SkillTimeout(f"{call.skill} took more than {seconds:g} s")

    def _count(self, name: str) -> str:
        """The name with the number of times that this attempt has used it."""
        self._uses[name] += 1
        return f"{name}#{self._uses[name]}"
