"""Who is calling, and whether they may."""

from __future__ import annotations

import hmac
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

import grpc

from crewline.protocol import status
from crewline.protocol.errors import CrewlineError, Unauthenticated
from crewline.server._edge import count_refusal
from crewline.server._handlers import Behaviour, Context, wrapped

_caller: ContextVar[str] = ContextVar("caller")


def caller() -> str:
    """The name of the token that the current RPC carries."""
    return _caller.get()


class Access(grpc.aio.ServerInterceptor):
    def __init__(self, token: str) -> None:
        self._expected = f"Bearer {token}".encode()

    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], details: Any
    ) -> Any:
        handler = await continuation(details)
        method = details.method.lstrip("/")
        if handler is None or method.startswith("grpc.health."):
            return handler
        metadata = dict(details.invocation_metadata or ())
        if not hmac.compare_digest(metadata.get("authorization", "").encode(), self._expected):
            error = Unauthenticated(
                "the token is missing or wrong",
                suggested_fix="Send 'authorization: Bearer TOKEN'. `crewline token` prints it on the server.",
            )
            return _refusing(method, error)
        if not method.startswith("crewline."):
            return handler
        return wrapped(handler, lambda behaviour: _called_by("admin", behaviour))


def _called_by(name: str, behaviour: Behaviour) -> Behaviour:
    async def called(request: Any, context: Context) -> Any:
        _caller.set(name)
        return await behaviour(request, context)

    return called


def _refusing(method: str, error: CrewlineError) -> Any:
    async def refusing(request: Any, context: Context) -> None:
        count_refusal(method, status.status_code(error))
        await status.refuse(context, error)

    # With no deserializer, a stranger's message is never parsed.
    return grpc.stream_stream_rpc_method_handler(refusing)
