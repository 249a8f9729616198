"""A skill's parameters, and a person's answers, as the parts of a message."""

from __future__ import annotations

import mimetypes
from pathlib import Path
from typing import Any, Self

from a2a.types import a2a_pb2 as a2a
from pydantic import BaseModel, Field, model_validator

from crewline.protocol import limits
from crewline.protocol.errors import ParameterInvalid, Violation

from ._parts import json_part, part_of

# In base64, with the text and the data, they still fit a reply that repeats them in the task's history.
_FILES = limits.Limit("A2A file size", 48 * limits.MIB, "48 MiB a message", "Give the agent a URL instead.")


class Request(BaseModel):
    text: str = Field(default="", description="What is asked for, in words.")
    data: dict[str, Any] | list[Any] | None = Field(default=None, description="Structured data to send.")
    files: list[str] = Field(default=[], description="Paths of the run's files to send.")
    context_id: str | None = Field(
        default=None,
        description="An earlier result's `context_id`, to go on with that conversation. Empty starts a new one.",
    )

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text or self.data is not None or self.files):
            raise ValueError("give `text`, `data` or `files`")
        return self


def value_parts(request: Request, *, as_json_text: bool) -> list[a2a.Part]:
    parts = [part_of(request.text, "text")] if request.text else []
    if request.data is not None:
        parts.append(json_part(request.data) if as_json_text else part_of(request.data, "data"))
    return parts


def file_parts(paths: list[str], workspace: Path) -> list[a2a.Part]:
    parts = []
    files = [_file(workspace, path, f"files[{i}]") for i, path in enumerate(paths)]
    _FILES.check(sum(file.stat().st_size for file in files), "the total of `files`")
    for file in files:
        media_type, encoding = mimetypes.guess_type(file.name)
        if encoding or not media_type:
            media_type = "application/octet-stream"
        parts.append(a2a.Part(raw=file.read_bytes(), filename=file.name, media_type=media_type))
    return parts


def _file(workspace: Path, path: str, place: str) -> Path:
    file = workspace / path
    try:
        if file.resolve().is_relative_to(workspace.resolve()) and file.is_file():
            return file
    except (OSError, ValueError, RuntimeError):
        pass
    raise ParameterInvalid.of(
        [Violation(place, f"{path[:200]!r} is not one of the run's files")],
        suggested_fix="Give its path within the folder that `--files` names.",
    )
