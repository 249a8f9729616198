"""Every request of one conversation passes here: replayed if it was paid for, or else sent and saved."""

from __future__ import annotations

from pydantic import TypeAdapter
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_core import to_json

from crewline.sdk import SkillContext, TextStream

from ._cap import OutputCap
from ._errors import ModelError
from ._options import Options
from ._output import ANSWER_TOOL, as_asked
from ._provider import Connection
from ._replay_log import Conversation, Exchange, digest, replay_log_of
from ._sender import Paid, Sender
from ._skills import skill_of

_RESPONSE = TypeAdapter(ModelResponse)


class ReplayingModel(WrapperModel):
    """The model that pydantic-ai calls in one conversation. It replays saved responses, and saves new ones."""

    def __init__(
        self, connection: Connection, ctx: SkillContext, conversation: Conversation, options: Options
    ) -> None:
        super().__init__(connection.model)
        self.connection = connection
        self.options = options
        self.max_requests = options.max_requests + conversation.uncounted
        self._ctx = ctx
        self._replay_log = replay_log_of(ctx)
        self._conversation = conversation
        self._exchanges = conversation.exchanges
        fixed = connection.settings.model_output_tokens
        self._cap = OutputCap(fixed or options.max_output_tokens, can_raise=not fixed)
        self._sender = Sender(connection, ctx, conversation.label, self._cap, options.settings)
        for turn in options.history:
            self._sender.counts |= turn.count
        self._requests = 0
        self._cut_off = 0
        self._has_answered = False
        self._turn = 0
        """It stays the same for a response that takes the place of one that was refused, cut off or lost."""
        self._text: TextStream | None = None
        """What watchers were shown of the last response, unless that was replayed."""

    @property
    def last_exchange(self) -> Exchange:
        return self._exchanges[self._requests - 1]

    def discard_text(self) -> None:
        """The last response was refused."""
        if self._text:
            self._text.discard()

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        # Only a refusal makes a request follow an answer.
        if self._has_answered:
            self.discard_text()
        else:
            self._turn += 1
        response = await self._next(messages, model_request_parameters)
        # A response that was cut off is never used, since half a text or half a list of calls can look whole.
        while response.finish_reason == "length":
            self._adapt_to_cut_off(response)
            response = await self._next(messages, model_request_parameters)
        self._cap.note_whole_response()
        if response.finish_reason == "content_filter":
            raise ModelError("MODEL_DECLINED", f"{self.connection.name} declined to answer.")
        response = as_asked(response, model_request_parameters)
        called = {call.tool_name for call in response.tool_calls}
        self._has_answered = not called or ANSWER_TOOL in called
        if not self._has_answered:
            # If the model cannot be told the outcome of these calls, they must have no effect.
            self._check_requests_left()
        return response

    def _adapt_to_cut_off(self, response: ModelResponse) -> None:
        if self.last_exchange.was_fitted:
            # The budget was at fault and not the model, so this counts towards no limit.
            self.max_requests += 1
            self._cap.require_whole_cap()
            return
        self._cut_off += 1
        is_last = self._cut_off > self.options.max_corrections or self._requests >= self.max_requests
        if is_last or not self._cap.adapt(response):
            raise ModelError(
                "MODEL_OUTPUT_CUT_OFF",
                f"The answer of {self.connection.name} was cut off, at {self._cap.tokens:,} tokens with its"
                " thinking, or at the end of its context.",
                suggested_fix="Set a higher CREWLINE_MODEL_OUTPUT_TOKENS, or ask for less at once.",
            )

    def _check_requests_left(self) -> None:
        if self._requests >= self.max_requests:
            raise ModelError(
                "MODEL_REQUESTS_EXHAUSTED",
                f"{self.connection.name} had not finished after {self._requests} requests.",
                suggested_fix="Ask for less at once, or use a stronger model.",
            )

    async def _next(self, messages: list[ModelMessage], parameters: ModelRequestParameters) -> ModelResponse:
        self._check_requests_left()
        request = _digest_of_feedback(messages, 2 * len(self.options.history))
        if not self._can_replay(request):
            del self._exchanges[self._requests :]
            if self.options.stream:
                self._text = self._ctx.stream_text(
                    self._conversation.label, key=digest(self._conversation.key, self._turn)
                )
            await self._sender.send(
                messages, parameters, self._text, lambda x: self._save(x, request, parameters)
            )
        self._requests += 1
        exchange = self.last_exchange
        self._sender.counts |= exchange.count
        self._replay_log.note_received(self._conversation, exchange.id)
        return _RESPONSE.validate_json(exchange.response)

    async def _save(self, paid: Paid, request: str, parameters: ModelRequestParameters) -> None:
        text = _RESPONSE.dump_json(paid.response).decode()
        skills = {x.name for x in parameters.function_tools if skill_of(x)}
        is_used = paid.response.finish_reason not in ("length", "content_filter")
        exchange = Exchange(
            id=digest(text),
            request=request,
            response=text,
            was_fitted=paid.was_fitted,
            count=paid.count,
            skill_calls=sum(x.tool_name in skills for x in paid.response.tool_calls) if is_used else 0,
        )
        self._exchanges.append(exchange)
        await self._replay_log.save(self._ctx)

    def _can_replay(self, request: str) -> bool:
        """Whether the next saved response still applies.

        Tools run again in a replay. If one now gives another result, the response applies only if an approval
        or a call of a skill rests on it.
        """
        if self._requests == len(self._exchanges):
            return False
        saved = self._exchanges[self._requests]
        return (
            saved.request in (None, request)
            or any(x.skill_calls for x in self._exchanges[self._requests :])
            or self._replay_log.is_approved(self._conversation, saved)
        )


def _digest_of_feedback(messages: list[ModelMessage], history_length: int) -> str:
    """What the tools and checks said to the last response, or for the first request what the history says.

    The prompt is part of the conversation's key.
    """
    is_first = len(messages) <= history_length + 1
    parts = [part for message in (messages[:-1] if is_first else messages[-1:]) for part in message.parts]
    # An exception's words often hold something that is new in each attempt, such as the workspace's path.
    said = ["failed" if getattr(x, "outcome", "") == "failed" else getattr(x, "content", None) for x in parts]
    return digest(to_json(said, fallback=str))
