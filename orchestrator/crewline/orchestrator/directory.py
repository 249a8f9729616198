"""Where each agent is, and what it can do."""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import grpc

from crewline.orchestrator.planning import schemas
from crewline.orchestrator.planning.skills import AgentInfo, Crew, SkillInfo, unknown_agent
from crewline.protocol import channels, errors, masking, payloads, status
from crewline.protocol.configuration import AgentEntry
from crewline.protocol.replicas import NoReplica, Replicas
from crewline.protocol.settings import Settings
from crewline.v1 import agent_pb2, agent_pb2_grpc, values_pb2

Launcher = Callable[[str], Awaitable[str]]
"""Gives the address of an agent that has a `module`, starting its process if none is running."""

DESCRIBE_SECONDS = 5
_FRESH_SECONDS = 2


@dataclass
class Connection:
    address: str
    token: str
    channel: grpc.aio.Channel | Replicas
    stub: agent_pb2_grpc.AgentServiceStub


class Directory:
    def __init__(self, entries: Mapping[str, AgentEntry], settings: Settings, launch: Launcher) -> None:
        self.entries = entries
        self._settings = settings
        self._launch = launch
        # Read now, so that faulty files stop the start and not some later step.
        self._certificates = {
            name: channels.certificates_for(x.address, settings) for name, x in entries.items() if x.address
        }
        self._connections: dict[str, Connection] = {}
        self._described: dict[str, tuple[agent_pb2.DescribeResponse, AgentInfo]] = {}
        self._fresh_until: dict[str, float] = {}
        self._describing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def entry(self, name: str) -> AgentEntry:
        if name not in self.entries:
            raise unknown_agent(name, self.entries)
        return self.entries[name]

    async def connect(self, name: str) -> Connection:
        entry = self.entry(name)
        address = entry.address or await self._launch(name)
        if (known := self._connections.get(name)) and known.address == address:
            return known
        token = entry.token(name, self._settings)
        masking.remember(token)
        channel: Any
        if entry.address:
            channel = Replicas(address, self._settings, self._certificates[name], agents=True)
        else:
            # An agent that this orchestrator started is on loopback, whatever TLS the other links use.
            channel = channels.dial(address, address, None, self._settings, ping_rarely=True)
        new = Connection(address, token, channel, agent_pb2_grpc.AgentServiceStub(channel))
        # A channel that this replaces may still carry calls, and goes away with the last of them.
        self._connections[name] = new
        self._fresh_until.pop(name, None)
        return new

    async def describe(self, name: str) -> AgentInfo:
        """What the agent says now, give or take two seconds: it may have been deployed anew."""
        connection = await self.connect(name)
        await _reach(name, connection)
        async with self._describing[name]:
            if time.monotonic() > self._fresh_until.get(name, 0):
                answer = await _ask(name, connection)
                if name not in self._described or self._described[name][0] != answer:
                    self._described[name] = (answer, _read_agent(name, connection.address, answer))
                self._fresh_until[name] = time.monotonic() + _FRESH_SECONDS
        return self._described[name][1]

    async def describe_all(self) -> dict[str, AgentInfo | errors.CrewlineError]:
        """Every configured agent, or why it could not be described."""

        async def describe(name: str) -> AgentInfo | errors.CrewlineError:
            try:
                return await self.describe(name)
            except errors.CrewlineError as error:
                return error

        return dict(zip(self.entries, await asyncio.gather(*map(describe, self.entries)), strict=True))

    async def crew(self, needed: Collection[str]) -> Crew:
        """Describe these agents at once. One that is down is taken as it last was, if it ever answered."""

        async def best_known(name: str) -> AgentInfo | None:
            try:
                return await self.describe(name)
            except errors.AgentUnavailable:
                return self._described[name][1] if name in self._described else None

        names = [name for name in self.entries if name in needed]
        described = await asyncio.gather(*map(best_known, names))
        return Crew(dict.fromkeys(self.entries) | dict(zip(names, described, strict=True)))

    async def close(self) -> None:
        await asyncio.gather(*(connection.channel.close() for connection in self._connections.values()))


async def _reach(name: str, connection: Connection) -> None:
    if isinstance(connection.channel, Replicas):
        try:
            await connection.channel.ready()
        except NoReplica as error:
            raise errors.AgentUnavailable(f"{name} at {connection.address} did not answer: {error}") from None


async def _ask(name: str, connection: Connection, *, again: bool = True) -> agent_pb2.DescribeResponse:
    metadata = channels.call_metadata(connection.token)
    try:
        return await connection.stub.Describe(
            agent_pb2.DescribeRequest(), metadata=metadata, timeout=DESCRIBE_SECONDS
        )
    except grpc.aio.AioRpcError as error:
        others = isinstance(connection.channel, Replicas) and connection.channel.serving
        if not (again and others and status.is_connection_failure(error)):
            raise call_failure(name, connection.address, error) from None
    return await _ask(name, connection, again=False)


def call_failure(name: str, address: str, error: grpc.aio.AioRpcError) -> errors.CrewlineError:
    """What a status from an agent means for its step."""
    code, text = error.code(), error.details() or ""
    if code == grpc.StatusCode.UNAUTHENTICATED:
        return errors.PermissionDenied(
            f"{name} at {address} refused the orchestrator's token",
            suggested_fix=f"Give the agent the token from `crewline token --agent {name}`, or set its token_file.",
        )
    if refusal := status.from_rpc_error(error):
        return refusal
    if status.is_connection_failure(error):
        return errors.AgentUnavailable(f"{name} at {address} did not answer: {text}")
    return errors.SkillExecutionFailed(f"{name} at {address} answered {code.name}: {text}")


def _read_agent(name: str, address: str, answer: agent_pb2.DescribeResponse) -> AgentInfo:
    if answer.name != name:
        raise errors.ConfigurationError(f"the agent at {address} is {answer.name!r}, not {name!r}")
    skills = [
        SkillInfo(
            reference=f"{name}/{skill.name}",
            description=skill.description,
            input=read_schema(skill.input_schema, f"the input schema of {name}/{skill.name}"),
            output=read_schema(skill.output_schema, f"the output schema of {name}/{skill.name}"),
            context_keys=tuple(skill.context_keys),
        )
        for skill in answer.skills
    ]
    return AgentInfo(name, answer.description, {skill.reference: skill for skill in skills})


def read_schema(message: values_pb2.Json, subject: str) -> schemas.Schema:
    document = payloads.decode_object(message, subject)
    if fault := schemas.fault(document):
        raise errors.ConfigurationError(f"{subject}: {fault}")
    return schemas.Schema(document)
