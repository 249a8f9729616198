"""`${{ JMESPath }}` inside a workflow's values. What an expression gives is never evaluated again."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice, repeat
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions
from jmespath.parser import ParsedResult

from crewline.protocol import payloads
from crewline.protocol.errors import ExpressionFailed, ParameterInvalid, suggest
from crewline.protocol.yamlfile import Location

Reference = tuple[str, ...]
"""The names that an expression follows from the top, such as ("steps", "hello", "result")."""

_OPEN = "${{"
_LONGEST = 2000
_DEEPEST = 300
_MOST_COPIES = 100_000
# These nodes evaluate their later children against what the first one gave, not against the scope.
_CHAINED = {
    "subexpression",
    "index_expression",
    "projection",
    "value_projection",
    "filter_projection",
    "pipe",
}


def evaluate(value: Any, scope: Mapping[str, Any]) -> Any:
    """Fill in every expression. Text that is one expression keeps the type of its value."""
    if isinstance(value, dict):
        return {key: evaluate(item, scope) for key, item in value.items()}
    if isinstance(value, list):
        return [evaluate(item, scope) for item in value]
    if not isinstance(value, str) or _OPEN not in value:
        return value
    match _parts(value):
        case [ParsedResult() as only]:
            return _search(only, scope)
        case parts:
            return "".join(part if isinstance(part, str) else _as_text(part, scope) for part in parts)


def templates(value: Any, location: Location = ()) -> Iterator[tuple[Location, str]]:
    """Every text within `value` that holds an expression."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from templates(item, (*location, key))
    elif isinstance(value, str) and _OPEN in value:
        yield location, value


def references(value: Any) -> list[Reference]:
    """What the expressions within `value` read. Raises ExpressionFailed for one that cannot be parsed."""
    parts = [part for _, text in templates(value) for part in _parts(text)]
    return [found for part in parts if not isinstance(part, str) for found in _references(part.parsed)]


def is_one_expression(value: Any) -> bool:
    return isinstance(value, str) and _OPEN in value and len(_parts(value)) == 1


def uses_item(value: Any) -> bool:
    return any(reference[:1] in (("item",), ("index",)) for reference in references(value))


@lru_cache(maxsize=4096)
def _parts(text: str) -> tuple[str | ParsedResult, ...]:
    parts: list[str | ParsedResult] = []
    position = 0
    while (start := text.find(_OPEN, position)) >= 0:
        parts.append(text[position:start])
        start += len(_OPEN)
        expression, length = _compile_next(text[start : start + _LONGEST])
        parts.append(expression)
        position = start + length
    parts = [part for part in [*parts, text[position:]] if part != ""]
    # A block scalar ends in a line break, which should not turn its one expression into text.
    solid = [part for part in parts if not (isinstance(part, str) and part.isspace())]
    return tuple(solid if len(solid) == 1 and text.endswith("\n") and text.startswith(_OPEN) else parts)


def _compile_next(text: str) -> tuple[ParsedResult, int]:
    """Compile up to the first `}}` that ends a whole expression: one may hold `}}` itself."""
    ends = [found.start() for found in islice(re.finditer(r"(?=\}\})", text), 16)]
    if not ends:
        raise ExpressionFailed(f"{_OPEN} has no closing }}}} within {_LONGEST:,} characters")
    for end in ends:
        try:
            expression = jmespath.compile(text[:end].strip())
        except (JMESPathError, RecursionError):
            continue
        _checked_growth(expression.parsed)
        return expression, end + 2
    raise ExpressionFailed(
        f"{text[: ends[0]].strip()!r} is not JMESPath; write numbers as `3`, text as 'text', "
        'and names with a hyphen as steps."my-step"'
    )


def _checked_growth(node: Any, depth: int = 0) -> int:
    """How many copies of its input a node may give. `[@, @] | [@, @] | ...` doubles them at every turn."""
    if not isinstance(node, dict):
        return 1
    if depth > _DEEPEST:
        raise ExpressionFailed(f"an expression may nest or chain {_DEEPEST} operations")
    kind, known = node["type"], Functions.FUNCTION_TABLE
    function = node["value"] if kind == "function_expression" else ""
    if function and function not in known:
        raise ExpressionFailed(f"unknown function {function!r}{suggest(function, known)}")
    parts = list(map(_checked_growth, node["children"], repeat(depth + 1)))
    growth = math.prod(parts) if kind in _CHAINED or function == "map" else sum(parts) or 1
    # Quoting a text doubles its backslashes.
    growth *= 2 if function == "to_string" else 1
    if growth > _MOST_COPIES:
        raise ExpressionFailed(f"an expression may make {_MOST_COPIES:,} copies of what it reads")
    return growth


def _references(node: Any) -> Iterator[Reference]:
    kind, children = node["type"], node["children"]
    if names := _leading_names(node):
        yield names
    elif kind in ("current", "identity"):
        yield ()
    elif kind != "expref":
        for child in children[:1] if kind in _CHAINED else children:
            yield from _references(child)


def _leading_names(node: Any) -> Reference:
    if node["type"] == "field":
        return (node["value"],)
    names: Reference = ()
    for child in node["children"] if node["type"] == "subexpression" else ():
        if child["type"] == "index_expression" and names:
            return names + _leading_names(child["children"][0])
        if child["type"] != "field":
            break
        names += (child["value"],)
    return names


def _search(expression: ParsedResult, scope: Mapping[str, Any]) -> Any:
    try:
        value = expression.search(scope)
        # JMESPath can give what JSON cannot hold: a bare `&name`, NaN, or half of a surrogate pair.
        payloads.encode(value, "its value")
        return value
    except ParameterInvalid as error:
        problem = error.message
    except JMESPathTypeError as error:
        problem = (
            f"{error.function_name}() takes {' or '.join(error.expected_types)}, not {error.actual_type}"
        )
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        problem = str(error)
    raise ExpressionFailed(f"{expression.expression}: {problem}")


def _as_text(expression: ParsedResult, scope: Mapping[str, Any]) -> str:
    value = _search(expression, scope)
    if value is None:
        raise ExpressionFailed(
            f"{expression.expression} is null, so it cannot be written into text",
            suggested_fix=f"Check the name, or give a default: {expression.expression} || ''",
        )
    return value if isinstance(value, str) else payloads.dump(value)
