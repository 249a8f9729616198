"""A JSON value laid out for a person to read, cut to a size that a page can hold."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

MAX_PARTS = 600
MAX_CHARACTERS = 40_000
_MAX_ITEMS = 100
_MAX_COLUMNS = 8
_MAX_NAME_CHARACTERS = 200


@dataclass
class Outline:
    """`kind` is text, literal, object, list or table."""

    kind: str
    text: str = ""
    names: list[str] = field(default_factory=list)
    """An object's keys, or a table's columns."""
    parts: list[Outline] = field(default_factory=list)
    """An object's values, a list's items, or a table's rows."""
    left_out: int = 0
    """How many characters, entries or items are not shown."""


def outline(value: Any, max_parts: int = MAX_PARTS, max_characters: int = MAX_CHARACTERS) -> Outline:
    return _Outliner(max_parts, max_characters).outline(value)


class _Outliner:
    """Walks a JSON value, and counts down the parts and characters that may still be shown."""

    def __init__(self, parts: int, characters: int) -> None:
        self._parts, self._characters = parts, characters

    def outline(self, value: Any) -> Outline:
        self._parts -= 1
        if isinstance(value, str) and value:
            # One long text leaves room for those after it.
            text = value[: max(self._characters // 2, _MAX_NAME_CHARACTERS)]
            self._characters -= len(text)
            return Outline("text", text, left_out=len(value) - len(text))
        if not (isinstance(value, dict | list) and value):
            return Outline("literal", json.dumps(value))
        parts = self._first(list(value.values()) if isinstance(value, dict) else value)
        left_out = len(value) - len(parts)
        if isinstance(value, dict):
            names = [name[:_MAX_NAME_CHARACTERS] for name, _ in zip(value, parts, strict=False)]
            return Outline("object", names=names, parts=parts, left_out=left_out)
        if _are_rows(parts):
            return Outline("table", names=parts[0].names, parts=parts, left_out=left_out)
        return Outline("list", parts=parts, left_out=left_out)

    def _first(self, values: list[Any]) -> list[Outline]:
        """Values that hold no others cost little, so they are shown even after a large neighbour."""
        parts = []
        for number, value in enumerate(values[:_MAX_ITEMS]):
            if self._parts <= 0 and (isinstance(value, dict | list) or number >= 2 * _MAX_COLUMNS):
                break
            parts.append(self.outline(value))
        return parts


def _are_rows(items: list[Outline]) -> bool:
    def is_row(item: Outline) -> bool:
        is_flat = all(cell.kind in ("text", "literal") for cell in item.parts)
        return item.kind == "object" and item.names == items[0].names and is_flat and not item.left_out

    return len(items) > 1 and len(items[0].names) <= _MAX_COLUMNS and all(map(is_row, items))
