"""Finds in failures what the environment lacked: modules that nothing supplies, and servers."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from crewline import pyenv

from ._coverage import is_product

# As Python, pytest and an exception group print it. A dotted name means that its top level was found.
_RAISED = re.compile(r"^(?:E   | *\| )?ModuleNotFoundError: No module named '(\w+)'", re.MULTILINE)
_QUOTED = re.compile(r"No module named \\?'(\w+)\\?'")
_FRAME = re.compile(r'^(?:[ |]*File "(.+\.py)", line |(.+\.py):\d+: in )', re.MULTILINE)
_NO_SERVER = re.compile(
    r"Connection refused|Network is unreachable|failure in name resolution|Name or service not known"
    r"|Is the server running|Can't connect to (local )?(MySQL )?server"
)


@dataclass(frozen=True)
class MissingModules:
    names: list[str]
    # Whether only the tests need them, so that they belong with the test dependencies.
    test_only: bool


def missing_modules(
    tracebacks: Sequence[str], project: pyenv.Project, installed: Collection[str]
) -> MissingModules | None:
    suspects = [text for text in tracebacks if _QUOTED.search(text)]
    if not suspects:
        return None
    imports = {file: pyenv.imports_of(project.folder / file) for file in pyenv.python_files(project.folder)}
    supplied = {*installed, *sys.stdlib_module_names, *_own_names(project, imports)}
    imported = set[str]().union(*imports.values())
    product = {str(file): names for file, names in imports.items() if is_product(file)}
    found, test_only = set(), True
    for text in suspects:
        # A framework may catch the error and hand the test its text. That counts if the project has the import.
        names = _RAISED.findall(text) or [name for name in _QUOTED.findall(text) if name in imported]
        # Of a chain of fallbacks, the last is the one that was needed.
        if names and (name := names[-1]) not in supplied:
            found.add(name)
            frames = ("".join(frame).removeprefix("./") for frame in _FRAME.findall(text))
            if any(frame in product for frame in frames) or any(name in x for x in product.values()):
                test_only = False
    return MissingModules(sorted(found), test_only) if found else None


def count_unconnected(tracebacks: Sequence[str]) -> int:
    """How many ended in a failed connection."""
    return sum(bool(_NO_SERVER.search(text[-600:])) for text in tracebacks)


def count_read_only(tracebacks: Sequence[str]) -> int:
    """How many ended in a write that the sandbox refused."""
    return sum("[Errno 30] Read-only file system" in text[-600:] for text in tracebacks)


def _own_names(project: pyenv.Project, imports: dict[Path, set[str]]) -> set[str]:
    """A name that the project has anywhere must not be fetched from an index, where anyone may hold it."""
    names = {re.sub(r"\W", "_", project.name).lower()}
    for file, imported in imports.items():
        parts = file.with_suffix("").parts
        top = parts[1] if parts[0] == "src" and len(parts) > 1 else parts[0]
        # cache/redis.py, which imports redis, is named after the package that it needs.
        names |= {top, *(part for part in parts if part not in imported)}
    return names
