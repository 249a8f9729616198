"""Finds the skills that an agent names by patterns, among those that its `may_call` allows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from crewline.orchestrator.attempts.conversation import Caller, not_allowed
from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.workflow.definition import agent_of
from crewline.orchestrator.workflow.skills import SkillInfo
from crewline.protocol import errors
from crewline.protocol.names import SKILL


async def find_callable(agents: AgentRegistry, caller: Caller, patterns: Sequence[str]) -> list[SkillInfo]:
    """The matching skills, by name. Only the agents that could have one are asked, since asking may start them.

    Raises for a pattern that matches nothing, unless it is "*": a model would just do without the skill.
    """
    own, may_call = agent_of(caller.skill), caller.entry.may_call
    named = [x for x in patterns if re.fullmatch(SKILL, x)]
    if forbidden := [x for x in named if not caller.entry.allows(x)]:
        raise not_allowed(own, forbidden[0])
    needed = [x for x in agents.entries if _may_match(x, patterns) and _may_match(x, may_call)]
    crew = await agents.crew(needed)
    allowed: dict[str, SkillInfo] = {}
    for name in needed:
        if (agent := crew.agents[name]) is None:
            raise errors.AgentUnavailable(f"{name} did not answer, so its skills are not known")
        allowed |= {x.reference: x for x in agent.skills.values() if caller.entry.allows(x.reference)}
    found = {x.reference for x in map(crew.skill, named) if x}
    for pattern in (x for x in patterns if x not in named):
        # A skill that was offered itself could call itself without end.
        matches = [x for x in allowed if fnmatchcase(x, pattern) and x != caller.skill]
        if not matches and pattern != "*":
            raise errors.SkillNotFound(
                f"{pattern[:200]!r} matches no skill that {own} may call",
                suggested_fix=f"Write agent/skill or agent/*, and check may_call under [agents.{own}].",
            )
        found.update(matches)
    return [allowed[name] for name in sorted(found)]


def _may_match(agent: str, patterns: Iterable[str]) -> bool:
    """Whether a skill of this agent could match one of the patterns. A `*` can stand for the slash too."""
    heads = (pattern.partition("/")[0].partition("*") for pattern in patterns)
    return any(fnmatchcase(agent, start + star) for start, star, _ in heads)
