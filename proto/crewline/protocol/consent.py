"""Parameters that stand for a person's word, and that no model may see or set. Their schemas have "x-consent"."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def reserved(properties: Mapping[str, Any]) -> set[str]:
    return {name for name, x in properties.items() if isinstance(x, dict) and x.get("x-consent")}


def reserved_in(input_schema: Mapping[str, Any]) -> set[str]:
    return reserved(_with_properties(input_schema)["properties"])


def schema_for_a_model(input_schema: Mapping[str, Any]) -> dict[str, Any]:
    schema, hidden = _with_properties(input_schema), reserved_in(input_schema)
    return schema | {
        "properties": {name: x for name, x in schema["properties"].items() if name not in hidden}
    }


def _with_properties(input_schema: Mapping[str, Any]) -> dict[str, Any]:
    """The schema with its properties at the top. Pydantic puts those of a recursive model behind a `$ref`."""
    schema = dict(input_schema)
    target = schema.get("$defs", {}).get(schema.get("$ref", "").removeprefix("#/$defs/"))
    if isinstance(target, dict):
        del schema["$ref"]
        schema |= target
    return {"properties": {}} | schema
