"""Free JSON: read once at the edge, then stored and sent as text."""

from __future__ import annotations

import json
import math
from typing import Any

import pydantic_core
from google.protobuf import struct_pb2

from crewline.protocol.errors import ParameterInvalid, Violation
from crewline.protocol.limits import JSON_DEPTH, PAYLOAD
from crewline.v1.values_pb2 import Json

JsonObject = dict[str, Any]

_EXACT_IN_A_DOUBLE = 2**53
_COMPACT = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def dump(value: Any) -> str:
    return _COMPACT.encode(value)


def canonical(value: Any) -> bytes:
    """The same bytes for the same value, whatever the order of its keys."""
    return _CANONICAL.encode(value).encode()


def parse(text: str, field: str) -> Any:
    """Read JSON text within the limits. `field` names it in a refusal."""
    data = text.encode(errors="surrogatepass")
    PAYLOAD.check(len(data), field)
    try:
        value = pydantic_core.from_json(data, allow_inf_nan=False)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise JSON_DEPTH.exceeded(field) from None
        raise _invalid(field, f"not valid JSON: {error}") from None
    _check_values(value, field)
    return value


def encode(value: Any, field: str) -> Json:
    """Put a value on the wire, refusing what the other end would refuse."""
    _check_values(value, field)
    try:
        data = dump(value).encode()
    except (TypeError, ValueError) as error:
        raise _invalid(field, f"cannot be written as JSON: {error}") from None
    PAYLOAD.check(len(data), field)
    return Json(json=data.decode())


def wrap(value: Any) -> Json:
    """Put a value that has already been checked on the wire."""
    return Json(json=dump(value))


def unwrap(message: Json) -> Any:
    """Read what Crewline itself sent."""
    return json.loads(message.json) if message.json else None


def decode(message: Json, field: str) -> Any:
    """Read either form. An unset message is None."""
    if message.HasField("fields"):
        PAYLOAD.check(message.ByteSize(), field)
        value = {key: _from_struct(item, f"{field}.{key}") for key, item in message.fields.fields.items()}
        _check_values(value, field)
        return value
    return parse(message.json, field) if message.json else None


def decode_object(message: Json, field: str) -> JsonObject:
    value = decode(message, field)
    if value is not None and not isinstance(value, dict):
        raise _invalid(field, "must be a JSON object")
    return value or {}


def _from_struct(value: struct_pb2.Value, field: str) -> Any:
    match value.WhichOneof("kind"):
        case "struct_value":
            members = value.struct_value.fields.items()
            return {key: _from_struct(item, f"{field}.{key}") for key, item in members}
        case "list_value":
            return [_from_struct(item, f"{field}[{i}]") for i, item in enumerate(value.list_value.values)]
        case "number_value":
            number = value.number_value
            if abs(number) >= _EXACT_IN_A_DOUBLE:
                raise _invalid(field, "`fields` rounds numbers of 2^53 and above; send it as text in `json`")
            return int(number) if number.is_integer() else number
        case "string_value":
            return value.string_value
        case "bool_value":
            return value.bool_value
    return None


def _check_values(value: Any, field: str) -> None:
    level = [value]
    for _ in range(JSON_DEPTH.value + 1):
        if any(isinstance(item, float) and not math.isfinite(item) for item in level):
            raise _invalid(field, "holds a number that is not finite")
        containers = [item for item in level if isinstance(item, dict | list | tuple)]
        if not containers:
            return
        level = [x for item in containers for x in (item.values() if isinstance(item, dict) else item)]
    raise JSON_DEPTH.exceeded(field)


def _invalid(field: str, description: str) -> ParameterInvalid:
    return ParameterInvalid.of([Violation(field, description)])
