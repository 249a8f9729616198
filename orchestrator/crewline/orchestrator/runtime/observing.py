"""The span and the counts around a stretch of work on a run."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import Counter, Gauge, Histogram

from crewline.orchestrator.core.records import Run
from crewline.protocol.states import State
from crewline.transport import telemetry

_log = logging.getLogger("crewline.engine")

ACTIVE = Gauge("crewline_runs_active", "Runs that this orchestrator is working on.")
_ENDED = Counter("crewline_runs_ended", "Runs that ended, by their state.", ["state"])
_SECONDS = Histogram(
    "crewline_run_duration_seconds",
    "Time from the start of a run to its end, with its pauses.",
    ["state"],
    buckets=(0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 150, 300, 900, 3600, 14_400, 86_400),
)
for _state in (State.COMPLETED, State.FAILED, State.CANCELLED):
    _ENDED.labels(_state)
    _SECONDS.labels(_state)


@contextmanager
def working_on(run: Run) -> Iterator[None]:
    attributes = {
        telemetry.OPERATION: "invoke_workflow",
        telemetry.WORKFLOW: run.workflow,
        telemetry.AGENT: run.workflow,
        telemetry.RUN_ID: run.id,
    }
    parent = telemetry.propagator.extract(run.trace_context)
    with telemetry.span(f"invoke_workflow {run.workflow}", attributes, parent=parent) as span:
        yield
        _log.info("the run %s is %s", run.id, run.state)
        if run.error:
            telemetry.mark_failed(span, run.error.code)


def count_end(run: Run) -> None:
    _ENDED.labels(run.state).inc()
    _SECONDS.labels(run.state).observe(time.time() - run.started_at)
