"""The span of one request to a model."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager

from opentelemetry import trace
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_core import to_json

from crewline.protocol.masking import mask
from crewline.transport import telemetry

from ._provider import Connection


def chat_span(connection: Connection, label: str, cap: int) -> AbstractContextManager[trace.Span]:
    attributes: dict[str, str | int] = {
        telemetry.OPERATION: "chat",
        "gen_ai.provider.name": connection.model.system,
        "gen_ai.request.model": connection.model.model_name,
        "gen_ai.request.max_tokens": cap,
        "server.address": connection.host,
        "crewline.model.label": label,
    }
    return telemetry.span(f"chat {connection.model.model_name}", attributes, trace.SpanKind.CLIENT)


def describe(
    span: trace.Span,
    messages: list[ModelMessage],
    parameters: ModelRequestParameters,
    response: ModelResponse,
) -> None:
    span.set_attribute("gen_ai.response.model", response.model_name or "")
    span.set_attribute("gen_ai.response.finish_reasons", [response.finish_reason or "unknown"])
    if (usage := response.usage).input_tokens > 0:
        span.set_attribute("gen_ai.usage.input_tokens", usage.input_tokens)
        span.set_attribute("gen_ai.usage.output_tokens", usage.output_tokens)
        span.set_attribute("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens)
        span.set_attribute("gen_ai.usage.cache_creation.input_tokens", usage.cache_write_tokens)
    if os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").lower() == "true":
        convert = InstrumentationSettings(include_content=True).messages_to_otel_messages
        instructions = [{"type": "text", "content": x.content} for x in parameters.instruction_parts or ()]
        for name, value in (
            ("gen_ai.system_instructions", instructions),
            ("gen_ai.input.messages", convert(messages)),
            ("gen_ai.output.messages", convert([response])),
        ):
            span.set_attribute(name, mask(to_json(value).decode()))
