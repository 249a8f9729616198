"""Who a request is from, and a client of the orchestrator that acts as them."""

from __future__ import annotations

from collections.abc import AsyncGenerator

from starlette.requests import Request

from crewline.client import Client, Event, Run
from crewline.client.connection import Connection
from crewline.gateway.guard import SAFE_METHODS
from crewline.gateway.sign_ins import SignIn, SignIns
from crewline.protocol.errors import Unauthenticated
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import run_pb2

_MAX_TOKEN_CHARACTERS = 1000


class ApiClient(Client):
    """A client that also takes the API's own requests, for what Client's methods do not offer."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._attach(connection)

    async def read_run(self, request: pb.GetRunRequest) -> tuple[Run, str]:
        """A run with the steps that the request selects, and the token of their next page."""
        response = await self.connection.call(lambda x: x.runs.GetRun, request)
        return Run.from_message(response.run), response.next_page_token

    def watch(self, request: pb.WatchRunRequest) -> AsyncGenerator[Event]:
        return self._watch(request)

    def watch_messages(self, request: pb.WatchRunRequest) -> AsyncGenerator[run_pb2.Event]:
        return self._watch_messages(request)


class Caller(ApiClient):
    """A client with one caller's token, on the gateway's shared channels. It needs no closing."""

    def __init__(self, request: Request, token: str) -> None:
        # gRPC raises on metadata that is not printable ASCII.
        if not (0 < len(token) <= _MAX_TOKEN_CHARACTERS and token.isascii() and token.isprintable()):
            raise Unauthenticated(
                "the token is missing or wrong", suggested_fix="Send 'Authorization: Bearer TOKEN'."
            )
        self.token = token
        self._sign_ins = sign_ins_of(request)
        super().__init__(request.app.state.connection.for_caller(token))

    async def identify(self) -> pb.GetCallerResponse:
        """The token's name and roles. One that the orchestrator no longer knows is signed out everywhere."""
        try:
            return await self.connection.call(lambda x: x.runs.GetCaller, pb.GetCallerRequest())
        except Unauthenticated:
            self._sign_ins.remove_token(self.token)
            raise


def caller_of(request: Request) -> Caller:
    """The bearer token's caller. A request that changes nothing may use a browser's sign-in instead."""
    may_use_cookie = "authorization" not in request.headers and request.method in SAFE_METHODS
    sign_in = sign_in_of(request) if may_use_cookie else None
    return Caller(request, sign_in.token if sign_in else bearer_token(request))


def bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def sign_ins_of(request: Request) -> SignIns:
    sign_ins: SignIns = request.app.state.sign_ins
    return sign_ins


def sign_in_of(request: Request) -> SignIn | None:
    return sign_ins_of(request).browsers.find(request.cookies.get(cookie_name(request), ""))


def cookie_name(request: Request) -> str:
    """Browsers share cookies between a host's ports, so the name has the port, or two gateways would share one."""
    name = f"crewline-{request.url.port}" if request.url.port else "crewline"
    # With this prefix, no other host of the same domain can set the cookie.
    return f"__Host-{name}" if uses_https(request) else name


def uses_https(request: Request) -> bool:
    """Whether the browser does, which may be to a proxy in front of the gateway."""
    proxied = f"https://{request.url.netloc.lower()}" == request.app.state.settings.console_url
    return proxied or request.url.scheme == "https"
