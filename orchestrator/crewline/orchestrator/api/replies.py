"""The replies that hold a whole run.

protobuf would make five copies of a large run's results, in one call that blocks the event loop for seconds. So a
large reply is put together here, in a thread, and handed to the server as bytes.
"""

from __future__ import annotations

import asyncio
from dataclasses import replace
from typing import Any, TypeVar

from crewline.orchestrator.api import views
from crewline.orchestrator.store.showing import ShownRun, ShownStep
from crewline.protocol.limits import MIB
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import run_pb2, values_pb2

_Reply = TypeVar(
    "_Reply",
    pb.StartRunResponse,
    pb.GetRunResponse,
    pb.PauseRunResponse,
    pb.ResumeRunResponse,
    pb.CancelRunResponse,
    pb.ResolveApprovalResponse,
    pb.RetryRunResponse,
    pb.UndoRunResponse,
    pb.SignalRunResponse,
    pb.AnswerQuestionResponse,
    pb.ForkRunResponse,
)

_MAX_BYTES_ON_THE_LOOP = 4 * MIB
# What a step's message takes in memory, beside its values.
_BYTES_A_STEP = 1000
_MAX_JOINED_BYTES = 10_000
_LENGTH_DELIMITED = 2


async def with_run(reply: type[_Reply], shown: ShownRun, **other_fields: Any) -> _Reply | bytes:
    """This uses `shown` up."""
    if shown.size + _BYTES_A_STEP * len(shown.steps) <= _MAX_BYTES_ON_THE_LOOP:
        return reply(run=views.run(shown), **other_fields)
    rest = reply(**other_fields).SerializeToString()
    return await asyncio.to_thread(_serialize, reply.RUN_FIELD_NUMBER, shown, rest)


def _serialize(run_field: int, shown: ShownRun, rest: bytes) -> bytes:
    parts = [views.run_without_steps(shown).SerializeToString()]
    shown.steps.reverse()
    while shown.steps:
        # Each step is let go as it is written, so that the run is not in memory twice.
        field = _field(run_pb2.Run.STEPS_FIELD_NUMBER, _step_fields(shown.steps.pop()))
        # Each part costs the last join 100 bytes, and joining a large step here would copy it once more.
        parts += [b"".join(field)] if sum(map(len, field)) < _MAX_JOINED_BYTES else field
    return b"".join([*_field(run_field, parts), rest])


def _step_fields(step: ShownStep) -> list[bytes]:
    fields = [views.step(replace(step, result=None, parameters=None)).SerializeToString()]
    for number, value in (
        (run_pb2.Step.RESULT_FIELD_NUMBER, step.result),
        (run_pb2.Step.PARAMETERS_FIELD_NUMBER, step.parameters),
    ):
        if value is not None:
            fields += _field(number, _field(values_pb2.Json.JSON_FIELD_NUMBER, [value.encode()]))
    return fields


def _field(number: int, parts: list[bytes]) -> list[bytes]:
    """A message or a text in protobuf's wire format: its tag, its length and its content."""
    return [_varint(number << 3 | _LENGTH_DELIMITED) + _varint(sum(map(len, parts))), *parts]


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
