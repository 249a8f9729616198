"""The requests with which a skill waits, and the values that answer them."""

from __future__ import annotations

import math
from datetime import UTC, datetime, timedelta
from typing import Any

from google.protobuf.duration_pb2 import Duration
from pydantic import TypeAdapter, ValidationError

from crewline.config import durations
from crewline.protocol import limits, payloads, validation
from crewline.v1.agent_pb2 import WaitRequest
from crewline.v1.values_pb2 import Json

Seconds = float | timedelta


def seconds(length: Seconds, name: str) -> float:
    """A time that has already passed is read as none."""
    number = length.total_seconds() if isinstance(length, timedelta) else length
    if not isinstance(number, int | float):
        raise TypeError(f"{name} must be a number of seconds or a timedelta, not {type(number).__name__}")
    if math.isnan(number) or number > durations.MAX_SECONDS:
        raise ValueError(f"{name} must be at most 365 days")
    return max(number, 0)


def duration(length: Seconds | None, name: str = "timeout") -> Duration | None:
    if length is None:
        return None
    message = Duration()
    message.FromMicroseconds(round(seconds(length, name) * 1e6))
    return message


def sleep_request(time: Seconds | datetime, key: str) -> WaitRequest:
    if not isinstance(time, datetime):
        return WaitRequest(sleep=duration(time or 0, "a sleep"), key=key)
    request = WaitRequest(key=key)
    request.sleep_until.FromDatetime(time.astimezone(UTC))
    return request


class Expected:
    """The type of a signal's value or of an answer."""

    def __init__(self, value_type: Any) -> None:
        self._adapter = TypeAdapter[Any](value_type)

    def schema(self) -> Json | None:
        if not (schema := self._adapter.json_schema()):
            return None
        message = payloads.encode(schema, "the schema")
        limits.WAIT_SCHEMA.check(len(message.json.encode()), "the schema of the value")
        return message

    def read(self, value: Any, subject: str) -> Any:
        """The orchestrator has checked the schema, but a model's own validators may still refuse the value."""
        try:
            return self._adapter.validate_json(payloads.dump(value))
        except ValidationError as error:
            raise validation.parameter_error(
                validation.violations(error), f"bad value for {subject}"
            ) from None
