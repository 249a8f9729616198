"""A project's Python files and what they import, read as text."""

from __future__ import annotations

import ast
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

_NOT_SOURCE = re.compile(r"\..*|__pycache__|node_modules|site-packages|.*\.egg-info")
_BY_NAME = ("importorskip", "import_module", "__import__", "find_spec")
_MAX_BYTES = 4 * 2**20


def walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with the names of its files, without linked or hidden folders and virtual environments."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [
            name
            for name in folders
            if not _NOT_SOURCE.fullmatch(name) and not Path(parent, name, "pyvenv.cfg").exists()
        ]
        yield Path(parent), names


def python_files(folder: Path) -> list[Path]:
    """Relative to `folder`, without links, hidden folders and virtual environments."""
    paths = (parent / name for parent, names in walk(folder) for name in names if name.endswith(".py"))
    return sorted(path.relative_to(folder) for path in paths if not path.is_symlink() and path.is_file())


def parse(file: Path) -> ast.Module:
    """Empty for a file that is very large or is not Python."""
    return parse_source(file.read_bytes() if file.stat().st_size <= _MAX_BYTES else None)


def parse_source(source: bytes | None) -> ast.Module:
    """Empty if it is not Python."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(source or b"")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return ast.Module([], [])


def imports_of(file: Path) -> set[str]:
    """The top-level names that it imports anywhere, by a statement or by a call such as `importorskip`."""
    names: list[str] = []
    for node in ast.walk(parse(file)):
        match node:
            case ast.Import(aliases):
                names += [alias.name for alias in aliases]
            case ast.ImportFrom(module=str(module), level=0):
                names.append(module)
            case ast.Call(ast.Name(called) | ast.Attribute(attr=called), [ast.Constant(str(module)), *_]):
                names += [module] if called in _BY_NAME else []
    return {name.partition(".")[0] for name in names} - {""}
