"""Parses one expression, and says which names it reads.

The grammar is JMESPath's, but for three places where that one reads plain text in a way that nobody means: `!`
applies to a whole path; `true`, `false` and `null` are values; and a filter can use the workflow's names.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any, ClassVar

from jmespath.functions import Functions
from jmespath.parser import Parser

from crewline.protocol import spellings
from crewline.protocol.errors import ExpressionFailed, suggest

Tree = dict[str, Any]
"""A node of JMESPath's syntax tree: its `type`, its `children`, and sometimes a `value`."""
Reference = tuple[str, ...]
"""The names that an expression follows from the top, such as ("steps", "hello", "result")."""

STEP_FIELDS = ("result", "state", "error", "skipped", "failures")
ITEM_NAMES = ("item", "index", "previous")
"""The names that differ for each item of `for_each`, or each round of `repeat`."""
# These nodes evaluate their later children against what the first one gave, not against the scope.
CHAINED = {
    "subexpression",
    "index_expression",
    "projection",
    "value_projection",
    "filter_projection",
    "pipe",
}

_PATHS = {*CHAINED, "flatten"}
_CONSTANTS = {"true": True, "false": False, "null": None}
_COMPARISONS = ("eq", "ne", "lt", "lte", "gt", "gte")
_BACKTICKS = re.compile(r"`\s*([^`\s]+)\s*`")
_MAX_DEPTH = 300
_MAX_COPIES = 100_000


class _Parser(Parser):
    """JMESPath's parser, with those three changes. It adds these keys to nodes.

    first: the name starts a path. quoted: it is in double quotes. outer: it may be one of the workflow's names.
    ambiguous: the `!` is followed by a comparison or a pipe, with no brackets to say which comes first.
    """

    _CACHE: ClassVar[dict[str, Any]] = {}
    _tokens: list[Tree]
    _index: int
    _expression: Callable[[int], Tree]

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    def _token_nud_literal(self, token: Tree) -> Tree:
        value, typed = token["value"], _BACKTICKS.match(self._text, token["start"])
        if typed and type(value) in (int, float):
            value = spellings.spell(value, typed[1])
        return {"type": "literal", "children": [], "value": value}

    def _token_nud_not(self, token: Tree) -> Tree:
        operand = self._expression(self.BINDING_POWER["eq"])
        ambiguous = self._tokens[self._index]["type"] in (*_COMPARISONS, "pipe")
        return {"type": "not_expression", "children": [operand], "ambiguous": ambiguous}

    def _token_nud_unquoted_identifier(self, token: Tree) -> Tree:
        node = self._field(token)
        if node["first"] and token["value"] in _CONSTANTS:
            return {"type": "literal", "children": [], "value": _CONSTANTS[token["value"]]}
        match [x["value"] for x in self._tokens[self._index - 1 : self._index + 4]]:
            case (
                ["item" | "index" | "previous", *_] | ["inputs" | "context", ".", *_] | ["run", ".", "id", *_]
            ):
                node["outer"] = node["first"]
            case ["steps", ".", _, ".", field]:
                node["outer"] = node["first"] and field in STEP_FIELDS
        return node

    def _token_nud_quoted_identifier(self, token: Tree) -> Tree:
        return self._field(token) | {"quoted": True}

    def _field(self, token: Tree) -> Tree:
        first = self._tokens[self._index - 2]["type"] != "dot"
        return {"type": "field", "children": [], "value": token["value"], "first": first}


def parse(text: str) -> Tree:
    """Raises JMESPath's error for bad syntax, and ExpressionFailed for an expression that may not be evaluated."""
    tree: Any = _Parser(text).parse(text).parsed
    _checked_growth(tree)
    return dict(tree)


def references(node: Tree) -> Iterator[Reference]:
    """The names that are read from the top."""
    kind, children = node["type"], node["children"]
    if names := _leading_names(node):
        yield names
    elif kind in ("current", "identity"):
        yield ()
    elif kind != "expref":
        for child in children[:1] if kind in CHAINED else children:
            yield from references(child)


def inner_references(node: Tree, *, inside: bool = False) -> Iterator[Reference]:
    """The workflow's names within filters and the like, where an element's own key of that name would hide them."""
    if inside:
        first = node
        while first["type"] in _PATHS:
            first = first["children"][0]
        if first.get("outer"):
            yield _leading_names(node)
            inside = False
    for index, child in enumerate(node["children"] if node["type"] != "slice" else ()):
        enters = node["type"] == "expref" or (node["type"] in CHAINED and index > 0)
        yield from inner_references(child, inside=inside or enters)


def _leading_names(node: Tree) -> Reference:
    if node["type"] == "field":
        return (node["value"],)
    if node["type"] != "subexpression":
        return _leading_names(node["children"][0]) if node["type"] in _PATHS else ()
    names: Reference = ()
    for child in node["children"]:
        names += _leading_names(child)
        if child["type"] != "field":
            break
    return names


def _checked_growth(node: Any, depth: int = 0) -> int:
    """How many copies of its input a node may give. `[@, @] | [@, @] | ...` doubles them at every turn."""
    if not isinstance(node, dict):
        return 1
    if depth > _MAX_DEPTH:
        raise ExpressionFailed(f"an expression may nest or chain {_MAX_DEPTH} operations")
    kind, known = node["type"], Functions.FUNCTION_TABLE
    function = node["value"] if kind == "function_expression" else ""
    if function and function not in known:
        raise ExpressionFailed(f"unknown function {function!r}{suggest(function, known)}")
    parts = list(map(_checked_growth, node["children"], repeat(depth + 1)))
    growth = math.prod(parts) if kind in CHAINED or function == "map" else sum(parts) or 1
    # Quoting a text doubles its backslashes.
    growth *= 2 if function == "to_string" else 1
    if growth > _MAX_COPIES:
        raise ExpressionFailed(f"an expression may make {_MAX_COPIES:,} copies of what it reads")
    return growth
