"""Every unary RPC over the Connect protocol. The routes and the messages come from the protos' descriptors."""

from __future__ import annotations

import asyncio
import re
import struct
from functools import partial
from operator import attrgetter
from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from starlette.requests import Request
from starlette.responses import Response

from crewline.client.connection import id_or_random
from crewline.gateway import refusals
from crewline.gateway.callers import caller_of
from crewline.gateway.http import bodies, proto_json, queries
from crewline.gateway.refusals import HttpRefusal
from crewline.protocol import limits, payloads
from crewline.protocol.errors import ParameterInvalid, suggest
from crewline.v1 import orchestrator_pb2, session_pb2, workspace_pb2

_JSON, _PROTO = "application/json", "application/proto"
# Parameters and context at their largest, with room for the escapes of JSON within JSON.
BODY_SIZE = limits.Limit("request size", 3 * limits.PAYLOAD.value, "48 MiB", limits.PAYLOAD.suggested_fix)
# By the name of each one's stub in the client's `Stubs`.
SERVICES = {
    "runs": orchestrator_pb2.DESCRIPTOR.services_by_name["OrchestratorService"],
    "sessions": session_pb2.DESCRIPTOR.services_by_name["SessionService"],
    "files": workspace_pb2.DESCRIPTOR.services_by_name["WorkspaceService"],
}


async def _serve(stub: str, method: MethodDescriptor, request: Request) -> Response:
    seconds = _timeout(request)
    try:
        async with asyncio.timeout(seconds):
            return await _call(stub, method, request)
    except TimeoutError:
        raise HttpRefusal(
            504,
            "deadline_exceeded",
            "no answer came within Connect-Timeout-Ms",
            "A command may still have been carried out. Give it a requestId, and it is safe to send again.",
        ) from None


async def _call(stub: str, method: MethodDescriptor, request: Request) -> Response:
    caller, media_type = caller_of(request), bodies.media_type(request) or _JSON
    if media_type not in (_JSON, _PROTO):
        problem = f"Content-Type must be {_JSON} or {_PROTO}; with curl, use --json in place of -d"
        raise HttpRefusal(415, "invalid_argument", problem)
    queries.check_names(request, "plain")
    plain = queries.flag(request, "plain")
    if not bodies.is_small(request):
        await caller.identify()
    body = await bodies.read(request, BODY_SIZE)
    message = await bodies.off_loop_if_large(len(body), partial(_parse, body, method, media_type, plain))
    # The connection sends a call again if its answer is lost. In a list's request, the id is a filter.
    if "request_id" in method.input_type.fields_by_name and not method.name.startswith("List"):
        message.request_id = id_or_random(message.request_id)
    reply: Message = await caller.connection.call(attrgetter(f"{stub}.{method.name}"), message)
    if media_type == _PROTO:
        return Response(reply.SerializeToString(), media_type=_PROTO)
    text = await bodies.off_loop_if_large(reply.ByteSize(), partial(proto_json.dump, reply, plain=plain))
    return Response(text, media_type=_JSON)


def _parse(body: bytes, method: MethodDescriptor, media_type: str, plain: bool) -> Any:
    message = message_factory.GetMessageClass(method.input_type)()
    if media_type == _JSON:
        proto_json.parse(body, message, plain=plain)
        return message
    try:
        return message.FromString(body)
    except DecodeError:
        raise ParameterInvalid(f"the body is not a {method.input_type.full_name}") from None


def _timeout(request: Request) -> float | None:
    text = request.headers.get("connect-timeout-ms")
    if text is not None and not re.fullmatch(r"[0-9]{1,10}", text):
        raise ParameterInvalid("Connect-Timeout-Ms must be a whole number of at most 10 digits")
    return None if text is None else int(text) / 1000


async def _refuse_other(service: ServiceDescriptor, request: Request) -> Response:
    name = request.path_params["method"][:100]
    if name not in service.methods_by_name:
        problem = f"{service.name} has no method {name!r}{suggest(name, service.methods_by_name)}"
        raise HttpRefusal(404, "unimplemented", problem)
    problem = (
        f"{name} is a stream; over HTTP, use GET /runs/RUN/events, GET /snapshots/ID.zip or POST /snapshots"
    )
    refusal = HttpRefusal(501, "unimplemented", problem)
    if not (media_type := bodies.media_type(request)).startswith("application/connect+"):
        raise refusal
    # A streaming client reads an error only from a stream's last message, which is flagged with a 2.
    last = payloads.dump({"error": refusals.body_of(refusal)}).encode()
    return Response(struct.pack(">BI", 2, len(last)) + last, media_type=media_type)


ROUTES = [
    *(
        bodies.post(f"/{service.full_name}/{method.name}", partial(_serve, stub, method))
        for stub, service in SERVICES.items()
        for method in service.methods
        if not (method.client_streaming or method.server_streaming)
    ),
    *(bodies.post(f"/{x.full_name}/{{method}}", partial(_refuse_other, x)) for x in SERVICES.values()),
]
