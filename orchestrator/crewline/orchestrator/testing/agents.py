"""A test's agents: the real ones, with the test's stubs in the place of some of their skills."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import Any

from crewline.config.configuration import AgentEntry
from crewline.config.settings import Settings
from crewline.orchestrator.attempts.conversation import SystemSkill
from crewline.orchestrator.attempts.dispatch import Agents, Dispatch
from crewline.orchestrator.attempts.environments import Environments
from crewline.orchestrator.attempts.host import Host
from crewline.orchestrator.attempts.processes import Launcher
from crewline.orchestrator.attempts.queues import AgentQueue
from crewline.orchestrator.attempts.registry import AgentRegistry, Target
from crewline.orchestrator.core import effects, inputs
from crewline.orchestrator.core.payload import value_of
from crewline.orchestrator.core.step import Kind
from crewline.orchestrator.testing.stubs import Stubs
from crewline.orchestrator.workflow.definition import agent_of
from crewline.orchestrator.workflow.schemas import Schema
from crewline.orchestrator.workflow.skills import AgentInfo, SkillInfo
from crewline.protocol import errors
from crewline.protocol.errors import suggest


class _OnlyStubs(AgentInfo):
    """An agent that the test does not have, or that runs at an address."""

    def skill(self, reference: str) -> SkillInfo:
        if reference not in self.skills:
            raise errors.SkillNotFound(
                f"the test gives no answer for {reference}; add it to `calls`, or its Agent to `agents`"
            )
        return self.skills[reference]


class StubbedRegistry(AgentRegistry):
    """A stub has the schemas of the skill that it replaces. An agent that is not among the `real` has only stubs."""

    def __init__(
        self,
        entries: Mapping[str, AgentEntry],
        real: Collection[str],
        stubs: Stubs,
        settings: Settings,
        launcher: Launcher,
    ) -> None:
        super().__init__(entries, settings, launcher)
        self.real, self.stubs = real, stubs

    async def describe(self, name: str) -> AgentInfo:
        self.entry(name)
        stubbed = [skill for skill in self.stubs.calls if agent_of(skill) == name]
        if name not in self.real:
            return _OnlyStubs(name, "", {x: SkillInfo(x, "", Schema({}), Schema({}), ()) for x in stubbed})
        described = await super().describe(name)
        for skill in stubbed:
            # With a misspelt stub, the real skill would run.
            if skill not in described.skills:
                raise errors.ConfigurationError(
                    f"`calls` has the unknown skill {skill!r}{suggest(skill, described.skills)}"
                )
            self.stubs.result_schemas[skill] = described.skills[skill].output
        return described


@dataclass(frozen=True)
class Call:
    """One attempt that reached its skill or its stub."""

    run_id: str
    skill: str
    parameters: Any
    is_undo: bool


class StubbedAgents(Agents):
    """An agent's `concurrency` holds, and its `rate` does not."""

    registry: StubbedRegistry

    def __init__(
        self, registry: StubbedRegistry, environments: Environments, system_skills: dict[str, SystemSkill]
    ) -> None:
        queues = {name: AgentQueue(entry.concurrency) for name, entry in registry.entries.items()}
        super().__init__(registry, environments, system_skills, queues, {})
        self.calls: dict[Dispatch, Call] = {}
        """In the order in which the core started them."""
        for queue in queues.values():
            queue.open()

    def dispatch(self, host: Host, effect: effects.Dispatch, caller: Dispatch | None) -> Dispatch:
        return _Dispatch(self, host, effect, caller)


class _Dispatch(Dispatch):
    _agents: StubbedAgents

    async def run(self) -> inputs.Ended:
        step, calls = self._step, self._agents.calls
        # An attempt that goes on after a wait is not another call.
        if not step.resuming:
            calls[self] = Call(
                self._host.run.record.id, step.skill, value_of(step.parameters), step.kind is Kind.UNDO
            )
        try:
            return await super().run()
        finally:
            if self.conversation is None:
                calls.pop(self, None)

    async def _reach(self, held: AsyncExitStack) -> tuple[Target, AgentInfo]:
        registry, stubs = self._agents.registry, self._agents.registry.stubs
        try:
            described = await registry.describe(self._agent)
            if self._agent in registry.real and self._step.skill not in stubs.calls:
                return await super()._reach(held)
        except (errors.AgentUnavailable, errors.ConfigurationError) as error:
            # A run would wait for someone to mend the agent.
            stubs.fail_test(error)
            raise
        return Target(self._agent, stubs.connection), replace(described, confirms_stop=False)
