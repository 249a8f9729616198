"""Sends a conversation's requests: each reserved from the budget, traced, and held to a deadline."""

from __future__ import annotations

import random
from asyncio import sleep, timeout
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from time import monotonic
from typing import cast

from pydantic_ai import exceptions as failed
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, UserPromptPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import CacheConfig, ModelSettings

from crewline.sdk import SkillContext, TextStream

from . import _failures, _spans, _streaming
from ._cap import OutputCap
from ._errors import ModelError
from ._options import Sampling
from ._provider import Connection
from ._size import RequestSize

_BE_BRIEFER = "Your last response was cut off at its length limit and thrown away. Give a much shorter one."
_FIRST_WAIT = 1.0
_MAX_WAIT = 30.0
_JITTER = 0.25
# A wait must leave at least this much of the attempt's time for the answer.
_SECONDS_TO_ANSWER = 10


@dataclass(frozen=True)
class Paid:
    """A response that has been paid for."""

    response: ModelResponse
    was_fitted: bool
    """Its cap was lowered to what the budget had left."""
    count: dict[str, int]
    """The provider's count of its request, for `Sender.counts`."""


Save = Callable[[Paid], Awaitable[None]]


class Sender:
    """Sends requests, and sends one again while the provider is busy. Any other failure is a ModelError."""

    def __init__(
        self, connection: Connection, ctx: SkillContext, label: str, cap: OutputCap, sampling: Sampling
    ) -> None:
        self.counts: dict[str, int] = {}
        """The input tokens of earlier requests, by their digest. They tighten the reservations of later ones."""
        self._connection = connection
        self._ctx = ctx
        self._label = label
        self._cap = cap
        self._sampling = sampling
        self._may_force_tool = True
        self._may_stream = True
        self._has_begun = False
        """The provider has begun to stream the current response."""
        self._has_warned_of_no_count = False

    async def send(
        self,
        messages: list[ModelMessage],
        parameters: ModelRequestParameters,
        text: TextStream | None,
        save: Save,
    ) -> None:
        """Get one response, and hand it to `save`. Its words go to `text`, if there is one."""
        if self._cap.be_brief:
            *earlier, last = messages
            assert isinstance(last, ModelRequest)
            messages = [*earlier, replace(last, parts=[*last.parts, UserPromptPart(_BE_BRIEFER)])]
        give_up_at, backoff = monotonic() + self._connection.settings.model_retry_seconds, _FIRST_WAIT
        while True:
            try:
                return await self._pay_for(messages, parameters, text, save)
            except ModelError as failure:
                error = failure.__cause__
                if not isinstance(error, failed.AgentRunError):
                    raise
                if self._adapt_to(error, parameters, streams=bool(text)):
                    continue
                wait = max(backoff, _failures.retry_after(error)) * random.uniform(1, 1 + _JITTER)
                if self._has_begun or not (_failures.is_busy(error) and self._has_time(wait, give_up_at)):
                    # The cause holds the provider's words unmasked.
                    raise failure from None
                await self._ctx.log(f"Trying again in {wait:.0f} s: {failure.message}", "warning")
                await sleep(wait)
                backoff = min(backoff * 2, _MAX_WAIT)

    def _has_time(self, wait: float, give_up_at: float) -> bool:
        left = self._ctx.seconds_left
        return monotonic() + wait <= give_up_at and (left is None or wait + _SECONDS_TO_ANSWER <= left)

    def _adapt_to(
        self, error: failed.AgentRunError, parameters: ModelRequestParameters, *, streams: bool
    ) -> bool:
        """Give up something optional that may have failed the request. False if there is no such thing."""
        if self._may_force_tool and parameters.output_tools and _failures.is_about_tool_choice(error):
            self._may_force_tool = False
            return True
        if streams and self._may_stream and not self._has_begun and _failures.is_about_streaming(error):
            self._may_stream = False
            return True
        return _failures.may_be_about_cap(error) and self._cap.take_back_raise()

    async def _pay_for(
        self,
        messages: list[ModelMessage],
        parameters: ModelRequestParameters,
        text: TextStream | None,
        save: Save,
    ) -> None:
        size = RequestSize(self._connection, messages, parameters)
        max_input = size.max_tokens(self.counts)
        async with self._ctx.reserve_tokens(
            max_input + self._cap.tokens, least=max_input + self._cap.least, keep_running=True
        ) as usage:
            usage.model, cap = self._connection.name, usage.reserved - max_input
            with _spans.chat_span(self._connection, self._label, cap) as span, text or nullcontext():
                try:
                    response = await self._request(messages, parameters, cap, text)
                except failed.AgentRunError as error:
                    if _failures.was_free(error) and not self._has_begun:
                        usage.input_tokens = 0
                    raise _failures.explain(error, self._connection, self._ctx.attempt) from error
                # pydantic-ai's input tokens include those that were read from a cache or written to one.
                counted = response.usage
                if counted.input_tokens > 0:
                    # A stream may count its input at the start, and never its output.
                    is_output_counted = counted.output_tokens > 0 or not (self._has_begun and response.parts)
                    usage.input_tokens = counted.input_tokens
                    usage.output_tokens = max(counted.output_tokens, 0) if is_output_counted else cap
                _spans.describe(span, messages, parameters, response)
                size.check_was_read(response)
                if text and response.finish_reason in ("length", "content_filter"):
                    text.discard()
            # The text has ended and the reservation has not. So a response that is saved has been shown whole, and
            # no pause stops the attempt before it is saved.
            await save(Paid(response, cap < self._cap.tokens, size.count_in(response)))
        if counted.input_tokens <= 0 and not self._has_warned_of_no_count:
            self._has_warned_of_no_count = True
            warning = f"{usage.model} sent no count of tokens, so the request costs all that it reserved."
            await self._ctx.log(warning, "warning")

    async def _request(
        self,
        messages: list[ModelMessage],
        parameters: ModelRequestParameters,
        cap: int,
        text: TextStream | None,
    ) -> ModelResponse:
        model, seconds = self._connection.model, self._connection.settings.model_seconds
        settings = self._settings(cap, has_more_turns=bool(parameters.function_tools) or len(messages) > 1)
        if not self._may_force_tool:
            parameters = replace(parameters, allow_text_output=True)
        self._has_begun = False
        # An SDK's own time-out is for each read, and pydantic-ai keeps its deadline only outside this call.
        try:
            async with timeout(seconds):
                if text and self._may_stream:
                    response = await _streaming.request(
                        model, messages, settings, parameters, text, self._note_begun
                    )
                else:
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
        if text and not self._may_stream:
            _streaming.write_whole(response, text)
        return response

    def _note_begun(self) -> None:
        self._has_begun = True

    def _settings(self, cap: int, *, has_more_turns: bool) -> ModelSettings:
        settings = cast(ModelSettings, {**self._sampling, "max_tokens": cap})
        settings.update(self._connection.client_settings)
        if self._cap.think_less:
            settings["thinking"] = "low"
        # Only Claude needs to be asked to cache. Writing the cache costs extra, so a prompt that is sent once stays
        # out.
        if self._connection.is_claude:
            settings["cache"] = CacheConfig(messages=has_more_turns)
        return settings
