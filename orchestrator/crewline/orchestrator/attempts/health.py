"""Whether agents can be reached."""

from __future__ import annotations

import asyncio
from collections import Counter

import grpc

from crewline.orchestrator.attempts import metrics
from crewline.orchestrator.attempts.environments import current_environment
from crewline.orchestrator.attempts.registry import AgentRegistry, Target, call_failure
from crewline.orchestrator.workflow.skills import AgentInfo
from crewline.protocol import errors, status
from crewline.transport import channels
from crewline.v1.agent_pb2 import DescribeRequest

_PROBE_SECONDS = 2
_RECHECK_SECONDS = 3
_SECONDS_BETWEEN_PROBES = 0.5
# Each look at an agent that the orchestrator launches starts a process.
_SECONDS_BETWEEN_STARTS = 2


class Absences:
    """Watches for the return of the agents that steps are waiting for. Those steps share one probe."""

    def __init__(self, registry: AgentRegistry) -> None:
        self._registry = registry
        self._probes: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._waiters = Counter[tuple[str, str]]()

    async def wait(self, agent: str, seconds: float) -> None:
        """Return once the agent answers, or after this long."""
        environment = current_environment.get()
        key = (agent, environment.id if environment else "")
        if key not in self._probes or self._probes[key].done():
            self._probes[key] = asyncio.create_task(self._until_back(agent))
        self._waiters[key] += 1
        try:
            await asyncio.wait([self._probes[key]], timeout=seconds)
        finally:
            self._waiters[key] -= 1
            if not self._waiters[key]:
                del self._waiters[key]
                self._probes.pop(key).cancel()

    async def _until_back(self, agent: str) -> None:
        pause = (
            _SECONDS_BETWEEN_STARTS if self._registry.entry(agent).is_launched else _SECONDS_BETWEEN_PROBES
        )
        await asyncio.sleep(pause)
        while await is_away(self._registry, agent):
            await asyncio.sleep(pause)


async def describe(registry: AgentRegistry, target: Target) -> AgentInfo:
    """The agent's skills. Its metrics learn of them, or that it is away."""
    agent = target.name
    try:
        described = await registry.describe_target(target)
    except errors.AgentUnavailable:
        metrics.of(agent).failed = True
        raise
    metrics.of(agent).described(described.skills)
    return described


async def keep_rechecking(registry: AgentRegistry) -> None:
    """Ask after the agents that were away, so that one which is back is not shown as failed until it has work."""
    while True:
        await asyncio.sleep(_RECHECK_SECONDS)
        failed = [name for name, x in registry.entries.items() if x.address and metrics.of(name).failed]
        await asyncio.gather(*(is_away(registry, name) for name in failed))


async def is_away(registry: AgentRegistry, agent: str) -> bool:
    target = None
    try:
        async with registry.connect(agent) as target:
            await describe(registry, target)
            # That answer may be two seconds old, and from a replica that has since left.
            await _probe(target)
    except grpc.aio.AioRpcError as error:
        away = status.is_connection_failure(error)
    except errors.CrewlineError as error:
        # With no target, its process did not start. Any other fault is for an attempt to report.
        away = target is None or isinstance(error, errors.AgentUnavailable)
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
