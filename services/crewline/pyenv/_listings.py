"""The lists of requirements that a project declares, whichever tool they were written for."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from packaging.requirements import Requirement

from crewline.protocol.errors import SkillError

Kind = Literal["runtime", "extra", "group", "file"]


@dataclass(frozen=True)
class Declared:
    """One requirement. `file` is relative to the project's folder; `name` is its extra's or group's."""

    requirement: Requirement
    file: str
    kind: Kind
    name: str


@dataclass
class Listing:
    """One list of requirements: the runtime dependencies, an extra, a group or a requirements file.

    Its `faults` are raised only once it is chosen: a broken list for the docs must not stop the tests.
    """

    kind: Kind
    name: str
    file: str
    # Each requirement, after the file that holds it.
    lines: list[tuple[str, str]] = field(default_factory=list)
    # The project's own extras that it asks for, as `-e .[test]` does.
    extras: list[str] = field(default_factory=list)
    # Whether it asks for the project itself, as `-e .` does.
    has_project: bool = False
    # Packages that it gives by address alone, so that only fetching them tells their names.
    addresses: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    pins: list[str] = field(default_factory=list)
    indexes: dict[str, str] = field(default_factory=dict)
    # Each index or folder that it takes packages from, also one that uv cannot be given.
    places: list[str] = field(default_factory=list)
    faults: list[SkillError] = field(default_factory=list)

    @classmethod
    def of(cls, kind: Kind, name: str, file: str, lines: list[str]) -> Listing:
        return cls(kind, name, file, [(file, line) for line in lines])

    def __str__(self) -> str:
        if self.kind in ("extra", "group"):
            return f"{self.kind} {self.name!r} in {self.file}"
        return f"{self.name} in {self.file}" if self.name else self.file
