"""Reads a project's settings files. This happens outside the sandbox, so no path may leave the workspace."""

from __future__ import annotations

import configparser
import io
import json
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from crewline.files import textfiles
from crewline.protocol.errors import SkillError

_Model = TypeVar("_Model", bound=BaseModel)
_MAX_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Files:
    """Reads a project's files. Names are relative to `folder`, and a file outside `root` counts as missing."""

    folder: Path
    root: Path

    def has(self, name: str) -> bool:
        path = self.folder / name
        return os.path.isfile(path) and path.resolve().is_relative_to(self.root)  # noqa: PTH113 - never raises

    def matching(self, *patterns: str) -> list[str]:
        found = {path.relative_to(self.folder).as_posix() for x in patterns for path in self.folder.glob(x)}
        return sorted(filter(self.has, found))

    def text(self, name: str) -> str:
        if not self.has(name):
            raise broken(f"The project has no file {name}.")
        if (self.folder / name).stat().st_size > _MAX_BYTES:
            raise broken(f"{name} is larger than {_MAX_BYTES // 2**20} MiB.")
        return textfiles.decode((self.folder / name).read_bytes())

    def toml(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        try:
            return tomllib.loads(self.text(name)) if self.has(name) else {}
        except (ValueError, RecursionError) as error:
            raise broken(f"{name} is not valid TOML: {error}") from error

    def json(self, name: str) -> object:
        """None if there is no such file."""
        try:
            return json.loads(self.text(name)) if self.has(name) else None
        except (ValueError, RecursionError) as error:
            raise broken(f"{name} is not valid JSON: {error}") from error

    def ini(self, name: str) -> dict[str, dict[str, str]]:
        return parse_ini(self.text(name), name) if self.has(name) else {}


def parse_ini(text: str, name: str) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_file(io.StringIO(text, newline=None), name)
    except configparser.Error as error:
        raise broken(f"{name} is not valid: {error}") from error
    return {section: dict(parser[section]) for section in parser.sections()}


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table below these keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def strings(value: object) -> list[str]:
    """The texts in a setting that may be one text or a list. Any other value is dropped."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def check(model: type[_Model], tables: object, name: str) -> _Model:
    try:
        return model.model_validate(tables)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
        raise broken(f"{name} is not valid: {'; '.join(faults)}") from error


def broken(message: str, suggested_fix: str = "") -> SkillError:
    return SkillError("ENVIRONMENT_BROKEN", message, suggested_fix=suggested_fix)


def unsupported(reason: str, suggested_fix: str = "") -> SkillError:
    return SkillError(
        "UNSUPPORTED_PROJECT",
        f"Crewline cannot install this project: {reason}.",
        suggested_fix=suggested_fix
        or "Depend on a release in an index, or choose other dependencies in [tool.crewline.test].",
    )
