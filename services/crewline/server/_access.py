"""Who is calling, and whether they may."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import grpc

from crewline.protocol import status
from crewline.protocol.errors import CrewlineError, PermissionDenied, Unauthenticated
from crewline.server._handlers import Behaviour, Context, wrapped
from crewline.server._keyring import Keyring, Principal
from crewline.server._observer import count_refusal
from crewline.server._roles import role_needed
from crewline.transport import credentials

_RECHECK_SECONDS = 1

_caller: ContextVar[Principal] = ContextVar("caller")


def caller() -> str:
    """The name of the token that the current RPC carries."""
    return _caller.get().name


def callers_roles() -> list[credentials.Role]:
    """Each role that the current RPC's token has or includes."""
    return [role for role in credentials.Role if any(x.includes(role) for x in _caller.get().roles)]


class AccessControl(grpc.aio.ServerInterceptor):
    """Refuses each RPC whose bearer token is unknown or lacks the role. Health checks need no token."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], details: Any
    ) -> Any:
        handler = await continuation(details)
        method = details.method.lstrip("/")
        if handler is None or method.startswith("grpc.health."):
            return handler
        scheme, _, token = dict(details.invocation_metadata or ()).get("authorization", "").partition(" ")
        admit = partial(self._admit, token if scheme == "Bearer" else "", method)
        try:
            principal = admit()
        except CrewlineError as error:
            return _refusing(method, error)
        if not method.startswith("crewline."):
            return handler
        if principal.name != credentials.OWNER and (handler.request_streaming or handler.response_streaming):
            handler = wrapped(handler, partial(_while_admitted, admit))
        return wrapped(handler, partial(_called_by, principal))

    def _admit(self, token: str, method: str) -> Principal:
        principal, needed = self._keyring.principal(token), role_needed(method)
        if principal is None:
            raise Unauthenticated(
                "the token is missing, wrong or revoked",
                suggested_fix="Set CREWLINE_TOKEN, or send 'authorization: Bearer TOKEN'. "
                "On the server, `crewline token` prints one and `crewline token list` checks the named ones.",
            )
        if not any(role.includes(needed) for role in principal.roles):
            raise PermissionDenied(
                f"{method.rpartition('/')[2]} needs the role {needed}; "
                f"the token {principal.name} has {', '.join(principal.roles)}",
                suggested_fix=f"On the server, `crewline token add NAME --role {needed}` makes such a token.",
            )
        return principal


def _called_by(principal: Principal, behaviour: Behaviour) -> Behaviour:
    async def called(request: Any, context: Context) -> Any:
        _caller.set(principal)
        return await behaviour(request, context)

    return called


def _while_admitted(admit: Callable[[], Principal], behaviour: Behaviour) -> Behaviour:
    """End a stream when its token is revoked or loses the role, since it may stay open for days."""

    async def revocation(cut: asyncio.Timeout) -> CrewlineError:
        try:
            while True:
                admit()
                await asyncio.sleep(_RECHECK_SECONDS)
        except CrewlineError as error:
            cut.reschedule(0)
            return error

    async def guarded(request: Any, context: Context) -> Any:
        try:
            async with asyncio.timeout(None) as cut:
                guard = asyncio.create_task(revocation(cut))
                try:
                    return await behaviour(request, context)
                finally:
                    guard.cancel()
        except TimeoutError:
            if not cut.expired():
                raise
        return await status.refuse(context, guard.result())

    return guarded


def _refusing(method: str, error: CrewlineError) -> Any:
    async def refusing(request: Any, context: Context) -> None:
        count_refusal(method, status.status_code(error))
        await status.refuse(context, error)

    # The handler has no deserializer, so an unauthenticated caller's message is never parsed.
    return grpc.stream_stream_rpc_method_handler(refusing)
