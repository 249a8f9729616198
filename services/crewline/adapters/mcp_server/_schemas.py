"""Schemas that the orchestrator can use. It refuses a whole agent for one that it cannot."""

from __future__ import annotations

from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from crewline.protocol import payloads
from crewline.protocol.errors import CrewlineError
from crewline.protocol.masking import mask
from crewline.protocol.payloads import JsonObject

_TEXTS = {"type": "array", "items": {"type": "string"}}
_FILES = {**_TEXTS, "description": "The files that the call added to the run's."}
_UNSTRUCTURED = {
    "type": "object",
    "properties": {
        "text": {"type": "string", "description": "The tool's text."},
        "data": {"description": "Its structured content, or else its text if that is JSON, or else null."},
        "files": _FILES,
        "links": {**_TEXTS, "description": "The addresses of the resources that it links to."},
    },
    "required": ["text", "data", "files", "links"],
    "additionalProperties": False,
}
# Beside these, a further property could make a valid result invalid.
_COMBINING = ("$ref", "allOf", "anyOf", "oneOf", "if", "propertyNames", "patternProperties", "maxProperties")


def usable(schema: Any) -> JsonObject | None:
    """The schema, or what can be kept of it: each broken property then takes any value."""
    if not isinstance(schema, dict):
        return None
    if _is_valid(schema):
        return schema
    if not isinstance(properties := schema.get("properties"), dict):
        return None
    definitions = {x: schema[x] for x in ("$defs", "definitions") if x in schema}
    kept: JsonObject = {"type": "object", **(definitions if _is_valid(definitions) else {})}

    def relaxed(name: str, part: Any) -> Any:
        if _is_valid({**kept, "properties": {name: part}}):
            return part
        description = part.get("description") if isinstance(part, dict) else None
        return {"description": description} if isinstance(description, str) else {}

    kept["properties"] = {name: relaxed(name, part) for name, part in properties.items()}
    if _is_valid(required := {"required": schema.get("required")}):
        kept |= required
    return kept


def of_result(output_schema: JsonObject | None) -> JsonObject:
    if output_schema is None:
        return _UNSTRUCTURED
    if not can_list_files(output_schema):
        return output_schema
    return {**output_schema, "properties": {**output_schema["properties"], "files": _FILES}}


def can_list_files(schema: JsonObject) -> bool:
    """Whether a result of this schema can list its files under `files`."""
    names = [*schema.get("properties", ()), *schema.get("required", ())]
    return "properties" in schema and "files" not in names and not any(x in schema for x in _COMBINING)


def check(value: Any, schema: JsonObject) -> None:
    if error := best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(value)):
        raise ValueError(f"{error.json_path}: {mask(error.message)[:500]}")


def _is_valid(schema: JsonObject) -> bool:
    try:
        payloads.decode(payloads.encode(schema, "the schema"), "the schema")
        Draft202012Validator.check_schema(schema)
        _follow_references(schema)
    except (CrewlineError, SchemaError, Unresolvable, ValueError, OverflowError):
        return False
    return True


def _follow_references(schema: JsonObject) -> None:
    root = DRAFT202012.create_resource(schema)
    waiting = [(root, Registry[Any]().resolver_with_root(root))]
    while waiting:
        resource, resolver = waiting.pop()
        if isinstance(resource.contents, dict) and "$ref" in resource.contents:
            resolver.lookup(resource.contents["$ref"])
        waiting += [(inner, resolver.in_subresource(inner)) for inner in resource.subresources()]
