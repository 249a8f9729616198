"""Bounds on the number of tokens in a request, which hold without knowing the model's tokenizer."""

from __future__ import annotations

import re

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_core import to_json

from ._errors import ModelError
from ._provider import Connection

# For what a provider adds: its chat template, and its own instructions on tools.
_FRAMING_TOKENS = 1000
# No server's context is shorter, so a lower count has another cause.
_MIN_CONTEXT_TOKENS = 2000
_WORD = re.compile(r"[A-Za-z]+|[0-9]+")


def max_input_tokens(messages: list[ModelMessage], parameters: ModelRequestParameters) -> int:
    """An upper bound on the request's tokens: its size in bytes, since no token is shorter than a byte."""
    tools = [*parameters.function_tools, *parameters.output_tools]
    sent = [
        [message.parts for message in messages],
        parameters.instruction_parts,
        [(tool.name, tool.description, tool.parameters_json_schema) for tool in tools],
        parameters.output_object,
    ]
    return len(to_json(sent)) + _FRAMING_TOKENS


def check_prompt_was_read(
    connection: Connection,
    messages: list[ModelMessage],
    parameters: ModelRequestParameters,
    response: ModelResponse,
) -> None:
    """Raise if the server read only part of the prompt. Ollama drops what does not fit, and only its count shows it."""
    counted = response.usage.input_tokens
    if not connection.may_be_self_hosted or counted < _MIN_CONTEXT_TOKENS:
        return
    parts = [part for message in messages if isinstance(message, ModelRequest) for part in message.parts]
    texts = (getattr(part, "content", None) for part in [*parts, *(parameters.instruction_parts or ())])
    # Tokenizers split at words, so each word takes a token or more.
    least = sum(len(_WORD.findall(text)) for text in texts if isinstance(text, str))
    if counted < least:
        raise ModelError(
            "MODEL_CONTEXT_TOO_LONG",
            f"{connection.name} read only {counted:,} tokens of a request that has at least {least:,}.",
            suggested_fix="Give the server a context of 32,000 tokens or more: OLLAMA_CONTEXT_LENGTH for Ollama.",
        )
