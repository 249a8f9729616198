"""What a JSON Schema tells of a value before the value exists. Where the schema says nothing, any value is possible."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from crewline.evaluation.operators import type_of
from crewline.protocol.payloads import JsonObject

_MAX_OPTIONS = 100


@dataclass(frozen=True)
class Shape:
    """A value that fits one of several schemas. Each is paired with the document that its `$ref`s point into."""

    schemas: tuple[tuple[Any, Any], ...] = (({}, {}),)

    @classmethod
    def of(cls, schema: JsonObject) -> Shape:
        return cls(((schema, schema),))

    @classmethod
    def mapping(cls, fields: Mapping[str, Shape]) -> Shape:
        return cls.of({"type": "object", "properties": fields, "additionalProperties": False})

    def as_list(self) -> Shape:
        return Shape.of({"type": "array", "items": self})

    @cached_property
    def types(self) -> set[str] | None:
        """The types that it may have, or None for any. Integers are numbers."""
        found = [_types(schema) for schema, _ in self._options]
        return None if None in found else {name for names in found for name in names or ()}

    @cached_property
    def choices(self) -> list[Any] | None:
        """The values that it may have, if they are listed."""
        found = [_choices(schema) for schema, _ in self._options]
        return None if None in found else [value for values in found for value in values or ()]

    @cached_property
    def keys(self) -> list[str]:
        return [key for schema, _ in self._options for key in schema.get("properties", ())]

    @cached_property
    def is_vague(self) -> bool:
        """Whether the schema leaves it open if there are more keys than it lists."""
        return not any("additionalProperties" in schema for schema, _ in self._options)

    def field(self, key: str) -> Shape | None:
        """The shape of the value under `key`, or None if there can be no such key."""
        found = []
        for schema, root in self._of_type("object"):
            # A schema that was made from a class has a title, and lists every key.
            is_open = not {"title", "properties"} <= schema.keys()
            other = "patternProperties" in schema or schema.get("additionalProperties", is_open)
            if (inner := schema.get("properties", {}).get(key, other)) is not False:
                found.append((inner, root))
        return Shape(tuple(found)) if found else None

    @cached_property
    def element(self) -> Shape | None:
        """The shape of an element, or None if the value cannot be a list."""
        lists = self._of_type("array")
        found = tuple(({} if "prefixItems" in x else x.get("items", {}), root) for x, root in lists)
        return Shape(found) if found else None

    def _of_type(self, name: str) -> list[tuple[JsonObject, Any]]:
        return [(x, root) for x, root in self._options if name in (_types(x) or [name])]

    @cached_property
    def _options(self) -> list[tuple[JsonObject, Any]]:
        """The schemas, with their references and alternatives followed."""
        waiting = list(self.schemas)
        found: list[tuple[JsonObject, Any]] = []
        for _ in range(_MAX_OPTIONS):
            if not waiting:
                return found or [({}, {})]
            schema, root = waiting.pop()
            if alternatives := list(_alternatives(schema, root)):
                waiting += alternatives
            else:
                found.append((schema if isinstance(schema, dict) else {}, root))
        return [({}, {})]


def _alternatives(schema: Any, root: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(schema, Shape):
        yield from schema.schemas
    elif isinstance(schema, dict) and not schema.keys() & {"type", "properties", "enum", "const"}:
        if schema.get("$ref", "").startswith("#/$defs/"):
            yield root.get("$defs", {}).get(schema["$ref"].removeprefix("#/$defs/"), {}), root
        else:
            yield from ((option, root) for option in schema.get("anyOf") or schema.get("oneOf") or ())


def _choices(schema: JsonObject) -> list[Any] | None:
    if schema.get("type") == "null":
        return [None]
    return [schema["const"]] if "const" in schema else schema.get("enum")


def _types(schema: JsonObject) -> list[str] | None:
    if (choices := _choices(schema)) is not None:
        return list(map(type_of, choices))
    if "type" not in schema:
        return None
    names = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    return ["number" if name == "integer" else name for name in names]


def shape_of(values: list[Any]) -> Shape:
    """The shape of any one of these literal values. A text with an expression in it may give any value."""
    schemas: list[JsonObject | Shape] = []
    for name in set(map(type_of, values)):
        alike = [value for value in values if type_of(value) == name]
        if name == "object":
            parts: dict[str, list[Any]] = {}
            for value in alike:
                for key, part in value.items():
                    parts.setdefault(key, []).append(part)
            schemas.append(Shape.mapping({key: shape_of(x) for key, x in parts.items()}))
        elif name == "array":
            schemas.append({"type": "array", "items": shape_of([x for value in alike for x in value])})
        elif name == "null" or (name == "string" and any("${{" in value for value in alike)):
            schemas.append({})
        else:
            schemas.append({"type": name})
    return Shape.of({"anyOf": schemas})
