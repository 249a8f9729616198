"""Where each agent is, and what it can do."""

from __future__ import annotations

import asyncio
import math
import time
import weakref
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import grpc

from crewline.config.configuration import AgentEntry
from crewline.config.settings import Settings
from crewline.orchestrator.attempts.descriptions import DescriptionStore
from crewline.orchestrator.attempts.kept_streams import KeptStreams
from crewline.orchestrator.attempts.processes import Launcher, Process
from crewline.orchestrator.workflow import schemas
from crewline.orchestrator.workflow.skills import AgentInfo, Crew, SkillInfo, missing_agent
from crewline.protocol import errors, masking, payloads, status
from crewline.transport import channels
from crewline.transport.balancing import NoReplica, Replicas
from crewline.v1 import agent_pb2, agent_pb2_grpc, values_pb2

UNBLOCK = "Move blocking work to a thread, with `await asyncio.to_thread(...)`."
DESCRIBE_SECONDS = 5
_FRESH_SECONDS = 2
# How long a start waits for an agent that let its last Describe run out.
_SECONDS_FOR_A_SILENT_AGENT = 0.25


@dataclass(eq=False)
class Connection:
    address: str
    token: str
    channel: grpc.aio.Channel | Replicas
    stub: agent_pb2_grpc.AgentServiceStub
    description: asyncio.Task[AgentInfo] | None = None
    """The last Describe, or the one under way. Callers share it, so that none waits in line."""
    fresh_until: float = 0
    silent: bool = False
    """The last Describe ran out of time."""
    kept_streams: KeptStreams = field(default_factory=KeptStreams)

    @property
    def has_one_replica(self) -> bool:
        return not isinstance(self.channel, Replicas) or self.channel.serving == 1


@dataclass(frozen=True)
class Target:
    """Where one call goes. Only an agent that this orchestrator started has a `process`."""

    name: str
    connection: Connection
    process: Process | None = None


class AgentRegistry:
    """The agents that are turned on: it connects to them, and knows their skills."""

    def __init__(self, entries: Mapping[str, AgentEntry], settings: Settings, launcher: Launcher) -> None:
        self.entries = {name: entry for name, entry in entries.items() if entry.enabled}
        self.turned_off = frozenset(entries.keys() - self.entries.keys())
        self._settings = settings
        self._launcher = launcher
        # Read now, so that faulty files stop the start and not some later step.
        self._certificates = {
            name: channels.certificates_for(x.address, settings)
            for name, x in self.entries.items()
            if x.address
        }
        self._remote: dict[str, Connection] = {}
        # A channel may still carry calls when its process is forgotten, and goes away with the last of them.
        self._local = weakref.WeakKeyDictionary[Process, Connection]()
        self._described: dict[str, tuple[agent_pb2.DescribeResponse, AgentInfo]] = {}
        self._failures: dict[str, errors.CrewlineError] = {}
        """Why `describe_all` could not describe an agent, until that agent next answers."""
        self._stored = DescriptionStore(settings.home)

    def entry(self, name: str) -> AgentEntry:
        if name not in self.entries:
            raise missing_agent(name, self.entries, self.turned_off)
        return self.entries[name]

    @asynccontextmanager
    async def connect(self, name: str, attempt: str = "", *, alone: bool = False) -> AsyncIterator[Target]:
        """`attempt` and `alone` are for the launcher."""
        if address := self.entry(name).address:
            if name not in self._remote:
                replicas = Replicas(address, self._settings, self._certificates[name], agents=True)
                self._remote[name] = self._connection(name, address, replicas)
            yield Target(name, self._remote[name])
            return
        async with self._launcher.use(name, attempt, alone=alone) as process:
            if process not in self._local:
                # An agent that this orchestrator started is on loopback, whatever TLS the other links use.
                channel = channels.dial(
                    process.address, process.address, None, self._settings, ping_rarely=True
                )
                self._local[process] = self._connection(name, process.address, channel)
            yield Target(name, self._local[process], process)

    def address(self, name: str) -> str:
        """Where the agent listens. It is empty for one that has no process at the moment."""
        entry = self.entry(name)
        process = self._launcher.running(name) if entry.is_launched else None
        return process.address if process else entry.address

    async def describe(self, name: str) -> AgentInfo:
        """The agent's current skills. It is started only if they are not known."""
        entry = self.entry(name)
        # Nothing tells what another program reads to decide on its skills, so it is always asked.
        is_stored = entry.is_launched and not (entry.command or entry.stands_for_a_server)
        if is_stored and not self._launcher.running(name):
            settings_digest = self._launcher.settings_digest(name)
            if stored := await asyncio.to_thread(self._stored.current, name, settings_digest):
                return self._remember(name, stored)
        async with self.connect(name) as target:
            return await self.describe_target(target)

    async def describe_target(self, target: Target) -> AgentInfo:
        """What the agent says now, give or take two seconds: it may have been deployed anew."""
        connection = target.connection
        await _reach(target.name, connection)
        last = connection.description
        if last is None or (last.done() and time.monotonic() > connection.fresh_until):
            last = connection.description = asyncio.create_task(self._describe(target))
            # Nobody may be waiting by the time that it fails.
            last.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(last)

    def last_known(self, name: str) -> AgentInfo | None:
        """What the agent last said, which may be out of date. This starts no agent and calls none."""
        if name in self._described:
            return self._described[name][1]
        is_launched = name in self.entries and self.entries[name].is_launched
        stored = self._stored.newest(name) if is_launched else None
        return self._remember(name, stored) if stored else None

    async def known_crew(self, names: Collection[str]) -> Crew:
        """These agents as they last were. This starts none, and briefly asks a remote one that was never seen."""
        remote = (name for name in names if name in self.entries and self.entries[name].address)
        if unseen := [name for name in remote if not self.last_known(name)]:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SECONDS_FOR_A_SILENT_AGENT):
                    await asyncio.gather(*map(self.describe, unseen), return_exceptions=True)
        return Crew({name: self.last_known(name) for name in names})

    async def describe_all(
        self, *, passive: bool = False, only: Collection[str] = ()
    ) -> dict[str, AgentInfo | errors.CrewlineError]:
        """Every configured agent, or those in `only`, or why it could not be described.

        With `passive`, one that starts on demand is taken as it last was. Asking would start it, or keep it up.
        """

        async def describe(name: str) -> AgentInfo | errors.CrewlineError:
            if passive and self.entries[name].is_launched:
                return self._failures.get(name) or self.last_known(name) or AgentInfo(name, "", {})
            try:
                return await self.describe(name)
            except errors.CrewlineError as error:
                self._failures[name] = error
                return error

        names = [name for name in self.entries if not only or name in only]
        return dict(zip(names, await asyncio.gather(*map(describe, names)), strict=True))

    async def crew(self, needed: Collection[str]) -> Crew:
        """Describe these agents at once. One that is down is taken as it last was, if it ever answered."""

        async def best_known(name: str) -> AgentInfo | None:
            try:
                silent = name in self._remote and self._remote[name].silent
                async with asyncio.timeout(_SECONDS_FOR_A_SILENT_AGENT if silent else None):
                    return await self.describe(name)
            except (errors.AgentUnavailable, TimeoutError):
                return self._described[name][1] if name in self._described else None

        names = [name for name in self.entries if name in needed]
        described = await asyncio.gather(*map(best_known, names))
        return Crew(dict.fromkeys(self.entries) | dict(zip(names, described, strict=True)), self.turned_off)

    async def close(self) -> None:
        await asyncio.gather(*(x.channel.close() for x in [*self._remote.values(), *self._local.values()]))

    def _connection(self, name: str, address: str, channel: Any) -> Connection:
        token = self.entries[name].token(name, self._settings)
        masking.remember(token)
        return Connection(address, token, channel, agent_pb2_grpc.AgentServiceStub(channel))

    async def _describe(self, target: Target) -> AgentInfo:
        name, connection = target.name, target.connection
        answer = await _ask(name, connection)
        if answer.name != name:
            raise errors.ConfigurationError(
                f"the agent at {connection.address} is {answer.name!r}, not {name!r}"
            )
        info = self._remember(name, answer)
        if target.process:
            await asyncio.to_thread(self._stored.save, name, target.process.origin, answer)
        # A process that this orchestrator started is replaced when its skills change, unless they are a server's.
        is_fixed = target.process and not self.entries[name].stands_for_a_server
        connection.fresh_until = math.inf if is_fixed else time.monotonic() + _FRESH_SECONDS
        return info

    def _remember(self, name: str, answer: agent_pb2.DescribeResponse) -> AgentInfo:
        """An unchanged answer gives the same object, so that plans which were checked against it stay checked."""
        self._failures.pop(name, None)
        if name not in self._described or self._described[name][0] != answer:
            self._described[name] = (answer, _read_agent(name, answer))
        return self._described[name][1]


async def _reach(name: str, connection: Connection) -> None:
    if isinstance(connection.channel, Replicas):
        try:
            await connection.channel.ready()
        except NoReplica as error:
            raise errors.AgentUnavailable(f"{name} at {connection.address} did not answer: {error}") from None


async def _ask(name: str, connection: Connection, *, again: bool = True) -> agent_pb2.DescribeResponse:
    metadata = channels.call_metadata(connection.token)
    try:
        answer = await connection.stub.Describe(
            agent_pb2.DescribeRequest(), metadata=metadata, timeout=DESCRIBE_SECONDS
        )
    except grpc.aio.AioRpcError as error:
        connection.silent = error.code() is grpc.StatusCode.DEADLINE_EXCEEDED
        others = isinstance(connection.channel, Replicas) and connection.channel.serving
        if not (again and others and status.is_connection_failure(error)):
            raise call_failure(name, connection.address, error) from None
        return await _ask(name, connection, again=False)
    connection.silent = False
    return answer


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
    if code == grpc.StatusCode.DEADLINE_EXCEEDED:
        return errors.AgentUnavailable(
            f"{name} at {address} did not answer in time: a skill may be blocking its event loop, or it is frozen",
            suggested_fix=f"A Python agent's log names the blocking line. {UNBLOCK}",
        )
    if status.is_connection_failure(error):
        return errors.AgentUnavailable(f"{name} at {address} did not answer: {text}")
    return errors.SkillExecutionFailed(f"{name} at {address} answered {code.name}: {text}")


def _read_agent(name: str, answer: agent_pb2.DescribeResponse) -> AgentInfo:
    skills = [
        SkillInfo(
            reference=f"{name}/{skill.name}",
            description=skill.description,
            input=read_schema(skill.input_schema, f"the input schema of {name}/{skill.name}"),
            output=read_schema(skill.output_schema, f"the output schema of {name}/{skill.name}"),
            context_keys=tuple(skill.context_keys),
            optional_context_keys=tuple(skill.optional_context_keys),
        )
        for skill in answer.skills
    ]
    return AgentInfo(
        name, answer.description, {skill.reference: skill for skill in skills}, answer.confirms_stop
    )


def read_schema(message: values_pb2.Json, subject: str) -> schemas.Schema:
    document = payloads.decode_object(message, subject)
    if fault := schemas.fault(document):
        raise errors.ConfigurationError(f"{subject}: {fault}")
    return schemas.Schema(document)
