"""Skills as a model's tools: how they are described and named, and their calls."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic_ai import Tool
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.tools import ToolDefinition

from crewline.protocol import payloads
from crewline.protocol.errors import CrewlineError, ParameterInvalid, PermissionDenied
from crewline.protocol.masking import mask_known
from crewline.protocol.names import DESCRIBE_SKILLS
from crewline.protocol.payloads import JsonObject
from crewline.sdk import SkillContext

from ._replay_log import Conversation, Exchange, digest, replay_log_of
from ._tool_errors import concerns_the_run, for_model

_MAX_NAME = 64
_DIGEST_IN_NAME = 8
_MAX_RESULT_CHARACTERS = 100_000


class OfferedSkill(BaseModel):
    """A skill as the orchestrator describes it."""

    skill: str
    description: str = ""
    input_schema: dict[str, Any] = {}
    consent: list[str] = []
    """The parameters that stand for a person's word. They are not in the schema."""

    def checked(self, arguments: object) -> JsonObject:
        """The orchestrator checks the rest, against the schema."""
        if not isinstance(arguments, dict):
            raise ParameterInvalid("the arguments must be a JSON object")
        if given := sorted(arguments.keys() & self.consent):
            raise PermissionDenied(f"only a person may set {', '.join(given)}")
        return arguments

    def as_tool(self, name: str) -> Tool[None]:
        schema = {"type": "object", "properties": {}} | self.input_schema
        if required := schema.get("required"):
            schema["required"] = [x for x in required if x not in self.consent]
        # `Tools.call_tool` makes the call. A strict schema would empty each mapping among the parameters.
        return Tool.from_schema(
            dict, name, self.description or None, schema, strict=False, metadata={"skill": self.skill}
        )


_SKILLS = TypeAdapter(list[OfferedSkill])


def skill_of(tool: ToolDefinition) -> str:
    """The "agent/skill" that this tool stands for, or "" for any other tool."""
    return str((tool.metadata or {}).get("skill", ""))


async def describe_skills(
    ctx: SkillContext, conversation: Conversation, patterns: Sequence[str]
) -> list[OfferedSkill]:
    """The skills to offer. A conversation that has begun keeps its list, whatever has been deployed since."""
    if not patterns:
        return []
    lists = replay_log_of(ctx).skill_lists
    if not (conversation.exchanges and conversation.skills):
        text = payloads.dump((await ctx.call(DESCRIBE_SKILLS, {"skills": patterns}))["skills"])
        conversation.skills = digest(text)
        lists[conversation.skills] = text
    return _SKILLS.validate_json(lists[conversation.skills])


def tool_names(skills: Sequence[str], taken: Collection[str]) -> list[str]:
    """A name for each skill, such as "billing__refund", that every provider accepts.

    One that would be too long, or that another tool has too, ends in a digest of the skill.
    """
    plain = [re.sub(r"^(?![A-Za-z])", "skill_", x).replace("/", "__").replace("-", "_") for x in skills]
    uses = Counter([*plain, *taken])
    return [
        name
        if uses[name] == 1 and len(name) <= _MAX_NAME
        else f"{name[: _MAX_NAME - _DIGEST_IN_NAME - 1]}_{digest(skill)[:_DIGEST_IN_NAME]}"
        for skill, name in zip(skills, plain, strict=True)
    ]


class SkillCalls:
    """Makes one conversation's nested calls, so that a replay gets the outcome of each and repeats none."""

    def __init__(
        self, ctx: SkillContext, conversation: Conversation, last_exchange: Callable[[], Exchange]
    ) -> None:
        self._ctx = ctx
        self._conversation = conversation
        self._last_exchange = last_exchange
        self._repeats = Counter[str]()

    async def call(self, skill: OfferedSkill, arguments: object) -> str:
        same = digest(self._conversation.key, skill.skill, arguments)
        self._repeats[same] += 1
        key, failed = f"{same}#{self._repeats[same]}", self._last_exchange().failed_calls
        if key not in failed:
            try:
                return _as_text(await self._ctx.call(skill.skill, skill.checked(arguments), key=key))
            except CrewlineError as error:
                if concerns_the_run(error):
                    raise
                failed[key] = for_model(error)
            await replay_log_of(self._ctx).save(self._ctx)
        raise ToolFailed(failed[key])


def _as_text(result: Any) -> str:
    text = mask_known(result if isinstance(result, str) and result else payloads.dump(result))
    if len(text) <= _MAX_RESULT_CHARACTERS:
        return text
    return (
        f"{text[:_MAX_RESULT_CHARACTERS]}\n[The call succeeded. Only the first {_MAX_RESULT_CHARACTERS:,} of its"
        f" result's {len(text):,} characters are shown.]"
    )
