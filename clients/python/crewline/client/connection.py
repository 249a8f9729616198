"""The channel to the orchestrator: finding it, finding it again, and turning its statuses into errors."""

from __future__ import annotations

import asyncio
import copy
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from crewline import local
from crewline.config import variables
from crewline.config.settings import Settings, read_token
from crewline.files import disks
from crewline.protocol import bundles, errors, status
from crewline.transport import channels
from crewline.transport.balancing import NoReplica, Replicas
from crewline.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from crewline.v1.session_pb2_grpc import SessionServiceStub
from crewline.v1.values_pb2 import FileChunk
from crewline.v1.workspace_pb2 import UploadRequest
from crewline.v1.workspace_pb2_grpc import WorkspaceServiceStub

_Reply = TypeVar("_Reply")

# Planning may have to start agents and wait for a preview.
_CALL_SECONDS = 300
_FIRST_CONTACT_SECONDS = 2


@dataclass(frozen=True)
class Stubs:
    address: str
    channel: Replicas
    runs: OrchestratorServiceStub
    sessions: SessionServiceStub
    files: WorkspaceServiceStub
    wants_environment: bool


@dataclass
class _Channels:
    """Those of one event loop. gRPC ties a channel to the loop that opened it."""

    stubs: Stubs | None = None
    opened: list[Replicas] = field(default_factory=list)
    locating: asyncio.Lock = field(default_factory=asyncio.Lock)


class Connection:
    """Used by Client and by the gateway. It is not part of the documented API."""

    def __init__(self, settings: Settings, patience: float) -> None:
        self.settings = settings
        self._patience = patience
        self._channels: dict[asyncio.AbstractEventLoop, _Channels] = {}
        self._answered = False
        self._token = ""
        self._is_for_caller = False

    def for_caller(self, token: str) -> Connection:
        """The same channels, for someone else's calls. They carry neither this process's token nor its variables."""
        other = copy.copy(self)
        other._token, other._is_for_caller, other._answered = token, True, True
        return other

    def metadata(self) -> tuple[tuple[str, str], ...]:
        if not (self._token or self._is_for_caller):
            self._token = self._read_token()
        return channels.call_metadata(self._token)

    async def call(
        self,
        method: Callable[[Stubs], grpc.aio.UnaryUnaryMultiCallable[Any, _Reply]],
        request: object,
    ) -> _Reply:
        """Send until an answer comes. A command must have a request id, or it might be applied twice."""

        async def send(stubs: Stubs) -> _Reply:
            wanted = stubs.wants_environment and not self._is_for_caller
            environment = [(variables.METADATA_KEY, variables.pack())] if wanted else []
            return await method(stubs)(
                request, metadata=(*self.metadata(), *environment), timeout=_CALL_SECONDS
            )

        return await self.persist(send)

    async def upload(self, chunks: Callable[[], Iterable[FileChunk]]) -> str:
        """Store files, and return their snapshot's id. `chunks` is called again if the stream is cut."""

        async def send(stubs: Stubs) -> str:
            stream = stubs.files.Upload(metadata=self.metadata())
            try:
                # A stream that takes no more has ended, and its reply tells why.
                with suppress(grpc.aio.AioRpcError, asyncio.InvalidStateError):
                    for chunk in bundles.pack(chunks()):
                        await stream.write(UploadRequest(chunk=chunk))
                    await stream.done_writing()
                return (await stream).snapshot_id
            finally:
                stream.cancel()

        return await self.persist(send)

    async def persist(self, work: Callable[[Stubs], Awaitable[_Reply]], *, revive: bool = True) -> _Reply:
        """Do `work`, again and again while the orchestrator is away, for as long as patience lasts.

        Without `revive`, a local stack that was stopped on purpose is waited for but not started.
        """
        await onto_loop()
        away_since = None
        while True:
            stubs = await self._locate(again=away_since is not None, revive=revive)
            try:
                await stubs.channel.ready()
                self._answered |= stubs.channel.serving > 0
                reply = await work(stubs)
            except (grpc.aio.AioRpcError, NoReplica) as failure:
                error = _translate(failure, stubs.address)
                away_since = away_since or time.monotonic()
                patience = self._patience if self._answered else min(self._patience, _FIRST_CONTACT_SECONDS)
                if not isinstance(error, errors.Unreachable) or time.monotonic() - away_since >= patience:
                    raise error from None
                await asyncio.sleep(0.2)
            else:
                self._answered = True
                return reply

    async def pause_if_lost(self, failure: grpc.aio.AioRpcError) -> None:
        """Raise a stream's refusal. If the stream was only cut, wait a moment before it is opened again."""
        stubs = self._of_this_loop().stubs
        error = _translate(failure, stubs.address if stubs else "")
        if not isinstance(error, errors.Unreachable):
            raise error from None
        await asyncio.sleep(0.2)

    async def close(self) -> None:
        own = self._channels.pop(asyncio.get_running_loop(), None)
        await asyncio.gather(*(channel.close() for channel in (own.opened if own else ())))

    def _of_this_loop(self) -> _Channels:
        loop = asyncio.get_running_loop()
        if loop not in self._channels:
            for closed in [other for other in list(self._channels) if other.is_closed()]:
                self._channels.pop(closed, None)
            self._channels[loop] = _Channels()
        return self._channels[loop]

    async def _locate(self, *, again: bool, revive: bool) -> Stubs:
        settings, home, own = self.settings, self.settings.home, self._of_this_loop()
        async with own.locating:
            if self._is_for_caller:
                # A gateway outlives many stacks, and another program may have the last one's port by now.
                again = revive = True
            if own.stubs and (settings.address or not again):
                return own.stubs
            address, personal = settings.address, False
            if address is None:
                info = local.find_stack(home) if own.stubs else None
                if info is None and own.stubs and not (revive or local.crashed(home)):
                    return own.stubs
                with disks.writing_to(home):
                    info = info or await local.ensure_stack(settings)
                address = info.address.replace("0.0.0.0", "localhost").replace("[::]", "localhost")
                settings, personal = settings if info.tls else settings.without_tls(), info.personal
                self._answered = True
            if own.stubs is None or own.stubs.address != address:
                channel: Any = Replicas(address, settings, channels.certificates_for(address, settings))
                own.opened.append(channel)
                stubs = (
                    OrchestratorServiceStub(channel),
                    SessionServiceStub(channel),
                    WorkspaceServiceStub(channel),
                )
                own.stubs = Stubs(address, channel, *stubs, wants_environment=personal)
                # A call may be about to fail on the channel before this one, but none is left on an older one.
                if len(own.opened) > 2:
                    await own.opened.pop(0).close()
            return own.stubs

    def _read_token(self) -> str:
        settings = self.settings
        if settings.given_token() or settings.address is None:
            return settings.client_token()
        # The home's token opens this machine's stack, so it is not shown to another host.
        file = settings.home / "token"
        return read_token(file) if channels.is_loopback(settings.address) and file.exists() else ""


async def onto_loop() -> None:
    """Comes before a method's first use of the event loop.

    Up to here, SyncClient runs the method in its caller's thread, where an argument may read a Django database.
    """
    await asyncio.sleep(0)


def id_or_random(request_id: str) -> str:
    return request_id or uuid.uuid4().hex


async def check_health(stubs: Stubs) -> None:
    health: Any = health_pb2_grpc.HealthStub(cast(grpc.Channel, stubs.channel))
    await health.Check(health_pb2.HealthCheckRequest(), timeout=10)


def _translate(error: grpc.aio.AioRpcError | NoReplica, address: str) -> errors.CrewlineError:
    if isinstance(error, NoReplica):
        return errors.Unreachable(f"no answer from the orchestrator at {address}: {error}")
    if refusal := status.from_rpc_error(error):
        return refusal
    if status.is_connection_failure(error):
        return errors.Unreachable(f"no answer from the orchestrator at {address}: {error.details()}")
    return errors.CrewlineError(f"{address} answered {error.code().name}: {error.details()}")
