"""JSON values of any shape, such as parameters and results. They are checked once, then stored and sent as text."""

from __future__ import annotations

import json
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import jiter

from crewline.protocol import structs
from crewline.protocol.errors import ParameterInvalid, Violation
from crewline.protocol.limits import JSON_DEPTH, PAYLOAD
from crewline.v1.values_pb2 import Json

JsonObject = dict[str, Any]

_ROUNDED = "`fields` rounds numbers of 2^53 and above; send it as text in `json`"
_MAX_DIGITS = 4300
_ALWAYS_FINE = frozenset({str, int, bool, type(None)})
_COMPACT = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


class Unsendable(Exception):
    """A part of a value cannot be sent unchanged. Each enclosing container adds its key or index on the way out."""

    def __init__(self, problem: str, *path: object) -> None:
        self.problem = problem
        self.path = path

    def under(self, key: object) -> Unsendable:
        self.path = (key, *self.path)
        return self


@contextmanager
def naming(field: str) -> Iterator[None]:
    """Turn Unsendable into a refusal that names the place, such as `result.rows[3].mean`."""
    try:
        yield
    except RecursionError:
        raise JSON_DEPTH.exceeded(field) from None
    except Unsendable as error:
        path = "".join(f"[{x}]" if isinstance(x, int) else f".{str(x)[:100]}" for x in error.path)
        name = field.removeprefix("the ")
        place = f"{path.removeprefix('.')} in {field}" if path and " " in name else name + path
        raise _invalid(place.encode(errors="backslashreplace").decode(), error.problem) from None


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
        value = jiter.from_json(data, allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise JSON_DEPTH.exceeded(field) from None
        raise _invalid(field, f"not valid JSON: {error}") from None
    _check_values(value, field)
    return value


def encode(value: Any, field: str) -> Json:
    """Put a value on the wire, refusing what the other end would refuse."""
    _check_values(value, field, keys=True)
    try:
        data = dump(value).encode()
    except (TypeError, ValueError) as error:
        _name_fault(value, field)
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
    """Read and check a Json message that holds either text or a protobuf Struct. An unset message is None."""
    if message.HasField("fields"):
        PAYLOAD.check(message.ByteSize(), field)
        value = {key: structs.read(x, f"{field}.{key}", _ROUNDED) for key, x in message.fields.fields.items()}
        _check_values(value, field)
        return value
    return parse(message.json, field) if message.json else None


def decode_object(message: Json, field: str) -> JsonObject:
    value = decode(message, field)
    if value is not None and not isinstance(value, dict):
        raise _invalid(field, "must be a JSON object")
    return value or {}


def refuse_equal_keys(keys: Collection[str]) -> None:
    """Refuse a mapping whose keys collide as JSON writes them: 1 and "1" are both "1"."""
    seen: set[str] = set()
    for key in keys:
        if key in seen:
            raise Unsendable(f"has two keys that are both {key[:100]!r} in JSON")
        seen.add(key)


def _check_values(value: Any, field: str, *, keys: bool = False) -> None:
    """Check a level at a time, which is quick. Only a value that looks wrong is walked to find the place."""
    level, suspect = [value], False
    for _ in range(JSON_DEPTH.value + 1):
        if _ALWAYS_FINE.issuperset(map(type, level)):
            return _name_fault(value, field) if suspect else None
        level = [item for item in level if type(item) not in _ALWAYS_FINE]
        suspect |= not all(map(math.isfinite, [item for item in level if isinstance(item, float)]))
        objects = [item for item in level if isinstance(item, dict)]
        arrays = [item for item in level if isinstance(item, (list, tuple))]
        if not (objects or arrays):
            return _name_fault(value, field) if suspect else None
        suspect |= keys and not {*map(type, chain.from_iterable(objects))} <= {str}
        level = [*chain.from_iterable(map(dict.values, objects)), *chain.from_iterable(arrays)]
    raise JSON_DEPTH.exceeded(field)


def _name_fault(value: Any, field: str) -> None:
    with naming(field):
        find_fault(value)


def find_fault(value: Any) -> None:
    """Raise Unsendable for the first part of a value that JSON cannot hold."""
    if not isinstance(value, (dict, list, tuple)):
        check_scalar(value)
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        try:
            check_scalar(key)
            find_fault(item)
        except Unsendable as error:
            raise error.under(key) from None
    if isinstance(value, dict):
        refuse_equal_keys([key if isinstance(key, str) else dump(key) for key in value])


def check_scalar(value: object) -> None:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise Unsendable("holds a lone surrogate, which is not valid Unicode") from None
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise Unsendable(f"{value} is not a finite number, and JSON has no other")
    elif isinstance(value, int):
        if value.bit_length() > 64 and abs(value) >= 10**_MAX_DIGITS:
            raise Unsendable(f"has more than {_MAX_DIGITS:,} digits")
    elif value is not None:
        raise Unsendable(f"cannot be written as JSON: its type is {type(value).__name__}")


def _invalid(field: str, description: str) -> ParameterInvalid:
    return ParameterInvalid.of([Violation(field, description)])
