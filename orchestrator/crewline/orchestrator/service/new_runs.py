"""What every new run's record gets from its workflow, however the run was started."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from crewline.evaluation import expressions
from crewline.evaluation.computing import compute
from crewline.orchestrator.core.records import Place, Plan, Run
from crewline.protocol import errors, limits, payloads, spellings
from crewline.protocol.errors import Violation
from crewline.protocol.names import NAME, NAME_RULE
from crewline.transport import telemetry


async def finish_record(run: Run, plan: Plan, labels: Mapping[str, str]) -> None:
    """Fill in its labels, its place under a limit and its trace. `labels` win over the workflow's."""
    workflow = plan.workflow
    telemetry.propagator.inject(run.trace_context)
    if not (labels or workflow.labels or workflow.limit):
        return
    scope = {"inputs": plan.inputs, "context": plan.context}
    written = {name: text for name, text in workflow.labels.items() if name not in labels}
    values, key = await compute(
        lambda: expressions.evaluate([written, workflow.limit and workflow.limit.key], scope)
    )
    # An optional input that was left out gives no label.
    run.labels = {name: _as_text(x) for name, x in values.items() if x is not None} | dict(labels)
    check_labels(run.labels)
    if workflow.limit:
        digest = hashlib.sha256(payloads.canonical([workflow.name, _as_text(key)])).hexdigest()
        run.place = Place(key=f"limit:{digest}")


def check_labels(labels: Mapping[str, str]) -> None:
    limits.LABELS.check(len(labels), "the run")
    for name, value in labels.items():
        if not re.fullmatch(NAME, name):
            raise errors.ParameterInvalid.of([Violation("labels", f"{name[:100]!r} must be {NAME_RULE}")])
        limits.LABEL_BYTES.check(len(value.encode()), f"the label {name}")
        if re.search(r"[\x00-\x1f\x7f]", value):
            raise errors.ParameterInvalid.of([Violation(f"labels.{name}", "must be one line of text")])


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else spellings.dump(value)
