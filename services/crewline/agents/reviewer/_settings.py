"""A project's own lint settings, made ready for the copy that ruff reads."""

from __future__ import annotations

import configparser
import contextlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from crewline.findings import File, Scope, Unreadable
from crewline.pyenv import table

from ._rules import LIKELY_BUGS, MAX_COMPLEXITY

_OWN_FILES = (".ruff.toml", "ruff.toml")
_FLAKE8_FILES = (".flake8", "setup.cfg", "tox.ini")
# These would stop ruff, or have it write.
_DROPPED = ("required-version", "fix", "fix-only", "cache-dir", "output-format")
# For settings with no `select`. Ruff's own default has grown by hundreds of rules that they never chose.
_DEFAULT_SELECTION = ("E4", "E7", "E9", "F")
_INSTALLED = re.compile(r"\bbuiltins\.(\w+) *=[^=]|\bsetattr\(builtins, *['\"](\w+)|gettext.*(\.install\()")
# Names that a platform or a host program supplies.
_SUPPLIED = ("WindowsError", "__IPYTHON__", "get_ipython", "reveal_type")


@dataclass
class Settings:
    # The files with ruff settings, by their names in the workspace.
    files: list[str] = field(default_factory=list)
    builtins: set[str] = field(default_factory=lambda: set(_SUPPLIED))
    max_complexity: int = MAX_COMPLEXITY
    # flake8's `ignore`, for a project that has no ruff settings.
    ignored: tuple[str, ...] = ()


def copy_settings(scope: Scope, folder: Path) -> Settings:
    """Copy the TOML files beside and above the code into `folder`, and say what they hold."""
    settings = Settings()
    parents = {x for file in scope.python for x in file.path.parents if x.is_relative_to(scope.workspace)}
    for parent in sorted(parents):
        governs = scope.project.is_relative_to(parent)
        for path in sorted(parent.glob("*.toml")):
            if path.is_file() and path.resolve().is_relative_to(scope.workspace):
                name = path.relative_to(scope.workspace).as_posix()
                _copy(File(path, name, "code"), folder / name, settings, governs=governs)
        # Rules on imports and packages look for these, also when one file is reviewed.
        if (parent / "__init__.py").is_file():
            marker = folder / parent.relative_to(scope.workspace) / "__init__.py"
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
    _read_flake8(scope, settings)
    for file in scope.python:
        with contextlib.suppress(Unreadable):
            source = file.source()
            if "builtins" in source or "gettext" in source:
                settings.builtins.update(a or b or "_" for a, b, _ in _INSTALLED.findall(source))
    return settings


def _copy(file: File, copy: Path, settings: Settings, *, governs: bool) -> None:
    is_own = file.path.name in _OWN_FILES
    try:
        text = file.text()
    except Unreadable:
        return
    if not is_own and "ruff" not in f"{file.path.name}{text}" and "select" not in text:
        return
    with contextlib.suppress(ValueError, RecursionError):
        document = tomlkit.parse(text).unwrap()
        ruff = table(document, "tool", "ruff") if file.path.name == "pyproject.toml" else document
        for key in _DROPPED:
            ruff.pop(key, None)
        if governs and (is_own or file.path.name == "pyproject.toml"):
            _note(ruff, settings)
        is_own = is_own or (file.path.name == "pyproject.toml" and bool(ruff))
        if is_own or file.path.name != "pyproject.toml":
            _widen(ruff)
        text = tomlkit.dumps(document)
    if is_own or (file.path.name == "pyproject.toml" and "[tool.ruff" in text):
        settings.files.append(file.name)
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_text(text, encoding="utf-8")


def _widen(ruff: dict[str, Any]) -> None:
    """Add the likely bugs, which the project's `ignore` can still take away."""
    lint = ruff.setdefault("lint", {})
    if "extend" in ruff or not isinstance(lint, dict):
        return
    if "select" not in lint and "select" not in ruff:
        lint["select"] = list(_DEFAULT_SELECTION)
    if isinstance(chosen := lint.get("extend-select", ruff.get("extend-select", [])), list):
        lint["extend-select"] = [*chosen, *LIKELY_BUGS]


def _note(ruff: dict[str, Any], settings: Settings) -> None:
    if isinstance(names := ruff.get("builtins"), list):
        settings.builtins.update(map(str, names))
    limit = (table(ruff, "lint", "mccabe") or table(ruff, "mccabe")).get("max-complexity")
    if type(limit) is int and 0 < limit < 10_000:
        settings.max_complexity = limit


def _read_flake8(scope: Scope, settings: Settings) -> None:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes="#")
    for path in (scope.project / name for name in _FLAKE8_FILES):
        if path.is_file() and path.resolve().is_relative_to(scope.workspace):
            with contextlib.suppress(configparser.Error, Unreadable):
                parser.read_string(File(path, path.name, "code").text())

    def words(*keys: str) -> list[str]:
        return re.findall(r"\w+", " ".join(parser.get("flake8", key, fallback="") for key in keys))

    settings.builtins.update(words("builtins"))
    settings.ignored = tuple(words("ignore", "extend-ignore", "extend_ignore"))
