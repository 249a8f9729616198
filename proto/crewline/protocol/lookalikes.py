"""Characters that come along when text is pasted from a page or a chat, and that look like syntax or like nothing."""

from __future__ import annotations

import re
import unicodedata

SPACES = r"\xa0\u1680\u2000-\u200a\u202f\u205f\u3000"
INVISIBLE = r"\xad\u200b-\u200f\u2028-\u202e\u2060\u2066-\u2069\ufeff"
QUOTES = "‘’‚“”„"

_ANY = re.compile(f"[{SPACES}{INVISIBLE}{QUOTES}]")


def describe(character: str) -> str:
    """What it is, and what to type in its place."""
    if character == "\t":
        return "a tab is here; replace it with spaces"
    if character in QUOTES:
        return f"the curly quote {character} is not a quotation mark here; type a straight one"
    fix = "replace it with a plain space" if re.match(f"[{SPACES}]", character) else "delete it"
    return f"an invisible {unicodedata.name(character).lower()} (U+{ord(character):04X}) is here; {fix}"


def cause(text: str) -> str:
    """The first such character in a piece of text that could not be parsed, or an empty string."""
    found = _ANY.search(text)
    return describe(found[0]) if found else ""


def cause_at(text: str, error: str, *, in_bytes: bool = False) -> str:
    """The same, for the place that a parser's error gives as a line and a column. It reads as an addition."""
    place = re.search(r"line (\d+),? column (\d+)", error)
    if not place:
        return ""
    line, column = text.split("\n")[int(place[1]) - 1], max(int(place[2]) - 1, 0)
    if in_bytes:
        column = len(line.encode()[:column].decode(errors="ignore"))
    found = cause(line[column : column + 1])
    return found and f": {found}"
