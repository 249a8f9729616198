"""What an agent that plans, or that offers skills to a model, can ask the orchestrator.

These calls have no effect, and are no steps.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from crewline.orchestrator.attempts.conversation import Caller, SystemSkill
from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.service.callable_skills import find_callable
from crewline.orchestrator.service.planner import Arguments, Checked, Planner
from crewline.orchestrator.workflow.definition import Workflow
from crewline.orchestrator.workflow.skills import AgentInfo, SkillInfo
from crewline.protocol import consent, errors
from crewline.protocol.names import DESCRIBE_SKILLS
from crewline.protocol.payloads import JsonObject

LIST_SKILLS = "orchestrator/list-skills"
CHECK_PLAN = "orchestrator/check-plan"


class SystemSkills:
    def __init__(self, agents: AgentRegistry, planner: Planner) -> None:
        self._agents = agents
        self._planner = planner

    def by_name(self) -> dict[str, SystemSkill]:
        return {
            LIST_SKILLS: self._list_skills,
            CHECK_PLAN: self._check_plan,
            DESCRIBE_SKILLS: self._describe_skills,
        }

    async def _list_skills(self, parameters: JsonObject, caller: Caller) -> Any:
        return {"skills": await self._skills(), "context_keys": sorted(caller.context)}

    async def _describe_skills(self, parameters: JsonObject, caller: Caller) -> Any:
        patterns = parameters.get("skills", ["*"])
        if not (isinstance(patterns, list) and all(isinstance(x, str) for x in patterns)):
            raise errors.ParameterInvalid(f"{DESCRIBE_SKILLS} takes `skills`, a list of names or patterns")
        found = await find_callable(self._agents, caller, patterns)
        return {"skills": [_listed(x) | {"consent": sorted(_consent_of(x))} for x in found]}

    async def _check_plan(self, parameters: JsonObject, caller: Caller) -> Any:
        text = parameters.get("text")
        if not isinstance(text, str):
            raise errors.ParameterMissing(f"{CHECK_PLAN} needs `text`, a workflow as YAML")
        try:
            checked = await self._planner.written(text, "plan", Arguments(), caller.context)
        except errors.CrewlineError as error:
            return {"faults": list(map(str, error.violations)) or [error.message]}
        return {"faults": list(_overreach(checked))}

    async def _skills(self) -> list[JsonObject]:
        agents = (await self._agents.describe_all()).values()
        return [_listed(skill) for x in agents if isinstance(x, AgentInfo) for skill in x.skills.values()]


def _consent_of(skill: SkillInfo) -> set[str]:
    return consent.reserved_in(skill.input.document)


def _listed(skill: SkillInfo) -> JsonObject:
    return {
        "skill": skill.reference,
        "description": skill.description,
        "input_schema": consent.schema_for_a_model(skill.input.document),
        "output_schema": skill.output.document,
        "context_keys": list(skill.context_keys),
    }


def _overreach(checked: Checked) -> Iterator[str]:
    """What a person's own file may do, and a drafted one may not."""
    if checked.plan.workflow.preview:
        yield "leave out `preview`: it would run before the person has agreed"
    if checked.plan.workflow.schedule:
        yield "leave out `schedule`: a plan runs once"
    yield from _consent_given(checked.plan.workflow, checked, "")
    # What a child passes on can depend on its inputs in any way, so it is held to the rule for the plan itself.
    for name, child in checked.plan.children.items():
        yield from _consent_given(child.workflow, checked, f"do not run the workflow {name}; its ")


def _consent_given(workflow: Workflow, checked: Checked, prefix: str) -> Iterator[str]:
    for name, node in workflow.child_steps().items():
        reserved = consent.reserved(checked.plan.children[node.workflow].workflow.inputs)
        yield from _reserved_given(f"{prefix}steps.{name}", node.parameters, reserved)
    for location, call in workflow.calls():
        skill, place = checked.crew.skill(call.skill), prefix + ".".join(map(str, location))
        if skill is None:
            yield f"{place}: the agent of {call.skill} does not answer; use a listed skill"
        else:
            yield from _reserved_given(place, call.parameters, _consent_of(skill))


def _reserved_given(place: str, parameters: Any, reserved: set[str]) -> Iterator[str]:
    if reserved and not isinstance(parameters, dict):
        yield f"{place}: write `with` as a mapping"
    elif reserved and (given := sorted(reserved & parameters.keys())):
        yield f"{place}: only a person may set {', '.join(given)}"
