"""The tools of one conversation: the skill's own functions, and other skills."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import Any

from pydantic_ai import ModelRetry, RunContext, Tool
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.toolsets import FunctionToolset, ToolsetTool

from crewline.protocol.errors import CrewlineError
from crewline.protocol.masking import mask_known
from crewline.transport import telemetry

from ._errors import Retry
from ._output import ANSWER_TOOL
from ._skills import OfferedSkill, SkillCalls, tool_names
from ._tool_errors import concerns_the_run, for_model

_log = logging.getLogger("crewline.skill")


class Tools(FunctionToolset[None]):
    """Runs the tools that the model calls, and tells it of their errors."""

    def __init__(
        self, functions: Sequence[Callable[..., Any]], skills: Sequence[OfferedSkill], calls: SkillCalls
    ) -> None:
        # Functions run one at a time, so that a replay leaves the same files.
        own = [Tool[None](function, takes_ctx=False, sequential=True) for function in functions]
        names = tool_names([x.skill for x in skills], [ANSWER_TOOL, *(x.name for x in own)])
        self._skills = dict(zip(names, skills, strict=True))
        self._calls = calls
        super().__init__([*own, *(skill.as_tool(name) for name, skill in self._skills.items())])

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[None], tool: ToolsetTool[None]
    ) -> Any:
        if name in self._skills:
            return await self._calls.call(self._skills[name], tool_args)
        try:
            with telemetry.span(
                f"execute_tool {name}", {telemetry.OPERATION: "execute_tool", telemetry.TOOL: name}
            ):
                result = await super().call_tool(name, tool_args, ctx, tool)
        except Retry as retry:
            raise ModelRetry(mask_known(encodable(str(retry)))) from None
        except Exception as error:
            if concerns_the_run(error):
                raise
            if not isinstance(error, CrewlineError):
                _log.warning("the tool %s raised an exception, and the model was told", name, exc_info=error)
            raise ToolFailed(for_model(error)) from None
        return encodable(result) if isinstance(result, str) else result


def encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
