"""The tracer, and the names that spans use."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context

from crewline.protocol.errors import CrewlineError

RUN_ID = "crewline.run.id"
STEP_ID = "crewline.step.id"
SKILL = "crewline.skill"
ATTEMPT = "crewline.attempt"
OPERATION = "gen_ai.operation.name"
AGENT = "gen_ai.agent.name"
TOOL = "gen_ai.tool.name"
WORKFLOW = "gen_ai.workflow.name"

SECONDS_BUCKETS = (
    *(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5),
    *(1, 2.5, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600),
)
"""For every histogram of time: a skill may take a millisecond or an hour."""

_tracer = trace.get_tracer("crewline")


def start_tracing(service: str) -> None:
    """Make spans, so that logs have trace ids, and export them if an OTLP endpoint is configured."""
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider

    name = os.environ.get("OTEL_SERVICE_NAME") or service
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    if exports_spans():
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        # The exporter's own ten seconds would hold up every exit while the collector is down.
        timeout = None if "OTEL_EXPORTER_OTLP_TIMEOUT" in os.environ else 1
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(timeout=timeout)))
    trace.set_tracer_provider(provider)


def exports_spans() -> bool:
    names = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    return any(os.environ.get(name) for name in names) and os.environ.get("OTEL_TRACES_EXPORTER") != "none"


@contextmanager
def span(
    name: str,
    attributes: Mapping[str, str | int],
    kind: trace.SpanKind = trace.SpanKind.INTERNAL,
    parent: Context | None = None,
) -> Iterator[trace.Span]:
    """A current span that records an error's code but not its text, which may hold a user's data."""
    with _tracer.start_as_current_span(
        name, parent, kind, attributes, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            mark_failed(current, error.code if isinstance(error, CrewlineError) else type(error).__name__)
            raise


def mark_failed(current: trace.Span, code: str) -> None:
    current.set_attribute("error.type", code)
    current.set_status(trace.StatusCode.ERROR)
