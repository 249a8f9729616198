"""What a model's own serializers write. Some fields, such as base64, are read back from nothing else."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import suppress
from types import GenericAlias
from typing import Any

from pydantic import PydanticUserError, TypeAdapter

from crewline.protocol.values._shapes import Shape, shape_of

_OPTIONS: dict[str, Any] = {"mode": "json", "by_alias": True, "round_trip": True, "warnings": False}


def serialized(model: Any, shape: Shape, name: str = "") -> list[Any]:
    """The forms that the serializers give to one field, or to the whole model. Empty if they fail."""
    if not shape.is_pydantic:
        return []
    model = _in_order(model)
    forms: list[Any] = []
    with suppress(ValueError):
        if not name or shape.is_root:
            return [shape.serializer.to_python(model, **_OPTIONS)]
        data = shape.serializer.to_python(model, include={name}, **_OPTIONS)
        forms += data.values() if isinstance(data, dict) and len(data) == 1 else []
    # The model leaves an excluded field out, but the field's type can still write it.
    if not forms and name in shape.fields:
        with suppress(ValueError, PydanticUserError):
            # Inside a tuple, because a TypedDict or a dataclass by itself takes no config.
            holder: Any = GenericAlias(tuple, shape.fields[name].rebuild_annotation())
            adapter = TypeAdapter[Any](holder, config=shape.config)
            forms += adapter.dump_python((getattr(model, name),), **_OPTIONS)
    return forms


class _SortedSet(set[Any]):
    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(super().__iter__(), key=_sort_key))


class _SortedFrozenSet(frozenset[Any]):
    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(super().__iter__(), key=_sort_key))


_IN_ORDER: dict[type, type] = {list: list, tuple: tuple, set: _SortedSet, frozenset: _SortedFrozenSet}


def _sort_key(value: Any) -> str:
    shape = shape_of(value.__class__)
    parts = shape.values(value).values() if shape else value
    return repr([*map(_sort_key, parts)] if shape or isinstance(value, (tuple, frozenset)) else value)


def _in_order(value: Any) -> Any:
    """A copy whose sets have the same order in every process."""
    kind = type(value)
    if kind is dict:
        return {key: _in_order(item) for key, item in value.items()}
    if kind in _IN_ORDER:
        return _IN_ORDER[kind](map(_in_order, value))
    if shape := shape_of(value.__class__):
        value = copy.copy(value)
        for name, item in shape.values(value).items():
            if name in shape.fields:
                object.__setattr__(value, name, _in_order(item))
    return value
