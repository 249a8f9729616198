"""Text and structured data in the parts of a message or an artifact."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from a2a.types import a2a_pb2 as a2a

from crewline.protocol import payloads, structs
from crewline.protocol.a2a import JSON, is_json
from crewline.protocol.errors import ParameterInvalid, ResultInvalid
from crewline.protocol.masking import holds_secret, mask_known, mask_values

_ROUNDED = "is 2^53 or more, so A2A's doubles may have rounded it"


def part_of(value: Any, place: str) -> a2a.Part:
    if isinstance(value, str):
        return a2a.Part(text=value)
    part = a2a.Part(media_type=JSON)
    structs.write(value, part.data, place)
    return part


def json_part(value: Any) -> a2a.Part:
    """Exact and quick at any size, for an agent that is known to read it as data."""
    return a2a.Part(text=payloads.dump(value), media_type=JSON)


def text_of(parts: Iterable[a2a.Part]) -> str:
    """Parts are joined with nothing between them, since a streamed text has one for each chunk."""
    return "".join(part.text for part in parts if not (part.filename or is_json(part.media_type)))


def read_parts(parts: Sequence[a2a.Part], place: str) -> tuple[str, list[Any]]:
    """The text, and the values of the data parts. Text of the type JSON is a value too, if it is valid."""
    try:
        data = [part.data for part in parts if part.HasField("data")]
        values = [structs.read(x, f"{place}.data[{i}]", _ROUNDED) for i, x in enumerate(data)]
    except ParameterInvalid as error:
        raise ResultInvalid.of(error.violations, suggested_fix="Have the agent send it as text.") from None
    json_text = "".join(part.text for part in parts if is_json(part.media_type) and not part.filename)
    with suppress(ParameterInvalid):
        if json_text:
            values.append(payloads.parse(json_text, place))
            json_text = ""
    if holds_secret(json.dumps(values, ensure_ascii=False)):
        values = mask_values(values)
    return mask_known(text_of(parts) + json_text), values
