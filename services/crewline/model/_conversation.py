"""One conversation: the model calls tools and corrects itself, until its answer passes the checks."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

from pydantic import ValidationError
from pydantic_ai import Agent, ModelRetry, UsageLimits
from pydantic_ai.exceptions import UnexpectedModelBehavior, UserError
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart, UserPromptPart

from crewline.protocol.masking import mask

from ._errors import ModelError, Retry
from ._output import output_mode
from ._replay_log import Turn
from ._replaying import ReplayingModel
from ._tools import Tools, encodable

T = TypeVar("T")

_MAX_QUOTE = 600

# The SDK waits for a stopped skill's work in a thread pool. It cannot see the threads that pydantic-ai would use.
_tool_threads = ThreadPoolExecutor(1024, "tool")


async def converse(
    model: ReplayingModel,
    instructions: str,
    prompt: str,
    output: type[T],
    tools: Tools,
    check: Callable[[T], object] | None,
) -> T:
    agent = Agent[None, Any](
        model,
        name="crewline",
        deps_type=type(None),
        output_type=output_mode(model.connection, output, has_tools=bool(tools.tools)),
        instructions=encodable(instructions),
        toolsets=[tools],
        retries={"tools": model.max_requests, "output": model.options.max_corrections},
    )

    @agent.output_validator
    async def checked(answer: Any) -> Any:
        try:
            if check and inspect.isawaitable(verdict := await asyncio.to_thread(check, answer)):
                await verdict
        except Retry as retry:
            raise ModelRetry(encodable(str(retry))) from None
        return answer

    name = model.connection.name
    try:
        with Agent.using_thread_executor(_tool_threads):
            result = await agent.run(
                encodable(prompt),
                message_history=list(_as_messages(model.options.history)),
                usage_limits=UsageLimits(request_limit=None),
            )
    except UnexpectedModelBehavior as error:
        model.discard_text()
        raise ModelError(
            "MODEL_OUTPUT_INVALID",
            f"{name} gave no answer that passed the checks: {' '.join(mask(_fault(error)).split())[:_MAX_QUOTE]}",
            suggested_fix="Try again, say it in other words, or use a stronger model.",
        ) from None
    except UserError as error:
        raise ModelError("MODEL_REQUEST_REFUSED", f"{name} cannot do this: {mask(str(error))}") from None
    return cast(T, result.output)


def _fault(error: UnexpectedModelBehavior) -> str:
    cause: BaseException | None = error
    while cause := cause and cause.__cause__:
        if isinstance(cause, ModelRetry):
            return cause.message
        if isinstance(cause, ValidationError):
            return "; ".join(
                f"{'.'.join(map(str, x['loc'])) or 'the answer'}: {x['msg']}" for x in cause.errors()
            )
    return "it was empty, or not in the form asked for"


def _as_messages(history: Sequence[Turn]) -> Iterator[ModelMessage]:
    for turn in history:
        yield ModelRequest([UserPromptPart(turn.prompt)])
        yield ModelResponse([TextPart(turn.answer)])
