"""A tool: what the model is told of it, and the function that carries it out."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from mcp import types
from pydantic import BaseModel, ConfigDict, ValidationError

from crewline.gateway.mcp.calls import Call
from crewline.gateway.mcp.replies import Reply
from crewline.protocol import validation
from crewline.protocol.errors import ParameterInvalid, Violation


class Arguments(BaseModel):
    """The base of a tool's arguments. A misspelt one is refused."""

    model_config = ConfigDict(extra="forbid")


_A = TypeVar("_A", bound=Arguments)


@dataclass(frozen=True)
class Tool:
    """A tool that is offered to MCP clients, with the function that handles its calls."""

    definition: types.Tool
    handle: Callable[[Call, dict[str, Any]], Awaitable[Reply]]
    targets: Sequence[str] = ()
    """The workflows or skills that it runs. One with none is always offered."""

    @property
    def name(self) -> str:
        return self.definition.name


def tool(
    model: type[_A], *targets: str, read_only: bool = False, destructive: bool = False
) -> Callable[[Callable[[Call, _A], Awaitable[Reply]]], Tool]:
    """Make a tool of a function, with the function's name and docstring."""

    def make(function: Callable[[Call, _A], Awaitable[Reply]]) -> Tool:
        async def handle(call: Call, arguments: dict[str, Any]) -> Reply:
            try:
                # Some models send null for each argument that they have no use for.
                checked = model.model_validate({key: x for key, x in arguments.items() if x is not None})
            except ValidationError as error:
                problems = validation.problems(error, model)
                raise ParameterInvalid.of(
                    [Violation(validation.field_name(at), x) for at, x in problems]
                ) from None
            return await function(call, checked)

        schema = model.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)
        definition = types.Tool(
            name=function.__name__,
            description=inspect.getdoc(function),
            input_schema=schema,
            annotations=types.ToolAnnotations(read_only_hint=read_only, destructive_hint=destructive),
        )
        return Tool(definition, handle, targets)

    return make
