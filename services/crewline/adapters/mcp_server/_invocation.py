"""One attempt of a step that calls a tool.

Tools know no idempotency key. So before a request is sent, a checkpoint says that its outcome is unknown, and only
the server's answer or a person's takes that back. An attempt that finds such a checkpoint sends nothing by itself,
unless the tool is safe to repeat.
"""

from __future__ import annotations

import asyncio
import secrets
from collections import Counter
from typing import Any, NoReturn

from mcp import types
from pydantic import BaseModel, Field

from crewline.protocol.errors import CrewlineError
from crewline.protocol.masking import mask
from crewline.protocol.payloads import JsonObject
from crewline.sdk import SkillContext, SkillError

from . import _questions, _results
from ._calls import Call, Reply
from ._connection import Connection
from ._outcomes import NotSent, Refused, UnknownOutcome
from ._server import Server
from ._tools import Tool

_MAX_ROUNDS = 1000
# The pause after an `input_required` that asks for nothing, with which a server says to come back.
_POLL_SECONDS = 0.25
# A call is given up this long before the attempt's deadline, which leaves the time to ask a person.
_MARGIN_SECONDS = 2
_INTERRUPTED = "it was cut off, by a crash, a stop or a long wait for an answer"


def _new_key() -> str:
    return secrets.token_hex(8)


class State(BaseModel):
    """What the step's checkpoint holds."""

    unknown: str = ""
    """Why nobody knows the outcome of the last request. Empty if it is known, or none was sent."""
    decision_key: str = Field(default_factory=_new_key)
    """The key of the next question about an unknown outcome. It changes with each answer."""
    input_key: str = Field(default_factory=_new_key)
    """Part of the key of each request for input, so that answers hold until the tool fails."""
    requested: types.InputRequiredResult | None = None
    """The server's last `input_required`, which the next request answers."""
    pages: list[types.ElicitRequestURLParams] = []
    """Those that the server wants a person to visit before the next request."""
    asked: Counter[str] = Counter()
    """The requests for input of earlier rounds."""


class Invocation:
    """Takes a call from the state that the last attempt left to a result, an error or a question."""

    def __init__(
        self, ctx: SkillContext, server: Server, tool: Tool, arguments: JsonObject, *, is_repeatable: bool
    ) -> None:
        self._ctx, self._server, self._tool, self._arguments = ctx, server, tool, arguments
        self._is_repeatable = is_repeatable
        self._skill = f"{server.agent}/{tool.skill}"
        self._state = State.model_validate(ctx.last_checkpoint or {})
        self._connection: Connection | None = None
        self._has_tried_again = False

    async def run(self) -> Any:
        held = self._server.take_held(self._state.decision_key)
        for _ in range(_MAX_ROUNDS):
            if self._state.unknown and not (held or self._is_repeatable) and not await self._may_repeat():
                return await self._result_from_a_person()
            asked = self._state.asked.copy()
            outcome = await (self._follow(*held) if held else self._send(asked))
            if isinstance(outcome, types.InputRequiredResult):
                await self._save(unknown="", requested=outcome, pages=[], asked=asked)
                await asyncio.sleep(0 if outcome.input_requests else _POLL_SECONDS)
            elif pages := _questions.pages_to_visit(outcome):
                await self._save(unknown="", pages=pages, asked=asked)
            elif isinstance(outcome, Exception):
                await self._note_failure(outcome, was_held=held is not None)
            elif outcome.is_error:
                self._fail(_results.tool_error(outcome, self._skill))
            else:
                return await self._convert(outcome)
            held = None
        raise SkillError("TOOL_FAILED", f"{self._skill} had no result after {_MAX_ROUNDS} requests")

    async def _may_repeat(self) -> bool:
        """Ask a person. False means that the call had its effect."""
        state = self._state
        decision = await _questions.ask_what_to_do(self._ctx, self._skill, state.unknown, state.decision_key)
        if decision == "fail":
            # The outcome stays unknown, so a retry of the step asks anew.
            await self._save(decision_key=_new_key())
            raise SkillError("OUTCOME_UNKNOWN", f"{self._skill} may have had its effect: {state.unknown}")
        if decision == "repeat":
            # The checkpoint before the request saves this, so one answer never allows two requests.
            state.decision_key = _new_key()
        return decision == "repeat"

    async def _note_failure(self, failure: Exception, *, was_held: bool) -> None:
        """Returns if the attempt goes on, with another request or with a question."""
        is_first, self._has_tried_again = not self._has_tried_again, True
        if isinstance(failure, UnknownOutcome):
            if self._is_repeatable and not was_held:
                raise _unavailable(f"{self._skill} got no result: {failure}")
            await self._save(unknown=str(failure))
        elif isinstance(failure, NotSent):
            await self._save(unknown="")
            # A first refusal is often that of a session which the server has forgotten.
            if not is_first:
                raise _unavailable(f"the MCP server of {self._server.agent} did not take the call: {failure}")
        elif self._is_state_refused(failure) and (is_first or not self._is_repeatable):
            # The earlier rounds may have had effects. A new call gets the answers that they had.
            reason = f"the server no longer knows the call that it asked about ({mask(str(failure))[:200]})"
            await self._save(unknown=reason, requested=None, asked=Counter())
        else:
            self._fail(failure)

    def _is_state_refused(self, failure: Exception) -> bool:
        """Whether the server may have refused the state of a call, as it does after a restart or a long time."""
        has_state = self._state.requested is not None and self._state.requested.request_state is not None
        return has_state and isinstance(failure, Refused) and failure.details["code"] == types.INVALID_PARAMS

    def _fail(self, error: Exception) -> NoReturn:
        """The server has said that the call failed, so a retry of the step may make it again."""
        self._ctx.start_over_on_failure()
        raise error

    async def _send(self, asked: Counter[str]) -> Reply | Exception:
        for page in self._state.pages:
            if (await self._ask(page, _questions.key_of(page, asked))).action != "accept":
                self._fail(SkillError("TOOL_REFUSED", f"{self._skill} needs a visit that a person declined"))
        requested = self._state.requested
        requests, state = (requested.input_requests, requested.request_state) if requested else (None, None)
        inputs = {name: await self._input(x, asked) for name, x in (requests or {}).items()}
        try:
            connection = await self._server.connection()
        except CrewlineError as error:
            # The server did start once, so another try may work.
            raise _unavailable(error.message, error.suggested_fix) from None
        call = await connection.calls.begin(self._ctx)
        try:
            if not self._is_repeatable:
                await self._save(unknown=_INTERRUPTED)
            if not connection.is_usable:
                return NotSent("the connection was lost")
            connection.send(call, self._tool.name, self._arguments, inputs or None, state)
        finally:
            if not call.is_sent:
                call.abandon("it was not sent")
        return await self._follow(connection, call)

    async def _input(self, request: types.InputRequest, asked: Counter[str]) -> types.ElicitResult:
        if not isinstance(request, types.ElicitRequest):
            self._fail(
                SkillError("TOOL_FAILED", f"{self._skill} needs {request.method}, which is not offered")
            )
        return await self._ask(request.params, _questions.key_of(request.params, asked))

    async def _ask(self, request: types.ElicitRequestParams, key: str) -> types.ElicitResult:
        if self._ctx.last_checkpoint is None and not self._ctx.checkpoints_saved:
            await self._save()
        return await _questions.ask_for_input(
            self._ctx, self._skill, request, f"{self._state.input_key}-{key}"
        )

    async def _follow(self, connection: Connection, call: Call) -> Reply | Exception:
        """Wait for a call's outcome, and put its questions to a person."""
        self._connection, call.ctx = connection, self._ctx
        left, is_asking = self._ctx.seconds_left, False
        seconds = None if self._is_repeatable or left is None else left - min(_MARGIN_SECONDS, left / 4)
        try:
            async with asyncio.timeout(seconds):
                while question := await call.next_question():
                    question.key = question.key or _questions.key_of(question.request, call.asked)
                    is_asking = True
                    await call.answer(question, await self._ask(question.request, question.key))
                    is_asking = False
        except TimeoutError:
            call.abandon("it did not answer within the step's timeout")
        except BaseException as error:
            if is_asking and isinstance(error, asyncio.CancelledError) and not self._ctx.is_abandoned:
                self._server.hold(self._state.decision_key, connection, call)
                raise
            call.abandon("its attempt was stopped")
            if not self._is_repeatable:
                await self._ctx.log(
                    f"{self._skill} was stopped in mid-call, and may have had its effect", "warning"
                )
            raise
        outcome = call.outcome.result()
        if call.was_impatient and not isinstance(outcome, UnknownOutcome):
            if isinstance(outcome, Exception) or getattr(outcome, "is_error", False):
                return UnknownOutcome("the server stopped waiting for the answer to its question")
            self._ctx.report_gap(f"{self._skill} went on without the answer to its question.")
        return outcome

    async def _convert(self, result: types.CallToolResult) -> Any:
        assert self._connection
        files = _results.Files(self._ctx, self._server.agent, self._server.secrets)
        return await _results.convert(result, self._tool.output_schema, files, self._connection.read_resource)

    async def _result_from_a_person(self) -> Any:
        self._ctx.report_gap(
            f"The result of {self._skill} was lost. A person said that the call had its effect."
        )
        if (schema := self._tool.output_schema) is None:
            return _results.unstructured()
        return await _questions.ask_for_result(self._ctx, self._skill, schema, self._state.decision_key)

    async def _save(self, **changes: Any) -> None:
        for name, value in changes.items():
            setattr(self._state, name, value)
        state = self._state.model_dump(mode="json", by_alias=True, exclude_none=True)
        # A pause that stopped the attempt here would leave a call marked as sent that never was.
        await self._ctx.checkpoint(state, files=False, keep_running=True)


def _unavailable(message: str, suggested_fix: str = "") -> SkillError:
    return SkillError("SERVER_UNAVAILABLE", message, retryable=True, suggested_fix=suggested_fix)
