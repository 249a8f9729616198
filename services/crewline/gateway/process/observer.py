"""What happens around every request: a span, metrics, and a log line if it fails."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPMethod

from opentelemetry import trace
from prometheus_client import Counter, Gauge, Histogram
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.routing import BaseRoute
from starlette.types import Message, Receive, Scope, Send

from crewline.gateway.guard import HEALTH_PATH
from crewline.gateway.process.redaction import current_request
from crewline.transport import telemetry

_log = logging.getLogger("crewline.gateway")

_REQUESTS = Counter(
    "crewline_http_requests", "HTTP requests answered, by their status.", ["method", "route", "status"]
)
_SECONDS = Histogram(
    "crewline_http_response_seconds",
    "Time from the start of a request to its response's headers.",
    ["method", "route"],
    buckets=telemetry.SECONDS_BUCKETS,
)
_OPEN = Gauge("crewline_http_requests_active", "HTTP requests under way, with streams and long polls.")


class RequestObserver:
    """Wraps the app. A request is known by its route's template alone, since a path may hold a secret or an id."""

    def __init__(self, app: Starlette) -> None:
        self._app = app
        self._templates = dict(_templates(app.routes))
        self._open = 0
        self._last_end = time.monotonic()
        _OPEN.set_function(lambda: self._open)

    def idle_seconds(self) -> float:
        """How long no request has been open. Health checks do not count."""
        return 0 if self._open else time.monotonic() - self._last_end

    @contextmanager
    def counting(self) -> Iterator[None]:
        """Counts the block as an open request. Calls that do not come over HTTP use it too."""
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1
            self._last_end = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == HEALTH_PATH:
            await self._app(scope, receive, send)
            return
        current_request.set(scope)
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "_OTHER"
        parent = telemetry.propagator.extract(Headers(scope=scope))
        started = time.monotonic()
        with (
            self.counting(),
            telemetry.span(method, {"http.request.method": method}, trace.SpanKind.SERVER, parent) as span,
        ):

            async def observed_send(message: Message) -> None:
                if message["type"] == "http.response.start":
                    status, route = message["status"], self._template(scope)
                    _REQUESTS.labels(method, route, status).inc()
                    _SECONDS.labels(method, route).observe(time.monotonic() - started)
                    span.set_attribute("http.response.status_code", status)
                    if status >= 500:
                        telemetry.mark_failed(span, str(status))
                await send(message)

            try:
                await self._app(scope, receive, observed_send)
            except (asyncio.CancelledError, ClientDisconnect):
                # The client has gone, or the server is stopping and has hung up. uvicorn would log an error.
                pass
            except Exception as error:
                telemetry.mark_failed(span, type(error).__name__)
                _log.exception("%s %s failed", method, self._template(scope))
            finally:
                span.update_name(f"{method} {self._template(scope)}")
                span.set_attribute("http.route", self._template(scope))

    def _template(self, scope: Scope) -> str:
        """It is "none" for an unknown path, and for a request that was refused before it was routed."""
        return self._templates.get(id(scope.get("route")), "none")


def _templates(routes: Sequence[BaseRoute], prefix: str = "") -> Iterator[tuple[int, str]]:
    """The `id` of each route, which has no hash, and its whole template."""
    for route in routes:
        template = prefix + getattr(route, "path", "")
        yield id(route), template
        yield from _templates(getattr(route, "routes", ()), template)
