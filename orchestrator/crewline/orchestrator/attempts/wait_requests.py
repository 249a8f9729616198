"""A skill's request to wait, as the core's input. Its parameters are the keys of the like step in a workflow."""

from __future__ import annotations

import hashlib
import re
from datetime import UTC

from crewline.config import durations
from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.workflow import schemas
from crewline.orchestrator.workflow.definition import Action
from crewline.protocol import errors, limits, payloads
from crewline.protocol.names import NAME, NAME_RULE
from crewline.protocol.payloads import JsonObject
from crewline.v1.agent_pb2 import ApprovalRequest, WaitRequest


def read(step_id: str, request_id: str, wait: WaitRequest, snapshot: str) -> inputs.Called:
    action, parameters, subject = _subject(wait)
    digest = hashlib.sha256(payloads.canonical(subject)).hexdigest()
    return inputs.Called(
        step_id,
        request_id,
        "",
        Payload.of(parameters),
        digest,
        snapshot,
        wait.key,
        action=action,
        workflow=wait.workflow,
        timeout=timeout_of(wait),
        sends_idle=wait.sends_idle,
    )


def timeout_of(request: WaitRequest | ApprovalRequest) -> float | None:
    """A time that has already run out is taken as a moment, since 0 would stand for none."""
    if not request.HasField("timeout"):
        return None
    return min(max(request.timeout.ToNanoseconds() / 1e9, 0.001), durations.MAX_SECONDS)


def _subject(wait: WaitRequest) -> tuple[Action, JsonObject, object]:
    """The last is what tells it from other waits. A sleep's time is left out, as it may differ in each attempt."""
    match wait.WhichOneof("subject"):
        case "sleep":
            return "sleep", {"sleep": max(wait.sleep.ToNanoseconds() / 1e9, 0)}, None
        case "sleep_until":
            try:
                return "sleep", {"sleep_until": wait.sleep_until.ToDatetime(UTC).isoformat()}, None
            except ValueError as error:
                raise errors.ParameterInvalid(f"sleep_until: {error}") from None
        case "signal":
            return "signal", {"wait_for": wait.signal, **_terms(wait)}, wait.signal
        case "question":
            return "question", {"ask": wait.question, **_terms(wait)}, wait.question
        case "workflow":
            if not re.fullmatch(NAME, wait.workflow):
                raise errors.ParameterInvalid(f"a workflow's name must be {NAME_RULE}")
            given = payloads.decode_object(wait.inputs, f"the inputs of {wait.workflow}")
            return "workflow", given, [wait.workflow, given]
    raise errors.ParameterMissing("a wait needs a subject")


def _terms(wait: WaitRequest) -> JsonObject:
    limits.WAIT_SCHEMA.check(wait.schema.ByteSize(), "the wait's schema")
    schema = payloads.decode_object(wait.schema, "the wait's schema")
    if fault := schemas.fault(schema):
        raise errors.ParameterInvalid(f"the wait's schema: {fault}")
    return {key: value for key, value in {"schema": schema, "timeout": timeout_of(wait)}.items() if value}
