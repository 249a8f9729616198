"""Protobuf messages to and from JSON.

In proto JSON, a `Json` message is {"json": "TEXT"} or {"fields": OBJECT}. In plain JSON it is the value itself.
"""

from __future__ import annotations

import itertools
import json
from functools import cache
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from crewline.protocol import payloads
from crewline.protocol.errors import ParameterInvalid, Violation, suggest
from crewline.v1.values_pb2 import Json

_Scalar = str | int | float | bool | None
_NULL = msgspec.Raw(b"null")
_MAX_MEMBERS = 100
_WRITE_A_JSON_MESSAGE = (
    'write it as {"fields": OBJECT} or {"json": "TEXT"}, '
    "or add ?plain to the address and write the value alone"
)


class _Key:
    """A key that equals no other, so that one which is given twice is seen twice."""

    def __init__(self, name: str) -> None:
        self.name = name[:200]


def parse(body: bytes, message: Message, *, plain: bool) -> None:
    """Fill in a message. An unknown field is refused."""
    try:
        # PowerShell saves files as UTF-16, or with a byte order mark.
        whole = msgspec.json.decode(body.decode(json.detect_encoding(body)) or "{}", type=msgspec.Raw)
        json_format.ParseDict(_read_message(whole, message.DESCRIPTOR, "", plain), message)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ParameterInvalid(f"the body is not valid JSON: {error}") from None
    except json_format.ParseError as error:
        raise ParameterInvalid(str(error)) from None


def dump(message: Message, *, plain: bool) -> bytes:
    """One line. Plain JSON also has the fields that are empty or zero, which proto JSON leaves out."""
    data = json_format.MessageToDict(message, always_print_fields_with_no_presence=plain)
    return (_plain_text(data, message.DESCRIPTOR) if plain else payloads.dump(data)).encode()


def _read_message(text: msgspec.Raw, descriptor: Any, place: str, plain: bool) -> dict[str, Any]:
    """A message's JSON, with each `Json` as text. Names the mistakes that protobuf lets pass or words poorly."""
    fields, data = _fields(descriptor), dict[str, Any]()
    for name, value in _members(text, place or "the body"):
        here = f"{place}.{name}".removeprefix(".")
        if (field := fields.get(name)) is None:
            raise _invalid(here, f"unknown field{suggest(name, descriptor.fields_by_camelcase_name)}")
        if field.name in data:
            raise _invalid(here, "is given twice")
        if field.message_type is Json.DESCRIPTOR:
            data[field.name] = {"json": str(value, "utf-8")} if plain else _read_json_message(value, here)
        elif value == _NULL:
            data[field.name] = None
        elif _is_own_message(field) and not field.is_repeated:
            data[field.name] = _read_message(value, field.message_type, here, plain)
        else:
            data[field.name] = _read_scalars(value, field, here)
    return data


def _read_json_message(text: msgspec.Raw, place: str) -> dict[str, str] | None:
    """`fields` becomes text too. A Struct is slow to build, and would round large numbers."""
    match [] if text == _NULL else _members(text, place, _WRITE_A_JSON_MESSAGE):
        case []:
            return None
        case [("fields", value)] if memoryview(value)[0] == ord("{"):
            return {"json": str(value, "utf-8")}
        case [("json", value)] if memoryview(value)[0] == ord('"'):
            return {"json": msgspec.json.decode(value)}
    raise _invalid(place, _WRITE_A_JSON_MESSAGE)


def _read_scalars(text: msgspec.Raw, field: Any, place: str) -> Any:
    """One value, or a list or map of them."""
    is_map = field.is_repeated and field.message_type
    try:
        kind: Any = dict[str, str] if is_map else list[_Scalar] if field.is_repeated else _Scalar
        value = msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        raise _invalid(place, str(error)) from None
    if field.enum_type:
        known = [x.name for x in field.enum_type.values]
        if any(type(x) is not int and x not in known for x in (value if field.is_repeated else [value])):
            raise _invalid(place, f"must be one of {', '.join(known[1:])}")
    return value


def _members(
    text: msgspec.Raw, place: str, problem: str = "must be a JSON object"
) -> list[tuple[str, msgspec.Raw]]:
    """An object's members, with their values unparsed.

    The orchestrator wants parameters as text, and making objects of 16 MiB of them would hold up every other
    request for seconds.
    """
    count = itertools.count(1)

    def read_key(_: type, name: str) -> _Key:
        if next(count) > _MAX_MEMBERS:
            raise _invalid(place, f"{problem}; no message has over {_MAX_MEMBERS} fields")
        return _Key(name)

    try:
        members = msgspec.json.decode(text, type=dict[_Key, msgspec.Raw], dec_hook=read_key)
    except msgspec.ValidationError:
        raise _invalid(place, problem) from None
    return [(key.name, value) for key, value in members.items()]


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
