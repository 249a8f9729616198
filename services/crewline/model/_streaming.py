"""Reads a response as the provider writes it, and passes the model's words on to the run's watchers."""

from __future__ import annotations

from collections.abc import Callable

from pydantic_ai import exceptions as failed
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    ModelResponsePart,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ToolCallPart,
    ToolCallPartDelta,
)
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.openai import OpenAIStreamedResponse
from pydantic_ai.settings import ModelSettings

from crewline.sdk import TextStream

from . import _unstreamed
from ._output import ANSWER_TOOL


async def request(
    model: Model,
    messages: list[ModelMessage],
    settings: ModelSettings,
    parameters: ModelRequestParameters,
    text: TextStream,
    on_begin: Callable[[], None],
) -> ModelResponse:
    """`on_begin` is called once the provider has begun to answer. A failure after that has cost tokens."""
    with _unstreamed.keeping() as bodies:
        try:
            async with model.request_stream(messages, settings, parameters) as stream:
                on_begin()
                return await _read(stream, text)
        except failed.ModelEmptyResponseError:
            if not bodies:
                raise
    on_begin()
    response = await _unstreamed.answering_with(bodies[-1], model).request(messages, settings, parameters)
    write_whole(response, text)
    return response


async def _read(stream: StreamedResponse, text: TextStream) -> ModelResponse:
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
