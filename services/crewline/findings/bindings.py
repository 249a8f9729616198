"""Where Python code gives a value to a name, and which literals that value may turn out to be."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ._settings_modules import is_for_development

_VARIABLE = re.compile(r"[A-Z][A-Z\d_]*")
_LOOKUP = re.compile(r"get|pop|setdefault|config|setting|.*env.*", re.IGNORECASE)
# Calls whose result is their first argument in another form, and methods for which that is their object.
_WRAPPER = re.compile(r"str|bytes|bool|int|Secret(Str|Bytes)?|Field|\w*bool\w*|b64decode|fromhex")
_CONVERSIONS = ("encode", "decode", "strip", "lower", "upper", "casefold")


@dataclass(frozen=True)
class Binding:
    """An assignment, an argument, a parameter's default, a dict's item, or a lookup of a setting by its name."""

    name: str
    value: ast.expr
    node: ast.AST
    # The classes, functions and branches that hold it, the outermost first.
    within: tuple[ast.stmt, ...]
    # Whether one of those is for development or tests, as `class DevConfig` and `if DEBUG:` are.
    for_development: bool


def bindings(tree: ast.Module) -> Iterator[Binding]:
    pending: list[tuple[ast.AST, tuple[ast.stmt, ...], bool]] = [(tree, (), False)]
    while pending:
        node, within, for_development = pending.pop()
        yield from (Binding(name, value, node, within, for_development) for name, value in _named(node))
        if isinstance(node, ast.If):
            test = " ".join(map(_words, ast.walk(node.test)))
            is_negated = any(isinstance(x, ast.Not | ast.NotEq | ast.NotIn) for x in ast.walk(node.test))
            debugs, otherwise = (node.orelse, node.body) if is_negated else (node.body, node.orelse)
            pending += [(x, (*within, node), for_development or is_for_development(test)) for x in debugs]
            pending += [(x, (*within, node), for_development) for x in (node.test, *otherwise)]
            continue
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            within, for_development = (*within, node), for_development or is_for_development(node.name)
        pending += [(x, within, for_development) for x in ast.iter_child_nodes(node)]


def outcomes(value: ast.expr) -> Iterator[ast.expr]:
    """What a value may be if no setting replaces it: each side of `or` and `if`, and a lookup's default."""
    pending = [value]
    while pending:
        match node := pending.pop():
            case ast.BoolOp(ast.Or(), values):
                pending += values
            case ast.IfExp(_, body, orelse):
                pending += [body, orelse]
            case ast.NamedExpr(value=inner):
                pending.append(inner)
            case ast.Call() if default := _default(node):
                pending.append(default)
            case ast.Call(ast.Attribute(inner, method)) if method in _CONVERSIONS:
                pending.append(inner)
            case ast.Call(function, [inner, *_]) if _WRAPPER.fullmatch(_words(function)) and not _key(node):
                pending.append(inner)
            case _:
                yield node


def reads_variable(value: ast.expr) -> bool:
    """Whether it looks up a setting such as `DB_PASSWORD`, so that a literal in it is a default."""
    return any(_VARIABLE.fullmatch(_key(node)) for node in ast.walk(value))


def _named(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            yield from zip(map(_words, targets), values, strict=False)
        case ast.Assign(targets, value):
            yield from ((_words(target), value) for target in targets)
        case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value):
            yield _words(target), value
        case ast.keyword(str(name), value):
            yield name, value
        case ast.Dict(keys, values):
            yield from (
                (_words(x), y) for x, y in zip(keys, values, strict=True) if isinstance(x, ast.Constant)
            )
        case ast.arguments():
            positional = reversed([*node.posonlyargs, *node.args])
            pairs = [
                *zip(positional, reversed(node.defaults), strict=False),
                *zip(node.kwonlyargs, node.kw_defaults, strict=True),
            ]
            yield from ((parameter.arg, default) for parameter, default in pairs if default)
        case ast.BoolOp(ast.Or(), [first, *_]) | ast.IfExp(body=first) if key := _key(first):
            yield key, node
        case ast.Call() if key := _key(node):
            yield key, node


def _key(node: ast.AST) -> str:
    """The name that a lookup asks for, or the option that `add_argument` defines."""
    match node:
        case ast.Subscript(slice=ast.Constant(str(key))):
            return key
        case ast.Call(ast.Name("getattr"), [_, ast.Constant(str(key)), *_]):
            return key
        case ast.Call(function, [ast.Constant(str(key)), *others]) if _words(function) != "Field":
            options = [name for name in map(_words, node.args) if name.startswith("--")]
            if options or _LOOKUP.fullmatch(_words(function)) or _VARIABLE.fullmatch(key):
                # `parser.get("mail", "password")` has a section and a key, and no default.
                return options[0] if options else key if not others or _is_setting(key, function) else ""
    return ""


def _is_setting(key: str, function: ast.expr) -> bool:
    owner = _words(function.value) if isinstance(function, ast.Attribute) else ""
    return "env" in f"{owner}{_words(function)}".lower() or bool(
        re.search("(?i)_|pass|secret|token|debug", key)
    )


def _default(call: ast.Call) -> ast.expr | None:
    if named := [x.value for x in call.keywords if x.arg in ("default", "fallback")]:
        return named[0]
    place = 2 if _words(call.func) == "getattr" else 1
    has_one = len(call.args) > place and (key := _key(call)) and not key.startswith("-")
    return call.args[place] if has_one else None


def _words(node: ast.AST) -> str:
    """The last name in `a.b` or `a["b"]`, or the text of a literal."""
    match node:
        case (
            ast.Name(x)
            | ast.Attribute(attr=x)
            | ast.Constant(str(x))
            | ast.Subscript(slice=ast.Constant(str(x)))
        ):
            return x
    return ""
