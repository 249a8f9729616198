"""What happens around every RPC that is let in: a span, metrics, and errors turned into statuses."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import grpc
from opentelemetry import trace
from prometheus_client import Counter, Histogram

from crewline.protocol import status
from crewline.protocol.errors import CrewlineError
from crewline.server._handlers import Behaviour, Context, wrapped
from crewline.transport import telemetry

_log = logging.getLogger("crewline.server")

_CALLS = Counter("crewline_rpc_calls", "RPCs served, by their status.", ["method", "code"])
_SECONDS = Histogram(
    "crewline_rpc_duration_seconds",
    "Time from the start of an RPC to its status.",
    ["method"],
    buckets=telemetry.SECONDS_BUCKETS,
)
_MESSAGES = Counter(
    "crewline_rpc_messages", "Messages that this server sent or received.", ["method", "direction"]
)

# By OpenTelemetry's gRPC conventions, only these statuses mark a server's span as failed.
_SERVER_FAULTS = ("UNKNOWN", "DEADLINE_EXCEEDED", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS")

_untimed = ContextVar("untimed_seconds", default=0.0)


@contextmanager
def untimed() -> Iterator[None]:
    """Leave a wait that the caller asked for out of the current RPC's duration."""
    started = time.monotonic()
    try:
        yield
    finally:
        _untimed.set(_untimed.get() + time.monotonic() - started)


def count_refusal(method: str, code: grpc.StatusCode) -> None:
    """Count a call that was turned away for its credential, and so never reached RpcObserver."""
    _CALLS.labels(method, code.name).inc()


@dataclass(frozen=True)
class KeptStream:
    """What a handler returns if its stream may carry another call. That is traced and counted as an RPC of its own."""

    next_call: Callable[[], Awaitable[tuple[Mapping[str, str], Any] | None]]
    """Waits for that call's metadata and its first message, which the handler gets as its request; or for the end."""


class RpcObserver(grpc.aio.ServerInterceptor):
    """Traces and measures each of Crewline's RPCs, and turns its errors into statuses.

    Handlers must be coroutines that stream with `context.write`, so that a span ends in the task that started
    it.
    """

    def __init__(self) -> None:
        self.open_calls = 0
        self.last_call = time.monotonic()

    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], details: Any
    ) -> Any:
        handler = await continuation(details)
        method = details.method.lstrip("/")
        if handler is None or not method.startswith("crewline."):
            return handler
        metadata = dict(details.invocation_metadata or ())
        handler = wrapped(handler, lambda behaviour: self._observed(behaviour, method, metadata))
        return handler._replace(
            request_deserializer=_counting(handler.request_deserializer, method, "received"),
            response_serializer=_counting(_unless_bytes(handler.response_serializer), method, "sent"),
        )

    def _observed(self, behaviour: Behaviour, method: str, metadata: Mapping[str, Any]) -> Behaviour:
        observe = partial(self._observe, behaviour, method)

        async def observed(request: Any, context: Context) -> Any:
            untouched = copy_context()
            reply = await observe(metadata, request, context)
            while isinstance(reply, KeptStream):
                if (following := await reply.next_call()) is None:
                    return None
                # In a task of its own, so that no context variable passes from one call to the next.
                reply = await asyncio.create_task(observe(*following, context), context=untouched.copy())
            return reply

        return observed

    async def _observe(
        self, behaviour: Behaviour, method: str, metadata: Mapping[str, Any], request: Any, context: Context
    ) -> Any:
        attributes = {"rpc.system.name": "grpc", "rpc.method": method}
        if run_id := getattr(request, "run_id", ""):
            attributes[telemetry.RUN_ID] = run_id[:64]
        code = grpc.StatusCode.OK
        started = time.monotonic()
        self.open_calls += 1
        with telemetry.span(
            method, attributes, trace.SpanKind.SERVER, telemetry.propagator.extract(metadata)
        ) as span:
            try:
                return await behaviour(request, context)
            except asyncio.CancelledError:
                code = _why_cancelled(context)
                raise
            except grpc.aio.InternalError:
                # A write fails like this if the caller leaves during it, a moment before the handler is cancelled.
                code = _why_cancelled(context)
                raise asyncio.CancelledError from None
            except Exception as error:
                refusal = _as_refusal(error, method)
                code = status.status_code(refusal)
                span.set_attribute("crewline.refusal", refusal.code)
            finally:
                self.open_calls -= 1
                self.last_call = time.monotonic()
                span.set_attribute("rpc.status_code", code.name)
                if code.name in _SERVER_FAULTS:
                    telemetry.mark_failed(span, code.name)
                _CALLS.labels(method, code.name).inc()
                _SECONDS.labels(method).observe(self.last_call - started - _untimed.get())
        return await status.refuse(context, refusal)


@cache
def _counting(convert: Callable[[Any], Any], method: str, direction: str) -> Callable[[Any], Any]:
    """Wrap a serializer or a parser, to count messages. gRPC calls it once for each message, in any kind of RPC."""
    count = _MESSAGES.labels(method, direction)

    def counted(message: Any) -> Any:
        count.inc()
        return convert(message)

    return counted


@cache
def _unless_bytes(serialize: Callable[[Any], bytes]) -> Callable[[Any], bytes]:
    """Let bytes through, so that a handler can serialize a large reply itself, off the event loop."""
    return lambda reply: reply if isinstance(reply, bytes) else serialize(reply)


def _why_cancelled(context: Context) -> grpc.StatusCode:
    # The caller cancels at the deadline by its own clock, which may be a moment ahead of this one.
    left = context.time_remaining()
    late = left is not None and left < 0.02
    return grpc.StatusCode.DEADLINE_EXCEEDED if late else grpc.StatusCode.CANCELLED


def _as_refusal(error: Exception, method: str) -> CrewlineError:
    if isinstance(error, CrewlineError):
        return error
    _log.error("%s failed", method, exc_info=error)
    return CrewlineError(f"the server failed with {type(error).__name__}; its log has the cause")
