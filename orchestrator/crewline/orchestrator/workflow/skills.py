"""What agents say about themselves."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from crewline.orchestrator.workflow.schemas import Schema
from crewline.protocol import payloads
from crewline.protocol.errors import ContextNotFound, SkillNotFound, suggest
from crewline.protocol.payloads import JsonObject


@dataclass(frozen=True)
class SkillInfo:
    """A skill as its agent describes it. `reference` is "agent/skill"."""

    reference: str
    description: str
    input: Schema
    output: Schema
    context_keys: tuple[str, ...]
    optional_context_keys: tuple[str, ...] = ()

    @property
    def all_context_keys(self) -> tuple[str, ...]:
        return self.context_keys + self.optional_context_keys

    @cached_property
    def schema_digest(self) -> str:
        return hashlib.sha256(payloads.canonical(self.input.document)).hexdigest()[:16]

    def check_parameters(self, parameters: JsonObject) -> None:
        self.input.check(parameters, f"bad parameters for {self.reference}")

    def select_context(self, context: JsonObject) -> JsonObject:
        """The keys that the skill declares, and no others."""
        if missing := [key for key in self.context_keys if key not in context]:
            raise ContextNotFound(
                f"{self.reference} needs the context {'keys' if missing[1:] else 'key'} {', '.join(missing)}",
                details={"keys": missing},
                suggested_fix=f"Give it with --context {missing[0]}=VALUE, or use a --session that has it.",
            )
        return {key: context[key] for key in self.all_context_keys if key in context}


@dataclass(frozen=True)
class AgentInfo:
    """An agent's answer to Describe, with its schemas parsed."""

    name: str
    description: str
    skills: Mapping[str, SkillInfo]
    confirms_stop: bool = False
    """The agent ends the stream of a stopped attempt only once the skill has cleaned up."""

    def skill(self, reference: str) -> SkillInfo:
        if reference not in self.skills:
            raise SkillNotFound(f"unknown skill {reference!r}{suggest(reference, self.skills)}")
        return self.skills[reference]


@dataclass(frozen=True)
class Crew:
    """The configured agents, as far as a plan needs them. None stands for one that did not answer."""

    agents: Mapping[str, AgentInfo | None]
    turned_off: frozenset[str] = frozenset()

    def skill(self, reference: str) -> SkillInfo | None:
        name = reference.partition("/")[0]
        if name not in self.agents:
            raise missing_agent(name, self.agents, self.turned_off)
        agent = self.agents[name]
        return agent.skill(reference) if agent else None

    def input_schema(self, reference: str) -> Schema | None:
        """None if the skill is not known, for whatever reason."""
        agent = self.agents.get(reference.partition("/")[0])
        return agent.skills[reference].input if agent and reference in agent.skills else None


def missing_agent(name: str, known: Collection[str], turned_off: Collection[str]) -> SkillNotFound:
    if name in turned_off:
        return SkillNotFound(f"the agent {name} is turned off: crewline.toml has enabled = false for it")
    return SkillNotFound(f"unknown agent {name!r}{suggest(name, known)}")
