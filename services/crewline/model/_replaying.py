"""Every request of one conversation passes here: replayed if it was paid for, or else sent and saved."""

from __future__ import annotations

from dataclasses import dataclass

from pydantic import TypeAdapter
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_core import to_json

from crewline.sdk import SkillContext

from ._cap import OutputCap
from ._errors import ModelError
from ._output import as_asked
from ._provider import Connection
from ._replay_log import Conversation, Exchange, digest, replay_log_of
from ._sender import Sender

_RESPONSE = TypeAdapter(ModelResponse)


@dataclass(frozen=True)
class Limits:
    """The limits of one conversation, as `Chat.ask` describes them."""

    requests: int
    corrections: int
    output_tokens: int


class ReplayingModel(WrapperModel):
    """The model that pydantic-ai calls in one conversation. It replays saved responses, and saves new ones."""

    def __init__(
        self, connection: Connection, ctx: SkillContext, conversation: Conversation, limits: Limits
    ) -> None:
        super().__init__(connection.model)
        self.connection = connection
        self.limits = limits
        self._ctx = ctx
        self._replay_log = replay_log_of(ctx)
        self._conversation = conversation
        self._exchanges = conversation.exchanges
        fixed = connection.settings.model_output_tokens
        self._cap = OutputCap(fixed or limits.output_tokens, can_raise=not fixed)
        self._sender = Sender(connection, ctx, conversation.label, self._cap)
        self._requests = 0
        self._cut_off = 0

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        response = await self._next(messages, model_request_parameters)
        # A response that was cut off is never used, since half a text or half a list of calls can look whole.
        while response.finish_reason == "length":
            self._cut_off += 1
            is_last = self._cut_off > self.limits.corrections or self._requests >= self.limits.requests
            if is_last or not self._cap.adapt(response):
                raise ModelError(
                    "MODEL_OUTPUT_CUT_OFF",
                    f"The answer of {self.connection.name} was cut off, at {self._cap.tokens:,} tokens with its"
                    " thinking, or at the end of its context.",
                    suggested_fix="Set a higher CREWLINE_MODEL_OUTPUT_TOKENS, or ask for less at once.",
                )
            response = await self._next(messages, model_request_parameters)
        self._cap.be_brief = False
        if response.finish_reason == "content_filter":
            raise ModelError("MODEL_DECLINED", f"{self.connection.name} declined to answer.")
        return as_asked(response, model_request_parameters)

    async def _next(self, messages: list[ModelMessage], parameters: ModelRequestParameters) -> ModelResponse:
        if self._requests >= self.limits.requests:
            raise ModelError(
                "MODEL_REQUESTS_EXHAUSTED",
                f"{self.connection.name} had not finished after {self._requests} requests.",
                suggested_fix="Ask for less at once, or use a stronger model.",
            )
        request = _digest_of_feedback(messages)
        if not self._can_replay(request):
            del self._exchanges[self._requests :]
            response = await self._sender.send(messages, parameters)
            text = _RESPONSE.dump_json(response).decode()
            self._exchanges.append(Exchange(id=digest(text), request=request, response=text))
            await self._replay_log.save(self._ctx)
        exchange = self._exchanges[self._requests]
        self._requests += 1
        self._replay_log.note_received(self._conversation, exchange.id)
        return _RESPONSE.validate_json(exchange.response)

    def _can_replay(self, request: str) -> bool:
        """Whether the next saved response still applies.

        Tools run again in a replay. If one now gives another result, the response applies only if an approval
        rests on it.
        """
        if self._requests == len(self._exchanges):
            return False
        saved = self._exchanges[self._requests]
        return saved.request in (None, request) or self._replay_log.is_approved(self._conversation, saved)


def _digest_of_feedback(messages: list[ModelMessage]) -> str:
    """What the tools and checks said to the last response. The first prompt is part of the conversation's key."""
    parts = messages[-1].parts if len(messages) > 1 else []
    return digest(to_json([getattr(part, "content", None) for part in parts], fallback=str))
