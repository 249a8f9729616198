"""Reads a response as the provider writes it, and passes the model's words on to the run's watchers."""

from __future__ import annotations

from time import monotonic

from pydantic_ai import exceptions as failed
from pydantic_ai.messages import (
    ModelResponse,
    ModelResponsePart,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ToolCallPart,
    ToolCallPartDelta,
)
from pydantic_ai.models import StreamedResponse
from pydantic_ai.models.openai import OpenAIStreamedResponse

from crewline.sdk import TextStream

from ._output import ANSWER_TOOL
from ._provider import Connection

_SECONDS_WITHOUT_STREAMS = 600

_no_streams_until: dict[tuple[str, str | None], float] = {}


def can_stream(connection: Connection) -> bool:
    return monotonic() >= _no_streams_until.get((connection.name, connection.model.base_url), 0)


def note_cannot_stream(connection: Connection) -> None:
    """Finding that out may have cost a response, so the process remembers it for a while."""
    _no_streams_until[connection.name, connection.model.base_url] = monotonic() + _SECONDS_WITHOUT_STREAMS


async def read(stream: StreamedResponse, text: TextStream) -> ModelResponse:
    """Write the text and a structured answer's JSON, but neither the thinking nor the calls of tools."""
    shown: set[int] = set()
    async for event in stream:
        if isinstance(event, PartStartEvent) and (start := _words(event.part)) is not None:
            goes_on = not shown or event.previous_part_kind == event.part.part_kind
            text.write(start if goes_on else f"\n\n{start}")
            shown.add(event.index)
        elif isinstance(event, PartDeltaEvent) and event.index in shown:
            if isinstance(event.delta, TextPartDelta):
                text.write(event.delta.content_delta)
            elif isinstance(event.delta, ToolCallPartDelta) and isinstance(event.delta.args_delta, str):
                text.write(event.delta.args_delta)
    response = stream.get()
    if not _has_ended(stream, response):
        raise failed.UnexpectedModelBehavior("the stream broke off before its end")
    return response


def write_whole(response: ModelResponse, text: TextStream) -> None:
    text.write("\n\n".join(filter(None, map(_words, response.parts))))


def _words(part: ModelResponsePart) -> str | None:
    if isinstance(part, ToolCallPart) and part.tool_name == ANSWER_TOOL:
        return part.args if isinstance(part.args, str) else part.args_as_json_str() if part.args else ""
    return part.content if isinstance(part, TextPart) else None


def _has_ended(stream: StreamedResponse, response: ModelResponse) -> bool:
    """A connection can close cleanly in the middle of an answer."""
    # For Chat Completions, pydantic-ai then makes up the reason "stop". The usage comes last, so it proves the end too.
    if isinstance(stream, OpenAIStreamedResponse) and response.finish_reason == "stop":
        return "finish_reason" in (response.provider_details or {}) or response.usage.input_tokens > 0
    return response.finish_reason is not None
