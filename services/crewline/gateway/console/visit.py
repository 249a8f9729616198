"""One request for a page: who it is from, what they sent, and the ways to answer."""

from __future__ import annotations

import hashlib
import hmac
import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from crewline.gateway import refusals
from crewline.gateway.callers import Caller, bearer_token, sign_in_of
from crewline.gateway.console import rendering
from crewline.gateway.console.rendering import url
from crewline.gateway.guard import SAFE_METHODS
from crewline.gateway.sign_ins import SignIn
from crewline.protocol import limits
from crewline.protocol.errors import CrewlineError, NotFound, PermissionDenied, Unauthenticated
from crewline.v1 import orchestrator_pb2 as pb

# The script sends this when it refreshes a page. Its value is the version that the page shows.
_REFRESH_HEADER = "crewline-version"
_MAX_COUNTED_WAITS = 9
_MAX_FIELDS = 5000


@dataclass
class Visit:
    """What a page's function is given. Templates see it as `visit`."""

    request: Request
    client: Caller
    name: str
    """The token's name."""
    roles: Sequence[str]
    sign_in: SignIn | None
    """None for a request with a bearer token."""
    form: FormData

    def may(self, role: str) -> bool:
        """Pages use it to hide what would be refused. The orchestrator decides."""
        return role in self.roles

    def path(self, name: str) -> str:
        return str(self.request.path_params[name])

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "")

    def field(self, name: str) -> str:
        """A form field's text, with the line ends that were typed: browsers send each as CR LF."""
        value = self.form.get(name)
        return value.replace("\r\n", "\n") if isinstance(value, str) else ""

    @property
    def is_post(self) -> bool:
        return self.request.method == "POST"

    @property
    def is_refresh(self) -> bool:
        """Whether the script asks, for a page that is already open."""
        return _REFRESH_HEADER in self.request.headers

    @property
    def request_id(self) -> str:
        """For a command. It repeats only if the same person sends the same copy of a form with the same content."""
        if not self.field("_nonce"):
            return ""
        sent = [self.name, str(self.request.url), [(name, str(x)) for name, x in self.form.multi_items()]]
        return "console-" + hashlib.sha256(json.dumps(sent).encode()).hexdigest()[:32]

    def already_shows(self, version: object) -> bool:
        """Whether this is a refresh of a page that has this version. If so, answer with `unchanged()`."""
        return self.request.headers.get(_REFRESH_HEADER) == str(version)

    async def render(self, template: str, status: int = 200, /, **context: Any) -> Response:
        request = pb.ListWaitsRequest(page_size=_MAX_COUNTED_WAITS)
        waits = await self.client.connection.call(lambda x: x.runs.ListWaits, request)
        waiting = f"{len(waits.waits) or ''}{'+' if waits.next_page_token else ''}"
        return self._render(template, status, waiting, context)

    def render_error(self, error: CrewlineError) -> Response:
        return self._render("error.html", refusals.http_status(error), "", {"error": error})

    def redirect(self, address: str, notice: str = "", kind: str = "done") -> Response:
        """The next page shows the notice once. Its `kind` is done, warning or problem."""
        if notice and self.sign_in:
            self.sign_in.notice = kind, notice
        return RedirectResponse(address, 303)

    def _render(self, template: str, status: int, waiting: str, context: dict[str, Any]) -> Response:
        notice = None
        if self.sign_in and not self.is_refresh:
            notice, self.sign_in.notice = self.sign_in.notice, None
        shared = {"visit": self, "waiting": waiting, "notice": notice, "nonce": secrets.token_hex(8)}
        return rendering.render(template, status, **shared, **context)


def unchanged() -> Response:
    return Response(status_code=204)


def page(
    path: str,
    show: Callable[[Visit], Awaitable[Response]],
    methods: Sequence[str] = ("GET",),
    max_body_size: int = limits.PAYLOAD.value,
) -> Route:
    """A route for signed-in people. A POST has passed the CSRF check, and an error becomes an error page."""

    async def endpoint(request: Request) -> Response:
        visit = None
        try:
            visit = await _identify(request)
            if request.method in SAFE_METHODS:
                return await show(visit)
            async with request.form(max_fields=_MAX_FIELDS, max_part_size=max_body_size) as visit.form:
                _check_csrf_token(visit)
                return await show(visit)
        except Unauthenticated:
            return _ask_to_sign_in(request)
        except CrewlineError as error:
            if visit:
                return visit.render_error(error)
            return rendering.render("error.html", refusals.http_status(error), error=error, visit=None)

    return Route(path, endpoint, methods=list(methods), max_body_size=max_body_size)


async def not_found(request: Request, _: Exception) -> Response:
    error = NotFound("there is nothing at this address")
    if "text/html" in request.headers.get("accept", ""):
        return rendering.render("error.html", 404, error=error, visit=None)
    return await refusals.as_json(request, error)


async def _identify(request: Request) -> Visit:
    sign_in = None if bearer_token(request) else sign_in_of(request)
    client = Caller(request, sign_in.token if sign_in else bearer_token(request))
    caller = await client.identify()
    return Visit(request, client, caller.name, caller.roles, sign_in, FormData())


def _check_csrf_token(visit: Visit) -> None:
    sent = visit.field("_csrf").encode(errors="replace")
    if visit.sign_in and not hmac.compare_digest(sent, visit.sign_in.csrf_token.encode()):
        raise PermissionDenied(
            "this form is from an earlier sign-in, so nothing was done",
            suggested_fix="Go back, reload the page and send it again.",
        )


def _ask_to_sign_in(request: Request) -> Response:
    if _REFRESH_HEADER in request.headers or bearer_token(request):
        return Response(status_code=401, headers={"www-authenticate": "Bearer"})
    if request.method in SAFE_METHODS:
        here = f"{request.scope['raw_path'].decode('latin-1')}?{request.url.query}".removesuffix("?")
        return RedirectResponse(url("sign-in", next=here), 303)
    sent_from = request.headers.get("referer", "").split("/", 3)[3:]
    return RedirectResponse(url("sign-in", next=f"/{''.join(sent_from)}", unsent=1), 303)
