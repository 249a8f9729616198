"""Adds requirements to the file in which a project keeps them, and leaves the rest of that file as it is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from crewline import pyenv
from crewline.files import textfiles
from crewline.sdk import SkillError

_PYPROJECT = "pyproject.toml"


def declare(
    project: pyenv.Project, requirements: Sequence[Requirement], for_tests: Sequence[pyenv.Listing] | None
) -> str:
    """Returns the place, in words. `for_tests` is what the tests install, if only they need the packages."""
    if for_tests is None:
        places = project.named("runtime") or [
            pyenv.Listing("runtime", "", project.dynamic or "requirements.txt")
        ]
    else:
        own = [x for x in for_tests if x.kind != "runtime" and x.lines and project.files.has(x.file)]
        # What CI or a Makefile installs only adds to the project's lists.
        own = [x for x in own if not x.file.lower().endswith((".yml", ".yaml", "makefile", "justfile"))]
        places = sorted(own, key=lambda x: "test" not in f"{x.name} {x.file}") or [_first_test_list(project)]
    for listing in places:
        if _add(project, listing, requirements):
            return str(listing)
    names = ", ".join(map(str, requirements))
    raise SkillError(
        "DEPENDENCY_ERROR", f"Recovery cannot edit {places[0]}.", suggested_fix=f"Add {names} there yourself."
    )


def _first_test_list(project: pyenv.Project) -> pyenv.Listing:
    if project.files.has(_PYPROJECT):
        return pyenv.Listing("group", "test", _PYPROJECT)
    return pyenv.Listing("file", "", "requirements-test.txt")


def _add(project: pyenv.Project, listing: pyenv.Listing, requirements: Sequence[Requirement]) -> bool:
    file = project.folder / listing.file
    if not file.resolve().is_relative_to(project.files.root):
        return False
    if file.suffix in (".txt", ".in"):
        # A compiled file would lose the line at its next compilation, and a hashed one would not install.
        compiled = file.suffix == ".txt" and file.with_suffix(".in").exists()
        return not compiled and _edit(file, lambda text: _with_lines(text, requirements))
    if file.name == _PYPROJECT and not (listing.kind == "runtime" and project.dynamic):
        return _edit(file, lambda text: _with_entries(text, listing, requirements))
    return False


def _edit(file: Path, change: Callable[[str], str | None]) -> bool:
    original = textfiles.Editable.of(file.read_bytes() if file.exists() else b"")
    changed = change(original.text)
    if changed is not None:
        file.write_bytes(original.replaced_by(changed))
    return changed is not None


def _with_lines(text: str, requirements: Sequence[Requirement]) -> str | None:
    if "--hash" in text:
        return None
    return text + "\n" * (text[-1:] not in ("", "\n")) + "".join(f"{x}\n" for x in requirements)


def _with_entries(text: str, listing: pyenv.Listing, requirements: Sequence[Requirement]) -> str | None:
    document = tomlkit.parse(text)
    for path in _paths(listing):
        entries = _find(document, path)
        if isinstance(entries, list):
            entries.extend(map(str, requirements))
            return document.as_string()
        if isinstance(entries, dict):
            # Poetry: its own syntax has more to it than a version, and an optional entry is in an extra.
            taken = set(map(canonicalize_name, entries))
            if any(x.url or x.extras or canonicalize_name(x.name) in taken for x in requirements):
                return None
            entries.update({x.name: str(x.specifier) or "*" for x in requirements})
            return document.as_string()
    if listing.kind == "group" and not listing.lines:
        document.setdefault("dependency-groups", {})[listing.name] = list(map(str, requirements))
    elif listing.kind == "runtime" and "dependencies" not in (_find(document, ("project", "dynamic")) or ()):
        if "project" not in document:
            return None
        document["project"]["dependencies"] = list(map(str, requirements))
    else:
        return None
    return document.as_string()


def _paths(listing: pyenv.Listing) -> list[tuple[str, ...]]:
    name = listing.name
    if listing.kind == "runtime":
        return [("project", "dependencies"), ("tool", "poetry", "dependencies")]
    if name == "[tool.crewline.test]":
        return [("tool", "crewline", "test", "dependencies")]
    if listing.kind == "extra":
        return [("project", "optional-dependencies", name)]
    return [
        ("dependency-groups", name),
        ("tool", "poetry", "group", name, "dependencies"),
        ("tool", "pdm", "dev-dependencies", name),
        *(("tool", tool, "dev-dependencies") for tool in ("uv", "poetry") if name == "dev"),
    ]


def _find(tables: Any, path: Sequence[str]) -> Any:
    for name in path:
        keys = [key for key in tables if canonicalize_name(key) == canonicalize_name(name)] if tables else []
        tables = tables[keys[0]] if keys else None
    return tables
