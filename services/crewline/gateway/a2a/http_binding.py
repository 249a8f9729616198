"""A2A over HTTP: the card, and the SDK's JSON-RPC and REST transports behind the gateway's checks."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Awaitable

from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import build_error_response
from a2a.server.routes import ServerCallContextBuilder, create_jsonrpc_routes, create_rest_routes
from a2a.utils import errors as a2a_errors
from a2a.utils.constants import A2A_JSON_MEDIA_TYPE, VERSION_HEADER
from a2a.utils.error_handlers import build_rest_error_payload
from google.protobuf.json_format import MessageToDict
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Match, Route
from starlette.types import Message

from crewline.gateway import catalogue, refusals
from crewline.gateway.a2a import addresses, card, values
from crewline.gateway.a2a.addresses import PATH
from crewline.gateway.a2a.calls import Call, describe
from crewline.gateway.a2a.handler import Handler
from crewline.gateway.callers import Caller, bearer_token
from crewline.gateway.http import bodies
from crewline.gateway.http.rpcs import BODY_SIZE
from crewline.protocol import payloads, status
from crewline.protocol.a2a import JSON
from crewline.protocol.errors import CrewlineError

_CARD_SECONDS = 60
_JSON_RPC_PATHS = (PATH, PATH + "/")
# JSON-RPC leaves this code to the server, and A2A does not use it.
_SERVER_ERROR = -32000


class _Contexts(ServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        version = request.headers.get(VERSION_HEADER) or request.query_params.get(VERSION_HEADER, "")
        call: Call = request.scope["a2a_call"]
        return call.context({VERSION_HEADER: version})


_ROUTES = [
    *(route for path in _JSON_RPC_PATHS for route in create_jsonrpc_routes(Handler(), path, _Contexts())),
    # The SDK also mounts them below a tenant's name. Crewline has no tenants.
    *(x for x in create_rest_routes(Handler(), _Contexts(), path_prefix=PATH) if isinstance(x, Route)),
]


async def serve_card(request: Request) -> Response:
    """With a token, this is the extended card."""
    has_token = "authorization" in request.headers
    offers = await catalogue.everything(Caller(request, bearer_token(request))) if has_token else []
    body = payloads.dump(MessageToDict(card.card(addresses.of_http_caller(request), offers))).encode()
    headers = {
        "etag": f'"{hashlib.sha256(body).hexdigest()[:32]}"',
        "cache-control": f"private, max-age={_CARD_SECONDS}",
        "vary": "authorization",
    }
    if request.headers.get("if-none-match") == headers["etag"]:
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type=JSON)


async def serve_call(request: Request) -> Response:
    try:
        call = await Call.of(Caller(request, bearer_token(request)), addresses.of_http_caller(request))
        body = await bodies.read(request, BODY_SIZE)
        values.check_count_in_json(body)
    except CrewlineError as error:
        return _refusal(request, error)
    if body and bodies.media_type(request) not in ("", JSON, A2A_JSON_MEDIA_TYPE):
        problem = (
            f"Content-Type must be {JSON} or {A2A_JSON_MEDIA_TYPE}. With curl, use --json in place of -d."
        )
        return _a2a_error(request, a2a_errors.ContentTypeNotSupportedError(problem))

    async def receive_body() -> Message:
        return {"type": "http.request", "body": body}

    for route in _ROUTES:
        match, found = route.matches(request.scope)
        if match is Match.FULL:
            inner = Request({**request.scope, **found, "a2a_call": call}, receive_body)
            response = await _unless_client_leaves(request, route.endpoint(inner))
            if call.refusal:
                return _refusal(
                    request, call.refusal, (await inner.json()).get("id") if _is_json_rpc(request) else None
                )
            # This stops nginx from holding a stream's events back.
            response.headers["x-accel-buffering"] = "no"
            return response
    return _a2a_error(request, a2a_errors.MethodNotFoundError("A2A has no such operation"))


async def _unless_client_leaves(request: Request, work: Awaitable[Response]) -> Response:
    """A blocking call may wait for days. It must stop when its client has gone, while the run goes on."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


def _is_json_rpc(request: Request) -> bool:
    return request.scope["path"] in _JSON_RPC_PATHS


def _a2a_error(request: Request, error: a2a_errors.A2AError) -> Response:
    if _is_json_rpc(request):
        return JSONResponse(build_error_response(None, error))
    payload = build_rest_error_payload(error)
    return JSONResponse(payload, payload["error"]["code"], media_type=A2A_JSON_MEDIA_TYPE)


def _refusal(request: Request, error: CrewlineError, call_id: object = None) -> Response:
    """An error that A2A has no type for, with its HTTP status, in the transport's own form."""
    code, message = refusals.http_status(error), describe(error)
    details = [
        {"@type": f"type.googleapis.com/{x.DESCRIPTOR.full_name}", **MessageToDict(x)}
        for x in status.details_of(error)
    ]
    headers = {"www-authenticate": "Bearer"} if code == 401 else None
    if _is_json_rpc(request):
        body = {
            "jsonrpc": "2.0",
            "id": call_id,
            "error": {"code": _SERVER_ERROR, "message": message, "data": details},
        }
        return JSONResponse(body, code, headers)
    name = refusals.body_of(error)["code"].upper()
    return JSONResponse(
        {"error": {"code": code, "status": name, "message": message, "details": details}}, code, headers
    )
