"""Numbers that remember how they were typed, so that 2.10 is still "2.10" when it is written into text."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from crewline.protocol import payloads
from crewline.protocol.errors import ParameterInvalid, Violation

Location = tuple[str | int, ...]
Spellings = list[tuple[Location, str]]
"""Where each such number is within a value, and its text. JSON keeps only the number, so this is stored too."""

# What can make a JSON number differ from the way that Python prints it.
_UNUSUAL = re.compile(r"\.0000|\.\d+0(?!\d)|\d[eE][-+\d]|-0(?![.\d])|\d[\d.]{16}")


class Spelled:
    text: str


class _Integer(Spelled, int):
    pass


class _Float(Spelled, float):
    pass


# JMESPath's functions know a number by the name of its class.
_Integer.__name__, _Float.__name__ = "int", "float"


def spell(number: float, text: str) -> Any:
    if repr(number) == text:
        return number
    spelled = _Integer(number) if isinstance(number, int) else _Float(number)
    spelled.text = text
    return spelled


def loss(number: float, text: str) -> str:
    """Why `number` is not the one that `text` says, or an empty string."""
    if not math.isfinite(number):
        return f"{text} must be a number that is finite, or text in quotes"
    typed = Decimal(text.replace("_", ""))
    # 0.10000000000000001 is how some programs print 0.1, so print the number with as many digits as were typed.
    printed = f"{number:.{len(typed.as_tuple().digits)}g}"
    if typed in (Decimal(repr(number)), Decimal(printed)):
        return ""
    return f"{text[:60]} would be rounded to {number!r}; write that, or put it in quotes to keep every digit"


def of_json(value: Any, text: str, field: str) -> Any:
    """`value`, which was parsed from `text`, with its numbers as typed. Refuses one that was rounded."""

    def read_float(typed: str) -> Any:
        number = spell(float(typed), typed)
        if isinstance(number, Spelled) and (problem := loss(float(typed), typed)):
            line = text.count("\n", 0, text.find(typed)) + 1
            raise ParameterInvalid.of([Violation(f"{field}:{line}" if "\n" in text else field, problem)])
        return number

    if not _UNUSUAL.search(text):
        return value
    return json.loads(text, parse_float=read_float, parse_int=lambda typed: spell(int(typed), typed))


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
    """Undo a trip through JSON, given what `find` said before it. Lists and mappings are changed in place."""
    holder = [value]
    for location, text in spellings:
        parent: Any = holder
        *path, last = (0, *location)
        for key in path:
            parent = parent[key]
        if type(parent[last]) in (int, float):
            parent[last] = spell(parent[last], text)
    return holder[0]
