"""A model for tests, which gives the replies of a script. `crewline.sdk.testing` exports it."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Self

from pydantic_ai import exceptions as failed
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage
from pydantic_core import to_json

from crewline.config.settings import Settings

from . import _session
from ._output import ANSWER_TOOL
from ._provider import Connection
from ._skills import skill_of

_NAME = "scripted:model"
_FAILURES: dict[str, tuple[Any, int]] = {
    "MODEL_RATE_LIMITED": (failed.ModelRateLimitError, 429),
    "MODEL_UNAVAILABLE": (failed.ModelUnavailableError, 503),
    "MODEL_TIMEOUT": (failed.ModelTimeoutError, 408),
    "MODEL_QUOTA_EXHAUSTED": (failed.ModelQuotaExceededError, 429),
    "MODEL_KEY_REFUSED": (failed.ModelAuthenticationError, 401),
    "MODEL_NOT_FOUND": (failed.ModelNotFoundError, 404),
    "MODEL_CONTEXT_TOO_LONG": (failed.ModelContextWindowExceededError, 400),
    "MODEL_REQUEST_REFUSED": (failed.ModelRequestRejectedError, 400),
}
_FINISH_REASONS = {"MODEL_OUTPUT_CUT_OFF": "length", "MODEL_DECLINED": "content_filter"}


@dataclass(frozen=True)
class ModelRequest:
    """What the model was asked, once."""

    instructions: str
    messages: list[tuple[str, str]]
    """The whole conversation as (role, text), where the role is "user", "model" or "tool"."""
    tools: list[str]
    """Functions by their names, and skills as "agent/skill"."""
    settings: dict[str, Any]
    """`max_tokens`, `temperature` and the like."""

    @property
    def last(self) -> str:
        """The newest message: the prompt, a tool's result or a check's complaint."""
        return self.messages[-1][1]

    @property
    def text(self) -> str:
        return "\n".join([self.instructions, *(text for _, text in self.messages)])


@dataclass(frozen=True)
class _Reply:
    parts: Callable[[ModelRequestParameters], list[ModelResponsePart]]
    when: str
    tokens: tuple[int, int]
    finish_reason: Any = "stop"


class ScriptedModel:
    """Within its `with` block, this is the model of every agent in the process. It needs no key or network.

    Replies are given in the order in which they were added. One with `when` is only for a request whose text holds
    those words, as parallel steps need. `tokens` is what a reply costs, for its input and its output.
    """

    def __init__(self, *texts: str) -> None:
        self.requests: list[ModelRequest] = []
        self._replies: list[_Reply] = []
        for text in texts:
            self.say(text)

    def __enter__(self) -> Self:
        # A failure is not waited out, so that the test does not sleep.
        settings = Settings.model_construct(model_retry_seconds=0)
        _session.stand_ins.append(Connection(_NAME, _Model(self._respond), "", settings, []))
        return self

    def __exit__(self, *_: object) -> None:
        _session.stand_ins.pop()

    @property
    def unused(self) -> int:
        """How many replies have not been asked for."""
        return len(self._replies)

    def say(self, text: str, *, when: str = "", tokens: tuple[int, int] = (100, 20)) -> None:
        self._replies.append(_Reply(lambda _: [TextPart(text)], when, tokens))

    def answer(self, value: Any, *, when: str = "", tokens: tuple[int, int] = (100, 20)) -> None:
        """A structured answer: an instance of the `output` type, or its JSON value."""

        def parts(parameters: ModelRequestParameters) -> list[ModelResponsePart]:
            if not parameters.output_tools:
                return [TextPart(value if isinstance(value, str) else _json(value))]
            # An answer that is no object is asked for inside one.
            key = parameters.output_tools[0].outer_typed_dict_key
            return [ToolCallPart(ANSWER_TOOL, _json({key: value} if key else value))]

        self._replies.append(_Reply(parts, when, tokens))

    def call(self, tool: str, /, **arguments: Any) -> None:
        """Call a function by its name, or a skill as "agent/skill"."""
        self.calls((tool, arguments))

    def calls(
        self, *calls: tuple[str, Mapping[str, Any]], when: str = "", tokens: tuple[int, int] = (100, 20)
    ) -> None:
        """One reply with these calls, each a tool and its arguments."""

        def parts(parameters: ModelRequestParameters) -> list[ModelResponsePart]:
            names = {skill_of(x): x.name for x in parameters.function_tools}
            return [ToolCallPart(names.get(tool, tool), _json(arguments)) for tool, arguments in calls]

        self._replies.append(_Reply(parts, when, tokens))

    def fail(self, code: str = "MODEL_UNAVAILABLE", *, when: str = "") -> None:
        """Fail one request as a provider would, in the way that leads to this code."""
        if code in _FINISH_REASONS:
            self._replies.append(_Reply(lambda _: [TextPart("...")], when, (100, 20), _FINISH_REASONS[code]))
            return
        if code not in _FAILURES:
            raise ValueError(f"{code!r} is not one of {', '.join([*_FAILURES, *_FINISH_REASONS])}")

        def parts(_: ModelRequestParameters) -> list[ModelResponsePart]:
            raise _failure(code, "the script says so")

        self._replies.append(_Reply(parts, when, (0, 0)))

    def _respond(
        self, messages: list[ModelMessage], settings: ModelSettings, parameters: ModelRequestParameters
    ) -> ModelResponse:
        request = _as_request(messages, settings, parameters)
        self.requests.append(request)
        reply = next((x for x in self._replies if x.when in request.text), None)
        if reply is None:
            raise _failure(
                "MODEL_REQUEST_REFUSED", f"the script has no reply for request {len(self.requests)}"
            )
        self._replies.remove(reply)
        cap, (sent, written) = settings["max_tokens"], reply.tokens
        return ModelResponse(
            reply.parts(parameters),
            usage=RequestUsage(input_tokens=sent, output_tokens=min(written, cap)),
            finish_reason="length" if written > cap else reply.finish_reason,
            model_name=_NAME,
        )


class _Model(Model[None]):
    """The script as pydantic-ai's kind of model."""

    def __init__(
        self, respond: Callable[[list[ModelMessage], ModelSettings, ModelRequestParameters], ModelResponse]
    ) -> None:
        super().__init__()
        self._respond = respond

    @property
    def model_name(self) -> str:
        return "model"

    @property
    def system(self) -> str:
        return "scripted"

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        return self._respond(messages, model_settings or {}, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: Any = None,
    ) -> AsyncIterator[StreamedResponse]:
        response = self._respond(messages, model_settings or {}, model_request_parameters)
        yield CompletedStreamedResponse(
            response, model_request_parameters=model_request_parameters, replay_events=True
        )


def _as_request(
    messages: list[ModelMessage], settings: ModelSettings, parameters: ModelRequestParameters
) -> ModelRequest:
    tools = {x.name: skill_of(x) or x.name for x in parameters.function_tools}
    said = []
    for message in messages:
        for part in message.parts:
            if isinstance(part, ToolCallPart):
                said.append(("model", f"{tools.get(part.tool_name, part.tool_name)}({part.args})"))
            elif isinstance(part, ToolReturnPart):
                said.append(("tool", part.model_response_str(wrap_if_error=False)))
            else:
                role = "model" if isinstance(message, ModelResponse) else "user"
                said.append((role, str(getattr(part, "content", ""))))
    instructions = "\n".join(x.content for x in parameters.instruction_parts or ())
    own = {name: x for name, x in settings.items() if name not in ("max_retries", "timeout")}
    return ModelRequest(instructions, said, list(tools.values()), own)


def _failure(code: str, message: str) -> Exception:
    category, status = _FAILURES[code]
    return failed.ModelHTTPError.for_category(category, status_code=status, model_name=_NAME, body=message)


def _json(value: Any) -> str:
    return to_json(value).decode()
