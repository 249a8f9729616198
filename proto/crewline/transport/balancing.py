"""A channel to all the replicas behind one name, which finds new ones and passes over unhealthy ones.

gRPC's own balancer looks a name up again only when a connection drops, and keeps calling a replica that is frozen.
"""

from __future__ import annotations

import asyncio
import contextvars
import math
import random
import time
from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partialmethod
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from crewline.config.settings import Settings
from crewline.transport import channels
from crewline.transport.threads import DaemonThreads
from crewline.transport.tls import Certificates, PemTexts

_CHECK_EVERY_SECONDS = 1
_LOOK_UP_EVERY_SECONDS = 5
_ANSWER_SECONDS = 2
_IDLE_SECONDS = 30


class NoReplica(Exception):
    """No replica can be called. The message says why."""


class _Health(IntEnum):
    SERVING = 0
    SILENT = 1
    """The replica has not answered a check. It may only be busy, so it gets calls when no other can."""
    DOWN = 2


@dataclass(frozen=True)
class _Route:
    """All that a connection is made from. When any of it changes, new calls take a new connection."""

    endpoint: str
    pems: PemTexts | None
    ping_rarely: bool


@dataclass(eq=False)
class _Replica:
    """The connection to one replica, with its health and the number of calls open on it."""

    channel: grpc.aio.Channel
    health: _Health = _Health.SILENT
    fault: str = ""
    open_calls: int = 0
    last_call: float = field(default_factory=lambda: -random.random())
    checking: asyncio.Task[None] | None = None

    @property
    def connected(self) -> bool:
        return self.channel.get_state() is grpc.ChannelConnectivity.READY

    @property
    def rank(self) -> _Health:
        # A connection that has dropped is known at once, without waiting for the next check.
        return _Health.DOWN if self.health is _Health.SERVING and not self.connected else self.health

    def check(self) -> asyncio.Task[None]:
        if self.checking is None or self.checking.done():
            self.checking = asyncio.create_task(self._check())
        return self.checking

    def call_ended(self, _: object) -> None:
        self.open_calls -= 1

    async def close(self) -> None:
        if self.checking:
            self.checking.cancel()
        await self.channel.close()

    async def _check(self) -> None:
        stub: Any = health_pb2_grpc.HealthStub(self.channel)
        try:
            answer = await stub.Check(health_pb2.HealthCheckRequest(), timeout=_ANSWER_SECONDS)
        except grpc.aio.AioRpcError as error:
            self.fault = error.details() or ""
            if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                self.health = _Health.SILENT
            else:
                # A server with no health service has answered all the same.
                answered = self.connected or error.code() is not grpc.StatusCode.UNAVAILABLE
                self.health = _Health.SERVING if answered else _Health.DOWN
        else:
            unwilling = answer.status == health_pb2.HealthCheckResponse.NOT_SERVING
            self.health = _Health.DOWN if unwilling else _Health.SERVING
            self.fault = "its health is NOT_SERVING" if unwilling else ""


class Replicas:
    """Balances calls over an address's replicas. Stubs take it in place of a channel.

    Await `ready` before a call. With `agents`, a call goes to the replica that has the fewest open. Otherwise
    calls stay with one replica while it serves. With no `certificates` there is no TLS.
    """

    def __init__(
        self, address: str, settings: Settings, certificates: Certificates | None, *, agents: bool = False
    ) -> None:
        self._address, self._settings, self._agents = address, settings, agents
        self._certificates = certificates
        self._endpoints: list[str] = []
        self._current: dict[_Route, _Replica] = {}
        self._retired: list[_Replica] = []
        # A name server that hangs must not take up the threads that the rest of the process shares.
        self._resolver = DaemonThreads()
        self._looking: asyncio.Task[None] | None = None
        self._watching: asyncio.Task[None] | None = None
        self._looked_up = self._used = -math.inf
        self._fault = ""

    @property
    def serving(self) -> int:
        return sum(replica.rank is _Health.SERVING for replica in self._current.values())

    async def ready(self) -> None:
        """Return once there is a replica to call, or raise NoReplica with the reason why there is none."""
        self._note_use()
        if self.serving:
            return
        # If the name server does not answer soon, try the replicas that are already known.
        await asyncio.wait([self._look_up()], timeout=_ANSWER_SECONDS if self._current else None)
        waiting = {replica.check() for replica in self._current.values()}
        while waiting and not self.serving:
            _, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
        if all(replica.health is _Health.DOWN for replica in self._current.values()):
            faults = {
                channels.explain(x.fault, self._address, self._settings) for x in self._current.values()
            }
            # "localhost" has two addresses. Prefer a specific cause to the mere "closed" of the other one.
            raise NoReplica(self._fault or min(faults, key=lambda x: "Failed to connect to remote host" in x))

    async def close(self) -> None:
        for task in filter(None, (self._watching, self._looking)):
            task.cancel()
        await asyncio.gather(*(replica.close() for replica in self._all()))

    def _method(self, shape: str, *description: Any, **codecs: Any) -> Any:
        def call(*request: Any, **options: Any) -> Any:
            self._note_use()
            replica = min(self._current.values(), key=self._preference)
            started = getattr(replica.channel, shape)(*description, **codecs)(*request, **options)
            replica.open_calls += 1
            replica.last_call = time.monotonic()
            started.add_done_callback(replica.call_ended)
            return started

        return call

    unary_unary = partialmethod(_method, "unary_unary")
    unary_stream = partialmethod(_method, "unary_stream")
    stream_unary = partialmethod(_method, "stream_unary")
    stream_stream = partialmethod(_method, "stream_stream")

    def _preference(self, replica: _Replica) -> tuple[float, ...]:
        if self._agents:
            return replica.rank, replica.open_calls, replica.last_call
        return replica.rank, -replica.last_call

    def _all(self) -> list[_Replica]:
        return [*self._current.values(), *self._retired]

    def _note_use(self) -> None:
        self._used = time.monotonic()
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._watch(), context=contextvars.Context())

    async def _watch(self) -> None:
        # Health checks are more frequent than keepalive pings, so a server that forbids frequent pings gets none.
        often = self._settings.keepalive_seconds / 4
        while any(x.open_calls for x in self._all()) or time.monotonic() - self._used < _IDLE_SECONDS:
            await asyncio.sleep(min(often, _CHECK_EVERY_SECONDS))
            if time.monotonic() - self._looked_up >= min(often, _LOOK_UP_EVERY_SECONDS):
                self._look_up()
            for replica in [x for x in self._retired if not x.open_calls]:
                self._retired.remove(replica)
                await replica.close()
            for replica in self._all():
                replica.check()
        for replica in self._current.values():
            replica.health = _Health.SILENT

    def _look_up(self) -> asyncio.Task[None]:
        if self._looking is None or self._looking.done():
            self._looked_up = time.monotonic()
            self._looking = asyncio.create_task(self._renew())
        return self._looking

    async def _renew(self) -> None:
        try:
            self._endpoints = await asyncio.get_running_loop().run_in_executor(
                self._resolver, channels.endpoints, self._address
            )
            self._fault = ""
        except (OSError, UnicodeError) as error:
            self._fault = f"its name was not found ({error})"
        pems = self._certificates.current() if self._certificates else None
        # Giving up on a frozen agent early is only of use when there is another to turn to.
        by_family = Counter(endpoint.startswith("[") for endpoint in self._endpoints)
        alone = max(by_family.values(), default=0) < 2
        routes = [_Route(endpoint, pems, self._agents and alone) for endpoint in self._endpoints]
        for route in [route for route in self._current if route not in routes]:
            self._retired.append(self._current.pop(route))
        for route in routes:
            if route not in self._current:
                channel = channels.dial(
                    self._address, route.endpoint, pems, self._settings, ping_rarely=route.ping_rarely
                )
                self._current[route] = _Replica(channel)
                self._current[route].check()
