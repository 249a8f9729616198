"""Bounds on the number of tokens in a request, which hold without knowing the model's tokenizer."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cached_property

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ThinkingPart, ToolReturnPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_core import to_json

from ._errors import ModelError
from ._provider import Connection

# What a provider adds to a request. A chat template takes few tokens. The provider's own instructions on tools and
# schemas take more, and so does the system prompt that some templates have for a request without one.
_TEMPLATE_TOKENS = 300
_PROVIDER_INSTRUCTION_TOKENS = 1000
_TOKENS_AROUND_A_PART = 32
# What it adds may change between requests, with the date or with whether a tool is forced.
_CHANGE_TOKENS = 100
# No server's context is shorter, so a lower count has another cause.
_MIN_CONTEXT_TOKENS = 2000
_WORD = re.compile(r"[A-Za-z]+|[0-9]+")
_FIELDS_SENT = ("part_kind", "tool_name", "tool_call_id", "args", "content", "signature")


class RequestSize:
    """A request as a row of pieces: first the model, the instructions and the tools, and then each message's parts."""

    def __init__(
        self, connection: Connection, messages: list[ModelMessage], parameters: ModelRequestParameters
    ) -> None:
        self._connection = connection
        self._messages = messages
        self._parameters = parameters
        self._pieces: list[tuple[str, int]] = []
        """The digest of the request up to each piece, and the most tokens that the piece takes."""
        so_far = hashlib.sha256(connection.name.encode())
        for content, added_tokens in self._contents():
            data = to_json(content, bytes_mode="base64", fallback=str)
            so_far.update(data)
            # No token is shorter than a byte. Some tokenizers normalise first, which can lengthen the text.
            size = max(len(data), len(unicodedata.normalize("NFKC", data.decode()).encode()))
            self._pieces.append((so_far.hexdigest()[:16], size + added_tokens))

    def max_tokens(self, counts: Mapping[str, int]) -> int:
        """An upper bound. `counts` are those of earlier requests, with one of which this request may start."""
        total = 0
        for prefix, size in self._pieces:
            total += size
            if prefix in counts:
                total = counts[prefix] + _CHANGE_TOKENS
        return total

    def count_in(self, response: ModelResponse) -> dict[str, int]:
        """The provider's count for `max_tokens`, unless it is too low to cover the whole request."""
        counted = response.usage.input_tokens
        return {self._pieces[-1][0]: counted} if counted and counted >= self._min_tokens else {}

    def check_was_read(self, response: ModelResponse) -> None:
        """Raise if the server read only part of it. Ollama drops what does not fit, and only its count shows that."""
        counted = response.usage.input_tokens
        if self._connection.may_be_self_hosted and _MIN_CONTEXT_TOKENS <= counted < self._min_tokens:
            raise ModelError(
                "MODEL_CONTEXT_TOO_LONG",
                f"{self._connection.name} read only {counted:,} tokens of a request that has at least"
                f" {self._min_tokens:,}.",
                suggested_fix="Give the server a context of 32,000 tokens or more: OLLAMA_CONTEXT_LENGTH for Ollama.",
            )

    @cached_property
    def _min_tokens(self) -> int:
        """Tokenizers split at words, so each word takes a token or more."""
        parts = [part for x in self._messages if isinstance(x, ModelRequest) for part in x.parts]
        texts = (getattr(x, "content", None) for x in [*parts, *(self._parameters.instruction_parts or ())])
        return sum(len(_WORD.findall(text)) for text in texts if isinstance(text, str))

    def _contents(self) -> Iterator[tuple[object, int]]:
        """Each piece, and the most tokens that the provider adds to it."""
        parameters = self._parameters
        instructions = [x.content for x in parameters.instruction_parts or () if x.content]
        tools = [
            (x.name, x.description, x.parameters_json_schema)
            for x in (*parameters.function_tools, *parameters.output_tools)
        ]
        is_plain = instructions and not (tools or parameters.output_object)
        added = _TEMPLATE_TOKENS if is_plain else _PROVIDER_INSTRUCTION_TOKENS
        yield (instructions, tools, parameters.output_object), added + _TOKENS_AROUND_A_PART * len(tools)
        for message in self._messages:
            for part in message.parts:
                content = [x for name in _FIELDS_SENT if (x := getattr(part, name, None)) is not None]
                if isinstance(part, ToolReturnPart):
                    content = [part.tool_name, part.tool_call_id, part.model_response_str(), part.files]
                yield content, _TOKENS_AROUND_A_PART
            # Thinking that was not shown can still be read back by the provider.
            if isinstance(message, ModelResponse) and any(isinstance(x, ThinkingPart) for x in message.parts):
                yield None, message.usage.output_tokens
