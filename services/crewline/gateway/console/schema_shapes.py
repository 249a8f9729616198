"""What a JSON Schema asks for, with its references and its "or null" alternatives worked out."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from crewline.protocol import payloads
from crewline.protocol.payloads import JsonObject

# References can make a short schema describe an endless value. Past this many, they are not followed.
_MAX_REFERENCES = 500
_MAX_DEPTH = 20
_ANNOTATIONS = ("title", "description", "default", "examples", "writeOnly")


@dataclass
class Shape:
    """A JSON Schema, reduced to what a form needs to choose and fill a field."""

    keywords: JsonObject
    """The schema's own, merged with those of its one alternative or reference."""
    types: set[str]
    """Empty if any type will do. "null" is left out."""
    nullable: bool
    choices: list[tuple[Any, str]]
    """The only values that fit, each with its name. None is left out."""
    references: tuple[str, ...]
    """Those that led here. One that comes again is recursive."""

    @property
    def type(self) -> str:
        """Empty unless there is exactly one. Every integer is a number too."""
        types = self.types - {"integer"} if "number" in self.types else self.types
        return next(iter(types)) if len(types) == 1 else ""

    @property
    def is_secret(self) -> bool:
        return _is_marked(self.keywords)


class Shapes:
    """The shapes within one schema document."""

    def __init__(self, document: Any) -> None:
        root = DRAFT202012.create_resource(document if isinstance(document, dict) else {})
        self._resolver = Registry[Any]().resolver_with_root(root)
        self._references_left = _MAX_REFERENCES
        text = payloads.dump(root.contents)
        self._mentions_secrets = '"writeOnly"' in text or '"password"' in text
        self._look_up = cache(self._resolve)

    def of(self, schema: Any, references: tuple[str, ...] = ()) -> Shape:
        keywords, references = self._merged(schema, references)
        declared = keywords.get("type", "object" if "properties" in keywords else [])
        types = {declared} if isinstance(declared, str) else set(declared)
        values = [keywords["const"]] if "const" in keywords else keywords.get("enum", [])
        if not values and types - {"null"} == {"boolean"}:
            values = [True, False]
        choices = [(x, _name(x)) for x in values if x is not None]
        shape = Shape(keywords, types - {"null"}, "null" in types or None in values, choices, references)
        alternatives = keywords.get("anyOf") or keywords.get("oneOf")
        return self._either(shape, alternatives) if alternatives else shape

    def has_secrets(self, schema: Any) -> bool:
        """Whether a value of this schema may hold a secret anywhere within it."""
        waiting, seen = [schema] if self._mentions_secrets else [], set()
        while waiting:
            schema = waiting.pop()
            if isinstance(schema, dict) and id(schema) not in seen:
                seen.add(id(schema))
                target = self._look_up(schema["$ref"]) if "$ref" in schema else {}
                if target is None or _is_marked(schema):
                    return True
                used = {key: x for key, x in schema.items() if key not in ("$defs", "definitions")}
                waiting += [target, *DRAFT202012.subresources_of(used)]
        return False

    def _either(self, outer: Shape, alternatives: list[Any]) -> Shape:
        shapes = [self.of(x, outer.references) for x in alternatives]
        nullable = outer.nullable or any(x.nullable for x in shapes)
        others = [x for x in shapes if x.types or x.choices or not x.nullable]
        if len(others) == 1 and not outer.types:
            own = {key: x for key, x in outer.keywords.items() if key in _ANNOTATIONS or key == "format"}
            only = others[0]
            return Shape(only.keywords | own, only.types, nullable, only.choices, only.references)
        choices = outer.choices
        if all(x.choices for x in others) and not choices:
            for shape in others:
                title = len(shape.choices) == 1 and shape.keywords.get("title")
                choices += [(value, title or name) for value, name in shape.choices]
        inner_types = set().union(*(x.types for x in others)) if all(x.types for x in others) else set()
        return Shape(outer.keywords, outer.types or inner_types, nullable, choices, outer.references)

    def _merged(self, schema: Any, references: tuple[str, ...]) -> tuple[JsonObject, tuple[str, ...]]:
        if not isinstance(schema, dict):
            return {}, references
        reference = schema.get("$ref")
        if reference is not None:
            self._references_left -= 1
            if reference in references or len(references) > _MAX_DEPTH or self._references_left < 0:
                return schema, references
            used, (inner, references) = (
                "$ref",
                self._merged(self._look_up(reference), (*references, reference)),
            )
        elif len(schema.get("allOf", ())) == 1:
            used, (inner, references) = "allOf", self._merged(schema["allOf"][0], references)
        else:
            return schema, references
        if "properties" in inner and "properties" in schema:
            return schema, references
        # A definition's title is the name of a class, which says less than the name of the field.
        kept = {key: x for key, x in inner.items() if key != "title"}
        return kept | {key: x for key, x in schema.items() if key != used}, references

    def _resolve(self, reference: str) -> Any:
        try:
            return self._resolver.lookup(reference).contents
        except (Unresolvable, ValueError):
            return None


def _is_marked(schema: JsonObject) -> bool:
    return schema.get("writeOnly") is True or schema.get("format") == "password"


def _name(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return value if isinstance(value, str) and value.strip() else payloads.dump(value)
