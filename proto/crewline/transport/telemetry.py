"""The tracer, and the names that spans use."""

from __future__ import annotations

import logging
import os
import random
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from opentelemetry import context, trace
from opentelemetry.baggage.propagation import W3CBaggagePropagator
from opentelemetry.context import Context
from opentelemetry.propagators.composite import CompositePropagator
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from crewline.config.variables import exports_spans
from crewline.protocol.errors import AgentDraining, CrewlineError

RUN_ID = "crewline.run.id"
STEP_ID = "crewline.step.id"
SKILL = "crewline.skill"
ATTEMPT = "crewline.attempt"
OUTCOME = "crewline.outcome"
TOKENS = "crewline.tokens_used"
OPERATION = "gen_ai.operation.name"
AGENT = "gen_ai.agent.name"
TOOL = "gen_ai.tool.name"
WORKFLOW = "gen_ai.workflow.name"
PROVIDER = "gen_ai.provider.name"
CONVERSATION = "gen_ai.conversation.id"
INPUT_TOKENS = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"

SECONDS_BUCKETS = (
    *(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5),
    *(1, 2.5, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600),
)
"""For every histogram of time: a skill may take a millisecond or an hour."""

propagator = CompositePropagator([TraceContextTextMapPropagator(), W3CBaggagePropagator()])
"""Writes and reads the protocol's `traceparent`, whatever OTEL_PROPAGATORS says.

`opentelemetry.propagate` cannot even be imported where that variable names one that is not installed, such as b3.
"""

_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)

_log = logging.getLogger("crewline.telemetry")
# Unlike `get_tracer`, this does not fail where OTEL_PYTHON_TRACER_PROVIDER names a package that is not installed.
_tracer: trace.Tracer = trace.ProxyTracer("crewline")


class _IdsOnlyTracer(trace.NoOpTracer):
    """Gives each span its ids, for logs and for agents that export their own, and records nothing."""

    def start_span(self, name: str, context: Context | None = None, *_: Any, **__: Any) -> trace.Span:
        parent, span_id = trace.get_current_span(context).get_span_context(), random.getrandbits(64) or 1
        if parent.is_valid:
            ids = trace.SpanContext(parent.trace_id, span_id, False, parent.trace_flags, parent.trace_state)
        else:
            ids = trace.SpanContext(random.getrandbits(128) or 1, span_id, False, _SAMPLED)
        return trace.NonRecordingSpan(ids)


def record_no_spans() -> None:
    """In place of `start_tracing`, for a process that exports none, and runs no user's code that could read them."""
    global _tracer
    _tracer = _IdsOnlyTracer()


def is_configured() -> bool:
    """Whether spans are exported or sampled as the OTEL_* variables say."""
    return exports_spans() or any(os.environ.get(x) for x in ("OTEL_TRACES_SAMPLER", "OTEL_SDK_DISABLED"))


def start_tracing(service: str, *, command: bool = False) -> None:
    """Make spans, so that logs have trace ids, and export them if an OTLP endpoint is configured.

    A `command` has a person waiting, so it gives the collector less time and logs no failed export.
    The OTEL_* variables are often set for other programs, so one that cannot be used costs only the spans.
    """
    name = os.environ.get("OTEL_SERVICE_NAME") or service
    try:
        from opentelemetry.metrics import NoOpMeterProvider
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider

        resource = Resource.create({"service.name": name})
        provider = TracerProvider(
            resource=resource, shutdown_on_exit=False, meter_provider=NoOpMeterProvider()
        )
        trace.set_tracer_provider(provider)
        if exports_spans():
            from crewline.transport.exporting import start_exporting

            provider.add_span_processor(start_exporting(command=command))
    except ModuleNotFoundError as error:
        # crewline-sdk has only the tracing API, with which logs still carry the caller's trace id.
        if exports_spans():
            _log.warning("No spans are exported: %s. Install crewline-sdk with its extra `otlp`.", error)
    except Exception as error:  # The library raises many kinds, the bare Exception among them.
        _log.warning("No spans are exported, because of an OTEL_* variable: %s", error)


@contextmanager
def span(
    name: str,
    attributes: Mapping[str, str | int],
    kind: trace.SpanKind = trace.SpanKind.INTERNAL,
    parent: Context | None = None,
) -> Iterator[trace.Span]:
    """A current span that records an error's code but not its text, which may hold a user's data.

    Being cancelled or handed back is no error.
    """
    # The library's `start_as_current_span` does the same through three more context managers.
    current = _tracer.start_span(name, parent, kind, attributes)
    token = context.attach(trace.set_span_in_context(current))
    try:
        yield current
    except AgentDraining:
        raise
    except Exception as error:
        mark_failed(current, error.code if isinstance(error, CrewlineError) else type(error).__name__)
        raise
    finally:
        context.detach(token)
        current.end()


def mark_failed(current: trace.Span, code: str) -> None:
    # An agent's own code may be any text.
    current.set_attribute("error.type", code if re.fullmatch(r"[\w.-]{1,64}", code, re.ASCII) else "_OTHER")
    current.set_status(trace.StatusCode.ERROR)
