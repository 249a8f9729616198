"""The workflows and skills that a caller can run."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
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
    """Starts only the agents that were never described, so that a caller who polls keeps no idle agent running.

    It leaves out a workflow whose file is broken, and the skills of an agent that does not answer.
    """
    declared, known = await asyncio.gather(workflows(caller), _agents(caller, passive=True))
    unknown = [x.name for x in known if not (x.skills or x.error)]
    offers = [*_skills_of(known), *await skills(caller, unknown)]
    return [*declared, *sorted(offers, key=lambda x: x.name)]


async def find(caller: ApiClient, name: str) -> Offer | None:
    agent, slash, _ = name.partition("/")
    offers = await (skills(caller, [agent]) if slash else workflows(caller, name))
    return next((x for x in offers if x.name == name), None)


async def workflows(caller: ApiClient, name: str = "") -> list[Offer]:
    reply = await caller.connection.call(lambda x: x.runs.ListWorkflows, pb.ListWorkflowsRequest(name=name))
    return [_offer(x.name, x) for x in reply.workflows if not x.error]


async def skills(caller: ApiClient, agents: Sequence[str], *, passive: bool = False) -> list[Offer]:
    """The skills of these agents. With `passive`, they are as last described, and no agent is started."""
    found = await _agents(caller, agents, passive=passive) if agents else ()
    return _skills_of(found)


async def agent_names(caller: ApiClient) -> list[str]:
    return [x.name for x in await _agents(caller, passive=True)]


async def _agents(
    caller: ApiClient, names: Sequence[str] = (), *, passive: bool = False
) -> Sequence[pb.AgentInfo]:
    request = pb.ListAgentsRequest(passive=passive, names=names)
    return (await caller.connection.call(lambda x: x.runs.ListAgents, request)).agents


def _skills_of(agents: Sequence[pb.AgentInfo]) -> list[Offer]:
    return [_offer(f"{agent.name}/{x.name}", x) for agent in agents for x in agent.skills]


def _offer(name: str, info: Any) -> Offer:
    schema = payloads.unwrap(info.input_schema)
    return Offer(name, info.description, schema if isinstance(schema, dict) else {})
