"""Tells whether source files have changed since a process loaded them."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Iterable
from pathlib import Path


def package_roots() -> list[str]:
    """The folders that hold Crewline's own code."""
    package = importlib.util.find_spec("crewline")
    return list(package.submodule_search_locations or []) if package else []


def code_versions(*endings: str) -> dict[str, tuple[int, int] | None]:
    """The versions of Crewline's own files whose names end so."""
    return versions(
        sorted(
            os.path.join(folder, name)  # noqa: PTH118 (every command does this, and making a Path costs more)
            for root in package_roots()
            for folder, _, names in os.walk(root)
            for name in names
            if name.endswith(endings)
        )
    )


def versions(files: Iterable[Path | str]) -> dict[str, tuple[int, int] | None]:
    """The modification time and size of each file, or None for one that is missing."""
    return {str(file): _version(file) for file in files}


def _version(file: Path | str) -> tuple[int, int] | None:
    try:
        info = os.stat(file)  # noqa: PTH116 (this runs before each attempt, and making a Path costs more)
    except OSError:
        return None
    return info.st_mtime_ns, info.st_size
