"""The HTTP clients for a remote agent, which guard each request and bound each reply."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Mapping

import httpx

from crewline.protocol.errors import SkillError
from crewline.protocol.limits import Limit
from crewline.transport import telemetry

from ._errors import INVALID_REPLY, REFUSED, Refusal
from ._origins import Origin, Origins

CONNECT_SECONDS = 10
# Servers close idle connections after 2 s or more. A message that met that close would have an unknown outcome.
_KEEP_ALIVE_SECONDS = 1


def guarded_client(
    name: str,
    origins: Origins,
    credentials: Callable[[], Mapping[str, str]],
    may_reach: Callable[[httpx.URL], bool],
    limit: Limit,
) -> httpx.AsyncClient:
    """httpx calls both hooks for each redirect too."""

    async def before(request: httpx.Request) -> None:
        if not may_reach(request.url):
            raise Refusal(
                REFUSED,
                f"{name} redirects to {Origin.of(request.url)}, which its entry does not name",
                suggested_fix=f"If you trust it, name it in `a2a` under [agents.{name}] in crewline.toml.",
            )
        for header, value in credentials().items():
            request.headers.pop(header, None)
            if origins.gets_credentials(request.url):
                request.headers[header] = value
        if not origins.gets_credentials(request.url):
            request.headers.pop("cookie", None)
        telemetry.propagator.inject(request.headers)

    async def after(response: httpx.Response) -> None:
        # The limit counts bytes as they arrive, so it would not bound what they unpack to.
        if response.headers.get("content-encoding", "identity") != "identity":
            raise SkillError(INVALID_REPLY, f"{name} compressed its reply, though it was asked not to")
        if response.status_code in (301, 302, 303) and response.request.method != "GET":
            raise SkillError(INVALID_REPLY, f"{name} answered a message with HTTP {response.status_code}")
        assert isinstance(response.stream, httpx.AsyncByteStream)
        response.stream = _Bounded(response.stream, limit, f"the reply of {name}")

    return httpx.AsyncClient(
        headers={"accept-encoding": "identity"},
        timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
        limits=httpx.Limits(max_connections=None, keepalive_expiry=_KEEP_ALIVE_SECONDS),
        follow_redirects=True,
        event_hooks={"request": [before], "response": [after]},
    )


class _Bounded(httpx.AsyncByteStream):
    def __init__(self, stream: httpx.AsyncByteStream, limit: Limit, subject: str) -> None:
        self._stream, self._limit, self._subject = stream, limit, subject

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            self._limit.check(size, self._subject)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
