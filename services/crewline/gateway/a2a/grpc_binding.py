"""A2A over gRPC: the SDK's servicer, behind the gateway's checks."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

import grpc
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers.grpc_handler import GrpcHandler, GrpcServerCallContextBuilder
from a2a.types import a2a_pb2 as a2a
from a2a.utils.constants import PROTOCOL_VERSION_1_0
from a2a.utils.errors import A2AError
from a2a.utils.version_validator import validate_version
from google.protobuf.message_factory import GetMessageClass
from opentelemetry import trace
from starlette.applications import Starlette
from starlette.requests import Request

from crewline.gateway.a2a import addresses
from crewline.gateway.a2a.calls import Call
from crewline.gateway.a2a.grpc_port import Counting
from crewline.gateway.a2a.handler import Handler
from crewline.gateway.callers import Caller, bearer_token
from crewline.protocol import status
from crewline.protocol.errors import CrewlineError
from crewline.transport import telemetry

_SERVICE = a2a.DESCRIPTOR.services_by_name["A2AService"]
_METHODS = {f"/{_SERVICE.full_name}/{method.name}": method for method in _SERVICE.methods}


class _Servicer(GrpcHandler, GrpcServerCallContextBuilder):
    """For one call."""

    def __init__(self, call: Call, metadata: dict[str, str]) -> None:
        super().__init__(Handler(), self)
        self._call, self._context = call, call.context(metadata)

    def build(self, context: Any) -> ServerCallContext:
        return self._context

    async def abort_context(self, error: A2AError, context: Any) -> None:
        if self._call.refusal:
            await status.refuse(context, self._call.refusal)
        await super().abort_context(error, context)


async def find_handler(app: Starlette, details: Any, counting: Counting) -> Any:
    """A call's handler. A caller with no valid token gets one that refuses without reading the request."""
    if (method := _METHODS.get(details.method)) is None:
        return None
    metadata = {key: value for key, value in details.invocation_metadata or () if isinstance(value, str)}
    headers = [(b"authorization", metadata.get("authorization", "").encode())]
    request = Request({"type": "http", "app": app, "headers": headers})
    try:
        where = addresses.of_grpc_caller(app.state.settings, app.state.a2a_listening)
        call = await Call.of(Caller(request, bearer_token(request)), where)
    except CrewlineError as error:
        return _refusing(partial(status.refuse, error=error))
    servicer = _Servicer(call, metadata)
    try:
        await _check_version(servicer.build(None))
    except A2AError as error:
        return _refusing(partial(servicer.abort_context, error))
    operation = getattr(servicer, method.name)

    async def serve(message: Any, context: Any) -> Any:
        parent = telemetry.propagator.extract(metadata)
        with (
            counting(),
            telemetry.span(details.method[1:], {"rpc.system": "grpc"}, trace.SpanKind.SERVER, parent),
        ):
            if not method.server_streaming:
                return await operation(message, context)
            async with aclosing(operation(message, context)) as updates:
                async for update in updates:
                    await context.write(update)
            return None

    handler: Any = (
        grpc.unary_stream_rpc_method_handler
        if method.server_streaming
        else grpc.unary_unary_rpc_method_handler
    )
    return handler(
        serve,
        GetMessageClass(method.input_type).FromString,
        GetMessageClass(method.output_type).SerializeToString,
    )


@validate_version(PROTOCOL_VERSION_1_0)
async def _check_version(context: ServerCallContext) -> None:
    """The SDK makes this check itself only over HTTP."""


def _refusing(abort: Callable[[Any], Awaitable[None]]) -> Any:
    async def refuse(requests: Any, context: Any) -> None:
        await abort(context)

    return grpc.stream_stream_rpc_method_handler(refuse)
