"""An approval or a question as an elicitation's form, which holds only flat fields of simple types."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from crewline.client import Run, Step, Wait

DECISIONS = ("approve", "reject")
FIELD = "answer"

_MAX_MESSAGE = 6000
# With these, a value that a model wrote could be shown as another.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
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
    message: str
    schema: dict[str, Any]
    is_wrapped: bool = False
    """Whether the answer is the form's one field, and not the whole form."""


def form_for(run: Run, step: Step, wait: Wait) -> Form | None:
    """None if only the console can take the answer, or show all that is at stake."""
    if len(message := _message(run, step, wait)) > _MAX_MESSAGE:
        return None
    if wait.kind == "approval":
        return Form(message, _APPROVAL)
    schema = wait.schema or {"type": "string"}
    if field := _field(schema):
        properties = {FIELD: {"title": "Answer", **field}}
        return Form(
            message, {"type": "object", "properties": properties, "required": [FIELD]}, is_wrapped=True
        )
    fields = {name: _field(part) for name, part in schema.get("properties", {}).items()}
    if schema.get("type") == "object" and fields and all(fields.values()):
        return Form(message, {"type": "object", "properties": fields, "required": schema.get("required", [])})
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


def _message(run: Run, step: Step, wait: Wait) -> str:
    """The question, with the values at stake. The parameters of a question are only its words and its schema."""
    parts = [wait.message, f"Asked by the step {step.id} of {run.workflow}, in the run {run.run_id}."]
    parameters = step.parameters if wait.kind == "approval" else None
    if values := parameters or run.inputs:
        heading = "Its parameters" if parameters else "The run's inputs"
        parts.append(f"{heading}: {json.dumps(values, ensure_ascii=False, indent=2)}")
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", "\n\n".join(parts))
