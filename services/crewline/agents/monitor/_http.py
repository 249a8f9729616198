"""The HTTP check: a GET, of whose response only the head is read."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import ssl

import httpx

from ._routes import Router
from ._targets import Target, Unhealthy, Unreachable, target_at

_MAX_REDIRECTS = 10


def prepare_http() -> ssl.SSLContext:
    """Loads the authorities, and the modules that httpx leaves until its first request and so its latency."""
    for module in ("httpcore", "anyio._backends._asyncio"):
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    return httpx.create_ssl_context()


async def check_http(target: Target, router: Router, trust: ssl.SSLContext) -> str:
    """The answer of a healthy target. Raises Unhealthy."""
    for _ in range(_MAX_REDIRECTS + 1):
        response = await router.reach(target, functools.partial(_get, target, trust))
        answer = f"HTTP {response.status_code}"
        if response.is_success:
            return answer
        if not response.has_redirect_location:
            phrase = httpx.codes.get_reason_phrase(response.status_code)
            raise Unhealthy(f"it answered {answer} {phrase}".strip(), answer)
        target = _redirected(target, response.headers["location"], answer)
    raise Unhealthy(f"it redirects more than {_MAX_REDIRECTS} times", answer)


def _redirected(target: Target, location: str, answer: str) -> Target:
    try:
        new = target_at(target.url.join(location))
    except (ValueError, httpx.InvalidURL):
        raise Unhealthy("it redirects to something that is not an HTTP address", answer) from None
    if new.is_grpc:
        raise Unhealthy("it redirects to something that is not an HTTP address", answer)
    if new.host != target.host:
        raise Unhealthy(f"it redirects to another host, {new.host[:253]}, which is not followed", answer)
    same = (new.port, new.is_secure) == (target.port, target.is_secure)
    upgrade = (target.port, new.port, new.is_secure) == (80, 443, True)
    return target_at(new.url.copy_with(userinfo=target.url.userinfo if same or upgrade else b""))


async def _get(target: Target, trust: ssl.SSLContext, address: str | None) -> httpx.Response:
    url = target.url.copy_with(host=address) if address else target.url
    try:
        client = httpx.AsyncClient(verify=trust, trust_env=address is None, timeout=None)
    except (ImportError, ValueError, httpx.InvalidURL):
        raise Unreachable("the proxy variables name something other than an HTTP or HTTPS proxy") from None
    try:
        async with (
            client,
            client.stream(
                "GET",
                url,
                headers={"Host": target.url.netloc.decode(), "User-Agent": "crewline-monitor"},
                extensions={"sni_hostname": target.host} if address else {},
            ) as response,
        ):
            return response
    except (httpx.ConnectError, ssl.SSLError) as error:
        raise Unreachable(_connection_fault(error)) from None
    except httpx.ProxyError:
        raise Unreachable("the proxy would not connect to it") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError):
        # The library's own message quotes what the server sent.
        raise Unhealthy("it took the connection, but gave no valid HTTP response") from None


def _connection_fault(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its TLS certificate was rejected: {cause.verify_message}"
        if isinstance(cause, ssl.SSLError):
            return f"the TLS handshake failed ({cause.reason})"
        if isinstance(cause, OSError) and cause.errno and cause.errno > 0:
            return f"could not connect: {os.strerror(cause.errno).lower()}"
        cause = (
            cause.exceptions[0] if isinstance(cause, ExceptionGroup) else cause.__cause__ or cause.__context__
        )
    return "could not connect"
