"""Structured data as A2A carries it, where every number is a double."""

from __future__ import annotations

from typing import Any

from google.protobuf.struct_pb2 import Value

from crewline.protocol import limits
from crewline.protocol.errors import ParameterInvalid, ResultInvalid, Violation
from crewline.protocol.masking import mask_known

_EXACT_BELOW = 2**53


def write(value: Any, target: Value, place: str) -> None:
    match value:
        case dict():
            target.struct_value.SetInParent()
            for key, item in value.items():
                write(item, target.struct_value.fields[key], f"{place}.{key}")
        case list():
            target.list_value.SetInParent()
            for index, item in enumerate(value):
                write(item, target.list_value.values.add(), f"{place}[{index}]")
        case bool():
            target.bool_value = value
        case int() if abs(value) >= _EXACT_BELOW:
            problem = "A2A's numbers are doubles, which round integers of 2^53 and above; send it as text"
            raise ParameterInvalid.of([Violation(place, problem)])
        case int() | float():
            target.number_value = value
        case str():
            target.string_value = value
        case _:
            target.null_value = "NULL_VALUE"  # type: ignore[assignment]


def read(value: Value, place: str, depth: int = 0) -> Any:
    """Whole numbers come back as integers, and keys in order, since the wire keeps none."""
    limits.JSON_DEPTH.check(depth, place)
    match value.WhichOneof("kind"):
        case "struct_value":
            fields = value.struct_value.fields
            return {mask_known(key): read(fields[key], f"{place}.{key}", depth + 1) for key in sorted(fields)}
        case "list_value":
            return [read(x, f"{place}[{i}]", depth + 1) for i, x in enumerate(value.list_value.values)]
        case "number_value":
            number = value.number_value
            if not abs(number) < _EXACT_BELOW:
                problem = (
                    f"is about {number:.6g}, and A2A's doubles may have rounded a number of 2^53 or more"
                )
                raise ResultInvalid.of(
                    [Violation(place, problem)], suggested_fix="Have the agent send it as text."
                )
            return int(number) if number.is_integer() else number
        case "string_value":
            return mask_known(value.string_value)
        case "bool_value":
            return value.bool_value
    return None
