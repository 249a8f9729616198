"""`${{ JMESPath }}` inside a workflow's values. What an expression gives is never evaluated again."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from jmespath.exceptions import JMESPathError, JMESPathTypeError, LexerError

from crewline.config import lookalikes
from crewline.config.yamlfile import Location
from crewline.evaluation import operators, syntax
from crewline.evaluation.meter import Meter
from crewline.evaluation.syntax import Reference, Tree
from crewline.protocol import payloads, spellings
from crewline.protocol.errors import ExpressionFailed, ParameterInvalid

OPEN = "${{"
ERROR_FIELDS = ("code", "message", "details", "suggested_fix", "retryable", "recovery_possible")
"""What `steps.ID.error` holds."""
_MAX_LENGTH = 2000


@dataclass(frozen=True)
class Expression:
    """One parsed expression, with the names that it reads at its top level and inside its filters."""

    text: str
    tree: Tree
    references: tuple[Reference, ...]
    inner_references: tuple[Reference, ...]


def evaluate(value: Any, scope: Mapping[str, Any]) -> Any:
    """Fill in every expression. Text that is one expression keeps the type of its value."""
    return _fill(value, scope, Meter())


def _fill(value: Any, scope: Mapping[str, Any], meter: Meter) -> Any:
    meter.timer.check()
    if isinstance(value, dict):
        return {key: _fill(item, scope, meter) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill(item, scope, meter) for item in value]
    if not isinstance(value, str) or OPEN not in value:
        return value
    match split(value):
        case [Expression() as only]:
            return _search(only, scope, meter)
        case parts:
            return "".join(part if isinstance(part, str) else _as_text(part, scope, meter) for part in parts)


def holds(condition: Any, scope: Mapping[str, Any]) -> bool:
    """Evaluate an `if`: true, false or one expression."""
    match split(condition) if isinstance(condition, str) else ():
        case [Expression() as only]:
            return bool(_search(only, scope, Meter(), as_condition=True))
    return bool(condition)


def lacks_its_source(value: Any, scope: Mapping[str, Any]) -> bool:
    """Whether this is one expression that gives nothing because a step that it reads was skipped or failed."""
    match split(value) if isinstance(value, str) else ():
        case [Expression() as only] if operators.lacks_a_result(only.references, scope):
            try:
                return _search(only, scope, Meter()) is None
            except ExpressionFailed as error:
                # A function such as sort() or keys() was given the null.
                return (
                    isinstance(error.__cause__, JMESPathTypeError) and error.__cause__.actual_type == "null"
                )
    return False


def templates(value: Any, location: Location = ()) -> Iterator[tuple[Location, str]]:
    """Every text within `value` that holds an expression."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from templates(item, (*location, key))
    elif isinstance(value, str) and OPEN in value:
        yield location, value


def references(value: Any) -> list[Reference]:
    """What the expressions within `value` read. Raises ExpressionFailed for one that cannot be parsed."""
    parts = [part for _, text in templates(value) for part in split(text) if isinstance(part, Expression)]
    return [found for part in parts for found in (*part.references, *part.inner_references)]


def steps_read(read: Iterable[Reference], bare: Iterable[str]) -> set[str]:
    """The steps that these references name, and those in `bare` if one of them reads `steps` as a whole."""
    names: set[str] = set()
    for reference in read:
        if reference[:1] in ((), ("steps",)):
            names.update(reference[1:2] or bare)
    return names


def is_one_expression(value: Any) -> bool:
    return isinstance(value, str) and OPEN in value and len(split(value)) == 1


def uses_item(value: Any) -> bool:
    """Whether it reads a name that differs for each item or round."""
    return any(reference and reference[0] in syntax.ITEM_NAMES for reference in references(value))


@lru_cache(maxsize=1024)
def split(text: str) -> tuple[str | Expression, ...]:
    """The expressions in a text, and the text between them."""
    parts: list[str | Expression] = []
    position = 0
    while (start := text.find(OPEN, position)) >= 0:
        parts.append(text[position:start])
        start += len(OPEN)
        expression, length = _compile_next(text[start : start + _MAX_LENGTH])
        parts.append(expression)
        position = start + length
    parts = [part for part in [*parts, text[position:]] if part != ""]
    # A block scalar ends in a line break, which should not turn its one expression into text.
    solid = [part for part in parts if not (isinstance(part, str) and part.isspace())]
    return tuple(solid if len(solid) == 1 and text.endswith("\n") and text.startswith(OPEN) else parts)


def _compile_next(text: str) -> tuple[Expression, int]:
    """Compile up to the first `}}` that ends a whole expression: one may hold `}}` itself."""
    ends = [found.start() for found in islice(re.finditer(r"(?=\}\})", text), 16)]
    if not ends:
        raise ExpressionFailed(f"{OPEN} has no closing }}}} within {_MAX_LENGTH:,} characters")
    cause = ""
    for end in ends:
        source = text[:end].strip()
        try:
            tree = syntax.parse(source)
        except LexerError as error:
            cause = cause or lookalikes.cause(error.lexer_value[:1])
        except (JMESPathError, RecursionError):
            continue
        else:
            read = tuple(syntax.references(tree)), tuple(syntax.inner_references(tree))
            return Expression(source, tree, *read), end + 2
    advice = "write numbers as `3`, text as 'text', and names with a hyphen as steps.\"my-step\""
    raise ExpressionFailed(f"{text[: ends[0]].strip()!r} is not JMESPath; {cause or advice}")


def _search(
    expression: Expression, scope: Mapping[str, Any], meter: Meter, *, as_condition: bool = False
) -> Any:
    interpreter = operators.Interpreter(scope, meter)
    tree: Any = expression.tree
    try:
        value = interpreter.holds(tree, scope) if as_condition else interpreter.visit(tree, scope)
        meter.charge_copy(value)
        # JMESPath can give what JSON cannot hold: a bare `&name`, NaN, or half of a surrogate pair.
        payloads.encode(value, "its value")
        return value
    except ParameterInvalid as error:
        problem = error.message
    except JMESPathTypeError as error:
        problem = (
            f"{error.function_name}() takes {' or '.join(error.expected_types)}, not {error.actual_type}"
        )
        raise ExpressionFailed(f"{expression.text}: {problem}") from error
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        problem = str(error)
    raise ExpressionFailed(f"{expression.text}: {problem}")


def _as_text(expression: Expression, scope: Mapping[str, Any], meter: Meter) -> str:
    value = _search(expression, scope, meter)
    if value is None:
        raise ExpressionFailed(
            f"{expression.text} is null, so it cannot be written into text",
            suggested_fix=f"Check the name, or give a default: {expression.text} || ''",
        )
    return value if isinstance(value, str) else spellings.dump(value)
