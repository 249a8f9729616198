"""The workflows and skills that a caller can run."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import Any

from crewline.gateway.callers import Caller
from crewline.protocol import payloads
from crewline.v1 import orchestrator_pb2 as pb


@dataclass(frozen=True)
class Offer:
    name: str
    """A workflow's name, or "agent/skill"."""
    description: str
    input_schema: dict[str, Any]


async def everything(caller: Caller) -> list[Offer]:
    """Leaves out a workflow whose file is broken, and the skills of an agent that does not answer."""
    workflows, skills = await asyncio.gather(_workflows(caller, ""), _skills(caller, passive=False))
    return [*workflows, *skills]


async def find(caller: Caller, name: str) -> Offer | None:
    if "/" not in name:
        return next(iter(await _workflows(caller, name)), None)
    # The second try starts every idle agent, so it is only for one that has never been described.
    for passive in (True, False):
        if found := [x for x in await _skills(caller, passive=passive) if x.name == name]:
            return found[0]
    return None


async def _workflows(caller: Caller, name: str) -> list[Offer]:
    reply = await caller.connection.call(lambda x: x.runs.ListWorkflows, pb.ListWorkflowsRequest(name=name))
    return [_offer(x.name, x) for x in reply.workflows if not x.error]


async def _skills(caller: Caller, *, passive: bool) -> list[Offer]:
    reply = await caller.connection.call(lambda x: x.runs.ListAgents, pb.ListAgentsRequest(passive=passive))
    return [_offer(f"{agent.name}/{x.name}", x) for agent in reply.agents for x in agent.skills]


def _offer(name: str, info: Any) -> Offer:
    schema = payloads.unwrap(info.input_schema)
    return Offer(name, info.description, schema if isinstance(schema, dict) else {})
