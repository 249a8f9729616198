"""Protobuf messages to and from JSON.

In proto JSON, a `Json` message is {"json": "TEXT"} or {"fields": OBJECT}. In plain JSON it is the value itself.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

import jiter
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from crewline.protocol import payloads
from crewline.protocol.errors import ParameterInvalid, Violation, suggest
from crewline.v1.values_pb2 import Json

_WRAP_IT = (
    'Write a value as {"fields": OBJECT} or {"json": "TEXT"}, or add ?plain to the address and write it bare.'
)


def parse(body: bytes, message: Message, *, plain: bool) -> None:
    """Fill in a message. An unknown field is refused."""
    try:
        # PowerShell saves files as UTF-16, or with a byte order mark.
        text = body.decode(json.detect_encoding(body)) or "{}"
        data = jiter.from_json(text.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        raise ParameterInvalid(f"the body is not valid JSON: {error}") from None
    try:
        json_format.ParseDict(_checked(data, message.DESCRIPTOR, "", plain), message)
    except json_format.ParseError as error:
        raise ParameterInvalid(str(error)) from None


def dump(message: Message, *, plain: bool) -> bytes:
    """One line. Plain JSON also has the fields that are empty or zero, which proto JSON leaves out."""
    data = json_format.MessageToDict(message, always_print_fields_with_no_presence=plain)
    return (_plain_text(data, message.DESCRIPTOR) if plain else payloads.dump(data)).encode()


def _checked(data: Any, descriptor: Any, place: str, plain: bool) -> dict[str, Any]:
    """A message's JSON, with each `Json` as text. Names the mistakes that protobuf lets pass or words poorly."""
    if not isinstance(data, dict):
        raise _invalid(place or "the body", "must be a JSON object")
    fields, checked = _fields(descriptor), {}
    for name, value in data.items():
        here = f"{place}.{name[:100]}".removeprefix(".")
        if (field := fields.get(name)) is None:
            raise _invalid(here, f"unknown field{suggest(name[:100], descriptor.fields_by_camelcase_name)}")
        if field.name in checked:
            raise _invalid(here, "is given twice")
        if field.message_type is Json.DESCRIPTOR:
            value = _as_text(value, here, plain)
        elif _is_own_message(field) and value is not None and not field.is_repeated:
            value = _checked(value, field.message_type, here, plain)
        elif field.enum_type:
            _check_enum(value, field.enum_type.values_by_name, here)
        checked[field.name] = value
    return checked


def _as_text(value: Any, place: str, plain: bool) -> Any:
    """`fields` becomes text too. A Struct is slow to build, and would round large numbers."""
    if not plain:
        match value:
            case {"fields": dict(fields), **rest} if not rest:
                value = fields
            case {"json": str(), **rest} if not rest:
                return value
            case _ if value in (None, {}):
                return value
            case _:
                raise ParameterInvalid.of([Violation(place, "is not a Json message")], suggested_fix=_WRAP_IT)
    try:
        return {"json": payloads.dump(value)}
    except ValueError:
        raise _invalid(place, "holds a number that is too large") from None


def _check_enum(value: Any, known: Mapping[str, object], place: str) -> None:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str) and item not in known:
            raise _invalid(place, f"must be one of {', '.join(list(known)[1:])}")


def _plain_text(data: dict[str, Any], descriptor: Any) -> str:
    """Each `Json` is copied in as the text that it is, which keeps its digits and spares parsing it."""
    if descriptor is Json.DESCRIPTOR:
        return str(data.get("json") or "null")
    members = []
    for field in _message_fields(descriptor):
        if (value := data.pop(field.json_name, None)) is not None:
            texts = [_plain_text(x, field.message_type) for x in (value if field.is_repeated else [value])]
            members.append(
                f'"{field.json_name}":' + (f"[{','.join(texts)}]" if field.is_repeated else texts[0])
            )
    return "{" + ",".join(filter(None, [payloads.dump(data)[1:-1], *members])) + "}"


@cache
def _fields(descriptor: Any) -> dict[str, Any]:
    return {name: field for field in descriptor.fields for name in (field.name, field.json_name)}


@cache
def _message_fields(descriptor: Any) -> list[Any]:
    return [field for field in descriptor.fields if _is_own_message(field)]


def _is_own_message(field: FieldDescriptor) -> bool:
    """As against a map, or one of protobuf's types such as Duration."""
    kind = field.message_type
    return kind is not None and kind.full_name.startswith("crewline.") and not kind.GetOptions().map_entry


def _invalid(place: str, problem: str) -> ParameterInvalid:
    return ParameterInvalid.of([Violation(place, problem)])
