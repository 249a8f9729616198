"""The RPCs that tell what can be run."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import Any

from crewline.orchestrator.api import fields, views
from crewline.orchestrator.attempts import metrics
from crewline.orchestrator.attempts.queues import AgentQueue
from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.workflow import matching
from crewline.orchestrator.workflow.definition import Workflow
from crewline.orchestrator.workflow.registry import WorkflowRegistry
from crewline.orchestrator.workflow.skills import AgentInfo
from crewline.protocol import payloads
from crewline.protocol.errors import CrewlineError
from crewline.v1 import orchestrator_pb2 as pb

# A skill whose input schema has this key drafts a workflow for a sentence that nothing else fits.
_DRAFTS_WORKFLOWS = "x-drafts-workflows"


class Catalogue:
    def __init__(
        self, agents: AgentRegistry, queues: Mapping[str, AgentQueue], workflows: WorkflowRegistry
    ) -> None:
        self._agents = agents
        self._queues = queues
        self._workflows = workflows

    async def ListAgents(self, request: pb.ListAgentsRequest, context: Any) -> pb.ListAgentsResponse:
        response = pb.ListAgentsResponse()
        agents = await self._agents.describe_all(passive=request.passive, only=set(request.names))
        for name, agent in agents.items():
            info = response.agents.add(
                name=name,
                address=self._agents.address(name),
                active_attempts=metrics.of(name).active,
                queued_attempts=self._queues[name].waiting,
                concurrency=self._agents.entry(name).concurrency,
            )
            if isinstance(agent, CrewlineError):
                info.health, info.error = "down", f"{agent.message}\n{agent.suggested_fix}".strip()
            else:
                # Attempts may be in a process with another caller's variables, whose address is not shown.
                info.health = "serving" if info.address or info.active_attempts else "idle"
                info.description = agent.description
                info.skills.extend(map(views.skill, agent.skills.values()))
        return response

    async def ListWorkflows(self, request: pb.ListWorkflowsRequest, context: Any) -> pb.ListWorkflowsResponse:
        response = pb.ListWorkflowsResponse()
        for name, workflow in (await self._read_workflows(request.name)).items():
            if isinstance(workflow, CrewlineError):
                response.workflows.add(name=name, error=workflow.message)
                continue
            info = response.workflows.add(name=name, description=workflow.description)
            if off := sorted(workflow.agents() & self._agents.turned_off):
                info.error = f"it needs an agent that is turned off: {', '.join(off)}"
            else:
                info.input_schema.CopyFrom(payloads.wrap(workflow.input_schema()))
            if request.name:
                info.steps.extend(views.planned_step(*entry) for entry in workflow.steps.items())
        return response

    async def MatchRequest(self, request: pb.MatchRequestRequest, context: Any) -> pb.MatchRequestResponse:
        sentence = " ".join(request.sentence.split())
        fields.check(required={"sentence": sentence})
        workflows, agents = await self._read_workflows(), await self._agents.describe_all()
        targets = [
            matching.workflow_target(name, x) for name, x in workflows.items() if isinstance(x, Workflow)
        ]
        skills = [skill for x in agents.values() if isinstance(x, AgentInfo) for skill in x.skills.values()]
        drafting = [skill.reference for skill in skills if skill.input.document.get(_DRAFTS_WORKFLOWS)]
        targets += [matching.skill_target(skill) for skill in skills if skill.reference not in drafting]
        readings = await asyncio.to_thread(matching.match, sentence, targets)
        response = pb.MatchRequestResponse(
            certain=matching.is_certain(readings), drafting_skill=next(iter(drafting), "")
        )
        for reading in readings:
            name = reading.target.name
            job = pb.Job(skill=name) if "/" in name else pb.Job(workflow=name)
            job.text_parameters.update(reading.parameters)
            response.candidates.add(
                job=job, description=reading.target.description, unused_words=reading.unused
            )
        return response

    async def _read_workflows(self, only: str = "") -> dict[str, Workflow | CrewlineError]:
        workflows: dict[str, Workflow | CrewlineError] = {}
        for name in (x for x in self._workflows.names() if only in ("", x)):
            try:
                workflows[name] = (await self._workflows.get(name)).checked()
            except CrewlineError as error:
                workflows[name] = error
        return workflows
