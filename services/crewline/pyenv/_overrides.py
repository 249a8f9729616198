"""[tool.crewline.test]: what a project says where Crewline's own choice is wrong.

No key reaches the sandbox's policy. Commands and variables take effect inside it.
"""

from __future__ import annotations

import shlex
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError

from crewline.protocol.errors import FileInvalid, Violation, suggest

_TABLES = ("test", "deploy")
_Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
_Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")]
_Command = Annotated[
    list[_Text], BeforeValidator(lambda x: shlex.split(x) if isinstance(x, str) else x), Field(min_length=1)
]


class Overrides(BaseModel):
    """The keys of [tool.crewline.test]."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    python: Annotated[str, StringConstraints(pattern=r"^3\.\d+(\.\d+)?$")] = ""
    extras: list[str] | None = None
    groups: list[str] | None = None
    requirements: list[_Text] | None = None
    dependencies: list[str] = []
    command: _Command | None = None
    before: list[_Command] = []
    env: dict[_Name, _Text] = {}
    processes: Annotated[int, Field(strict=True, ge=1, le=16)] = 1

    @property
    def chooses_dependencies(self) -> bool:
        """Whether it names the lists to install, in place of Crewline's choice. An empty list counts."""
        return (self.extras, self.groups, self.requirements) != (None, None, None)


def read_overrides(crewline: dict[str, Any]) -> Overrides:
    violations = [
        Violation(
            f"tool.crewline.{key}",
            "belongs in [tool.crewline.test]"
            if key in Overrides.model_fields
            else f"unknown key{suggest(key, _TABLES)}",
        )
        for key in crewline
        if key not in _TABLES
    ]
    try:
        overrides = Overrides.model_validate(crewline.get("test", {}))
    except ValidationError as error:
        for fault in error.errors():
            problem = fault["msg"]
            if fault["type"] == "extra_forbidden":
                problem = f"unknown key{suggest(str(fault['loc'][0]), Overrides.model_fields)}"
            elif fault["loc"] == ("python",):
                problem = 'write a version in quotes, such as "3.12"'
            violations.append(Violation(".".join(map(str, ("tool.crewline.test", *fault["loc"]))), problem))
    if violations:
        raise FileInvalid.of(violations, "pyproject.toml")
    return overrides


def refuse(key: str, problem: str) -> FileInvalid:
    return FileInvalid.of([Violation(f"tool.crewline.test.{key}", problem)], "pyproject.toml")
