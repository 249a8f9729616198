"""The workflows and skills that a caller can run."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from crewline.gateway.callers import ApiClient
from crewline.protocol import payloads
from crewline.v1 import orchestrator_pb2 as pb


@dataclass(frozen=True)
class Offer:
    name: str
    """A workflow's name, or "agent/skill"."""
    description: str
    input_schema: dict[str, Any]


async def everything(caller: ApiClient) -> list[Offer]:
    """Leaves out a workflow whose file is broken, and the skills of an agent that does not answer."""
    declared, skills = await asyncio.gather(workflows(caller, ""), _skills(caller, passive=False))
    return [*declared, *skills]


async def find(caller: ApiClient, name: str) -> Offer | None:
    if "/" not in name:
        return next(iter(await workflows(caller, name)), None)
    # The second try starts every idle agent, so it is only for one that has never been described.
    for passive in (True, False):
        if found := [x for x in await _skills(caller, passive=passive) if x.name == name]:
            return found[0]
    return None


async def skills_of(caller: ApiClient, is_wanted: Callable[[str], bool]) -> list[Offer]:
    """The skills of the agents whose names are wanted. No agent is started unless one of those was never described."""
    agents = await _agents(caller, passive=True)
    if any(is_wanted(x.name) and not (x.skills or x.error) for x in agents):
        agents = await _agents(caller, passive=False)
    return _skills_of([x for x in agents if is_wanted(x.name)])


async def workflows(caller: ApiClient, name: str) -> list[Offer]:
    reply = await caller.connection.call(lambda x: x.runs.ListWorkflows, pb.ListWorkflowsRequest(name=name))
    return [_offer(x.name, x) for x in reply.workflows if not x.error]


async def _skills(caller: ApiClient, *, passive: bool) -> list[Offer]:
    return _skills_of(await _agents(caller, passive=passive))


async def _agents(caller: ApiClient, *, passive: bool) -> Sequence[pb.AgentInfo]:
    request = pb.ListAgentsRequest(passive=passive)
    return (await caller.connection.call(lambda x: x.runs.ListAgents, request)).agents


def _skills_of(agents: Sequence[pb.AgentInfo]) -> list[Offer]:
    return [_offer(f"{agent.name}/{x.name}", x) for agent in agents for x in agent.skills]


def _offer(name: str, info: Any) -> Offer:
    schema = payloads.unwrap(info.input_schema)
    return Offer(name, info.description, schema if isinstance(schema, dict) else {})
