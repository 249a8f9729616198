"""One conversation: the model calls tools and corrects itself, until its answer passes the checks."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

from pydantic import ValidationError
from pydantic_ai import Agent, ModelRetry, RunContext, Tool, UsageLimits
from pydantic_ai.exceptions import UnexpectedModelBehavior, UserError
from pydantic_ai.toolsets import FunctionToolset, ToolsetTool

from crewline.protocol.masking import mask
from crewline.transport import telemetry

from ._errors import ModelError, Retry
from ._output import output_mode
from ._replaying import ReplayingModel

T = TypeVar("T")

_MAX_QUOTE = 600

# The SDK waits for a stopped skill's work in a thread pool. It cannot see the threads that pydantic-ai would use.
_tool_threads = ThreadPoolExecutor(1024, "tool")


class _Tools(FunctionToolset[None]):
    """The skill's tools, each traced, with a `Retry` passed on to the model."""

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[None], tool: ToolsetTool[None]
    ) -> Any:
        try:
            with telemetry.span(
                f"execute_tool {name}", {telemetry.OPERATION: "execute_tool", telemetry.TOOL: name}
            ):
                result = await super().call_tool(name, tool_args, ctx, tool)
        except Retry as retry:
            raise ModelRetry(_encodable(str(retry))) from None
        return _encodable(result) if isinstance(result, str) else result


async def converse(
    model: ReplayingModel,
    instructions: str,
    prompt: str,
    output: type[T],
    tools: Sequence[Callable[..., Any]],
    check: Callable[[T], object] | None,
) -> T:
    agent = Agent[None, Any](
        model,
        name="crewline",
        deps_type=type(None),
        output_type=output_mode(model.connection, output, has_tools=bool(tools)),
        instructions=_encodable(instructions),
        # Tools run one at a time, so that a replay leaves the same files.
        toolsets=[_Tools([Tool(tool, takes_ctx=False, sequential=True) for tool in tools])],
        retries={"tools": model.limits.requests, "output": model.limits.corrections},
    )

    @agent.output_validator
    async def checked(answer: Any) -> Any:
        try:
            if check and inspect.isawaitable(verdict := await asyncio.to_thread(check, answer)):
                await verdict
        except Retry as retry:
            raise ModelRetry(_encodable(str(retry))) from None
        return answer

    name = model.connection.name
    try:
        with Agent.using_thread_executor(_tool_threads):
            result = await agent.run(_encodable(prompt), usage_limits=UsageLimits(request_limit=None))
    except UnexpectedModelBehavior as error:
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


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
