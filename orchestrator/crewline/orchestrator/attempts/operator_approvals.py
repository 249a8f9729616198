"""The approvals that an agent's `needs_approval` demands, whoever calls the skill."""

from __future__ import annotations

from fnmatch import fnmatchcase

from crewline.config.configuration import AgentEntry
from crewline.orchestrator.attempts.host import Host
from crewline.orchestrator.core import approvals
from crewline.orchestrator.core.payload import value_of
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.workflow.definition import agent_of
from crewline.orchestrator.workflow.skills import AgentInfo, SkillInfo
from crewline.protocol import payloads, status
from crewline.protocol.errors import ConfigurationError, suggest

_MAX_VALUE_BYTES = 1000
_MAX_SHOWN_BYTES = 6000


def is_lacking(entry: AgentEntry, step: Step) -> bool:
    is_demanded = any(matches(step.skill, pattern) for pattern in entry.needs_approval)
    return is_demanded and not approvals.satisfies_the_operator(step)


def check_patterns(entry: AgentEntry, step: Step, described: AgentInfo) -> None:
    """A misspelt name would leave its skill unguarded, so no skill of that agent runs until it is mended."""
    for pattern in entry.needs_approval:
        if not any(matches(skill, pattern) for skill in described.skills):
            names = [skill.partition("/")[2] for skill in described.skills]
            raise ConfigurationError(
                f"`needs_approval` of {agent_of(step.skill)} has {pattern!r}, "
                f"which is none of its skills{suggest(pattern, names)}"
            )


async def question(host: Host, step: Step, skill: SkillInfo) -> str:
    """Raises if the parameters do not fit, so that nobody is asked about a call that would be refused."""
    await host.load([step.parameters] if step.parameters else [])

    def word() -> str:
        skill.check_parameters(parameters := value_of(step.parameters) or {})
        masked = host.run.secrets.parameters(skill.input, parameters)
        whole = ", ".join(f"{payloads.dump(key)}: {payloads.dump(x)}" for key, x in masked.items())
        if len(whole.encode()) <= _MAX_SHOWN_BYTES:
            return f"May {step.skill} run with {{{whole}}}?"
        # Each value is cut by itself, so that a long one hides no other.
        parts = (
            status.cut(f"{payloads.dump(k)}: {payloads.dump(x)}", _MAX_VALUE_BYTES) for k, x in masked.items()
        )
        shown = status.cut(", ".join(parts), _MAX_SHOWN_BYTES)
        return f"May {step.skill} run with {{{shown}}}? These are cut short; the step's parameters are whole."

    return await host.compute(word)


def matches(skill: str, pattern: str) -> bool:
    """A pattern may have the agent's name in front, as those of `may_call` do."""
    return fnmatchcase(skill if "/" in pattern else skill.partition("/")[2], pattern)
