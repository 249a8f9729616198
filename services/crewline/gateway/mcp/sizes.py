"""Cuts a value down to what a model's context can take, and says in its place what is left out."""

from __future__ import annotations

import json
from itertools import islice
from typing import Any

from crewline.protocol import status

_MAX_ITEMS = 128
_CHARACTERS_AN_ITEM = 100


def to_json(value: Any) -> str:
    # A file's name can hold half of a surrogate pair, which UTF-8 cannot.
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()


def size_of(value: Any) -> int:
    """In bytes, which follow a model's tokens more closely than characters do."""
    return len(to_json(value).encode())


def fitted(value: Any, size: int) -> Any:
    """The value itself if it fits. Otherwise its lists, mappings and texts are all shortened, until it does."""
    if size_of(value) <= size:
        return value
    items = _MAX_ITEMS
    while items and size_of(shorter := _cut(value, items)) > size:
        items = items * 2 // 3
    return shorter if items else "It is too large to show."


def start_of(text: str, size: int) -> str:
    """As much as fits, once it is written as JSON."""
    start = text[:size]
    while (found := size_of(start)) > size:
        start = start[: len(start) * size // found]
    return start


def _cut(value: Any, items: int) -> Any:
    if isinstance(value, dict):
        # The keys of a record mean more than the items of a list.
        kept = {key: _cut(part, items) for key, part in islice(value.items(), items + 10)}
        return kept if len(kept) == len(value) else kept | {"...": f"and {len(value) - len(kept):,} more"}
    if isinstance(value, list):
        more = [f"and {len(value) - items:,} more"] if len(value) > items else []
        return [*(_cut(part, items) for part in value[:items]), *more]
    return status.shortened(value, _CHARACTERS_AN_ITEM * (items + 1)) if isinstance(value, str) else value
