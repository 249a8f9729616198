"""A person's answer to a question, from the text that they typed."""

from contextlib import suppress
from typing import Any

from crewline.cli._consent import NO, YES
from crewline.cli._inputs import json_value
from crewline.protocol.errors import ParameterInvalid


def read_answer(text: str, schema: dict[str, Any] | None, field: str) -> Any:
    """JSON, except that text needs no quotes where the schema takes text, and yes or no does for true or false."""
    types = _types(schema or {})
    if "boolean" in types and text.lower() in YES + NO:
        return text.lower() in YES
    if "string" not in types:
        return json_value(text, field)
    with suppress(ParameterInvalid):
        value = json_value(text, field)
        if isinstance(value, str) or types - {"string", "null"} or (value is None and "null" in types):
            return value
    return text


def describe_answer(schema: dict[str, Any] | None) -> str:
    """What to type, in a few words."""
    from crewline.protocol import payloads

    schema = schema or {}
    if "enum" in schema:
        return "one of " + ", ".join(x if isinstance(x, str) else payloads.dump(x) for x in schema["enum"])
    if "properties" in schema:
        return f"a JSON object with {', '.join(schema['properties'])}"
    words = {"string": "text", "boolean": "yes or no", "number": "a number", "integer": "a whole number"}
    return " or ".join(words.get(name, f"a JSON {name}") for name in sorted(_types(schema))) or "JSON"


def _types(schema: dict[str, Any]) -> set[str]:
    declared = schema.get("type", [])
    types = {declared} if isinstance(declared, str) else set(declared)
    if any(isinstance(choice, str) for choice in schema.get("enum", ())):
        types.add("string")
    alternatives = [x for x in (*schema.get("anyOf", ()), *schema.get("oneOf", ())) if isinstance(x, dict)]
    return types.union(*map(_types, alternatives))
