"""Exports spans by OTLP. A collector that is down neither delays the process's exit nor fills its log."""

from __future__ import annotations

import atexit
import logging
import math
import os
import threading
import time
from collections.abc import Sequence

from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

# A process that is killed loses the spans that it holds, and the library would hold them for five seconds.
_BATCH_MILLISECONDS = 1000
# Less than the library's first pause before a retry, so that a refusal is final at once.
_COMMAND_TIMEOUT_SECONDS = 0.75
_SECONDS_TO_ANSWER_AT_EXIT = 1
_MAX_EXIT_SECONDS = 3
_SECONDS_BETWEEN_WARNINGS = 600
_EXPORT_LOGGERS = (
    "opentelemetry.exporter.otlp.proto.grpc.exporter",
    "opentelemetry.exporter.otlp.proto.http.trace_exporter",
    "opentelemetry.sdk._shared_internal",
)


def start_exporting(*, command: bool) -> SpanProcessor:
    """A processor that exports in the background, and sends what is left when the process exits."""
    throttle = _WarningThrottle(quiet=command)
    for name in _EXPORT_LOGGERS:
        logging.getLogger(name).addFilter(throttle)
    told = any(os.environ.get(f"OTEL_EXPORTER_OTLP_{x}TIMEOUT") for x in ("", "TRACES_"))
    exporter = _Exporter(_COMMAND_TIMEOUT_SECONDS if command and not told else None)
    delay = None if os.environ.get("OTEL_BSP_SCHEDULE_DELAY") else _BATCH_MILLISECONDS
    processor: SpanProcessor = BatchSpanProcessor(exporter, schedule_delay_millis=delay)
    exiting = threading.Event()

    def open_and_flush() -> None:
        # An empty export opens the connection, and tells a short command whether to wait at its exit.
        exporter.export([])
        exiting.wait()
        processor.shutdown()

    # The library's shutdown waits up to thirty seconds, and Python 3.12 starts no thread at exit.
    flushing = threading.Thread(target=open_and_flush, daemon=True)
    flushing.start()

    @atexit.register
    def finish() -> None:
        throttle.quiet_until = math.inf
        exiting.set()
        _wait_while_answered(flushing, exporter)

    return processor


def _otlp_exporter(timeout: float | None) -> SpanExporter:
    """The library's exporter for the protocol that the environment names. Only that one is imported."""
    names = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    protocol = next(filter(None, (os.environ.get(name, "").strip().lower() for name in names)), "grpc")
    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as by_grpc

        return by_grpc.OTLPSpanExporter(timeout=timeout)
    # The library writes no JSON. A collector takes both encodings at the same address.
    if protocol in ("http/protobuf", "http/json"):
        from opentelemetry.exporter.otlp.proto.http import trace_exporter as by_http

        return by_http.OTLPSpanExporter(timeout=timeout)
    raise ValueError(f"the OTLP protocol {protocol!r} is neither grpc nor http/protobuf")


class _Exporter(SpanExporter):
    """The OTLP exporter, which also records how long an exit should wait for it."""

    def __init__(self, timeout: float | None) -> None:
        self.worth_waiting_until = math.inf
        """When to stop waiting for the current export. After a failed export it is in the past, until one succeeds."""
        self._otlp = _otlp_exporter(timeout)
        self._turn = threading.Lock()

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        with self._turn:
            due = time.monotonic() + _SECONDS_TO_ANSWER_AT_EXIT
            self.worth_waiting_until = min(self.worth_waiting_until, due)
            result = self._otlp.export(spans)
            self.worth_waiting_until = math.inf if result is SpanExportResult.SUCCESS else -math.inf
            return result

    def shutdown(self) -> None:
        self._otlp.shutdown()


class _WarningThrottle(logging.Filter):
    """Lets through one export warning now and then. The library logs every try of every export."""

    def __init__(self, quiet: bool) -> None:
        super().__init__()
        self.quiet_until = math.inf if quiet else -math.inf

    def filter(self, record: logging.LogRecord) -> bool:
        if time.monotonic() < self.quiet_until:
            return False
        self.quiet_until = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
        record.levelno, record.levelname = logging.WARNING, "WARNING"
        return True


def _wait_while_answered(flushing: threading.Thread, exporter: _Exporter) -> None:
    latest = time.monotonic() + _MAX_EXIT_SECONDS
    while flushing.is_alive():
        if time.monotonic() > min(latest, exporter.worth_waiting_until):
            exporter.shutdown()
            return
        flushing.join(0.01)
