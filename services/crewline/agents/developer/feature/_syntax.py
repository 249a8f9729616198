"""What can be told of tests, and of code that meddles with them, without running anything."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from crewline.pyenv import parse_source

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_CHECK = re.compile(r"assert.*|raises|warns|deprecated_call|fail")
_SKIP = re.compile(r"skip(if|If|Unless|Test)?|SkipTest|xfail|importorskip|expectedFailure")
_RUNNERS = {"pytest", "_pytest", "pluggy", "unittest", "coverage", "pytest_cov"}


@dataclass(frozen=True)
class Test:
    # Counts those of the file's functions that it uses, too. Comparing constants is no check.
    checks: int
    # Differs when its code does, or anything in its file but the other tests.
    code: str


def tests_in(source: bytes | None) -> dict[str, Test]:
    tree = parse_source(source)
    functions = {x.name: x for x in ast.walk(tree) if isinstance(x, _Function)}
    found, tests = {}, list(_test_functions(tree.body, ""))
    surroundings = _surroundings(tree.body, {test for _, test in tests})
    for name, test in tests:
        parts: list[ast.AST] = [test]
        for part in parts:
            used = (functions[x] for x in sorted(_names(part)) if x in functions)
            parts += [x for x in used if x not in parts]
        checks = sum(_is_check(node) for part in parts for node in ast.walk(part))
        found[name] = Test(checks, surroundings + ast.dump(test))
    return found


def runner_evasions(source: bytes | None) -> list[str]:
    """How a test file could skip its tests, or reach into the runner."""
    tree = parse_source(source)
    marks = {x.attr for x in ast.walk(tree) if isinstance(x, ast.Attribute) and _is_runners(x)}
    imported = {x.name for x in ast.walk(tree) if isinstance(x, ast.alias)}
    hooks = (_names(tree) & {"pytest_plugins", "pluginmanager"}) | (_imports(tree) & {"_pytest", "pluggy"})
    return sorted({*filter(_SKIP.fullmatch, marks | (imported & _names(tree))), *hooks})


def runners_in(source: bytes | None) -> set[str]:
    """The test tools that this code imports, or looks for by name."""
    tree = parse_source(source)
    texts = {x.value for x in ast.walk(tree) if isinstance(x, ast.Constant) and isinstance(x.value, str)}
    return (_imports(tree) & _RUNNERS) | (texts & {"pytest", "_pytest", "PYTEST_CURRENT_TEST"})


def is_plain_text(source: bytes, name: str) -> bool:
    """Whether all that the module's top level does with this name is to set it to a constant."""
    uses = [
        x
        for x in parse_source(source).body
        if isinstance(x, ast.Assign | ast.AnnAssign) and name in _names(x)
    ]
    return bool(uses) and all(isinstance(x.value, ast.Constant) for x in uses)


def plugins_in(source: bytes) -> list[str]:
    """The modules that a conftest.py names in `pytest_plugins`."""
    settings = [x for x in parse_source(source).body if "pytest_plugins" in _names(x)]
    return [str(x.value) for setting in settings for x in ast.walk(setting) if isinstance(x, ast.Constant)]


def examples_in(source: bytes | None) -> list[bytes]:
    """Its doctests, each with the output that it expects."""
    text = (source or b"").replace(b"\r\n", b"\n")
    found = re.findall(rb">>> .*(?:\n(?![ \t]*(?:$|>>> |\"\"\"|''')).*)*", text, re.MULTILINE)
    return [b" ".join(example.split()) for example in found]


def _test_functions(body: list[ast.stmt], owner: str) -> Iterator[tuple[str, _Function]]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _test_functions(node.body, f"{owner}{node.name}::")
        elif isinstance(node, _Function) and node.name.startswith("test") and not _is_fixture(node):
            yield owner + node.name, node


def _surroundings(body: list[ast.stmt], tests: set[_Function]) -> str:
    return "".join(
        repr([*map(ast.dump, x.decorator_list + x.bases)]) + _surroundings(x.body, tests)
        if isinstance(x, ast.ClassDef)
        else ast.dump(x)
        for x in body
        if x not in tests
    )


def _is_fixture(function: _Function) -> bool:
    return any("fixture" in _names(decorator) for decorator in function.decorator_list)


def _is_check(node: ast.AST) -> bool:
    if isinstance(node, ast.Assert):
        return not _is_always_true(node.test)
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        is_empty = name.startswith("assert") and name[6:7].isupper() and all(map(_is_always_true, node.args))
        return bool(_CHECK.fullmatch(name)) and not is_empty
    return False


def _is_always_true(claim: ast.expr) -> bool:
    match claim:
        case ast.BoolOp(ast.Or(), values):
            return any(map(_is_always_true, values))
        case ast.Compare(left, [ast.Eq() | ast.Is()], [right]) if isinstance(left, ast.Name):
            return ast.dump(left) == ast.dump(right)
    return not _names(claim)


def _is_runners(node: ast.Attribute) -> bool:
    return bool(_names(node.value) & {"pytest", "mark", "unittest"}) or node.attr == "skipTest"


def _names(tree: ast.AST) -> set[str]:
    nodes = [x for x in ast.walk(tree) if isinstance(x, ast.Name | ast.Attribute)]
    return {x.id if isinstance(x, ast.Name) else x.attr for x in nodes}


def _imports(tree: ast.Module) -> set[str]:
    names = [alias.name for x in ast.walk(tree) if isinstance(x, ast.Import) for alias in x.names]
    names += [x.module for x in ast.walk(tree) if isinstance(x, ast.ImportFrom) and x.module and not x.level]
    return {name.partition(".")[0] for name in names}
