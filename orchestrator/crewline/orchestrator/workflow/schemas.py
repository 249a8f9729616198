"""Checks values against JSON Schemas. A problem names the field, and never repeats its value."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from crewline.config.yamlfile import Location
from crewline.orchestrator.workflow import validator
from crewline.protocol import payloads, spellings, validation
from crewline.protocol.errors import ConfigurationError, ParameterInvalid, Violation, suggest
from crewline.protocol.payloads import JsonObject

_MAX_PROBLEMS = 50
_TYPING_KEYWORDS = {"type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}


class Schema:
    """A JSON Schema, ready to check values within limits of time."""

    def __init__(self, document: JsonObject) -> None:
        self.document = document
        self._validator = validator.create(document)

    @property
    def properties(self) -> JsonObject:
        return dict(self.document.get("properties", {}))

    def problems(
        self, value: Any, excused: Callable[[ValidationError], bool] = lambda _: False
    ) -> list[tuple[Location, str]]:
        errors = (error for error in self._errors(value) if not excused(error))
        with validator.checking(value):
            found = (x for error in errors for x in _explain(error))
            return list(dict.fromkeys(islice(found, _MAX_PROBLEMS)))

    def check(self, value: Any, subject: str) -> None:
        if found := self.problems(value):
            violations = [Violation(validation.field_name(location)[:500], text) for location, text in found]
            raise validation.parameter_error(violations, subject)

    def read_texts(self, texts: Mapping[str, str]) -> JsonObject:
        """Values for parameters that were typed as text.

        Each is read as JSON if it can be, unless its schema takes the text.
        """
        values: JsonObject = dict(texts)
        if not texts:
            return values
        with validator.checking(values):
            refused = {error.path[0] for error in self._errors(values) if error.path}
        properties = self.properties
        for key, text in texts.items():
            schema = properties.get(key)
            if key in refused or not (isinstance(schema, dict) and schema.keys() & _TYPING_KEYWORDS):
                try:
                    payloads.parse(text, key)
                except ParameterInvalid as error:
                    # With a key given twice it was meant as JSON, and must not pass as text.
                    if "duplicate key" in error.message:
                        raise
                    continue
                values[key] = spellings.parse(text, key)
        return values

    def check_references(self) -> None:
        """Raise now what `problems` would raise for a value that reaches a `$ref` which leads nowhere."""
        root = DRAFT202012.create_resource(self.document)
        waiting = [(root, Registry[Any]().resolver_with_root(root))]
        while waiting:
            resource, resolver = waiting.pop()
            reference = resource.contents.get("$ref", "") if isinstance(resource.contents, dict) else ""
            # The validator brings the drafts' own schemas with it.
            if reference and not re.match(r"https?://json-schema\.org/", reference):
                try:
                    resolver.lookup(reference)
                except (Unresolvable, ValueError):
                    raise _dangling(reference) from None
            waiting += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]

    def _errors(self, value: Any) -> Iterator[ValidationError]:
        try:
            yield from self._validator.iter_errors(value)
        except Unresolvable as error:
            raise _dangling(error.ref) from None


def shared(document: JsonObject) -> Schema:
    """The same Schema for the same document, since making one costs more than checking a value with it."""
    return _from_text(payloads.dump(document))


@lru_cache(maxsize=32)
def _from_text(text: str) -> Schema:
    return Schema(json.loads(text))


def _dangling(reference: str) -> ConfigurationError:
    return ConfigurationError(f"a schema refers to {reference}, which is not within it")


def fault(document: Any) -> str:
    """Why this is not a JSON Schema, or an empty string."""
    try:
        Draft202012Validator.check_schema(document)
    except SchemaError as error:
        if error.path and error.path[-1] == "type":
            types = ["array", "boolean", "integer", "null", "number", "object", "string"]
            return f"unknown type {error.instance!r}{suggest(str(error.instance), types)}"
        if error.path and error.path[-1] == "required":
            return "`required` lists an object's keys; an input is required unless it has a `default`"
        return f"not a valid JSON Schema: {error.message}"
    return ""


def _explain(error: ValidationError) -> Iterator[tuple[Location, str]]:
    location = tuple(error.absolute_path)
    rule: Any = error.validator_value
    schema: Any = error.schema
    instance: Any = error.instance
    if error.validator == "required":
        yield from (((*location, key), validation.REQUIRED) for key in rule if key not in instance)
    elif error.validator == "additionalProperties":
        known, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
        for key in instance:
            if key not in known and not any(validator.matches(pattern, key) for pattern in patterns):
                yield (*location, key), f"unknown key{suggest(key[:200], known)}"
    elif error.validator in ("anyOf", "oneOf") and error.context:
        # Where the value has the type of one alternative, what that one says is the real problem.
        wrong_type = [x for x in error.context if x.validator == "type" and not x.path]
        ruled_out = {x.schema_path[0] for x in wrong_type}
        closer = [x for x in error.context if x.schema_path[0] not in ruled_out]
        for inner in closer:
            if inner.schema_path[0] == closer[0].schema_path[0]:
                yield from _explain(inner)
        if not closer:
            yield location, _describe("type", [x.validator_value for x in wrong_type])
    elif error.validator == "type" and rule == "string" and isinstance(instance, int | float):
        yield location, f"{_describe('type', rule)}; put it in quotes, or use to_string() in an expression"
    else:
        yield location, _describe(str(error.validator), rule)


def _describe(keyword: str, rule: Any) -> str:
    if keyword == "type":
        return f"must be of type {' or '.join(map(str, rule)) if isinstance(rule, list) else rule}"
    wording = {
        "enum": "must be one of {}",
        "const": "must be {}",
        "minimum": "must be at least {}",
        "maximum": "must be at most {}",
        "exclusiveMinimum": "must be more than {}",
        "exclusiveMaximum": "must be less than {}",
        "minLength": "must have at least {} characters",
        "maxLength": "must have at most {} characters",
        "minItems": "must have at least {} items",
        "maxItems": "must have at most {} items",
        "pattern": "must match {}",
    }
    return wording.get(keyword, f"must meet {keyword}: {{}}").format(payloads.dump(rule)[:200])
