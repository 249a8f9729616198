"""Characters that come along when text is pasted from a page or a chat, and that look like syntax or like nothing."""

from __future__ import annotations

import re
import unicodedata

SPACES = r"\xa0\u1680\u2000-\u200a\u202f\u205f\u3000"
INVISIBLE = r"\xad\u200b-\u200f\u2028-\u202e\u2060\u2066-\u2069\ufeff"
QUOTES = "‘’‚“”„"

_ANY = re.compile(f"[{SPACES}{INVISIBLE}{QUOTES}]")


def describe(character: str) -> str:
    """The character's name, and what to type in its place."""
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
    """Like `cause`, at the line and column that a parser's error gives. The text is meant to follow that error."""
    place = re.search(r"line (\d+),? column (\d+)", error)
    if not place:
        return ""
    number, column = int(place[1]), int(place[2])
    # Column 0 stands for the line break before the line.
    line = text.split("\n")[number - 1 if column else max(number - 2, 0)]
    if in_bytes:
        column = len(line.encode()[: column - 1].decode(errors="ignore")) + 1
    found = cause(line[column - 1 : column])
    if not found and line.count('"') % 2:
        found = cause(re.sub(f"[^{QUOTES}]", "", line))
    return found and f": {found}"


def retyped(line: str) -> str:
    """With plain spaces and straight quotes."""
    for characters, plain in ((INVISIBLE, ""), (f"\t{SPACES}", " "), ("‘’‚", "'"), (QUOTES, '"')):
        line = re.sub(f"[{characters}]", plain, line)
    return line
