"""JSON values in A2A's parts. A data part has only doubles, so JSON as text carries what a double cannot."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

from a2a.types import a2a_pb2 as a2a

from crewline.gateway.console.schema_shapes import Shape, Shapes
from crewline.protocol import payloads, structs
from crewline.protocol.a2a import JSON, is_json
from crewline.protocol.limits import MIB, Limit

# The SDK and `read_part` convert a request value by value, while the gateway's other requests wait.
VALUE_COUNT = Limit(
    "value count", 50_000, "50,000 values", f"Send large JSON in a text part with the media type {JSON}."
)
# JSON up to the start of its next value. It matches whatever comes, so it never searches twice.
_TO_NEXT_VALUE = re.compile(rb'(?:"(?:[^"\\]++|\\.?)*+"?|[^",\[{]++)*+(?:[,\[{]|\Z)', re.DOTALL)
_ROUNDED = f"is 2^53 or more, so A2A's doubles may have rounded it; send the JSON as text of the type {JSON}"
# Protobuf parsers stop at 100 nested messages, and each level of an object takes three.
_MAX_DATA_DEPTH = 25
# A data part is converted value by value, at each end. Past this size that would stall the gateway.
_MAX_DATA_CHARACTERS = MIB // 4


def check_count_in_json(body: bytes) -> None:
    if len(body) > VALUE_COUNT.value and any(islice(_TO_NEXT_VALUE.finditer(body), VALUE_COUNT.value, None)):
        raise VALUE_COUNT.exceeded("the request")


def check_count(parts: Sequence[a2a.Part]) -> None:
    count, waiting = 0, list[Any]([parts])
    while waiting:
        found = waiting.pop()
        if (count := count + len(found)) > VALUE_COUNT.value:
            raise VALUE_COUNT.exceeded("the request")
        for item in found:
            value = item.data if isinstance(item, a2a.Part) else item
            waiting += filter(len, (value.list_value.values, value.struct_value.fields.values()))


def holds_value(part: a2a.Part) -> bool:
    return part.HasField("data") or (part.HasField("text") and is_json(part.media_type))


def read_part(part: a2a.Part, field: str) -> Any:
    """The value of a part that `holds_value`."""
    if part.HasField("data"):
        return structs.read(part.data, field, _ROUNDED)
    return payloads.parse(part.text, field)


def part_of(json_text: str) -> a2a.Part:
    """A data part if its reader can be sure of every number, and otherwise the JSON as text."""
    part = a2a.Part(media_type=JSON)
    if len(json_text) <= _MAX_DATA_CHARACTERS and _fits_data(value := json.loads(json_text)):
        structs.write(value, part.data, "the value")
    else:
        part.text = json_text
    return part


def takes_text(schema: Any, root: Any) -> bool:
    """Whether the schema, which is `root` or a part of it, declares text."""
    return _is_text(Shapes(root).of(schema))


def _is_text(shape: Shape) -> bool:
    return "string" in shape.types or any(isinstance(value, str) for value, _ in shape.choices)


def _fits_data(value: Any) -> bool:
    level = [value]
    for _ in range(_MAX_DATA_DEPTH):
        if any(isinstance(x, int | float) and abs(x) >= structs.EXACT_BELOW for x in level):
            return False
        nested = (x.values() if isinstance(x, dict) else x for x in level if isinstance(x, dict | list))
        if not (level := [*chain.from_iterable(nested)]):
            return True
    return False
