"""The plain values of setup.cfg and setup.py, read without running them."""

from __future__ import annotations

import ast
import contextlib

from ._files import Files, strings
from ._sources import parse

_KEYS = ("name", "python_requires", "tests_require")


def keywords(files: Files) -> dict[str, tuple[str, list[str]]]:
    """The name, python_requires and tests_require, each with its file, where they are written as plain values."""
    sections = files.ini("setup.cfg")
    found = {
        key.replace("-", "_"): ("setup.cfg", value.strip().splitlines())
        for key, value in (sections.get("metadata", {}) | sections.get("options", {})).items()
    }
    nodes = list(ast.walk(parse(files.folder / "setup.py"))) if files.has("setup.py") else []
    variables = {
        target.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    for call in nodes:
        if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == "setup":
            for keyword in call.keywords:
                value = keyword.value
                with contextlib.suppress(ValueError, TypeError, KeyError):
                    literal = ast.literal_eval(variables[value.id] if isinstance(value, ast.Name) else value)
                    found[keyword.arg or ""] = (
                        "setup.py",
                        strings(list(literal) if isinstance(literal, tuple) else literal),
                    )
    return {key: found[key] for key in _KEYS if key in found and found[key][1]}
