"""Sends a conversation's requests: each reserved from the budget, traced, and held to a deadline."""

from __future__ import annotations

import os
import random
from asyncio import sleep, timeout
from dataclasses import replace
from time import monotonic

from opentelemetry import trace
from pydantic_ai import exceptions as failed
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, UserPromptPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.settings import CacheConfig, ModelSettings
from pydantic_core import to_json

from crewline.protocol.masking import mask
from crewline.sdk import SkillContext
from crewline.transport import telemetry

from . import _failures, _size
from ._cap import OutputCap
from ._errors import ModelError
from ._options import Sampling
from ._provider import Connection

_BE_BRIEFER = "Your last response was cut off at its length limit and thrown away. Give a much shorter one."
_FIRST_WAIT = 1.0
_MAX_WAIT = 30.0
_JITTER = 0.25
# A wait must leave at least this much of the attempt's time for the answer.
_SECONDS_TO_ANSWER = 10


class Sender:
    """Sends requests, and sends one again while the provider is busy. Any other failure is a ModelError."""

    def __init__(
        self, connection: Connection, ctx: SkillContext, label: str, cap: OutputCap, sampling: Sampling
    ) -> None:
        self._connection = connection
        self._ctx = ctx
        self._label = label
        self._cap = cap
        self._sampling = sampling
        self._may_force_tool = True

    async def send(self, messages: list[ModelMessage], parameters: ModelRequestParameters) -> ModelResponse:
        if self._cap.be_brief:
            *earlier, last = messages
            assert isinstance(last, ModelRequest)
            messages = [*earlier, replace(last, parts=[*last.parts, UserPromptPart(_BE_BRIEFER)])]
        give_up_at, backoff = monotonic() + self._connection.settings.model_retry_seconds, _FIRST_WAIT
        while True:
            try:
                response = await self._pay_for(messages, parameters)
            except ModelError as failure:
                error = failure.__cause__
                assert isinstance(error, failed.AgentRunError)
                if self._adapt_to(error, parameters):
                    continue
                wait = max(backoff, _failures.retry_after(error)) * random.uniform(1, 1 + _JITTER)
                if not (_failures.is_busy(error) and self._has_time(wait, give_up_at)):
                    # The cause holds the provider's words unmasked.
                    raise failure from None
                await self._ctx.log(f"Trying again in {wait:.0f} s: {failure.message}", "warning")
                await sleep(wait)
                backoff = min(backoff * 2, _MAX_WAIT)
            else:
                _size.check_prompt_was_read(self._connection, messages, parameters, response)
                return response

    def _has_time(self, wait: float, give_up_at: float) -> bool:
        left = self._ctx.seconds_left
        return monotonic() + wait <= give_up_at and (left is None or wait + _SECONDS_TO_ANSWER <= left)

    def _adapt_to(self, error: failed.AgentRunError, parameters: ModelRequestParameters) -> bool:
        """Give up something optional that may have failed the request. False if there is no such thing."""
        if self._may_force_tool and parameters.output_tools and _failures.is_about_tool_choice(error):
            self._may_force_tool = False
            return True
        return _failures.may_be_about_cap(error) and self._cap.take_back_raise()

    async def _pay_for(
        self, messages: list[ModelMessage], parameters: ModelRequestParameters
    ) -> ModelResponse:
        model = self._connection.model
        async with self._ctx.reserve_tokens(
            _size.max_input_tokens(messages, parameters) + self._cap.tokens
        ) as usage:
            usage.model = self._connection.name
            with telemetry.span(
                f"chat {model.model_name}", self._attributes(), trace.SpanKind.CLIENT
            ) as span:
                try:
                    response = await self._request(messages, parameters)
                except failed.AgentRunError as error:
                    if _failures.was_free(error):
                        usage.input_tokens = 0
                    raise _failures.explain(error, self._connection, self._ctx.attempt) from error
                # pydantic-ai's input tokens include those that were read from a cache or written to one.
                if response.usage.input_tokens > 0 and response.usage.output_tokens >= 0:
                    usage.input_tokens = response.usage.input_tokens
                    usage.output_tokens = response.usage.output_tokens
                _describe(span, messages, parameters, response)
        return response

    async def _request(
        self, messages: list[ModelMessage], parameters: ModelRequestParameters
    ) -> ModelResponse:
        model, seconds = self._connection.model, self._connection.settings.model_seconds
        settings = self._settings(has_more_turns=bool(parameters.function_tools) or len(messages) > 1)
        if not self._may_force_tool:
            parameters = replace(parameters, allow_text_output=True)
        # An SDK's own time-out is for each read, and pydantic-ai keeps its deadline only outside this call.
        try:
            async with timeout(seconds):
                response = await model.request(messages, settings, parameters)
        except TimeoutError:
            raise failed.ModelRequestTimeout(model.model_name, seconds) from None
        except (failed.AgentRunError, failed.UserError):
            raise
        except Exception as error:
            said = f"{type(error).__name__}: {error}"
            # A cloud's SDK looks for its credentials only now.
            if "Credentials" in type(error).__name__:
                raise failed.ModelAuthenticationError(model.model_name, said) from None
            # The SDKs do not validate a reply, so JSON of another shape fails somewhere in its reading.
            raise failed.UnexpectedModelBehavior(said) from None
        if response.finish_reason == "error" or response.state in ("incomplete", "interrupted"):
            raise failed.UnexpectedModelBehavior("the response broke off before its end")
        return response

    def _settings(self, *, has_more_turns: bool) -> ModelSettings:
        settings = ModelSettings(max_tokens=self._cap.tokens, **self._sampling)
        settings.update(self._connection.client_settings)
        if self._cap.think_less:
            settings["thinking"] = "low"
        # Only Claude needs to be asked to cache. Writing the cache costs extra, so a prompt that is sent once stays
        # out.
        if self._connection.is_claude:
            settings["cache"] = CacheConfig(messages=has_more_turns)
        return settings

    def _attributes(self) -> dict[str, str | int]:
        return {
            telemetry.OPERATION: "chat",
            "gen_ai.provider.name": self._connection.model.system,
            "gen_ai.request.model": self._connection.model.model_name,
            "gen_ai.request.max_tokens": self._cap.tokens,
            "server.address": self._connection.host,
            "crewline.model.label": self._label,
        }


def _describe(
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
