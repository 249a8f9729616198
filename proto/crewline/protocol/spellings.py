"""Numbers that remember how they were typed, so that 2.10 is still "2.10" when it is written into text."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import MAX_PREC, Context, Decimal
from functools import partial
from typing import Any

from crewline.protocol import payloads
from crewline.protocol.errors import ParameterInvalid, Violation
from crewline.protocol.limits import SPELLED_NUMBERS

Location = tuple[str | int, ...]
Spellings = list[tuple[Location, str]]
"""Where each such number is within a value, and its text. JSON keeps only the number, so this is stored too."""

# With no traps, an absurd exponent gives a number rather than an exception.
_EXACT = Context(prec=MAX_PREC, traps=[])


class Spelled:
    """An int or a float whose `text` is not what Python would print."""

    __slots__ = ()
    text: str


class _Integer(Spelled, int):
    pass


class _Float(Spelled, float):
    __slots__ = ("text",)


# JMESPath's functions know a number by the name of its class.
_Integer.__name__, _Float.__name__ = "int", "float"


def spell(number: float, text: str) -> Any:
    if repr(number) == text:
        return number
    spelled = _Integer(number) if isinstance(number, int) else _Float(number)
    spelled.text = text
    return spelled


def loss(number: float, text: str) -> str:
    """What is lost by reading `text` as `number`, or an empty string if nothing is."""
    if not math.isfinite(number):
        return f"{text} must be a number that is finite, or text in quotes"
    typed = _EXACT.create_decimal(text.replace("_", ""))
    # 0.10000000000000001 is how some programs print 0.1, so print the number with as many digits as were typed.
    printed = f"{number:.{len(typed.as_tuple().digits)}g}"
    if typed in (Decimal(repr(number)), Decimal(printed)):
        return ""
    return f"{text[:60]} would be rounded to {number!r}; write that, or put it in quotes to keep every digit"


def parse(text: str, field: str) -> Any:
    """Read JSON that `payloads.parse` has accepted, with its numbers as typed.

    Refuses what would be lost: digits that a float does not keep, and one of two values for a key.
    """
    count = 0

    def read(kind: type[float], typed: str) -> Any:
        nonlocal count
        number = spell(kind(typed), typed)
        if isinstance(number, Spelled):
            SPELLED_NUMBERS.check(count := count + 1, field)
            if problem := loss(kind(typed), typed):
                line = text.count("\n", 0, text.find(typed)) + 1
                raise ParameterInvalid.of([Violation(f"{field}:{line}" if "\n" in text else field, problem)])
        return number

    def read_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise ParameterInvalid.of([Violation(field, f"the key {key!r} is given twice")])
        return found

    # JSON has one way to write each whole number, but for 0.
    read_integer = partial(read, int) if "-0" in text else int
    return json.loads(
        text, parse_float=partial(read, float), parse_int=read_integer, object_pairs_hook=read_object
    )


def dump(value: Any) -> str:
    """Like `payloads.dump`, with each number as it was typed."""
    if isinstance(value, Spelled):
        return value.text
    if not any(find(value)):
        return payloads.dump(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{payloads.dump(key)}:{dump(item)}" for key, item in value.items()) + "}"
    return "[" + ",".join(map(dump, value)) + "]"


def find(value: Any, location: Location = ()) -> Iterator[tuple[Location, str]]:
    if isinstance(value, Spelled):
        yield location, value.text
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, (dict, list, Spelled)):
                yield from find(item, (*location, key))


def restore(value: Any, spellings: Iterable[tuple[Location, str]]) -> Any:
    """Give numbers their spellings back after a trip through JSON, from what `find` returned.

    Changes the value in place.
    """
    holder = [value]
    for location, text in spellings:
        parent: Any = holder
        *path, last = (0, *location)
        for key in path:
            parent = parent[key]
        if type(parent[last]) in (int, float):
            parent[last] = spell(parent[last], text)
    return holder[0]
