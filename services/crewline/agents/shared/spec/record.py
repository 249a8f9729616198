"""What Crewline last generated for a project: the base against which a change merges hand edits.

It is one JSON file with a line for each generated line, so git can diff and merge it, and no linter, test
runner or change of line ends takes it for the project's own code.
"""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from crewline.agents.shared.spec.file import SPEC_PATH, parse_spec
from crewline.agents.shared.spec.model import Spec
from crewline.agents.shared.spec.rendering import write_files
from crewline.protocol.errors import FileInvalid

RECORD_PATH = ".crewline/generated.json"
FORMAT = 1

_ABOUT = "What Crewline last generated. `crewline change` needs it: commit it, and do not edit it."
_ATTRIBUTES = "generated.json linguist-generated\n"
_RESTORE = "Restore it from version control."


class Record(BaseModel):
    """The contents of .crewline/generated.json. Each text is kept as a list of its lines."""

    # The spec that the files were made from.
    spec: list[str]
    # The results of the steps of `create`, which the documents quote.
    results: dict[str, dict[str, Any]] = {}
    # Of the last migration that Crewline wrote.
    revision: str
    # One migration that would make the tables as they now are. A later Crewline may derive others from the spec.
    tables: list[str]
    files: dict[str, list[str]] = {}

    def read_spec(self) -> Spec:
        return parse_spec("\n".join(self.spec), f"the spec in {RECORD_PATH}")

    def texts(self) -> dict[str, str]:
        return {path: "\n".join(lines) for path, lines in self.files.items()}


def as_lines(texts: dict[str, str]) -> dict[str, list[str]]:
    return {path: texts[path].split("\n") for path in sorted(texts)}


def read_record(workspace: Path) -> Record:
    file = workspace / RECORD_PATH
    if not file.is_file():
        raise FileInvalid(
            f"there is no {RECORD_PATH}, so this is not a folder that `crewline create` made",
            suggested_fix=f"Name the folder that holds {SPEC_PATH}, and see that git does not ignore .crewline.",
        )
    try:
        data = json.loads(file.read_bytes())
        if (found := data["format"]) > FORMAT:
            raise FileInvalid(
                f"{RECORD_PATH} has format {found}, and this Crewline reads up to {FORMAT}",
                suggested_fix="Upgrade Crewline.",
            )
        record = Record.model_validate(data)
    except json.JSONDecodeError as error:
        raise FileInvalid(f"{RECORD_PATH}:{error.lineno}: not valid JSON", suggested_fix=_RESTORE) from None
    except (ValidationError, KeyError, TypeError, UnicodeDecodeError):
        raise FileInvalid(f"{RECORD_PATH} is not as Crewline wrote it", suggested_fix=_RESTORE) from None
    for path in record.files:
        if not path or Path(path).is_absolute() or ".." in Path(path).parts:
            raise FileInvalid(f"{RECORD_PATH} names {path!r}, outside the project", suggested_fix=_RESTORE)
    return record


def write_record(workspace: Path, record: Record) -> None:
    data = {"about": _ABOUT, "format": FORMAT, **record.model_dump()}
    text = json.dumps(data, ensure_ascii=False, indent=0) + "\n"
    write_files(workspace, {RECORD_PATH: text, ".crewline/.gitattributes": _ATTRIBUTES})
