"""JSON values as protobuf's Value, in which every number is a double. No integer is ever rounded on the way."""

from __future__ import annotations

from typing import Any

from google.protobuf.struct_pb2 import NULL_VALUE, Value

from crewline.protocol.errors import ParameterInvalid, Violation

EXACT_BELOW = 2**53


def read(value: Value, place: str, problem: str) -> Any:
    """Whole numbers become integers, and keys are sorted, since the wire keeps no order.

    A number that may have been rounded is refused, with its place and `problem`.
    """
    match value.WhichOneof("kind"):
        case "struct_value":
            fields = value.struct_value.fields
            return {key: read(fields[key], f"{place}.{key}", problem) for key in sorted(fields)}
        case "list_value":
            return [read(x, f"{place}[{i}]", problem) for i, x in enumerate(value.list_value.values)]
        case "number_value":
            number = value.number_value
            if abs(number) >= EXACT_BELOW:
                raise ParameterInvalid.of([Violation(place[:200], problem)])
            return int(number) if number.is_integer() else number
        case "string_value":
            return value.string_value
        case "bool_value":
            return value.bool_value
    return None


def write(value: Any, target: Value, place: str) -> None:
    """An integer that would be rounded is refused, with its place."""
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
        case int() if abs(value) >= EXACT_BELOW:
            problem = "would be sent as a double, which rounds integers of 2^53 and above; send it as text"
            raise ParameterInvalid.of([Violation(place[:200], problem)])
        case int() | float():
            target.number_value = value
        case str():
            target.string_value = value
        case _:
            target.null_value = NULL_VALUE
