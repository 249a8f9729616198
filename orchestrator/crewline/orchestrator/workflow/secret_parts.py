"""Which parts of a value its JSON Schema marks as secret, with `writeOnly: true` or `format: password`.

No value is validated. A part is secret if any alternative that could describe it says so.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, ClassVar

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from crewline.orchestrator.workflow import validator
from crewline.protocol import payloads
from crewline.protocol.payloads import JsonObject

_Subschema = tuple[JsonObject, Any]
"""A schema, and the resolver for its `$ref`."""

_SECRET: JsonObject = {"writeOnly": True}


class Parts:
    """The schemas that describe one part of a value. `member` leads to those of the parts within it."""

    NONE: ClassVar[Parts]
    ALL: ClassVar[Parts]

    def __init__(self, schemas: Iterable[tuple[Any, Any]]) -> None:
        self._schemas = list(_expanded(schemas, _alternatives))
        self.is_secret = any(_is_marked(schema) for schema, _ in self._schemas)

    @classmethod
    def of(cls, document: JsonObject) -> Parts:
        text = payloads.dump(document)
        if '"writeOnly"' not in text and '"password"' not in text:
            return cls.NONE
        return cls([(document, Registry[Any]().resolver_with_root(DRAFT202012.create_resource(document)))])

    @cached_property
    def has_secrets(self) -> bool:
        """Whether this part, or any that may be within it, is secret."""
        return any(_is_marked(schema) for schema, _ in _expanded(self._schemas, _subschemas))

    def member(self, key: str | int) -> Parts:
        if self.is_secret:
            return self
        if not self.has_secrets:
            return Parts.NONE
        return Parts(
            (inner, resolver) for schema, resolver in self._schemas for inner in _members(schema, key)
        )


class Within(Parts):
    """A value that has these parts at the end of a path. None in the path stands for every element of a list."""

    def __init__(self, path: tuple[str | None, ...], parts: Parts) -> None:
        self._path, self._parts = path, parts
        self.is_secret, self.has_secrets = parts.is_secret and not path, parts.has_secrets

    def member(self, key: str | int) -> Parts:
        if not self._path:
            return self._parts.member(key)
        return Within(self._path[1:], self._parts) if self._path[0] in (None, key) else Parts.NONE


class AnyOf(Parts):
    """A value whose parts are secret if one of several descriptions of it says so."""

    def __init__(self, options: Iterable[Parts]) -> None:
        self._options = [option for option in options if option.has_secrets]
        self.is_secret = any(option.is_secret for option in self._options)
        self.has_secrets = bool(self._options)

    def member(self, key: str | int) -> Parts:
        return self if self.is_secret else AnyOf(option.member(key) for option in self._options)


def _is_marked(schema: JsonObject) -> bool:
    return schema.get("writeOnly") is True or schema.get("format") == "password"


def _expanded(
    schemas: Iterable[tuple[Any, Any]], inner: Callable[[JsonObject], Iterable[Any]]
) -> Iterator[_Subschema]:
    """The schemas, and all that `$ref` and the function `inner` lead to, each once."""
    waiting, seen = list(schemas), set()
    while waiting:
        schema, resolver = waiting.pop()
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        if "$id" in schema:
            resolver = resolver.in_subresource(DRAFT202012.create_resource(schema))
        yield schema, resolver
        waiting += [(x, resolver) for x in inner(schema)]
        for reference in filter(None, (schema.get("$ref"), schema.get("$dynamicRef"))):
            try:
                found = resolver.lookup(reference)
                waiting.append((found.contents, found.resolver))
            except (Unresolvable, ValueError):
                waiting.append((_SECRET, resolver))


def _alternatives(schema: JsonObject) -> Iterator[Any]:
    """The schemas that may describe the same value as this one."""
    for keyword in ("allOf", "anyOf", "oneOf"):
        yield from schema.get(keyword, ())
    yield from (schema.get("then"), schema.get("else"), *schema.get("dependentSchemas", {}).values())


def _subschemas(schema: JsonObject) -> Iterator[Any]:
    # A definition counts only where something refers to it.
    used = {key: value for key, value in schema.items() if key not in ("$defs", "definitions")}
    return iter(DRAFT202012.subresources_of(used))


def _members(schema: JsonObject, key: str | int) -> list[Any]:
    if isinstance(key, int):
        own = schema.get("prefixItems", ())[key : key + 1]
        return [*(own or [schema.get("items", schema.get("unevaluatedItems"))]), schema.get("contains")]
    patterns = schema.get("patternProperties", {})
    found = [inner for pattern, inner in patterns.items() if validator.may_match(pattern, key)]
    if key in schema.get("properties", ()):
        found.append(schema["properties"][key])
    return found or [schema.get("additionalProperties", schema.get("unevaluatedProperties"))]


Parts.NONE = Parts([])
Parts.ALL = Parts([(_SECRET, None)])
