"""Turns a job into a plan whose inputs and context are known to fit."""

from __future__ import annotations

import asyncio
import re
import weakref
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from crewline.evaluation.computing import compute
from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.core.records import Plan
from crewline.orchestrator.workflow import schemas, times
from crewline.orchestrator.workflow.definition import Workflow, agent_of
from crewline.orchestrator.workflow.registry import WorkflowFile, WorkflowRegistry
from crewline.orchestrator.workflow.schemas import Schema
from crewline.orchestrator.workflow.secrets import RunSecrets
from crewline.orchestrator.workflow.skills import Crew
from crewline.protocol.errors import ParameterInvalid, Violation
from crewline.protocol.names import SKILL
from crewline.protocol.payloads import JsonObject


@dataclass(frozen=True)
class Arguments:
    values: JsonObject = field(default_factory=dict)
    texts: Mapping[str, str] = field(default_factory=dict)

    def read(self, schema: Schema) -> JsonObject:
        return self.values | schema.read_texts(self.texts)


@dataclass(frozen=True)
class Checked:
    plan: Plan
    crew: Crew
    secrets: RunSecrets
    """Those of the inputs and of the workflow's text."""
    meaning: str = ""
    """For a workflow that came as text, the digest of what it does."""

    def unchecked_agents(self) -> list[str]:
        return sorted(name for name in agents_of(self.plan) if self.crew.agents[name] is None)


class Planner:
    def __init__(self, agents: AgentRegistry, workflows: WorkflowRegistry) -> None:
        self._agents = agents
        self._workflows = workflows
        self._passed = weakref.WeakKeyDictionary[WorkflowFile, tuple[Crew, dict[str, WorkflowFile]]]()
        """The crew and the child workflows against which each file last passed its checks."""

    async def named(self, name: str, arguments: Arguments, context: JsonObject) -> Checked:
        return await self._from_file(await self._workflows.get(name), arguments, context)

    async def written(
        self,
        text: str,
        source: str,
        arguments: Arguments,
        context: JsonObject,
        children: Mapping[str, str] = {},
    ) -> Checked:
        """`children` are the texts of workflows that it runs, by name."""
        file = await self._workflows.parse(text, source)
        checked = await self._from_file(file, arguments, context, children)
        return replace(checked, meaning=await self._meaning_of(file, children))

    async def child(self, parent: Plan, name: str, inputs: JsonObject, context: JsonObject) -> Checked:
        """A workflow that a run's plan holds is taken from there. A skill may name any other."""
        if name not in parent.children:
            return await self.named(name, Arguments(inputs), context)
        below, waiting = dict[str, Plan](), [name]
        while waiting:
            steps = parent.children[waiting.pop()].workflow.child_steps().values()
            new = {
                node.workflow: parent.children[node.workflow] for node in steps if node.workflow not in below
            }
            below |= new
            waiting += new
        plan = parent.children[name].model_copy(update={"context": context, "children": below})
        return await _bind(plan, Arguments(inputs), await self._agents.known_crew(agents_of(plan)))

    async def meaning(self, text: str, source: str, children: Mapping[str, str]) -> str:
        file = await self._workflows.parse(text, source)
        file.checked()
        return await self._meaning_of(file, children)

    async def _meaning_of(self, file: WorkflowFile, children: Mapping[str, str]) -> str:
        """Only the children that came with the file count. Those of the home are no part of the job."""
        found = await self._workflows.children_of(file, children) if children else {}
        return file.meaning + "".join(
            f" {x}={found[x].meaning}" for x in sorted(found.keys() & children.keys())
        )

    async def single(
        self, skill: str, arguments: Arguments, context: JsonObject, timeout: float | None
    ) -> Checked:
        if not re.fullmatch(SKILL, skill):
            raise ParameterInvalid.of([Violation("skill", "write it as agent/skill, such as mail/send")])
        name = skill.partition("/")[2]
        step = {"skill": skill, "with": "${{ inputs }}", "timeout": timeout}
        output = f'${{{{ steps."{name}".result }}}}'
        workflow = Workflow.model_validate({"name": skill, "steps": {name: step}, "output": output})
        plan = Plan(workflow=workflow, single=True, inputs={}, context=context)
        return await _bind(plan, arguments, await self._agents.crew(workflow.agents()))

    async def corrected(
        self, plan: Plan, arguments: Arguments, context: JsonObject, removed: Collection[str] = ()
    ) -> Checked:
        """`removed` are inputs to leave out."""
        if unknown := [name for name in removed if name not in plan.inputs]:
            raise ParameterInvalid.of([Violation("remove", f"the run has no input {unknown[0]!r}")])
        inputs = {name: value for name, value in plan.inputs.items() if name not in removed}
        plan = plan.model_copy(update={"context": plan.context | context, "inputs": inputs})
        return await _bind(plan, arguments, await self._agents.crew(agents_of(plan)))

    async def _from_file(
        self, file: WorkflowFile, arguments: Arguments, context: JsonObject, given: Mapping[str, str] = {}
    ) -> Checked:
        files = await self._workflows.children_of(file, given)
        children = {
            name: Plan(workflow=x.workflow, inputs={}, context={}).with_inputs({})
            for name, x in files.items()
        }
        plan = Plan(workflow=file.workflow, inputs={}, context=context, children=children)
        crew = await self._agents.crew(agents_of(plan))
        if self._passed.get(file) != (crew, files):
            workflows, names = children_of(plan), self._workflows.names()
            for checked in (file, *files.values()):
                await asyncio.to_thread(checked.checked, crew, workflows, names)
            self._passed[file] = (crew, files)
        return await _bind(plan, arguments, crew)


def children_of(plan: Plan) -> dict[str, Workflow]:
    return {name: child.workflow for name, child in plan.children.items()}


def agents_of(plan: Plan) -> set[str]:
    """With those of its child workflows."""
    return plan.workflow.agents().union(*(child.workflow.agents() for child in plan.children.values()))


async def _bind(plan: Plan, arguments: Arguments, crew: Crew) -> Checked:
    workflow = plan.workflow
    if not plan.single:
        schema = schemas.shared(workflow.input_schema())
    elif skill := crew.skill(workflow.name):
        schema = skill.input
    else:
        schema = Schema({})
    defaults = {name: item["default"] for name, item in workflow.inputs.items() if "default" in item}
    inputs = defaults | plan.inputs | await compute(lambda: arguments.read(schema))
    # `default: null` is how an input of any type is made optional. A retry keeps a null that its run accepted.
    optional = {name for name, x in defaults.items() if x is None or plan.inputs.get(name, x) is None}
    given = {name: value for name, value in inputs.items() if value is not None or name not in optional}

    def check_and_find_secrets() -> RunSecrets:
        # One computation, which the check takes off the event loop if the inputs are large.
        schema.check(given, f"bad parameters for {workflow.name}")
        times.check_inputs(workflow, inputs)
        return RunSecrets(workflow, inputs, crew.input_schema, (), children_of(plan))

    secrets = await compute(check_and_find_secrets)
    # A later step may get its context from an earlier one, so only the first steps can be judged now.
    for node in workflow.steps.values():
        must_run_first = (
            node.skill and node.condition is True and not (node.needs or node.optional or node.fallback)
        )
        if must_run_first and (first := crew.skill(node.skill)):
            first.select_context(plan.context)
    known = (
        x.skills.get(call.skill)
        for _, call in workflow.calls()
        if (x := crew.agents.get(agent_of(call.skill)))
    )
    digests = {skill.reference: skill.schema_digest for skill in known if skill}
    bound = plan.with_inputs(inputs).model_copy(update={"secrets": sorted(secrets.texts), "schemas": digests})
    return Checked(bound, crew, secrets)
