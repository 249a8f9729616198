"""The RPCs that tell what can be run."""

from __future__ import annotations

import asyncio
from typing import Any

from crewline.orchestrator.api import fields, views
from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.workflow import matching
from crewline.orchestrator.workflow.definition import Workflow
from crewline.orchestrator.workflow.registry import WorkflowRegistry
from crewline.orchestrator.workflow.skills import AgentInfo
from crewline.protocol import payloads
from crewline.protocol.errors import CrewlineError
from crewline.v1 import orchestrator_pb2 as pb

_DRAFTING_SKILL = "projector/draft-workflow"


class Catalogue:
    def __init__(self, directory: AgentRegistry, library: WorkflowRegistry) -> None:
        self._directory = directory
        self._library = library

    async def ListAgents(self, request: pb.ListAgentsRequest, context: Any) -> pb.ListAgentsResponse:
        response = pb.ListAgentsResponse()
        for name, agent in (await self._directory.describe_all()).items():
            if isinstance(agent, CrewlineError):
                response.agents.add(
                    name=name, address=self._directory.entry(name).address, error=agent.message
                )
            else:
                async with self._directory.connect(name) as target:
                    address = target.connection.address
                skills = map(views.skill, agent.skills.values())
                response.agents.add(name=name, description=agent.description, address=address, skills=skills)
        return response

    async def ListWorkflows(self, request: pb.ListWorkflowsRequest, context: Any) -> pb.ListWorkflowsResponse:
        response = pb.ListWorkflowsResponse()
        for name, workflow in (await self._workflows()).items():
            if isinstance(workflow, CrewlineError):
                response.workflows.add(name=name, error=workflow.message)
            else:
                schema = payloads.wrap(workflow.input_schema())
                response.workflows.add(name=name, description=workflow.description, input_schema=schema)
        return response

    async def MatchRequest(self, request: pb.MatchRequestRequest, context: Any) -> pb.MatchRequestResponse:
        sentence = " ".join(request.sentence.split())
        fields.check(required={"sentence": sentence})
        workflows, agents = await self._workflows(), await self._directory.describe_all()
        targets = [
            matching.workflow_target(name, x) for name, x in workflows.items() if isinstance(x, Workflow)
        ]
        for agent in agents.values():
            if isinstance(agent, AgentInfo):
                targets += map(matching.skill_target, agent.skills.values())
        can_draft = any(target.name == _DRAFTING_SKILL for target in targets)
        targets = [target for target in targets if target.name != _DRAFTING_SKILL]
        readings = await asyncio.to_thread(matching.match, sentence, targets)
        response = pb.MatchRequestResponse(
            certain=matching.is_certain(readings), drafting_skill=_DRAFTING_SKILL if can_draft else ""
        )
        for reading in readings:
            name = reading.target.name
            job = pb.Job(skill=name) if "/" in name else pb.Job(workflow=name)
            job.text_parameters.update(reading.parameters)
            response.candidates.add(
                job=job, description=reading.target.description, unused_words=reading.unused
            )
        return response

    async def _workflows(self) -> dict[str, Workflow | CrewlineError]:
        workflows: dict[str, Workflow | CrewlineError] = {}
        for name in self._library.names():
            try:
                workflows[name] = (await self._library.get(name)).checked()
            except CrewlineError as error:
                workflows[name] = error
        return workflows
