"""The arithmetic of `compute`, and the paths of `copy_from`, as data. Names that are not words go in [ ]."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

NAME = r"\[[^\]]+\]|[^\W\d]\w*"
_OPERATORS: dict[type[ast.operator], Literal["+", "-", "*"]] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
_MAX_OPERATIONS = 40
_FORM = "a formula has numbers, fields, + - * and ( ), `sum(entity.field)` and `count(entity)`"


@dataclass(frozen=True)
class Own:
    """A field of the same record."""

    field: str


@dataclass(frozen=True)
class Total:
    """Over the records of `entity` that refer to this one: the sum of `field`, or without one their count."""

    entity: str
    field: str | None


@dataclass(frozen=True)
class Operation:
    operator: Literal["+", "-", "*"]
    left: Formula
    right: Formula


Formula = Decimal | Own | Total | Operation


def parse(text: str) -> Formula:
    """Raises ValueError."""
    node, names, code = _read(text)

    def build(node: ast.expr) -> Formula:
        match node:
            case ast.Constant() if re.fullmatch(
                r"\d{1,15}(\.\d{1,15})?", code[node.col_offset : node.end_col_offset]
            ):
                return Decimal(code[node.col_offset : node.end_col_offset])
            case ast.Name(name):
                return Own(names[name])
            case ast.UnaryOp(ast.USub(), operand):
                return Operation("-", Decimal(0), build(operand))
            case ast.BinOp(op=ast.Div()):
                raise ValueError("division is not exact; multiply instead, as in `percent * 0.01`")
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return Operation(_OPERATORS[type(operator)], build(left), build(right))
            case ast.Call(ast.Name(f), [ast.Attribute(ast.Name(entity), field)], []) if (
                names[f].lower() == "sum"
            ):
                return Total(names[entity], names[field])
            case ast.Call(ast.Name(f), [ast.Name(entity)], []) if names[f].lower() == "count":
                return Total(names[entity], None)
        raise ValueError(_FORM)

    return build(node)


def parse_path(text: str) -> tuple[str, str]:
    """A reference field, and a field of the record that it points at. Raises ValueError."""
    try:
        node, names, _ = _read(text)
    except ValueError:
        node = ast.Constant(None)
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return names[node.value.id], names[node.attr]
    raise ValueError("`copy_from` is a reference and a field of its record, as in `product.price`")


def terms(formula: Formula) -> Iterator[Own | Total]:
    if isinstance(formula, Operation):
        yield from terms(formula.left)
        yield from terms(formula.right)
    elif not isinstance(formula, Decimal):
        yield formula


def unbracketed(name: str) -> str:
    return name.removeprefix("[").removesuffix("]").strip()


def _read(text: str) -> tuple[ast.expr, dict[str, str], str]:
    """Python's parser sees stand-ins, so that a name may be a keyword or in any script."""
    names: dict[str, str] = {}

    def stand_in(found: re.Match[str]) -> str:
        names[key := f"n{len(names)}"] = unbracketed(found[0])
        return f" {key} "

    code = " ".join(re.sub(NAME, stand_in, text).split())
    if not re.fullmatch(r"[n\d.+\-*/() ]+", code) or sum(map(code.count, "+-*(")) > _MAX_OPERATIONS:
        raise ValueError(f"{_FORM}, with at most {_MAX_OPERATIONS} operations")
    try:
        return ast.parse(code, mode="eval").body, names, code
    except SyntaxError:
        raise ValueError(f"{_FORM}; put a name that has spaces in [ ]") from None
