"""How a structured answer is asked for, so that its schema reaches the model whole."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_ai import NativeOutput, PromptedOutput, ToolOutput
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models import ModelRequestParameters

from ._provider import Connection

ANSWER_TOOL = "final_result"
_TOOL_DESCRIPTION = "Give your final answer. It counts only if it is given through this tool."


def output_mode(connection: Connection, output: type, *, has_tools: bool) -> Any:
    """Choose how to ask for the answer.

    For Claude, pydantic-ai would pick strict output, where a `dict` must be empty.
    """
    profile = connection.model.profile
    if output is str:
        return str
    # llama.cpp and Ollama hold an answer to a schema far better than to a tool, but can then call no tool.
    if connection.takes_answer_schema and not has_tools:
        return NativeOutput(output)
    if not profile.get("supports_tools", True) or profile.get("default_structured_output_mode") == "prompted":
        return PromptedOutput(output)
    description = (
        f"{_TOOL_DESCRIPTION} {vars(output).get('__doc__') or ''}" if isinstance(output, type) else ""
    )
    return ToolOutput(output, name=ANSWER_TOOL, description=description.strip() or _TOOL_DESCRIPTION)


def as_asked(response: ModelResponse, parameters: ModelRequestParameters) -> ModelResponse:
    """The response, with its answer in the form that this request expects: a call of the tool, or JSON text.

    A model that cannot be forced to call a tool may write its answer as text. And a saved response may come from
    a model that was asked for the other form.
    """
    calls = response.tool_calls
    if parameters.output_mode == "tool" and not calls:
        text = (response.text or "").strip().removeprefix("```json").strip("`")
        with suppress(ValueError, RecursionError):
            if isinstance(json.loads(text), dict):
                others = [part for part in response.parts if not isinstance(part, TextPart)]
                return replace(response, parts=[*others, ToolCallPart(ANSWER_TOOL, text.strip())])
    elif parameters.output_mode in ("native", "prompted") and [x.tool_name for x in calls] == [ANSWER_TOOL]:
        return replace(response, parts=[TextPart(calls[0].args_as_json_str())])
    return response
