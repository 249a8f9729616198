"""Which fields of a model were never set, so that `exclude_unset` means the same to the skill that receives it.

The fields' values are sent all the same, because the receiver's model may have other defaults, or none.
"""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel

from crewline.protocol.payloads import JsonObject

_CONTAINERS = (BaseModel, dict, list, tuple)


def unset_fields(value: Any) -> JsonObject:
    """By field name, key or index: true for a field that is unset, or else the same for what it holds."""
    found = {key: inner for key, part in _parts(value).items() if (inner := unset_fields(part))}
    if isinstance(value, BaseModel):
        return found | {name: True for name in type(value).model_fields if name not in value.model_fields_set}
    return found


def mark_unset(value: Any, unset: JsonObject) -> None:
    parts = _parts(value)
    for key, inner in unset.items():
        if isinstance(inner, dict) and key in parts:
            mark_unset(parts[key], inner)
        elif inner is True and isinstance(value, BaseModel):
            value.model_fields_set.discard(key)


def _parts(value: Any) -> dict[str, Any]:
    """The parts of a value that may hold a model."""
    if isinstance(value, BaseModel):
        value = vars(value)
    elif not isinstance(value, _CONTAINERS):
        return {}
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return {str(key): part for key, part in pairs if isinstance(part, _CONTAINERS)}
