"""A server's tools as skills: their names, their schemas, and what they say about repeating a call."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from crewline.adapters._skill_names import skill_names
from crewline.protocol.masking import mask
from crewline.protocol.payloads import JsonObject

from . import _schemas

_log = logging.getLogger("crewline.mcp")


@dataclass(frozen=True)
class Tool:
    """A tool that the server lists, and the skill that offers it."""

    name: str
    """As the server knows it."""
    skill: str
    description: str
    input_schema: JsonObject
    output_schema: JsonObject | None
    """None if the tool declares none that can be used."""
    hints_safe_to_repeat: bool

    @cached_property
    def result_schema(self) -> JsonObject:
        return _schemas.of_result(self.output_schema)

    def check_result(self, result: Any) -> Any:
        if self.output_schema is not None:
            _schemas.check(result, self.result_schema)
        return result


@dataclass(frozen=True)
class Listing:
    description: str
    tools: list[Tool]


def read_tools(listed: Sequence[Any]) -> list[Tool]:
    """`listed` is as the server sent it, so any part may be missing or of the wrong type."""
    by_name: dict[str, JsonObject] = {}
    for tool in listed:
        if is_named(tool):
            by_name.setdefault(tool["name"], tool)
        else:
            _log.warning("a tool with no name is left out")
    return [_read(by_name[name], skill) for name, skill in skill_names(by_name).items()]


def is_named(tool: Any) -> bool:
    return isinstance(tool, dict) and isinstance(tool.get("name"), str) and tool["name"] != ""


def _read(tool: JsonObject, skill: str) -> Tool:
    hints = tool["annotations"] if isinstance(tool.get("annotations"), dict) else {}
    texts = (tool.get("description"), tool.get("title"))
    given, returned = tool.get("inputSchema"), tool.get("outputSchema")
    input_schema = _schemas.usable(given) or {"type": "object"}
    output_schema = _schemas.usable(returned)
    if (input_schema, output_schema) != (given, returned):
        _log.warning("%s: the parts of its schemas that are not JSON Schema are not checked", skill)
    return Tool(
        name=tool["name"],
        skill=skill,
        description=mask(next((x for x in texts if x and isinstance(x, str)), "")),
        input_schema=input_schema,
        output_schema=output_schema,
        hints_safe_to_repeat=hints.get("readOnlyHint") is True or hints.get("idempotentHint") is True,
    )
