"""Keeps other sites' pages from driving the gateway or reading from it."""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEALTH_PATH = "/healthz"
SAFE_METHODS = ("GET", "HEAD")

# A response that sets one of these itself keeps its own.
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    # With no-referrer, browsers would send "Origin: null" with the console's own forms.
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    """Checks each request's Host and Origin, and adds the security headers to each response."""

    def __init__(self, app: ASGIApp, hosts: Sequence[str], console_url: str | None) -> None:
        self._app = app
        self._console_url = console_url
        self._hosts = {"localhost", *(host.lower() for host in hosts)}
        if console_url:
            self._hosts.add(urlsplit(console_url).hostname or "")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(scope)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        # A hostile site can point a name of its own at 127.0.0.1. Its requests then carry that name.
        if scope["path"] != HEALTH_PATH and not self._answers_to(host):
            text = (
                "This gateway does not answer to that host name. Set CREWLINE_CONSOLE_URL to its address.\n"
            )
            return PlainTextResponse(text, 403)
        own = (None, f"{scope['scheme']}://{host}", self._console_url)
        is_foreign = headers.get("origin") not in own or headers.get("sec-fetch-site", "").endswith("-site")
        if is_foreign and scope.get("method") not in SAFE_METHODS:
            return PlainTextResponse("This request came from another site's page.\n", 403)
        return None

    def _answers_to(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            is_known = name in self._hosts or f"*.{name.partition('.')[2]}" in self._hosts
            return is_known or ipaddress.ip_address(name).is_loopback
        except ValueError:
            return False
