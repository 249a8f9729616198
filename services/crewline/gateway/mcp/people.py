"""Puts a run's approvals and questions to the person behind the client, by elicitation, which bypasses the model."""

from __future__ import annotations

from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, ValidationError

from crewline.client import Run, RunView
from crewline.gateway.callers import ApiClient
from crewline.gateway.mcp import forms, replies
from crewline.protocol.errors import CrewlineError, Unreachable
from crewline.v1 import orchestrator_pb2 as pb

# Clients give up on a call that asks for input over and over.
_MAX_QUESTIONS = 5
_KEY = "answer"


class InputRequired(Exception):
    """Ends a call with a question. The client asks its person, and sends the call again with the answer."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


class _Question(BaseModel):
    """What was asked. It is the call's `requestState`, which the server seals and binds to the call's arguments."""

    run_id: str
    step_id: str
    wait_id: str
    kind: str
    is_wrapped: bool
    number: int


class Person:
    """The person behind the MCP client, for the length of one tool call."""

    def __init__(
        self, client: ApiClient, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> None:
        self._client, self._context = client, context
        self._answer = (params.input_responses or {}).get(_KEY)
        self._last = _Question.model_validate_json(params.request_state) if params.request_state else None
        self.note = ""
        """Why the person's answer did not settle the matter. Once there is one, they are asked no more."""

    @property
    def run_asked_about(self) -> str:
        return self._last.run_id if self._last else ""

    async def apply_answer(self) -> None:
        """Pass on the answer that came with this call, if one did."""
        if self._last and isinstance(self._answer, types.ElicitResult):
            await self._apply(self._last, self._answer)

    async def ask(self, run: Run) -> bool:
        """Ask the run's first question that a form can hold. Returns whether one was asked."""
        number = self._last.number + 1 if self._last else 1
        asked = (
            (step, wait, form)
            for step, wait in replies.questions(run)
            if (form := forms.form_for(run, step, wait))
        )
        if (first := next(asked, None)) is None or number > _MAX_QUESTIONS or not await self._can_ask():
            return False
        step, wait, form = first
        self._last = _Question(
            run_id=run.run_id,
            step_id=step.id,
            wait_id=wait.id,
            kind=wait.kind,
            is_wrapped=form.is_wrapped,
            number=number,
        )
        if self._context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            request = types.ElicitRequest(
                params=types.ElicitRequestFormParams(message=form.message, requested_schema=form.schema)
            )
            state = self._last.model_dump_json()
            raise InputRequired(
                types.InputRequiredResult(input_requests={_KEY: request}, request_state=state)
            )
        try:
            answer = await self._context.session.elicit_form(
                form.message, form.schema, self._context.request_id
            )
        except (MCPError, ValidationError):
            answer = types.ElicitResult(action="cancel")
        await self._apply(self._last, answer)
        return True

    async def _can_ask(self) -> bool:
        session = self._context.session
        ability = session.client_capabilities.elicitation if session.client_capabilities else None
        # A client that names no mode has forms.
        has_forms = ability is not None and (ability.form is not None or ability.url is None)
        has_way = self._context.protocol_version in MODERN_PROTOCOL_VERSIONS or session.can_send_request
        if self.note or not (has_forms and has_way):
            return False
        caller = await self._client.connection.call(lambda x: x.runs.GetCaller, pb.GetCallerRequest())
        return "approve" in caller.roles

    async def _apply(self, question: _Question, answer: types.ElicitResult) -> None:
        """Closing the form, or sending it empty, decides nothing."""
        content = answer.content if answer.action == "accept" else None
        run_id, step_id, view = question.run_id, question.step_id, RunView.BASIC
        try:
            if question.kind == "approval" and content and content.get("decision") in forms.DECISIONS:
                decide = self._client.approve if content["decision"] == "approve" else self._client.reject
                comment = str(content.get("comment") or "")
                await decide(run_id, step_id, comment, approval_id=question.wait_id, view=view)
            elif question.kind == "answer" and content:
                value = content.get(forms.FIELD) if question.is_wrapped else content
                await self._client.answer(run_id, step_id, value, question_id=question.wait_id, view=view)
            else:
                self.note = "The person was asked, and gave no answer."
        except Unreachable:
            raise
        except CrewlineError as error:
            self.note = f"The person's answer was not taken: {error.message}"
