"""A workflow file as it is sent: its text, and the texts of the child workflows that lie beside it."""

from __future__ import annotations

import re
from pathlib import Path

from crewline.files import textfiles
from crewline.protocol import limits
from crewline.protocol.errors import CrewlineError
from crewline.protocol.names import NAME
from crewline.v1.orchestrator_pb2 import WorkflowFile


def read(file: Path) -> WorkflowFile:
    """A child with no file here is left out, and the orchestrator looks for it among its own workflows."""
    message = WorkflowFile(name=str(file), text=textfiles.read(file, limits.YAML_BYTES))
    unread = _child_names(message.text)
    while unread:
        name = unread.pop()
        candidates = (file.parent / f"{name}{suffix}" for suffix in (".yaml", ".yml"))
        if name not in message.children and (child := next(filter(Path.is_file, candidates), None)):
            message.children[name] = textfiles.read(child, limits.YAML_BYTES)
            unread |= _child_names(message.children[name])
    return message


def _child_names(text: str) -> set[str]:
    """The workflows that the steps name. Any fault in the text is for the orchestrator to report."""
    # Importing the parser and parsing are slow, and most workflows have no children.
    if not re.search(r"""workflow["']?\s*:""", text):
        return set()
    from crewline.config import yamlfile

    try:
        data = yamlfile.load(text, "").data
    except CrewlineError:
        return set()
    match data:
        case {"steps": dict(steps)}:
            names = [step.get("workflow") for step in steps.values() if isinstance(step, dict)]
            return {name for name in names if isinstance(name, str) and re.fullmatch(NAME, name)}
    return set()
