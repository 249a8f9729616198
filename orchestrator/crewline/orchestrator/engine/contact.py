"""Whether agents can be reached."""

from __future__ import annotations

import asyncio

import grpc

from crewline.orchestrator.attempts.registry import AgentRegistry, Target, call_failure
from crewline.orchestrator.engine import metrics
from crewline.orchestrator.workflow.skills import AgentInfo
from crewline.protocol import errors, status
from crewline.transport import channels
from crewline.v1.agent_pb2 import DescribeRequest

_PROBE_SECONDS = 2
_RECHECK_SECONDS = 3


async def describe(directory: AgentRegistry, target: Target) -> AgentInfo:
    """The agent's skills. Its metrics learn of them, or that it is away."""
    agent = target.name
    try:
        described = await directory.describe_target(target)
    except errors.AgentUnavailable:
        metrics.of(agent).failed = True
        raise
    metrics.of(agent).described(described.skills)
    return described


async def keep_rechecking(directory: AgentRegistry) -> None:
    """Ask after the agents that were away, so that one which is back is not shown as failed until it has work."""
    while True:
        await asyncio.sleep(_RECHECK_SECONDS)
        failed = [name for name, x in directory.entries.items() if x.address and metrics.of(name).failed]
        await asyncio.gather(*(is_away(directory, name) for name in failed))


async def is_away(directory: AgentRegistry, agent: str) -> bool:
    try:
        async with directory.connect(agent) as target:
            await describe(directory, target)
            # That answer may be two seconds old, and from a replica that has since left.
            await _probe(target)
    except grpc.aio.AioRpcError as error:
        away = status.is_connection_failure(error)
    except errors.CrewlineError as error:
        # Any other fault is for an attempt to report.
        away = isinstance(error, errors.AgentUnavailable)
    else:
        away = False
    metrics.of(agent).failed = away
    return away


async def silence(target: Target) -> errors.CrewlineError | None:
    """The error that says so, if the agent takes calls and does not answer them."""
    try:
        await _probe(target)
    except grpc.aio.AioRpcError as error:
        if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
            target.connection.silent = True
            return call_failure(target.name, target.connection.address, error)
    return None


async def _probe(target: Target) -> None:
    metadata = channels.call_metadata(target.connection.token)
    await target.connection.stub.Describe(DescribeRequest(), metadata=metadata, timeout=_PROBE_SECONDS)
