"""Tells whether two workflows do the same, however they are described, laid out and spaced."""

from __future__ import annotations

import hashlib
import re
from typing import Any

from crewline.evaluation import expressions
from crewline.orchestrator.workflow.definition import Workflow
from crewline.protocol import payloads, spellings
from crewline.protocol.errors import ExpressionFailed

_ANNOTATIONS = ("description", "title", "examples", "$comment")
_QUOTED_OR_SPACE = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`)|\s+""", re.DOTALL)


def digest(workflow: Workflow) -> str:
    """A hash of what the workflow does. It is stored with runs, so it must not change between versions of Crewline."""
    data = workflow.model_dump(exclude_defaults=True, exclude={"description", "examples", "inputs", "steps"})
    # A step at a time, so that a large workflow is not copied whole.
    steps = hashlib.sha256()
    for name, node in sorted(workflow.steps.items()):
        step = node.model_dump(exclude_defaults=True) | {"needs": sorted(node.needs)}
        steps.update(payloads.canonical([name, _unspaced(step)]))
    data["steps"] = steps.hexdigest()
    inputs = {name: _without_annotations(schema) for name, schema in workflow.inputs.items()}
    readable = {"inputs": inputs, "for_each": {name: x.for_each for name, x in workflow.steps.items()}}
    as_typed = {payloads.dump(location): text for location, text in spellings.find(readable)}
    return hashlib.sha256(payloads.canonical([_unspaced(data), inputs, as_typed])).hexdigest()


def _without_annotations(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_without_annotations, schema))
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for key, value in schema.items():
        if key in ("properties", "$defs") and isinstance(value, dict):
            kept[key] = {name: _without_annotations(inner) for name, inner in value.items()}
        elif key not in _ANNOTATIONS:
            kept[key] = value if key in ("default", "enum", "const") else _without_annotations(value)
    return kept


def _unspaced(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unspaced(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_unspaced, value))
    if not (isinstance(value, str) and expressions.OPEN in value):
        return value
    try:
        parts = expressions.split(value)
    except ExpressionFailed:
        return value
    return "".join(
        x if isinstance(x, str) else "${{" + _QUOTED_OR_SPACE.sub(r"\1", x.text) + "}}" for x in parts
    )
