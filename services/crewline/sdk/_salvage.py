"""As much of a refused result as JSON can hold, so that the step's undo can read it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from crewline.protocol import limits, payloads, values

_MAX_DEPTH = 4
_MAX_MEMBERS = 1000
_MAX_BYTES = limits.PAYLOAD.value // 2


def writable_part(value: Any, parents: tuple[int, ...] = ()) -> Any:
    """The value as JSON, with null for each part that cannot be written or is too large."""
    # Writing runs the author's own serializers, which may raise anything.
    with suppress(Exception):
        return values.as_shown(value, "result")
    members = _members(value)
    if not members or len(members) > _MAX_MEMBERS or len(parents) == _MAX_DEPTH or id(value) in parents:
        return None
    parts = {key: writable_part(item, (*parents, id(value))) for key, item in members.items()}
    sizes = {key: len(payloads.dump([key, part]).encode()) for key, part in parts.items()}
    total = 0
    for key in sorted(parts, key=sizes.__getitem__):
        total += sizes[key]
        if total > _MAX_BYTES:
            parts[key] = None
    return list(parts.values()) if isinstance(value, (list, tuple)) else parts


def _members(value: Any) -> dict[Any, Any]:
    if isinstance(value, (list, tuple)):
        return dict(enumerate(value))
    if isinstance(value, Mapping):
        return {key: item for key, item in value.items() if isinstance(key, str) and key.isprintable()}
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    members: dict[str, Any] = {}
    if isinstance(value, BaseModel):
        # The model writes each field, so that its exclusions, aliases and serializers hold.
        for name in type(value).model_fields:
            with suppress(Exception):
                members |= value.model_dump(by_alias=True, include={name}, warnings=False)
    return members
