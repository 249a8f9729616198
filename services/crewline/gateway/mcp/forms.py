"""An approval or a question as an elicitation's form, which holds only flat fields of simple types."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from crewline.client import Run, Step, Wait

DECISIONS = ("approve", "reject")
FIELD = "answer"

_MAX_VALUE_CHARACTERS = 4000
_SIMPLE_TYPES = ("string", "number", "integer", "boolean")
_FORMATS = ("email", "uri", "date", "date-time")
_KEYWORDS = ("type", "title", "description", "minimum", "maximum", "minLength", "maxLength", "default")
# A choice with no default, so that a form which is sent untouched is neither a yes nor a no.
_APPROVAL = {
    "type": "object",
    "properties": {
        "decision": {"type": "string", "title": "Decision", "enum": list(DECISIONS)},
        "comment": {"type": "string", "title": "Comment"},
    },
    "required": ["decision"],
}


@dataclass(frozen=True)
class Form:
    schema: dict[str, Any]
    is_wrapped: bool = False
    """Whether the answer is the form's one field, and not the whole form."""


def form_for(wait: Wait) -> Form | None:
    """None if only the console's form can hold the answer."""
    if wait.kind == "approval":
        return Form(_APPROVAL)
    schema = wait.schema or {"type": "string"}
    if field := _field(schema):
        properties = {FIELD: {"title": "Answer", **field}}
        return Form({"type": "object", "properties": properties, "required": [FIELD]}, is_wrapped=True)
    fields = {name: _field(part) for name, part in schema.get("properties", {}).items()}
    if schema.get("type") == "object" and fields and all(fields.values()):
        return Form({"type": "object", "properties": fields, "required": schema.get("required", [])})
    return None


def _field(schema: Any) -> dict[str, Any] | None:
    """MCP forbids asking for a secret in a form."""
    if not isinstance(schema, dict) or schema.get("writeOnly") or schema.get("format") == "password":
        return None
    field = {key: schema[key] for key in _KEYWORDS if schema.get(key) is not None}
    if "enum" in schema:
        are_texts = all(isinstance(choice, str) for choice in schema["enum"])
        return field | {"type": "string", "enum": schema["enum"]} if are_texts else None
    if schema.get("format") in _FORMATS:
        field["format"] = schema["format"]
    return field if schema.get("type") in _SIMPLE_TYPES else None


def message_for(run: Run, step: Step, wait: Wait) -> str:
    """The question, with the values at stake."""
    parts = [wait.message, f"Asked by the step {step.id} of {run.workflow}, in the run {run.run_id}."]
    if values := step.parameters or run.inputs:
        text = json.dumps(values, ensure_ascii=False, indent=2)
        left_out = len(text) - _MAX_VALUE_CHARACTERS
        more = f"\n{left_out:,} more characters are not shown. The console has them." if left_out > 0 else ""
        parts.append(
            f"{'Its parameters' if step.parameters else 'Inputs'}: {text[:_MAX_VALUE_CHARACTERS]}{more}"
        )
    return "\n\n".join(parts)
