"""Finds web apps whose debug mode is on unless somebody turns it off."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from crewline.findings import File, Finding, Scope, Unreadable, is_unused_in_production
from crewline.findings.bindings import Binding, bindings, outcomes, reads_variable

_SETTINGS_FILE = re.compile(r"(^|/)\w*(settings|config)\w*(/\w+)?\.py$")
_WEB_APP = re.compile(r"\b(INSTALLED_APPS|ALLOWED_HOSTS|SECRET_KEY|Flask\(|FastAPI\(|Starlette\()")
_APPS = ("FastAPI", "Starlette", "Litestar")
_ALLOWED = re.compile(r"# *nosec\b")


def find_debug_mode(scope: Scope) -> list[Finding]:
    found: list[Finding] = []
    for file in scope.python:
        # Bandit's check reports the gap for a file that cannot be parsed.
        with suppress(Unreadable):
            source = file.source() if file.role == "code" else ""
            if "debug" in source.lower() and (_SETTINGS_FILE.search(file.name) or _WEB_APP.search(source)):
                found += _findings(file, source.split("\n"))
    return found


def _findings(file: File, lines: list[str]) -> Iterator[Finding]:
    switches = sorted(_switches(file.tree()), key=lambda switch: switch.value.lineno)
    # A later line of the same block wins, and so does a production class over the one that it extends.
    last = {switch.within: switch for switch in switches}
    is_off_in_production = any(_is_production_class(x) and not _is_on(x.value) for x in switches)
    for switch in last.values():
        line, is_default = switch.value.lineno, reads_variable(switch.value)
        if (
            not _is_on(switch.value)
            or switch.for_development
            or any(isinstance(block, ast.If) for block in switch.within)
            or (is_off_in_production and switch.within)
            or _ALLOWED.search(lines[line - 1])
            or is_unused_in_production(file, switch.name)
        ):
            continue
        can_be_off = (
            is_default or isinstance(switch.node, ast.AnnAssign) or not _WEB_APP.search(file.source())
        )
        yield Finding(
            file=file.name,
            line=line,
            rule="settings/debug",
            severity="medium" if can_be_off else "high",
            message=f"Debug mode is on{' by default' if is_default else ''}: an error shows code to any visitor.",
            fix="Leave it off unless a variable of the environment turns it on.",
        )


def _switches(tree: ast.Module) -> Iterator[Binding]:
    app_arguments = {
        argument
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in _APPS
        for argument in node.keywords
    }
    for binding in bindings(tree):
        match binding.name, binding.node:
            case "DEBUG", ast.Assign() | ast.AnnAssign() | ast.keyword():
                yield binding
            case "debug", ast.Assign([ast.Attribute(ast.Name("app" | "application"))]):
                yield binding
            case "debug", node if node in app_arguments:
                yield binding


def _is_production_class(switch: Binding) -> bool:
    return any(isinstance(block, ast.ClassDef) and "prod" in block.name.lower() for block in switch.within)


def _is_on(value: ast.expr) -> bool:
    """When no variable is set."""
    match value:
        case ast.UnaryOp(ast.Not(), operand):
            return reads_variable(operand) and not _is_on(operand)
        case ast.Compare(left, [operator], [right]):
            listed = {str(x.value).lower() for x in ast.walk(right) if isinstance(x, ast.Constant)}
            if isinstance(right, ast.Attribute) and right.attr == "environ":
                return isinstance(operator, ast.NotIn)
            is_listed = bool(_defaults(left) & listed)
            return reads_variable(left) and is_listed == isinstance(operator, ast.Eq | ast.In | ast.Is)
        case ast.IfExp(test, body, orelse):
            return reads_variable(test) and _is_on(body if _is_on(test) else orelse)
    return bool(_defaults(value) & {"true", "1", "yes", "on"})


def _defaults(value: ast.expr) -> set[str]:
    return {str(x.value).lower() for x in outcomes(value) if isinstance(x, ast.Constant)}
