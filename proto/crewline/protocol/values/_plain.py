"""Containers and single values as plain JSON values."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Set
from enum import Enum
from functools import lru_cache
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from crewline.protocol import payloads
from crewline.protocol.payloads import Unsendable

SCALARS = frozenset({str, int, float, bool, type(None)})
SEQUENCES = (list, tuple, deque)
_ROLES: dict[str, tuple[type, ...]] = {
    "enum": (Enum,),
    "scalar": (str, int, float, type(None)),
    "mapping": (Mapping,),
    "set": (Set,),
    "sequence": (*SEQUENCES, Iterator),
}


def to_plain(value: Any, other: Callable[[Any], Any]) -> Any:
    """Copy a value, with its sets in order. `other` converts what is neither a container nor a JSON scalar."""
    role = _role_of(value.__class__)
    if role == "scalar":
        return value
    if role == "other":
        return other(value)
    if role == "enum":
        return to_plain(value.value, other)
    is_mapping = role == "mapping"
    copy: Any = dict(value) if is_mapping else list(value)
    for key, item in copy.items() if is_mapping else enumerate(copy):
        if type(item) not in SCALARS:
            try:
                copy[key] = to_plain(item, other)
            except Unsendable as error:
                raise error.under(key) from None
    if is_mapping:
        return copy if {*map(type, copy)} <= {str} else _with_text_keys(copy, other)
    # Each process iterates over a set in another order, and a call is matched with a finished one by its JSON.
    return sorted(copy, key=_order) if role == "set" else copy


@lru_cache(maxsize=4096)
def _role_of(kind: type) -> str:
    return next((role for role, kinds in _ROLES.items() if issubclass(kind, kinds)), "other")


def single(value: Any, bytes_mode: Literal["utf8", "base64", "hex"] = "utf8") -> Any:
    """A date, a path, a decimal or the like, as pydantic writes it."""
    try:
        return to_jsonable_python(value, bytes_mode=bytes_mode)
    except ValueError as error:
        if isinstance(value, (bytes, bytearray)):
            raise Unsendable("holds bytes that are not UTF-8; send them as base64, or in a file") from None
        payloads.check_scalar(str(value))
        payloads.check_scalar(value)
        raise Unsendable(f"cannot be written as JSON: {error}") from None


def key_text(key: Any) -> str:
    [text] = single({key: None})
    return str(text)


def _with_text_keys(mapping: dict[Any, Any], other: Callable[[Any], Any]) -> dict[str, Any]:
    keys = [text if isinstance(text := to_plain(key, other), str) else key_text(key) for key in mapping]
    payloads.refuse_equal_keys(keys)
    return dict(zip(keys, mapping.values(), strict=True))


def _order(value: Any) -> tuple[int, Any]:
    if isinstance(value, (int, float)):
        return 0, value
    return (1, value) if isinstance(value, str) else (2, payloads.canonical(value))
